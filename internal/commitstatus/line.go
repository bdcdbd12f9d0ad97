package commitstatus

import (
	"context"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// line is the queue of one repository and one project's credentials. The Poster's mutex guards it.
type line struct {
	ref       source.Ref
	tasks     []*task
	isRunning bool
	changed   chan struct{}
	// notBefore is set while the host as a whole fails, or has asked for a pause.
	notBefore time.Time
	hostErr   error
	// hostFailures counts such failures in a row.
	hostFailures int

	// These two belong to the line's goroutine.
	host         *host
	hostSettings *settings.Settings
}

func lineOf(ref source.Ref) source.Ref { return source.Ref{URL: ref.URL, Project: ref.Project} }

func (l *line) add(t *task) {
	if !slices.Contains(l.tasks, t) {
		l.tasks = append(l.tasks, t)
	}
	l.nudge()
}

func (l *line) nudge() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *line) sleep(ctx context.Context, longest time.Duration) {
	select {
	case <-ctx.Done():
	case <-l.changed:
	case <-time.After(longest):
	}
}

func (l *line) send(ctx context.Context, current *settings.Settings, a attempt) error {
	if l.host == nil || l.hostSettings != current {
		l.host = nil
		l.hostSettings = current
		access, err := source.AccessHost(l.ref, current)
		if err != nil {
			return err
		}
		l.host = &host{access: access, dialects: dialectsOf(access)}
	}
	return l.host.post(ctx, a.commit, a.context, a.Status)
}

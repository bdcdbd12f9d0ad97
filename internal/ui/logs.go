package ui

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

const (
	tailLines = 500
	// recheckInterval is for the rights whose end no watch reports: those in another cluster, or of another authorizer.
	recheckInterval = 30 * time.Second
)

// logStream is one open log.
type logStream struct {
	*server
	writer  *logWriter
	options inspect.LogOptions
	stop    context.CancelCauseFunc
}

// streamLogs follows the pods at and beneath an object, or all of the app's. It reads their logs as the person.
func (s *server) streamLogs(r *http.Request, v *viewer, out socket) error {
	ctx, stop := context.WithCancelCause(r.Context())
	defer stop(nil)
	r = r.WithContext(ctx)
	log := &logStream{server: s, writer: newLogWriter(out, s.watches.NewListener()), stop: stop}
	log.options = inspect.LogOptions{Container: r.FormValue("container"), Previous: r.FormValue("previous") == "true", Tail: tailLines}

	read := log.follow
	if log.options.Previous {
		read = log.sendPrevious
	}
	err := read(r, v)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// sendPrevious sends the logs from before the last restart, which no longer grow.
func (l *logStream) sendPrevious(r *http.Request, v *viewer) error {
	ctx := r.Context()
	app, err := v.client.App(ctx, nameInPath(r))
	if err != nil {
		return err
	}
	found, err := l.findPods(appRequest{Request: r, viewer: v, app: app})
	if err != nil {
		return err
	}
	reader, err := found.connect(ctx, v)
	if err != nil {
		return err
	}
	l.writer.widenMask(found.mask, time.Now())
	l.options.OnFailure = func(err error) { l.writer.warn("", err) }
	return reader.Logs(ctx, found.pods, l.options, l.writer.send)
}

// follow takes up new pods, restarted containers and changed Secrets as they come.
func (l *logStream) follow(r *http.Request, v *viewer) error {
	ctx := r.Context()
	epoch := v.accessEpoch()
	go func() { l.stop(l.writer.sendQueued(ctx)) }()

	var follower *inspect.LogFollower
	return l.followApp(r, v, l.writer.changes, func(r appRequest, started time.Time) (dependencies, error) {
		found, err := l.findPods(r)
		if err != nil {
			return dependencies{}, err
		}
		l.writer.widenMask(found.mask, started)
		if follower == nil {
			reader, err := found.connect(ctx, v)
			if err != nil {
				return dependencies{}, err
			}
			queue := func(container, line string) error { return l.writer.queue(ctx, container, line) }
			follower = reader.NewLogFollower(l.options, inspect.LogSink{Line: queue, Problem: l.writer.warn, Refused: l.stop})
			go l.recheckRights(r, epoch, reader, follower)
		}
		// The fleet tells of a new revision too late for the lines that wait, so the app has a watch of its own.
		depends := dependencies{interests: append(found.tree.Interests(), inspect.InterestInApp(l.Client, r.app))}
		if found.tree.Interrupted {
			depends.expires = time.Now().Add(retryInterval)
		}
		return depends, follower.Follow(ctx, found.pods)
	})
}

// recheckRights runs for as long as the log is open, because Kubernetes checks a right only when a stream opens.
func (l *logStream) recheckRights(r appRequest, epoch uint64, reader *inspect.Cluster, follower *inspect.LogFollower) {
	ctx := r.Context()
	for r.viewer.awaitDoubt(ctx, epoch) {
		epoch = r.viewer.accessEpoch()
		_, appErr := r.viewer.client.App(ctx, nameInPath(r.Request))
		err := errors.Join(appErr, reader.CheckMayReadLogs(ctx, follower.Pods()))
		if err != nil {
			l.stop(err)
		}
	}
}

// awaitDoubt returns when the person's rights are worth checking again. It is false once the context has ended.
func (v *viewer) awaitDoubt(ctx context.Context, epoch uint64) bool {
	due := time.Now().Add(recheckInterval)
	for pause(ctx, updateInterval) {
		if v.accessEpoch() != epoch || (v.isSignedIn() && time.Now().After(due)) {
			return true
		}
	}
	return false
}

// livePods are those whose logs a request asks for.
type livePods struct {
	deployed *inspect.Deployed
	tree     *inspect.Tree
	pods     []corev1.Pod
	// mask knows the values that their logs must not show.
	mask *diff.Redactor
}

func (s *server) findPods(r appRequest) (livePods, error) {
	ctx := r.Context()
	deployed, err := s.openDeployed(ctx, r.app)
	if err != nil {
		return livePods{}, err
	}
	tree := deployed.Tree(ctx)
	pods, err := podsBeneath(tree, r.FormValue("object"))
	if err != nil {
		return livePods{}, err
	}
	decrypted, err := s.decryptedValues(ctx, r.app)
	if err != nil {
		return livePods{}, err
	}
	return livePods{deployed: deployed, tree: tree, pods: pods, mask: tree.Redactor(decrypted)}, nil
}

// connect gives a reader with the person's rights, unless there is nothing to read.
func (p livePods) connect(ctx context.Context, v *viewer) (*inspect.Cluster, error) {
	if len(p.pods) == 0 {
		return nil, errors.New(strings.Join(append([]string{"there is no pod"}, p.tree.Warnings...), "; "))
	}
	return p.deployed.As(ctx, v.person)
}

func podsBeneath(tree *inspect.Tree, id string) ([]corev1.Pod, error) {
	if id == "" {
		return tree.Pods(nil), tree.CheckCanMask()
	}
	top, err := tree.FindLive(id)
	if err != nil {
		return nil, err
	}
	return tree.Pods(top), nil
}

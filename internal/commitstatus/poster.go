package commitstatus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
	// patience is how long a status that is refused is tried again.
	patience = 24 * time.Hour
)

var posts = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "flotilla_commit_statuses_total",
	Help: "Tries to post a commit status, by result: delivered, failed or dropped.",
}, []string{"result"})

// Reporter is a parent, as the Poster knows it.
type Reporter struct {
	UID types.UID
	// Context is the name of its statuses on the host, to which an environment is added.
	Context string
	Log     *slog.Logger
	// Wake is called when a status has ended or fails to be posted, and must not block.
	Wake func()
}

// Poster sends statuses in the background. Each repository has a goroutine while it has anything to send.
// Only the newest state of a status is kept, so the ledgers bound what waits.
type Poster struct {
	// ConfirmLeases, if set, waits while a renewal is late, and fails once another replica may be posting the same statuses.
	ConfirmLeases func(context.Context) error

	ctx      context.Context
	settings func() *settings.Settings

	mu    sync.Mutex
	tasks map[types.UID]map[Key]*task
	lines map[source.Ref]*line
}

// task is one status on its way.
type task struct {
	Report
	reporter Reporter
	// shown is what the host has accepted.
	shown Status
	// isOrphan is true once its parent has gone, which would otherwise have withdrawn it.
	isOrphan bool

	err          error
	failures     int
	failingSince time.Time
	notBefore    time.Time
}

// NewPoster makes a Poster that sends until the context ends.
func NewPoster(ctx context.Context, current func() *settings.Settings) *Poster {
	return &Poster{ctx: ctx, settings: current, tasks: map[types.UID]map[Key]*task{}, lines: map[source.Ref]*line{}}
}

// Post replaces all that a parent wants shown. It does not wait.
func (p *Poster) Post(reporter Reporter, reports []Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	earlier := p.tasks[reporter.UID]
	tasks := map[Key]*task{}
	for _, report := range reports {
		t := earlier[report.Key]
		if t == nil {
			t = &task{reporter: reporter}
		}
		t.Report = report
		tasks[report.Key] = t
	}
	p.tasks[reporter.UID] = tasks
	if len(tasks) == 0 {
		delete(p.tasks, reporter.UID)
	}
	for _, report := range reports {
		p.enqueue(tasks[report.Key])
	}
}

// Forget lets the last statuses of a parent that has gone be sent, and keeps nothing after that.
func (p *Poster) Forget(parent types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.tasks[parent] {
		t.isOrphan = true
	}
	delete(p.tasks, parent)
}

// Shown gives the state that the host shows for each of a parent's statuses, and says why one cannot be posted.
func (p *Poster) Shown(parent types.UID) (shown map[Key]State, trouble string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shown = map[Key]State{}
	for key, t := range p.tasks[parent] {
		if t.shown.State != "" {
			shown[key] = t.shown.State
		}
		err := t.err
		if l := p.lines[lineOf(t.Ref)]; err == nil && l != nil && t.isDue() {
			err = l.hostErr
		}
		// The same one is named each time, so that the parent's status does not change.
		if err != nil {
			message := fmt.Sprintf("cannot post a status to %s: %v", key.Repository, err)
			if trouble == "" || message < trouble {
				trouble = message
			}
		}
	}
	return shown, trouble
}

func (t *task) isDue() bool { return t.shown != t.Status }

// next is what to send now. A status that has ended before it could be posted is still shown as pending first.
func (t *task) next() Status {
	if t.shown.State == "" && !t.IsOpened && t.State != Pending {
		return deploying
	}
	return t.Status
}

func (t *task) context() string {
	if t.Environment == "" {
		return t.reporter.Context
	}
	return t.reporter.Context + "/" + t.Environment
}

func (p *Poster) enqueue(t *task) {
	if !t.isDue() {
		return
	}
	ref := lineOf(t.Ref)
	l := p.lines[ref]
	if l == nil {
		l = &line{ref: ref, changed: make(chan struct{}, 1)}
		p.lines[ref] = l
	}
	l.add(t)
	if !l.isRunning {
		l.isRunning = true
		go p.run(l)
	}
}

func (p *Poster) confirmLeases() error {
	if p.ConfirmLeases == nil {
		return nil
	}
	return p.ConfirmLeases(p.ctx)
}

func (p *Poster) run(l *line) {
	for p.ctx.Err() == nil {
		t, attempt, wait := p.take(l)
		switch {
		case t != nil:
			if err := p.confirmLeases(); err != nil {
				l.sleep(p.ctx, firstBackoff)
				continue
			}
			p.settle(l, t, attempt.Status, l.send(p.ctx, p.settings(), attempt))
		case wait == 0:
			return
		default:
			l.sleep(p.ctx, wait)
		}
	}
}

// attempt is a copy of what is needed to send a task, which may change meanwhile.
type attempt struct {
	Status
	commit, context string
}

// take picks the oldest task that may be tried now, or else says how long to wait. With neither, the line is idle.
func (p *Poster) take(l *line) (*task, attempt, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.tasks = slices.DeleteFunc(l.tasks, func(t *task) bool {
		isWanted := t.isOrphan || p.tasks[t.reporter.UID][t.Key] == t
		return !isWanted || !t.isDue() || lineOf(t.Ref) != l.ref
	})
	if len(l.tasks) == 0 {
		l.isRunning = false
		return nil, attempt{}, 0
	}

	now := time.Now()
	if now.Before(l.notBefore) {
		return nil, attempt{}, l.notBefore.Sub(now)
	}
	wait := maxBackoff
	for _, t := range l.tasks {
		if !now.Before(t.notBefore) {
			return t, attempt{Status: t.next(), commit: t.Commit, context: t.context()}, 0
		}
		wait = min(wait, t.notBefore.Sub(now))
	}
	return nil, attempt{}, wait
}

// settle notes how an attempt ended.
func (p *Poster) settle(l *line, t *task, sent Status, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	log := t.reporter.Log.With("commit", t.Commit, "repository", t.Repository, "context", t.context(), "state", sent.State)
	hadFailed := t.err != nil
	l.hostErr = nil
	if err == nil {
		l.hostFailures = 0
		posts.WithLabelValues("delivered").Inc()
		log.Info("Posted a commit status", "cause", sent.Description)
		*t = task{Report: t.Report, reporter: t.reporter, isOrphan: t.isOrphan, shown: sent}
		if sent.State != Pending || hadFailed {
			t.reporter.Wake()
		}
		return
	}

	now := time.Now()
	if !hadFailed {
		t.failingSince = now
	}
	if now.Sub(t.failingSince) > patience {
		posts.WithLabelValues("dropped").Inc()
		log.Error("Gave up on a commit status", "cause", err.Error())
		t.shown = t.Status
		t.err = nil
		t.reporter.Wake()
		return
	}

	posts.WithLabelValues("failed").Inc()
	t.err = steady(err)
	t.notBefore = now.Add(backoffAfter(t.failures))
	t.failures++
	if pause, isAboutHost := pauseFor(err); isAboutHost {
		l.notBefore = now.Add(max(pause, backoffAfter(l.hostFailures)))
		l.hostErr = t.err
		l.hostFailures++
		// The host may fail on this one commit alone, so the others go first.
		l.tasks = append(slices.DeleteFunc(l.tasks, func(other *task) bool { return other == t }), t)
	}
	if !hadFailed {
		log.Warn("Cannot post a commit status", "cause", t.err.Error())
		for _, waiting := range l.tasks {
			waiting.reporter.Wake()
		}
	}
}

func backoffAfter(failures int) time.Duration {
	const maxDoublings = 10
	return min(firstBackoff<<min(failures, maxDoublings), maxBackoff)
}

// pauseFor reports whether a failure concerns every status for the host, and how long the host has asked to be left alone.
func pauseFor(err error) (time.Duration, bool) {
	if refused, isRefusal := errors.AsType[*refusal](err); isRefusal {
		return refused.retryAfter, refused.isAboutHost()
	}
	_, isNetwork := errors.AsType[*url.Error](err)
	return 0, isNetwork
}

// steady leaves out of a network's error the commit and the local port, which differ from try to try.
func steady(err error) error {
	if failure, isNetwork := errors.AsType[*net.OpError](err); isNetwork {
		return failure.Err
	}
	if failure, isRequest := errors.AsType[*url.Error](err); isRequest {
		return failure.Err
	}
	return err
}

// SettingsChanged has the statuses that were refused tried again at once.
func (p *Poster) SettingsChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lines {
		for _, t := range l.tasks {
			t.notBefore = time.Time{}
		}
		l.nudge()
	}
}

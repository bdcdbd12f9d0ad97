package source

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// unusedGrace keeps a Ref between its first read and the indexing of that read.
	unusedGrace = time.Minute
	// quietFailures is how many failed polls in a row pass unreported, since a report wakes every app.
	quietFailures = 2
	// promptRetries come at most promptDelay apart. Later ones wait for the poll.
	promptRetries = 30
	promptDelay   = 5 * time.Second
)

// origin is a kind of remote.
type origin interface {
	// begin asks the remote what it has.
	begin(ctx context.Context) (resolver, error)
	// fixed reports whether the Ref can never mean anything but the snapshot held.
	fixed(ref Ref, held *Snapshot) bool
}

// resolver gives a Ref's snapshot. It gives back held, which may be nil, if that is still the one.
type resolver func(ref Ref, held *Snapshot) (*Snapshot, error)

// repository resolves its Refs in rounds, on a goroutine of its own. The Hub's mutex guards it.
type repository struct {
	hub    *Hub
	access access
	origin origin
	kick   chan struct{}

	refs map[Ref]*tracked
	// requested says that someone awaits the next round, and waiters who.
	requested bool
	waiters   []func()
	// running is the start of the round under way, which ends by calling finishing.
	running   time.Time
	finishing []func()
	// listedAt is the start of the last round that was reported.
	listedAt time.Time
	failures int
}

// add answers a new Ref from another that means the same, or else asks for a round.
func (r *repository) add(ref Ref, t *tracked) {
	defer func() { r.refs[ref] = t }()
	for other, held := range r.refs {
		if held.err != nil || other.Chart != ref.Chart {
			continue
		}
		same := other.Revision == ref.Revision && other.TagPrefix == ref.TagPrefix
		if same || (strings.EqualFold(held.snapshot.revision, ref.Revision) && r.origin.fixed(ref, held.snapshot)) {
			t.snapshot = held.snapshot
			return
		}
	}
	t.err = ErrPending
	r.request(nil)
}

func (r *repository) isFixed(ref Ref, t *tracked) bool {
	return t.err == nil && r.origin.fixed(ref, t.snapshot)
}

func (r *repository) request(done func()) {
	if r.requested = true; done != nil {
		r.waiters = append(r.waiters, done)
	}
	select {
	case r.kick <- struct{}{}:
	default:
	}
}

func (r *repository) requestSince(since time.Time, done func()) {
	if r.running.After(since) {
		r.finishing = append(r.finishing, done)
	} else {
		r.request(done)
	}
}

func (h *Hub) unused(ref Ref, t *tracked) bool {
	return h.options.InUse != nil && time.Since(t.lastUsed) > unusedGrace && !h.options.InUse(ref)
}

func (r *repository) run() {
	for {
		select {
		case <-r.hub.ctx.Done():
			return
		case <-r.kick:
		case <-time.After(r.delay()):
		}
		work, requested, alive := r.start()
		if !alive {
			return
		}
		r.finish(r.resolve(work), requested)
	}
}

func (r *repository) delay() time.Duration {
	config := r.hub.options.Settings().Config
	poll := config.PollInterval + rand.N(max(config.PollJitter, 1)) //nolint:gosec // Jitter only.
	if config.PollInterval <= 0 {
		poll = 2 * unusedGrace
	}
	if r.failures > 0 && r.failures <= promptRetries {
		return min(poll, promptDelay, time.Duration(r.failures)*time.Second)
	}
	return poll
}

// answer is the outcome of one Ref in one round.
type answer struct {
	ref            Ref
	held, snapshot *Snapshot
	err            error
	// definite says that the remote answered, and err is its answer.
	definite bool
	change   Change
}

// start forgets the Refs that nobody reads, and lists those to resolve.
func (r *repository) start() (work []answer, requested, alive bool) {
	h := r.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	requested, r.requested = r.requested, false
	polls := requested || r.failures > 0 || h.options.Settings().Config.PollInterval > 0
	for ref, t := range r.refs {
		if h.unused(ref, t) {
			delete(r.refs, ref)
			delete(h.refs, ref)
		} else if polls && !r.isFixed(ref, t) {
			work = append(work, answer{ref: ref, held: t.snapshot})
		}
	}
	if len(r.refs) == 0 && !requested {
		delete(h.repositories, r.access.shared())
		return nil, false, false
	}
	if r.finishing, r.waiters = r.waiters, nil; polls {
		r.running = time.Now()
	}
	return work, requested, true
}

func (r *repository) resolve(work []answer) []answer {
	if len(work) == 0 {
		return nil
	}
	limits := r.hub.options.Limits
	ctx, cancel := context.WithTimeout(r.hub.ctx, limits.FetchTime)
	defer cancel()
	resolve, listErr := r.origin.begin(ctx)
	listings.WithLabelValues(resultLabel(listErr)).Inc()
	// Many projects may ask one question.
	type question struct {
		revision, tagPrefix, chart string
		held                       *Snapshot
	}
	answered := map[question]answer{}
	for i, asked := range work {
		q := question{asked.ref.Revision, asked.ref.TagPrefix, asked.ref.Chart, asked.held}
		if _, found := answered[q]; !found {
			if asked.err = listErr; listErr == nil {
				asked.snapshot, asked.err = resolve(asked.ref, asked.held)
			}
			asked.conclude(r.access, limits)
			answered[q] = asked
		}
		work[i] = answered[q]
		work[i].ref = asked.ref
	}
	return work
}

// conclude explains a failure, or works out what changed.
func (a *answer) conclude(from access, limits Limits) {
	if a.err != nil {
		_, a.definite = errors.AsType[*revisionError](a.err)
		a.snapshot, a.err = a.held, explain(from, limits, a.err)
	} else if a.held != nil && a.held != a.snapshot {
		var err error
		a.change.Facts, err = changedFacts(a.held, a.snapshot)
		a.change.Everything = err != nil
	}
}

// finish makes a round's answers visible, and tells of them.
func (r *repository) finish(answers []answer, requested bool) {
	h := r.hub
	h.delivery.Lock()
	h.mu.Lock()
	// An unknown revision stays unknown until a push, so it is not worth a prompt retry.
	if slices.ContainsFunc(answers, func(a answer) bool { return a.err != nil && !a.definite }) {
		r.failures++
	} else {
		r.failures = 0
	}
	quiet := !requested && len(r.finishing) == 0 && r.failures <= quietFailures
	var changes []Change
	for _, a := range answers {
		t := r.refs[a.ref]
		if t == nil || (a.err != nil && !a.definite && t.err == nil && quiet) {
			continue
		}
		a.change.Ref, a.change.Everything = a.ref, a.change.Everything || fmt.Sprint(t.err) != fmt.Sprint(a.err)
		if a.change.Everything || len(a.change.Facts) > 0 {
			t.err = a.err
			changes = append(changes, a.change)
		}
		t.snapshot = a.snapshot
	}
	// A Ref that was added meanwhile may have borrowed an answer that this round replaced.
	for ref, t := range r.refs {
		if t.err == nil && slices.ContainsFunc(answers, func(a answer) bool {
			return a.held == t.snapshot && a.snapshot != a.held && a.ref.Revision == ref.Revision
		}) {
			r.request(nil)
		}
	}
	if r.running.After(r.listedAt) {
		r.listedAt = r.running
	}
	waiters := r.finishing
	r.running, r.finishing = time.Time{}, nil
	h.mu.Unlock()
	for _, change := range changes {
		h.options.Notify(change)
	}
	h.delivery.Unlock()
	for _, done := range waiters {
		done()
	}
}

package source

import (
	"context"
	"math/rand/v2"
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
	// digest is the same for all the addresses of one repository.
	digest string
	// key is as well, but tells apart two web servers on one host.
	key    string
	origin origin
	// wake starts a round before the poll is due.
	wake chan struct{}

	refs map[Ref]*trackedRef
	// doubts has the oldest first.
	doubts []doubt

	// requested says that someone has asked for the next round.
	requested bool
	// nextWaiters are called when the next round ends.
	nextWaiters []func()

	// roundStart is when the round under way began. It is zero between rounds.
	roundStart time.Time
	// roundWaiters are called when the round under way ends.
	roundWaiters []func()

	// listedAt is the start of the last round that was reported.
	listedAt time.Time
	// failures counts the rounds in a row in which the remote could not answer.
	failures int
	// fetchedAt is the end of the last round without such a failure, or else when the repository was first wanted.
	fetchedAt time.Time
}

// add answers a new Ref from another that means the same, or else asks for a round.
func (r *repository) add(ref Ref, t *trackedRef) {
	t.snapshot = r.equivalentSnapshot(ref)
	r.refs[ref] = t
	if t.snapshot == nil {
		t.err = ErrPending
		r.request(nil)
	}
}

// equivalentSnapshot returns the snapshot of a Ref that has the same revision, or nil if there is none.
func (r *repository) equivalentSnapshot(ref Ref) *Snapshot {
	if ref.DescendsFrom != "" {
		return nil
	}
	for other, held := range r.refs {
		if held.err != nil || other.isPrefetch || other.Chart != ref.Chart {
			continue
		}
		if other.Revision == ref.Revision && other.TagPrefix == ref.TagPrefix {
			return held.snapshot
		}
		if strings.EqualFold(held.snapshot.revision, ref.Revision) && r.origin.fixed(ref, held.snapshot) {
			return held.snapshot
		}
	}
	return nil
}

func (r *repository) isFixed(ref Ref, t *trackedRef) bool {
	return t.err == nil && t.snapshot.lfsGaps() == (Hash{}) && r.origin.fixed(ref, t.snapshot)
}

// request asks for a new round. It calls done, which may be nil, when that ends.
func (r *repository) request(done func()) {
	r.requested = true
	if done != nil {
		r.nextWaiters = append(r.nextWaiters, done)
	}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// requestSince joins the round under way if that began late enough, and otherwise asks for a new one.
func (r *repository) requestSince(since time.Time, done func()) {
	if r.roundStart.After(since) {
		r.roundWaiters = append(r.roundWaiters, done)
	} else {
		r.request(done)
	}
}

func (r *repository) run() {
	for {
		select {
		case <-r.hub.ctx.Done():
			return
		case <-r.wake:
		case <-time.After(r.nextDelay()):
		}

		current, inUse := r.startRound()
		if !inUse {
			return
		}
		r.resolve(current.answers)
		r.finishRound(current)
	}
}

// nextDelay is the poll interval, or less after a failure.
func (r *repository) nextDelay() time.Duration {
	config := r.hub.options.Settings().Config
	poll := config.PollInterval + rand.N(max(config.PollJitter, 1)) //nolint:gosec // Jitter only.
	if config.PollInterval <= 0 {
		// With polling off, a round still has to forget the Refs that nobody reads.
		poll = 2 * unusedGrace
	}
	if r.failures > 0 && r.failures <= promptRetries {
		return min(poll, promptDelay, time.Duration(r.failures)*time.Second)
	}
	return poll
}

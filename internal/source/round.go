package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// round is one pass in which a repository asks its remote about all of its Refs.
type round struct {
	answers []answer
	// requested says that someone asked for the round, rather than the poll's timer.
	requested bool
}

// answer is the outcome of one Ref in one round.
type answer struct {
	ref Ref
	// held is the Ref's snapshot before the round. It may be nil.
	held *Snapshot
	// isFirst is true if the Ref has had no answer yet.
	isFirst bool
	// snapshot is the new one, or held again after a failure.
	snapshot *Snapshot
	err      error
	// definite says that the remote answered, and err is its answer.
	definite bool
	change   Change
}

// mayPass reports whether the answer is a failure that the next attempt might not have.
// An unknown revision is not one, since it stays unknown until a push.
func (a *answer) mayPass() bool { return a.err != nil && !a.definite }

// startRound forgets the Refs that nobody reads, and lists those to resolve.
// If none is left, it removes the repository from the Hub and reports false.
func (r *repository) startRound() (round, bool) {
	h := r.hub
	h.mu.Lock()
	defer h.mu.Unlock()

	current := round{requested: r.requested}
	r.requested = false
	// This round serves every request so far. A signal that one of them left would have the remote listed again.
	select {
	case <-r.wake:
	default:
	}
	asksRemote := current.requested || r.failures > 0 || h.options.Settings().Config.PollInterval > 0
	for ref, t := range r.refs {
		if h.unused(ref, t) {
			delete(r.refs, ref)
			delete(h.refs, ref)
		} else if asksRemote && !r.isFixed(ref, t) {
			current.answers = append(current.answers, answer{ref: ref, held: t.snapshot, isFirst: errors.Is(t.err, ErrPending)})
		}
	}
	if len(r.refs) == 0 && !current.requested {
		delete(h.repositories, r.access.shared())
		return round{}, false
	}

	r.roundWaiters = r.nextWaiters
	r.nextWaiters = nil
	if asksRemote {
		r.roundStart = time.Now()
	}
	return current, true
}

// question is what makes two Refs of one repository have the same answer. Many projects may ask the same one.
type question struct {
	revision, tagPrefix, chart, descendsFrom string
	held                                     *Snapshot
}

// resolve fills in the answers. It uses the network, and so holds no lock.
func (r *repository) resolve(answers []answer) {
	if len(answers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.hub.ctx, r.hub.options.Limits.FetchTime)
	defer cancel()

	resolveRef, listErr := r.origin.begin(ctx)
	listings.WithLabelValues(resultLabel(listErr)).Inc()
	if listErr != nil {
		resolveRef = func(Ref, *Snapshot) (*Snapshot, error) { return nil, listErr }
	}
	if git, isGit := r.origin.(*gitOrigin); isGit && listErr == nil {
		git.prefetchCommits(ctx, answers)
	}

	answered := map[question]answer{}
	for i, asked := range answers {
		ref := asked.ref
		q := question{revision: ref.Revision, tagPrefix: ref.TagPrefix, chart: ref.Chart, descendsFrom: ref.DescendsFrom, held: asked.held}
		result, found := answered[q]
		if !found {
			result = r.resolveOne(resolveRef, asked.ref, asked.held)
			answered[q] = result
		}
		result.ref = asked.ref
		answers[i] = result
	}
}

// definiteError keeps the cause behind an explanation, for callers that tell one answer from another.
type definiteError struct {
	error
	cause error
}

func (e definiteError) Unwrap() error { return e.cause }

// resolveOne explains a failure, or works out what changed.
func (r *repository) resolveOne(resolveRef resolver, ref Ref, held *Snapshot) answer {
	snapshot, err := resolveRef(ref, held)
	if err != nil {
		definite := IsUnknownRevision(err) || errors.Is(err, ErrNoDescendant)
		explained := explain(r.access, r.hub.options.Limits, err)
		if definite {
			explained = definiteError{error: explained, cause: err}
		}
		return answer{held: held, snapshot: held, err: explained, definite: definite}
	}

	result := answer{held: held, snapshot: snapshot}
	if held != nil && held != snapshot {
		facts, err := changedFacts(held, snapshot)
		result.change = Change{Facts: facts, Everything: err != nil}
	}
	return result
}

// finishRound makes a round's answers visible, notifies their readers, and then calls those who waited.
func (r *repository) finishRound(current round) {
	h := r.hub
	h.delivery.Lock()
	changes, waiters := r.record(current)
	for _, change := range changes {
		h.options.Notify(change)
	}
	h.delivery.Unlock()

	if r.settleDoubts() {
		h.options.DoubtsEnded()
	}
	for _, done := range waiters {
		done()
	}
}

func (r *repository) record(current round) (changes []Change, waiters []func()) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()

	if slices.ContainsFunc(current.answers, func(a answer) bool { return a.mayPass() }) {
		r.failures++
	} else {
		r.failures = 0
	}
	if r.failures == 0 && len(current.answers) > 0 {
		r.fetchedAt = time.Now()
	}
	hideFailures := !current.requested && len(r.roundWaiters) == 0 && r.failures <= quietFailures
	changes = r.publish(current.answers, hideFailures)
	r.doubtTwins(current.answers)
	if r.hasStaleRef(current.answers) {
		r.request(nil)
	}

	if r.roundStart.After(r.listedAt) {
		r.listedAt = r.roundStart
	}
	waiters = r.roundWaiters
	r.roundStart = time.Time{}
	r.roundWaiters = nil
	return changes, waiters
}

// publish stores the answers, and returns what changed. With hideFailures, a Ref keeps its last good answer.
func (r *repository) publish(answers []answer, hideFailures bool) []Change {
	var changes []Change
	for _, a := range answers {
		t := r.refs[a.ref]
		if t == nil {
			// The Ref's credentials changed during the round.
			continue
		}
		if hideFailures && a.mayPass() && t.err == nil {
			continue
		}

		change := a.change
		change.Ref = a.ref
		if fmt.Sprint(t.err) != fmt.Sprint(a.err) {
			change.Everything = true
		}
		if change.Everything || len(change.Facts) > 0 {
			t.err = a.err
			changes = append(changes, change)
		}
		t.snapshot = a.snapshot
	}
	return changes
}

// hasStaleRef reports whether a Ref that was added during the round borrowed a snapshot that the round replaced.
func (r *repository) hasStaleRef(answers []answer) bool {
	for ref, t := range r.refs {
		if t.err != nil {
			continue
		}
		for _, a := range answers {
			if a.held == t.snapshot && a.snapshot != a.held && a.ref.Revision == ref.Revision {
				return true
			}
		}
	}
	return false
}

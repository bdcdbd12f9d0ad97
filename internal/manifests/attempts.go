package manifests

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/internal/plugin"
	"github.com/flotilla-cd/flotilla/internal/slots"
)

const (
	// Each step of each plugin has slots of its own. A plugin that hangs delays no other, nor the apps that it does not claim.
	callsAtOnce  = 4
	maxSlowCalls = 12
	slowCall     = 2 * time.Second
	// maxQueueTime bounds the wait for a slot.
	maxQueueTime = 10 * time.Minute
	// attemptLife is how long an attempt is kept after its last call.
	attemptLife = 15 * time.Minute
)

// attempt is one render of a job, which may take several runs of it with calls to plugins between them.
// It keeps to the commits that it began with, so that it ends even if commits come faster than the plugin works.
type attempt struct {
	began     time.Time
	sources   *pinned
	revisions []string
	plugins   *plugin.Set
	outcomes  map[string]pluginOutcome
	// earlier is the result of the same inputs that this attempt tries again, if any.
	earlier *Result
}

// parked is an attempt between two reconciles.
type parked struct {
	*attempt
	// cancel is set while a call is under way.
	cancel context.CancelFunc
	// result is set once the attempt has ended. It is kept, because a caller remembers only its last result,
	// which was that the attempt is pending.
	result *Result
	expiry *time.Timer
}

// attempts makes the calls to plugins. It is safe for concurrent use.
type attempts struct {
	mu sync.Mutex
	// parked is by the digest of the job, which names the app.
	parked map[[sha256.Size]byte]*parked
	slots  map[lane]*slots.Slots
}

// lane is the calls that wait for one another.
type lane struct {
	plugin string
	step   plugin.Step
}

func newAttempts() *attempts {
	return &attempts{parked: map[[sha256.Size]byte]*parked{}, slots: map[lane]*slots.Slots{}}
}

// find returns a copy of what is parked for a job. It drops what began too early.
func (a *attempts) find(job [sha256.Size]byte, notBefore time.Time) (parked, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	found := a.parked[job]
	if found == nil {
		return parked{}, false
	}
	if found.began.Before(notBefore) {
		a.drop(job)
		return parked{}, false
	}
	return *found, true
}

// call waits for a slot, and for the plugin.
func (a *attempts) call(ctx context.Context, call *pluginCall) pluginOutcome {
	own := lane{plugin: call.plugin.Name, step: call.Step}
	a.mu.Lock()
	free := a.slots[own]
	if free == nil {
		free = slots.New(callsAtOnce, maxSlowCalls, slowCall)
		a.slots[own] = free
	}
	a.mu.Unlock()

	queueing, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	if free.Take(queueing) != nil {
		return pluginOutcome{err: fmt.Errorf("plugin %s was busy with other apps for the limit of %s: look for those on which it hangs",
			call.plugin.Name, maxQueueTime)}
	}
	defer free.Hold()()
	return call.run(ctx)
}

// callInBackground parks an attempt, and calls wake once it can go on.
func (a *attempts) callInBackground(ctx context.Context, job [sha256.Size]byte, entry *parked, call *pluginCall, wake func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	entry.cancel = cancel
	a.park(job, entry)
	go func() {
		defer cancel()
		outcome := a.call(ctx, call)

		a.mu.Lock()
		isWanted := a.parked[job] == entry
		if isWanted {
			entry.outcomes[call.key] = outcome
			entry.cancel = nil
			entry.expiry.Reset(attemptLife)
		}
		a.mu.Unlock()
		if isWanted {
			wake()
		}
	}()
}

func (a *attempts) park(job [sha256.Size]byte, entry *parked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.drop(job)
	a.parked[job] = entry
	entry.expiry = time.AfterFunc(attemptLife, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.parked[job] == entry && entry.cancel == nil {
			a.drop(job)
		}
	})
}

// drop needs the lock.
func (a *attempts) drop(job [sha256.Size]byte) {
	entry := a.parked[job]
	if entry == nil {
		return
	}
	if entry.cancel != nil {
		entry.cancel()
	}
	entry.expiry.Stop()
	delete(a.parked, job)
}

func (a *attempts) dropAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for job := range a.parked {
		a.drop(job)
	}
}

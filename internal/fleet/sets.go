package fleet

import (
	"context"

	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// set is an ApplicationSet. While one is pending it may yet create the app
// that an object has moved to.
type set struct {
	epoch   uint64
	pending bool
	// repositories are those that its generators read.
	repositories []string
}

// BeginSet starts a set's pass. Call it before reading any source.
func (f *Fleet) BeginSet(name Name) Ticket {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sets[name] == nil {
		f.sets[name] = &set{pending: true}
	}
	return Ticket{name: name, epoch: f.sets[name].epoch}
}

// SetReads records what a set's generators read, so that a commit wakes it.
func (f *Fleet) SetReads(ctx context.Context, ticket Ticket, reads *readset.Set) {
	f.record(ctx, reader{roleSet, ticket.name}, reads, ticket.clock)
	var repositories []string
	if reads != nil {
		for _, ref := range reads.Refs() {
			repositories = append(repositories, settings.NormalizeURL(ref.URL))
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sets[ticket.name]; s != nil {
		s.repositories = repositories
	}
}

// SetDone ends a set's pass, failed or not, unless it is waiting for a fetch.
// Every child that it wrote must have been passed to Expect.
func (f *Fleet) SetDone(ticket Ticket) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sets[ticket.name]; s != nil && s.epoch == ticket.epoch {
		s.pending = false
		f.release(reader{roleSet, ticket.name})
	}
}

// RemoveSet forgets a set that is gone.
func (f *Fleet) RemoveSet(name Name) {
	f.reads.Delete(reader{roleSet, name})
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.sets, name)
	f.release(reader{roleSet, name})
}

// ChildRendered tells a set whether a child has rendered its current inputs,
// and with what error. Unless it has, without error, the set is woken when the
// child's next render ends.
func (f *Fleet) ChildRendered(setName, child Name) (rendered bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a := f.apps[child]; a != nil && f.pending[child] == nil && a.seenGeneration > 0 {
		rendered, err = true, a.failure
	}
	if !rendered || err != nil {
		f.await(reader{roleApp, child}, reader{roleSet, setName})
	}
	return rendered, err
}

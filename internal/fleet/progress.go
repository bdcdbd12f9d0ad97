package fleet

import (
	"reflect"

	"github.com/flotilla-cd/flotilla/internal/children"
)

// Report notes where a pass has left an app. Call it once the status is stored.
func (f *Fleet) Report(ticket Ticket, progress children.Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[ticket.name]
	if a == nil || (a.reported == ticket && reflect.DeepEqual(a.progress, progress)) {
		return
	}
	a.reported, a.progress = ticket, progress
	f.release(reader{roleProgress, ticket.name})
}

func (f *Fleet) progressOf(name Name, asker reader) children.Progress {
	f.await(reader{roleProgress, name}, asker)
	a := f.apps[name]
	if a == nil || a.deleting || f.pending[name] != nil || a.reported.epoch != a.epoch || a.reported.generation < a.wantedGeneration {
		return children.Progress{}
	}
	return a.progress
}

// Progress tells a set how far its children have come, all at one moment. It is woken when that changes.
func (f *Fleet) Progress(set Name, apps []Name) []children.Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]children.Progress, len(apps))
	for i, name := range apps {
		all[i] = f.progressOf(name, reader{roleSet, set})
	}
	return all
}

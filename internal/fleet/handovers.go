package fleet

import (
	"maps"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// An app may be deleted while another is handing it an object. Its cascade would end before
// its watch shows that object, which would then stay for ever. This is the part of Ownership that prevents it.

// BeginHandOver finds another app that declares an object, and notes that this version of the object is on its way there.
func (o *Ownership) BeginHandOver(giver Name, cluster string, key resource.Key, version string) (Name, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	owner, found := o.newOwner(giver, idOf(cluster, key))
	if !found {
		return Name{}, false
	}
	receiver := o.apps[owner]
	if receiver.incoming == nil {
		receiver.incoming = map[resource.Key]string{}
	}
	receiver.incoming[key] = version
	return owner, true
}

// CancelHandOver follows a hand-over whose write has failed.
func (o *Ownership) CancelHandOver(owner Name, key resource.Key) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if receiver := o.apps[owner]; receiver != nil {
		delete(receiver.incoming, key)
		o.waiters.wake(appReader(owner))
	}
}

// Incoming lists the objects that were handed to an app, each with the resource version that it had before.
// One that the watch still shows at that version has yet to arrive.
func (o *Ownership) Incoming(name Name) map[resource.Key]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if app := o.apps[name]; app != nil {
		return maps.Clone(app.incoming)
	}
	return nil
}

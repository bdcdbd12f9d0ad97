package fleet

import (
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Ownership knows which apps declare each object, and which of them may write it.
// All apps share one field manager, so the API server sees no conflict between them.
type Ownership struct {
	waiters *waiters
	renders *Renders
	peers   *Peers
	options Options

	mu      sync.Mutex
	apps    map[Name]*declarer
	objects map[objectID]*claim
}

// Declared is what one app wants.
type Declared struct {
	Cluster string
	Keys    []resource.Key
	// Source is the UID of the AppsSource that found the app, if one did. Contents then has a digest for each key.
	Source   types.UID
	Contents []diff.Digest
}

func (d *Declared) content(key resource.Key) diff.Digest {
	i := slices.Index(d.Keys, key)
	if i < 0 || i >= len(d.Contents) {
		return diff.Digest{}
	}
	return d.Contents[i]
}

type declarer struct {
	// Declared has no Cluster until the app has rendered once.
	Declared
	// presumed stands in until then, for an app that fails to render. It only keeps Namespaces and CRDs from being deleted.
	presumed *Declared
	// folder is that of the app's first source, for messages.
	folder string
	// incoming holds the objects that other apps have handed to this one.
	incoming map[resource.Key]string
	// isAskedToRender is true once AwaitContents has woken it.
	isAskedToRender bool
}

// claim lists the apps that declare one object. Only the holder may write it.
type claim struct {
	apps   []Name
	holder Name
}

func newOwnership(waiters *waiters, renders *Renders, options Options) *Ownership {
	return &Ownership{
		waiters: waiters,
		renders: renders,
		peers:   renders.peers,
		options: options,
		apps:    map[Name]*declarer{},
		objects: map[objectID]*claim{},
	}
}

// Standing is one app's position on one object. Its zero value means that the app may write the object.
type Standing struct {
	// Owner is the other app that owns the object, if any.
	Owner Name
	// Undecided is true if Owner has yet to render, and may be about to let go.
	Undecided bool
}

// Shared reports whether another app owns the object.
func (s Standing) Shared() bool { return s.Owner != Name{} }

// Standing tells an app whether it may write an object. marked is the instance name in the live marker.
func (o *Ownership) Standing(name Name, cluster string, key resource.Key, marked string) Standing {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.standing(name, idOf(cluster, key), marked)
}

// Claim is Standing, and also reserves the object if it is free. Call it before a write.
func (o *Ownership) Claim(name Name, cluster string, key resource.Key, marked string) Standing {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := idOf(cluster, key)
	standing := o.standing(name, id, marked)
	if !standing.Shared() && o.declares(name, id) {
		o.objects[id].holder = name
	}
	return standing
}

func (o *Ownership) standing(name Name, id objectID, marked string) Standing {
	owner := o.ownerOf(id, marked)
	if owner == name || owner == (Name{}) {
		return Standing{}
	}
	if o.apps[owner] != nil || o.peers.exists(owner) {
		o.waiters.add(renderOf(owner), appReader(name))
	}
	return Standing{Owner: owner, Undecided: !o.declares(owner, id) && o.renders.isPending(owner)}
}

// ownerOf trusts the live marker first, and then the claim.
func (o *Ownership) ownerOf(id objectID, marked string) Name {
	if marked != "" {
		app := o.AppNamed(marked)
		if o.declares(app, id) {
			// This is remembered so that the same app restores the object if it is deleted.
			o.objects[id].holder = app
			return app
		}
		if o.mayStillWant(app, id) {
			return app
		}
	}
	if existing := o.objects[id]; existing != nil {
		return existing.holder
	}
	return Name{}
}

// mayStillWant is true of an app whose wishes for this cluster are unknown. It may
// be in a namespace that is not served, not have rendered yet, or reach this cluster under another address, perhaps from another replica.
func (o *Ownership) mayStillWant(name Name, id objectID) bool {
	app := o.apps[name]
	if app == nil {
		return o.peers.exists(name) || !o.options.Serves(name.Namespace)
	}
	return app.Cluster != id.cluster()
}

func (o *Ownership) declares(name Name, id objectID) bool {
	existing := o.objects[id]
	return existing != nil && slices.Contains(existing.apps, name)
}

// AppNamed returns the Application that an instance name stands for.
func (o *Ownership) AppNamed(instance string) Name {
	if namespace, name, found := strings.Cut(instance, "_"); found {
		return Name{Namespace: namespace, Name: name}
	}
	return Name{Namespace: o.options.Settings().Namespace, Name: instance}
}

// Exists reports whether an instance name is, or may be, that of an Application.
func (o *Ownership) Exists(instance string) bool {
	name := o.AppNamed(instance)
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.apps[name] != nil || o.peers.exists(name) || !o.options.Serves(name.Namespace)
}

// Declares reports whether the last render of an app's spec has an object.
func (o *Ownership) Declares(name Name, cluster string, key resource.Key) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.declares(name, idOf(cluster, key))
}

// Describe names an app and its folder.
func (o *Ownership) Describe(name Name) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if app := o.apps[name]; app != nil && app.folder != "" {
		return name.String() + " (" + app.folder + ")"
	}
	return name.String()
}

// NewOwner finds another app that declares an object. The asker is woken after
// that app's next render, in case it lets go before it has taken the object over.
func (o *Ownership) NewOwner(name Name, cluster string, key resource.Key) (Name, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.newOwner(name, idOf(cluster, key))
}

func (o *Ownership) newOwner(name Name, id objectID) (Name, bool) {
	existing := o.objects[id]
	if existing == nil {
		return Name{}, false
	}
	for _, other := range existing.apps {
		if other != name {
			o.waiters.add(renderOf(other), appReader(name))
			return other, true
		}
	}
	return Name{}, false
}

// Occupant finds another app that declares a matching object in the cluster. It
// scans the fleet, so it is only for the rare deletion of a Namespace or a CRD.
func (o *Ownership) Occupant(name Name, cluster string, matches func(resource.Key) bool) (Name, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var first Name
	for otherName, other := range o.apps {
		wanted := other.Declared
		if wanted.Cluster == "" && other.presumed != nil {
			wanted = *other.presumed
		}
		if otherName != name && wanted.Cluster == cluster && sortsBefore(otherName, first) && slices.ContainsFunc(wanted.Keys, matches) {
			first = otherName
		}
	}
	if first == (Name{}) {
		return Name{}, false
	}
	o.waiters.add(renderOf(first), appReader(name))
	return first, true
}

// Clash finds an app of the same AppsSource that declares one of this app's objects with other content.
func (o *Ownership) Clash(name Name) (Name, resource.Key, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	app := o.apps[name]
	if app == nil {
		return Name{}, resource.Key{}, false
	}
	for _, key := range app.Keys {
		var first Name
		for _, otherName := range o.objects[idOf(app.Cluster, key)].apps {
			other := o.apps[otherName]
			clashes := other != app && other.Source == app.Source && other.content(key) != app.content(key)
			if clashes && sortsBefore(otherName, first) {
				first = otherName
			}
		}
		if first != (Name{}) {
			o.waiters.add(renderOf(first), appReader(name))
			return first, key, true
		}
	}
	return Name{}, resource.Key{}, false
}

// AwaitContents is for a sibling that Clash has named. It reports whether the two cannot be compared yet, because
// the sibling was found to be at rest without a render. That one then renders, since it is no longer alone with its objects.
func (o *Ownership) AwaitContents(sibling, asker Name) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	other := o.apps[sibling]
	if other != nil && len(other.Contents) > 0 {
		return false
	}
	// It may have rendered or gone since Clash answered, and that has woken the asker.
	o.waiters.add(renderOf(sibling), appReader(asker))
	if other != nil && !other.isAskedToRender {
		other.isAskedToRender = true
		o.waiters.wake(appReader(sibling))
	}
	return true
}

// IsDeclaredByAnother is NewOwner for an app that need not be woken.
func (o *Ownership) IsDeclaredByAnother(name Name, cluster string, key resource.Key) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	existing := o.objects[idOf(cluster, key)]
	return existing != nil && slices.ContainsFunc(existing.apps, func(other Name) bool { return other != name })
}

func (o *Ownership) add(name Name) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.apps[name] = &declarer{}
}

func (o *Ownership) setFolder(name Name, folder string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.apps[name].folder = folder
}

func (o *Ownership) remove(name Name) {
	o.declare(name, Declared{})
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.apps, name)
}

func (o *Ownership) presume(name Name, presumed Declared) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.apps[name].presumed = &presumed
}

func (o *Ownership) declared(name Name) Declared {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.apps[name].Declared
}

// declare replaces an app's declarations.
func (o *Ownership) declare(name Name, declared Declared) {
	o.mu.Lock()
	defer o.mu.Unlock()
	app := o.apps[name]
	before := app.Declared
	app.Declared = declared
	app.presumed = nil
	app.isAskedToRender = false
	if before.Cluster == declared.Cluster && slices.Equal(before.Keys, declared.Keys) {
		return
	}

	kept := sets.New(declared.Keys...)
	for _, key := range before.Keys {
		if before.Cluster != declared.Cluster || !kept.Has(key) {
			o.withdraw(name, idOf(before.Cluster, key))
		}
	}
	for _, key := range declared.Keys {
		id := idOf(declared.Cluster, key)
		if o.objects[id] == nil {
			o.objects[id] = &claim{}
		}
		if !o.declares(name, id) {
			o.objects[id].apps = append(o.objects[id].apps, name)
		}
	}
}

// withdraw wakes the apps that may now take the object over.
func (o *Ownership) withdraw(name Name, id objectID) {
	existing := o.objects[id]
	existing.apps = slices.DeleteFunc(existing.apps, func(other Name) bool { return other == name })
	if existing.holder == name {
		existing.holder = Name{}
	}
	if len(existing.apps) == 0 {
		delete(o.objects, id)
	}
	for _, other := range existing.apps {
		o.waiters.wake(appReader(other))
	}
}

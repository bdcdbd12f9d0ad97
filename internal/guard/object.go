package guard

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Fleet answers for the other Applications of one app's cluster. Whoever asks
// is woken when the answer may have changed.
type Fleet interface {
	// Settled reports whether every app that an object could have moved to has rendered.
	Settled(wholeCluster bool) bool
	Heir(key resource.Key) (types.NamespacedName, bool)
	BrokenAlongside() (types.NamespacedName, bool)
	Occupant(matches func(resource.Key) bool) (types.NamespacedName, bool)
}

// Object is a live object that its app no longer declares, or whose app is being deleted.
type Object struct {
	Key resource.Key
	// Directives are the live object's, and AppOptions the app's or the operation's.
	Directives *resource.Directives
	AppOptions resource.Options
	// Cascade is set when the app is being deleted, rather than pruning.
	Cascade bool
	// Owned says that the live marker gives this very object to the app, and that it has no owner reference.
	Owned bool
	// IsApp says that the object is the Application itself.
	IsApp     bool
	Paused    bool
	Forbidden error
	// Defines is the kind that a CRD adds.
	Defines  resource.Key
	Approved bool
	Fleet    Fleet
}

func (o *Object) option(name string) string {
	return cmp.Or(o.Directives.Options.Value(name), o.AppOptions.Value(name))
}

func (o *Object) isContainer() bool {
	return o.Key.GroupKind() == resource.Namespace || o.Key.GroupKind() == resource.CRD
}

func (o *Object) contains(key resource.Key) bool {
	if o.Key.GroupKind() == resource.Namespace {
		return key.Namespace == o.Key.Name
	}
	return key.GroupKind() == o.Defines.GroupKind()
}

// The guards that callers tell apart.
const (
	HandedOver   = "HandedOver"
	InUse        = "InUse"
	MassDeletion = "MassDeletion"
)

var objectGuards = []guard[Object]{
	{"NotOwned", Release, func(o *Object) string { return when(!o.Owned, "its marker does not name this Application") }},
	{"Itself", Release, func(o *Object) string { return when(o.IsApp, "an Application never deletes itself") }},
	{"ProjectForbids", Release, func(o *Object) string { return when(o.Forbidden != nil, fmt.Sprint(o.Forbidden)) }},
	{"Hook", Release, func(o *Object) string {
		return when(!o.Cascade && (o.Directives.Hook || o.Directives.Skip), "hooks are never pruned")
	}},
	{"Definition", Release, func(o *Object) string {
		return when(o.Cascade && o.Key.GroupKind() == resource.CRD, "CRDs outlive their Application")
	}},
	{"DeleteDisabled", Release, func(o *Object) string {
		return when(o.Cascade && (o.Directives.Keep || o.option(resource.OptionDelete) == resource.Never), "it has Delete=false, or Helm's keep policy")
	}},
	{"PruneDisabled", Keep, func(o *Object) string {
		return when(!o.Cascade && o.option(resource.OptionPrune) == resource.Never, "it has Prune=false")
	}},
	{"Paused", Hold, func(o *Object) string { return when(o.Paused, "it is paused") }},
	// Only the answers of a settled fleet can be trusted, so this comes before them.
	{"RendersPending", Wait, func(o *Object) string {
		return when(!o.Fleet.Settled(o.isContainer()), "other Applications are still rendering, and it may have moved to one")
	}},
	{HandedOver, Release, func(o *Object) string {
		heir, found := o.Fleet.Heir(o.Key)
		return when(found, "it now belongs to Application "+heir.String())
	}},
	{"MayHaveMoved", Hold, func(o *Object) string {
		broken, found := o.Fleet.BrokenAlongside()
		return when(found, "it may have moved to Application "+broken.String()+", which changed at the same time and is broken: mend or remove that app")
	}},
	{InUse, Hold, func(o *Object) string {
		if !o.isContainer() {
			return ""
		}
		occupant, found := o.Fleet.Occupant(o.contains)
		return when(found, "it holds objects of Application "+occupant.String()+": remove those first, or declare it in that app")
	}},
	{"NeedsApproval", Confirm, func(o *Object) string {
		asks := o.option(resource.OptionPrune) == resource.Confirm || (o.Cascade && o.option(resource.OptionDelete) == resource.Confirm)
		return when(asks && !o.Approved, "its deletion needs approval: annotate the Application with argocd.argoproj.io/deletion-approved=<the time now, in RFC 3339>")
	}},
}

// Judge decides on one object.
func (o *Object) Judge() Verdict { return judge(objectGuards, o) }

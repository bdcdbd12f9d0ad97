package guard

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// objectGuards judge an object that has left git, or whose Application is being deleted.
var objectGuards = []guard[*objectCase]{
	{"NotOwned", Leave, notOwned},
	{"Itself", Leave, isTheAppItself},
	{"ProjectForbids", Leave, projectForbids},
	{"Hook", Leave, isHook},
	{"Definition", Leave, isDefinition},
	{"DeleteDisabled", Leave, deleteDisabled},
	{KeptByHelm, Keep, isKeptByHelm},
	{"PruneDisabled", Keep, pruneDisabled},
	{"BroughtBack", Keep, isBroughtBack},
	{Paused, Hold, isPaused},
	// The answers about other apps can be trusted only once they have all rendered, so this comes first.
	{"RendersPending", Wait, rendersPending},
	{"HandedOver", HandOver, declaredElsewhere},
	{"CreatedNamespace", Disown, isCreatedNamespace},
	{movedToHeldAppGuard, Hold, movedToHeldApp},
	{childPendingGuard, Hold, childPending},
	{mayHaveMovedGuard, Hold, mayHaveMoved},
	{movedToBrokenAppGuard, Hold, movedToBrokenApp},
	{movedToUnmadeAppGuard, Hold, movedToUnmadeApp},
	// The app that the guards above have looked for may have been mended or made while they did so.
	{"HandedOver", HandOver, declaredElsewhere},
	{InUse, Hold, inUse},
	{WouldEmpty, Hold, wouldEmpty},
	{"NeedsApproval", Confirm, needsApproval},
}

// Neighbours answers for the other Applications of one app's cluster.
type Neighbours interface {
	// Awaited names an app or a set that an object could have moved to, and that
	// has yet to render. It is empty if there is none. Without wholeCluster, only
	// those that share a repository with the app count.
	Awaited(wholeCluster bool) string
	// NewOwner finds another app that declares the object.
	NewOwner(key resource.Key) (types.NamespacedName, bool)
	// FutureOwner finds another app that will declare the object once it is unpinned or promoted.
	FutureOwner(key resource.Key) (types.NamespacedName, bool)
	// BrokenAlongside finds an app that fails to render, and changed together with this one. It passes over the ignored apps.
	BrokenAlongside(ignored sets.Set[types.UID]) (types.NamespacedName, bool)
	// FilesOfBrokenApps reads no file until it is asked about an object.
	FilesOfBrokenApps() BrokenFinder
	// UnfinishedAppOfApps finds an app-of-apps of the same repository whose sync is yet to write one of its children.
	UnfinishedAppOfApps() (types.NamespacedName, bool)
	// UnmadeChildren begins to watch for the children that parents have not made. It reads no file until it is asked about an object.
	UnmadeChildren() UnmadeFinder
	// Occupant finds another app that declares a matching object.
	Occupant(matches func(resource.Key) bool) (types.NamespacedName, bool)
}

// Object is a live object that may be deleted.
type Object struct {
	Key        resource.Key
	UID        types.UID
	Directives *resource.Directives
	// Owned is true if the live marker gives this very object to the app, and it has no owner reference.
	Owned bool
	// IsApp is true if the object is the Application itself.
	IsApp       bool
	Paused      bool
	Terminating bool
	// BroughtBack is true if an automated sync of an older commit would prune it, and the newest commit has it.
	BroughtBack bool
	// Forbidden is the project's objection to the object, if any.
	Forbidden error
	// Defines is the kind that a CRD adds.
	Defines schema.GroupKind
	// Descendants go with an Application, a set or a source.
	Descendants Descendants
}

// Removal is one app's wish to delete objects: a prune, or the cascade of its own deletion.
type Removal struct {
	Objects []Object
	// Cascade is true if the app is being deleted.
	Cascade bool
	// Options are the operation's, or else the app's.
	Options resource.Options
	// Confirmed is true if a person has answered Prune=confirm and Delete=confirm.
	Confirmed bool

	// Declared lists the objects and hooks that the app still wants.
	Declared []resource.Key
	// CreatedNamespace is the namespace that CreateNamespace=true makes, if any.
	CreatedNamespace string
	// EmptiesApp is true of an automated prune that would leave no object, without allowEmpty.
	EmptiesApp bool

	Neighbours Neighbours
	Brake      Brake
	// StayingChildren counts the Applications, sets and sources that the app keeps, with their descendants.
	StayingChildren int
}

// SetWanted fills in what an app still needs when it prunes. emptied is true of an automated sync to no objects.
func (r *Removal) SetWanted(app *v1alpha1.Application, declared []resource.Key, emptied bool) {
	r.Declared = declared
	if r.Options.Has(resource.CreateNamespace) || resource.OptionsOf(app).Has(resource.CreateNamespace) {
		r.CreatedNamespace = app.Spec.Destination.Namespace
	}
	// The children of a rollout have automation turned off, and their allowEmpty still counts.
	policy := app.Spec.SyncPolicy
	allowEmpty := policy != nil && policy.Automated != nil && policy.Automated.AllowEmpty
	r.EmptiesApp = emptied && !allowEmpty
}

// Judgement is the answer for a whole list.
type Judgement struct {
	// Verdicts has one entry for each subject, in the same order.
	Verdicts []Verdict
	// Hold is what the parent must store with StoreHold. It is nil if no mass deletion is pending.
	Hold *HeldDeletion
	// Awaited names what the verdicts Wait are waiting for.
	Awaited string
}

// Judge passes each object through the guards, and then the list through the brake.
func (r *Removal) Judge() Judgement {
	answers := newAnswers(r.Neighbours)
	leavingApps := sync.OnceValue(func() sets.Set[types.UID] { return r.leavingApps(answers) })
	judgement := Judgement{Verdicts: make([]Verdict, len(r.Objects))}
	for i := range r.Objects {
		subject := &objectCase{Object: &r.Objects[i], removal: r, answers: answers, leavingApps: leavingApps}
		verdict := firstObjection(objectGuards, subject)
		if verdict.Outcome == Wait {
			judgement.Awaited = subject.awaited()
		}
		judgement.Verdicts[i] = verdict
	}

	// Deleting an Application is a person's own act, or has passed the brake of its parent.
	if !r.Cascade {
		judgement.Hold = r.brake(judgement.Verdicts)
	}
	r.protectContainers(judgement.Verdicts)
	return judgement
}

// brake overrules the verdicts on Applications, sets and sources if too many may go.
func (r *Removal) brake(verdicts []Verdict) *HeldDeletion {
	list := deletionList{total: r.StayingChildren, emptiesParent: r.StayingChildren == 0}
	var listed []int
	for i, object := range r.Objects {
		if !resource.MakesApps(object.Key.GroupKind()) || object.Terminating || object.IsApp {
			continue
		}
		list.total += 1 + object.Descendants.Count()
		if !verdicts[i].MayDelete() {
			list.emptiesParent = false
			continue
		}
		item := Item{Kind: object.Key.Kind, Namespace: object.Key.Namespace, Name: object.Key.Name, UID: object.UID, Reason: "it has left git"}
		list.add(item, object.Descendants)
		list.provisional = list.provisional || verdicts[i].Outcome == Wait
		listed = append(listed, i)
	}

	verdict, hold := r.Brake.check(list)
	if verdict.Outcome != Delete {
		for _, i := range listed {
			verdicts[i] = verdict
		}
	}
	return hold
}

// protectContainers spares a Namespace or a CRD that would take a spared object with it.
func (r *Removal) protectContainers(verdicts []Verdict) {
	for i := range r.Objects {
		container := &r.Objects[i]
		if !container.isContainer() || !verdicts[i].MayDelete() {
			continue
		}
		for j, inner := range r.Objects {
			isKept := inner.Owned && !inner.Directives.Hook && !inner.Terminating && verdicts[j].Outcome != Delete
			if !isKept || !container.contains(inner.Key) {
				continue
			}
			if verdicts[j].MayDelete() {
				verdicts[i] = verdicts[j]
				continue
			}
			verdicts[i] = Verdict{Outcome: Hold, Guard: InUse, Message: "it holds " + inner.Key.String() + ", which is kept"}
			break
		}
	}
}

func (o *Object) isContainer() bool {
	return o.Key.GroupKind() == resource.Namespace || o.Key.GroupKind() == resource.CRD
}

func (o *Object) contains(key resource.Key) bool {
	if o.Key.GroupKind() == resource.Namespace {
		return key.Namespace == o.Key.Name
	}
	return key.GroupKind() == o.Defines
}

// answers asks each question about the fleet once, so that a whole list is judged on the same facts.
type answers struct {
	awaitedNearby    func() string
	awaitedInCluster func() string
	brokenAlongside  func() (types.NamespacedName, bool)
	unfinishedParent func() (types.NamespacedName, bool)
	findInBroken     BrokenFinder
	findUnmade       UnmadeFinder
}

func newAnswers(neighbours Neighbours) answers {
	// A parent may move between "rendering" and "unfinished" in either direction, so it is looked for both before and after.
	parent, wasUnfinished := neighbours.UnfinishedAppOfApps()
	unfinishedParent := func() (types.NamespacedName, bool) {
		if wasUnfinished {
			return parent, true
		}
		return neighbours.UnfinishedAppOfApps()
	}
	return answers{
		awaitedNearby:    sync.OnceValue(func() string { return neighbours.Awaited(false) }),
		awaitedInCluster: sync.OnceValue(func() string { return neighbours.Awaited(true) }),
		brokenAlongside:  sync.OnceValues(func() (types.NamespacedName, bool) { return neighbours.BrokenAlongside(nil) }),
		unfinishedParent: sync.OnceValues(unfinishedParent),
		findInBroken:     neighbours.FilesOfBrokenApps(),
		findUnmade:       neighbours.UnmadeChildren(),
	}
}

// objectCase is one object before the guards.
type objectCase struct {
	*Object
	removal *Removal
	answers answers
	// leavingApps is Removal.leavingApps, worked out once for the whole list.
	leavingApps func() sets.Set[types.UID]
}

// option lets the object's own sync option win over the app's.
func (c *objectCase) option(name string) string {
	return cmp.Or(c.Directives.Options.Value(name), c.removal.Options.Value(name))
}

func (c *objectCase) awaited() string {
	if c.isContainer() {
		return c.answers.awaitedInCluster()
	}
	return c.answers.awaitedNearby()
}

func notOwned(c *objectCase) string {
	return objectIf(!c.Owned, "its marker does not name this Application")
}

func isTheAppItself(c *objectCase) string {
	return objectIf(c.IsApp, "an Application never deletes itself")
}

func projectForbids(c *objectCase) string {
	if c.Forbidden == nil {
		return ""
	}
	return c.Forbidden.Error()
}

func isHook(c *objectCase) string {
	return objectIf(!c.removal.Cascade && (c.Directives.Hook || c.Directives.Skip), "hooks are never pruned")
}

func isDefinition(c *objectCase) string {
	return objectIf(c.removal.Cascade && c.Key.GroupKind() == resource.CRD, "CRDs outlive their Application")
}

func deleteDisabled(c *objectCase) string {
	return objectIf(c.removal.Cascade && OutlivesApp(c.Directives, c.removal.Options), "it has Delete=false, or Helm's keep policy")
}

// OutlivesApp reports whether an object has asked to stay when its Application is deleted.
func OutlivesApp(object *resource.Directives, appOptions resource.Options) bool {
	option := cmp.Or(object.Options.Value(resource.OptionDelete), appOptions.Value(resource.OptionDelete))
	return object.Keep || option == resource.Never
}

// isKeptByHelm lets an object pass that another app is to take over, and one that itself says Prune=true.
func isKeptByHelm(c *objectCase) string {
	if !c.Directives.Keep || c.Directives.Options.Value(resource.OptionPrune) == "true" {
		return ""
	}
	_, hasMoved := c.removal.Neighbours.NewOwner(c.Key)
	return objectIf(!hasMoved, "it has helm.sh/resource-policy: keep, or the hook crd-install")
}

func pruneDisabled(c *objectCase) string {
	return objectIf(!c.removal.Cascade && c.option(resource.OptionPrune) == resource.Never, "it has Prune=false")
}

func isBroughtBack(c *objectCase) string {
	return objectIf(c.BroughtBack, "a newer commit has brought it back")
}

func isPaused(c *objectCase) string {
	return objectIf(c.Paused, "it is paused")
}

func rendersPending(c *objectCase) string {
	return objectIf(c.awaited() != "", "it may have moved to another Application, and a render or a replica is still awaited")
}

func declaredElsewhere(c *objectCase) string {
	owner, found := c.removal.Neighbours.NewOwner(c.Key)
	return objectIf(found, "it now belongs to Application "+owner.String())
}

func isCreatedNamespace(c *objectCase) string {
	isCreated := c.Key.GroupKind() == resource.Namespace && c.Key.Name == c.removal.CreatedNamespace
	return objectIf(isCreated, "it is the namespace of CreateNamespace=true")
}

func movedToHeldApp(c *objectCase) string {
	owner, found := c.removal.Neighbours.FutureOwner(c.Key)
	return objectIf(found, "it has moved to Application "+owner.String()+", which is pinned or has yet to be promoted: see that app")
}

// childPending holds, and does not wait, because the parent's sync may itself be waiting for this app's to end.
func childPending(c *objectCase) string {
	parent, found := c.answers.unfinishedParent()
	return objectIf(found, "it may have moved to a child that Application "+parent.String()+" has yet to write: see that app's sync")
}

func inUse(c *objectCase) string {
	if !c.isContainer() {
		return ""
	}
	own := slices.IndexFunc(c.removal.Declared, c.contains)
	if own >= 0 {
		return "it holds " + c.removal.Declared[own].String() + ", which this Application still declares: remove that too, or declare this again"
	}
	occupant, found := c.removal.Neighbours.Occupant(c.contains)
	return objectIf(found, "it holds objects of Application "+occupant.String()+": remove those first, or declare it in that app")
}

func wouldEmpty(c *objectCase) string {
	return objectIf(c.removal.EmptiesApp,
		"the sources render no objects, so syncing would prune them all: set syncPolicy.automated.allowEmpty if that is meant")
}

func needsApproval(c *objectCase) string {
	asks := c.option(resource.OptionPrune) == resource.Confirm
	if c.removal.Cascade && c.option(resource.OptionDelete) == resource.Confirm {
		asks = true
	}
	return objectIf(asks && !c.removal.Confirmed,
		"its deletion needs approval: annotate the Application with argocd.argoproj.io/deletion-approved=<the time now, in RFC 3339>")
}

package deletion

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Scope is one app in its cluster, and among the other apps.
type Scope struct {
	App   *admission.App
	View  *live.View
	Fleet *fleet.Fleet
	// Lineage reads the whole control plane, so it is called only when an Application, a set or a source may go.
	Lineage func() *children.Lineage
}

// OtherOwner returns the instance name of another existing app whose marker an object has, if any.
func (s Scope) OtherOwner(object *live.Object) string {
	owner := object.Marker.Owner()
	if owner == "" || owner == s.App.Instance() || !s.Fleet.Ownership.Exists(owner) {
		return ""
	}
	return owner
}

// IsStranger reports whether an object that has a hook's name is neither a hook nor the app's.
func (s Scope) IsStranger(object *live.Object) bool {
	return !object.Directives.Hook && object.Marker.Owner() != s.App.Instance()
}

// isInNewestCommit leaves out what a pinned app has reserved, because a rollback is meant to remove that.
func (s Scope) isInNewestCommit(key resource.Key) bool {
	name := s.App.NamespacedName()
	if s.Fleet.Ownership.Declares(name, s.App.Cluster.Server, key) {
		return true
	}
	return !v1alpha1.IsPinned(s.App) && s.Fleet.Reservations.Has(name, s.App.Cluster.Server, key)
}

// Candidate is a live object, and the guards' verdict on it.
type Candidate struct {
	Object  *live.Object
	Verdict guard.Verdict
	// cause says why the app no longer wants the object.
	cause string
}

// List is all that one app may delete at this moment, as the guards have judged it.
// Only JudgePrunes and JudgeCascade make one, so the gate never sees a part of a list.
type List struct {
	// Hold is what the app must store with guard.StoreHold.
	Hold *guard.HeldDeletion
	// Awaited names the app or the parent that the verdicts Wait are waiting for.
	Awaited string

	// candidates is ordered by key.
	candidates []Candidate
	scope      Scope
	// propagation is empty unless the user has chosen one.
	propagation metav1.DeletionPropagation
}

// Candidates lists the objects in the order of their keys.
func (l *List) Candidates() []Candidate { return slices.Clone(l.candidates) }

// Find returns nil for an object that is not in the list.
func (l *List) Find(key resource.Key) *Candidate {
	i, found := slices.BinarySearchFunc(l.candidates, key, func(c Candidate, key resource.Key) int { return c.Object.Compare(key) })
	if !found {
		return nil
	}
	return &l.candidates[i]
}

// JudgePrunes judges the objects that are marked as the app's, and that a target does not have.
// The running operation, if there is one, says how they would be pruned. Otherwise the spec does.
func JudgePrunes(scope Scope, target *desired.Target) *List {
	app := scope.App
	wanted := make(sets.Set[resource.Key], len(target.Objects))
	for _, object := range target.Objects {
		wanted.Insert(object.Key)
	}
	var extra, staying []*live.Object
	for _, object := range app.Owned(scope.View) {
		if wanted.Has(object.Key) {
			staying = append(staying, object)
		} else {
			extra = append(extra, object)
		}
	}
	list := &List{scope: scope}
	if len(extra) == 0 {
		return list
	}

	removal := guard.Removal{Options: app.SyncOptions(), Brake: brakeOf(app.Application)}
	if state := runningSync(app.Application); state != nil {
		// The spec's Prune=false or Prune=confirm holds for a request that says nothing about it.
		removal.Options = slices.Concat(resource.Options(state.Operation.Sync.SyncOptions), removal.Options.Only(resource.OptionPrune))
		removal.Confirmed = isConfirmed(app.Application, state.StartedAt)
	}
	removal.SetWanted(app.Application, target.Keys(), target.IsEmpty() && isPrunedByAutomation(app.Application))
	list.propagation = prunePropagation(removal.Options)
	list.judge(removal, extra, staying, pruneCause(app.Spec.Destination.Namespace, wanted))
	return list
}

// pruneCause does not blame git if the app still has the object in its destination namespace, since that namespace may be what has changed.
func pruneCause(namespace string, wanted sets.Set[resource.Key]) func(resource.Key) string {
	return func(key resource.Key) string {
		inDestination := resource.NewKey(key.GroupKind(), namespace, key.Name)
		if wanted.Has(inDestination) {
			return "the app declares it in namespace " + namespace + ", and no longer in " + key.Namespace
		}
		return "it has left git"
	}
}

// runningSync returns the state of the sync that is under way, or nil.
func runningSync(app *v1alpha1.Application) *v1alpha1.OperationState {
	state := app.Status.OperationState
	if state == nil || state.Operation.Sync == nil || state.Phase.Completed() {
		return nil
	}
	return state
}

// isPrunedByAutomation reports whether the running sync, or else the next one, starts with no person involved.
func isPrunedByAutomation(app *v1alpha1.Application) bool {
	if state := runningSync(app); state != nil {
		return state.Operation.InitiatedBy.Automated
	}
	// The children of a rollout have automation turned off, and their set syncs them.
	last := app.Status.OperationState
	return app.Spec.Automated() != nil || (last != nil && last.Operation.InitiatedBy.Automated)
}

// JudgeCascade judges the objects of an app that is being deleted.
func JudgeCascade(scope Scope) *List {
	app := scope.App
	list := &List{scope: scope}
	switch {
	case slices.Contains(app.Finalizers, v1alpha1.FinalizerResourcesBackground):
		list.propagation = metav1.DeletePropagationBackground
	case slices.Contains(app.Finalizers, v1alpha1.FinalizerResourcesForeground):
		list.propagation = metav1.DeletePropagationForeground
	}
	removal := guard.Removal{Cascade: true, Options: app.SyncOptions(), Confirmed: isConfirmed(app.Application, *app.DeletionTimestamp)}
	list.judge(removal, app.Owned(scope.View), nil, func(resource.Key) string { return "its Application is being deleted" })
	return list
}

func (l *List) judge(removal guard.Removal, objects, staying []*live.Object, causeOf func(resource.Key) string) {
	app := l.scope.App
	family := family{Scope: l.scope, lineage: sync.OnceValue(l.scope.Lineage)}
	mayTakeApps := false
	for _, object := range objects {
		subject := guard.Object{
			Key:         object.Key,
			UID:         object.UID,
			Directives:  object.Directives,
			Owned:       object.Marker.Owner() == app.Instance() && !object.HasOwner,
			IsApp:       app.IsSelf(object.Key),
			Paused:      object.Paused,
			Terminating: object.Terminating,
			Forbidden:   app.CheckLive(object),
		}
		if !removal.Cascade && isPrunedByAutomation(app.Application) {
			subject.BroughtBack = l.scope.isInNewestCommit(object.Key)
		}
		if object.GroupKind() == resource.CRD {
			subject.Defines = object.Subject.GroupKind()
		}
		if resource.MakesApps(object.GroupKind()) {
			subject.Descendants = family.descendants(object)
			mayTakeApps = true
		}
		removal.Objects = append(removal.Objects, subject)
	}
	for _, object := range staying {
		if mayTakeApps && resource.MakesApps(object.GroupKind()) && !object.Terminating && !app.IsSelf(object.Key) {
			removal.StayingChildren += 1 + family.descendants(object).Count()
		}
	}
	removal.Neighbours = neighbours(l.scope)

	var judgement guard.Judgement
	l.scope.Fleet.BetweenCommits(app.NamespacedName(), func() { judgement = removal.Judge() })
	if slices.ContainsFunc(judgement.Verdicts, guard.Verdict.IsInTransit) {
		l.scope.Fleet.Changes.SetInTransit(app.NamespacedName(), true)
	}
	l.Hold = judgement.Hold
	l.Awaited = judgement.Awaited
	for i, object := range objects {
		l.candidates = append(l.candidates, Candidate{Object: object, Verdict: judgement.Verdicts[i], cause: causeOf(object.Key)})
	}
}

func brakeOf(app *v1alpha1.Application) guard.Brake {
	holder := guard.Holder(v1alpha1.KindApplication, app.Namespace, app.Name)
	brake := guard.Brake{Holder: holder, Annotations: app.Annotations, Now: time.Now()}
	for _, condition := range app.Status.Conditions {
		if condition.Type == v1alpha1.ConditionDeletionHeld {
			brake.Shown = append(brake.Shown, condition.Message)
		}
	}
	return brake
}

// isConfirmed reports whether a person has answered Prune=confirm or Delete=confirm since a moment.
func isConfirmed(app *v1alpha1.Application, since metav1.Time) bool {
	confirmedAt, err := time.Parse(time.RFC3339, app.Annotations[v1alpha1.AnnotationDeletionApproved])
	return err == nil && !confirmedAt.Before(since.Truncate(time.Second))
}

func prunePropagation(options resource.Options) metav1.DeletionPropagation {
	switch options.Value(resource.OptionPropagation) {
	case "foreground":
		return metav1.DeletePropagationForeground
	case "background":
		return metav1.DeletePropagationBackground
	case "orphan":
		return metav1.DeletePropagationOrphan
	}
	return ""
}

// kindsWithoutDependents are plain data, for which no controller makes other objects.
var kindsWithoutDependents = sets.New(
	schema.GroupKind{Kind: "ConfigMap"},
	schema.GroupKind{Kind: "Secret"},
	schema.GroupKind{Kind: "ServiceAccount"},
	schema.GroupKind{Kind: "LimitRange"},
	schema.GroupKind{Kind: "ResourceQuota"},
	schema.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"},
	schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"},
	schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"},
	schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"},
	schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"},
	schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"},
)

// propagationFor deletes in the foreground, so that a wave ends only when its pods have gone.
// That costs a round through the garbage collector, which is spared where nothing can depend on the object.
func (l *List) propagationFor(key resource.Key) metav1.DeletionPropagation {
	switch {
	case l.propagation != "":
		return l.propagation
	case kindsWithoutDependents.Has(key.GroupKind()):
		return metav1.DeletePropagationBackground
	case key.GroupKind() == resource.Set || key.GroupKind() == resource.AppsSource:
		// Its own finalizer waits for its children. The garbage collector would take even those that it spares.
		return metav1.DeletePropagationBackground
	}
	return metav1.DeletePropagationForeground
}

// family finds what goes with an Application, a set or a source that an app has deployed.
type family struct {
	Scope
	lineage func() *children.Lineage
}

func (f family) descendants(object *live.Object) guard.Descendants {
	if f.lineage().Knows(object.Key, object.UID) {
		return f.lineage().Descendants(object.Key)
	}
	return f.foreignDescendants(object, sets.New(object.UID))
}

// foreignDescendants is for what another installation serves. Only its markers and its counts can be seen.
func (f family) foreignDescendants(object *live.Object, seen sets.Set[types.UID]) guard.Descendants {
	if object.GroupKind() != resource.Application {
		return guard.Descendants{Unlisted: object.Children}
	}
	var found guard.Descendants
	instance := f.App.InstanceOf(types.NamespacedName{Namespace: object.Namespace, Name: object.Name})
	for _, below := range f.View.Owned(instance) {
		if !resource.MakesApps(below.GroupKind()) || seen.Has(below.UID) {
			continue
		}
		seen.Insert(below.UID)
		further := f.foreignDescendants(below, seen)
		found.Items = append(found.Items, guard.Item{
			Kind: below.Kind, Namespace: below.Namespace, Name: below.Name, UID: below.UID, Reason: "it goes with " + object.String(),
		})
		found.Items = append(found.Items, further.Items...)
		found.Unlisted += further.Unlisted
	}
	return found
}

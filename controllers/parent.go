package controllers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/parent"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// A set or a source is woken by an edit of itself (edited), by its children
// (wakeParentsOf), by a commit to what it reads (package fleet), and by a change to
// the settings, the projects or a service that puts its children in doubt (wakeAffectedParents).

type parentController struct {
	*parent.Reconciler
	// example is an empty object of its kind.
	example client.Object
}

// edited leaves out the parent's own writes to its status.
var edited = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || !sameMetadata(e.ObjectOld, e.ObjectNew)
}}

func (in *installation) addParentControllers(ctx context.Context, mgr manager.Manager) error {
	in.parents = map[string]*parentController{}
	if err := in.addParentController(ctx, mgr, parent.Sets{}, &v1alpha1.ApplicationSet{}); err != nil {
		return err
	}
	if !in.plane.HasSources {
		return nil
	}
	return in.addParentController(ctx, mgr, parent.Sources{}, &flotilla.AppsSource{})
}

func (in *installation) addParentController(ctx context.Context, mgr manager.Manager, kind parent.Kind, example client.Object) error {
	source := &wakeups{ready: in.leading}
	reconciler := &parent.Reconciler{
		Kind:         kind,
		Plane:        in.plane,
		Client:       in.client,
		Writer:       in.writer,
		Hub:          in.hub,
		Services:     in.services,
		Fleet:        in.fleet,
		Gate:         in.gate,
		Notifier:     in.notifier,
		Readings:     &in.readings,
		Poster:       in.poster,
		Log:          in.options.Log,
		Events:       in.events,
		World:        in.world,
		Wake:         source.wake,
		IsStopping:   func() bool { return ctx.Err() != nil },
		GenerateOnly: in.options.GenerateOnly,
	}
	kindName := kind.GroupVersionKind().Kind
	in.parents[kindName] = &parentController{Reconciler: reconciler, example: example}

	name := strings.ToLower(kindName)
	return newController(mgr, name, source).
		For(example, builder.WithPredicates(edited)).
		Complete(timed(name, in.timedForEachSet(kindName, reconciler)))
}

func (in *installation) wakeParent(name fleet.Parent) {
	if controller := in.parents[name.Kind]; controller != nil {
		controller.Wake(name.Name)
	}
}

func (in *installation) wakeParentSoon(name fleet.Parent) {
	if controller := in.parents[name.Kind]; controller != nil {
		controller.ChildStatusChanged(name.Name)
	}
}

func (in *installation) wakeAllParents() {
	for _, controller := range in.parents {
		controller.WakeAll()
	}
}

func (in *installation) wakeAffectedParents(ctx context.Context) {
	for _, controller := range in.parents {
		controller.WakeAffected(ctx)
	}
}

// takeOverParents makes them all pending, before the other replicas learn that this one leads.
func (in *installation) takeOverParents() {
	in.serving.Lock()
	defer in.serving.Unlock()
	for _, controller := range in.parents {
		controller.LeadsSince = time.Now()
	}
	for _, object := range in.plane.Parents() {
		in.fleet.Renders.BeginParent(controlplane.NameOfParent(object))
	}
	in.fleet.Peers.BeginLeading()
	in.options.Log.Info("Leading", "replica", in.identity)
}

// parentChanged makes a new parent pending at once, because it may create the app that an object has moved to.
func (in *installation) parentChanged(before, after client.Object) {
	name := controlplane.NameOfParent(cmp.Or(after, before))
	leads := in.fleet.Peers.Leads()
	switch {
	case before != nil && after != nil:
		in.wakeChildrenIfResubscribed(before, after)
	case after == nil && leads:
		in.wakeParent(name)
	case after == nil:
		in.fleet.Peers.SawParent(name, 0)
	case leads:
		in.fleet.Renders.BeginParent(name)
		in.wakeParent(name)
	default:
		in.fleet.Peers.SawParent(name, after.GetGeneration())
	}
	if in.group != nil && in.plane.ReadsReports(after) && !in.plane.ReadsReports(before) {
		in.wakeChildren(after)
	}
}

func (in *installation) wakeChildren(parent client.Object) {
	for _, child := range in.plane.ChildrenOf(parent) {
		in.wakeApp(client.ObjectKeyFromObject(child))
	}
}

// wakeParentsOf runs a parent at once after an edit of its child, and at its own pace after a change of the child's status.
func (in *installation) wakeParentsOf(before, after *v1alpha1.Application, specChanged bool) {
	childEdited := specChanged || !sameMetadata(withoutBookkeeping(before), withoutBookkeeping(after))
	for _, app := range []*v1alpha1.Application{before, after} {
		if app == nil {
			continue
		}
		name, hasParent := in.plane.ParentOf(app)
		controller := in.parents[name.Kind]
		switch {
		case !hasParent || controller == nil:
		case childEdited:
			controller.Wake(name.Name)
		case !sameStatusForParent(before, after), in.options.GenerateOnly && !sameProgress(before, after):
			controller.ChildStatusChanged(name.Name)
		}
	}
}

// withoutBookkeeping hides the annotations that a child's own reconcile keeps. A follower's progress concerns its parent only once it is leaving.
func withoutBookkeeping(app *v1alpha1.Application) *v1alpha1.Application {
	hidden := &v1alpha1.Application{ObjectMeta: app.ObjectMeta}
	hidden.Annotations = maps.Clone(app.Annotations)
	delete(hidden.Annotations, v1alpha1.AnnotationNotified)
	delete(hidden.Annotations, v1alpha1.AnnotationOutbox)
	delete(hidden.Annotations, v1alpha1.AnnotationMemo)
	delete(hidden.Annotations, v1alpha1.AnnotationReport)
	if app.Annotations[flotilla.AnnotationLeaving] == "" {
		delete(hidden.Annotations, flotilla.AnnotationPromotion)
	}
	return hidden
}

func sameStatusForParent(a, b *v1alpha1.Application) bool {
	return a.Status.Sync.Status == b.Status.Sync.Status &&
		a.Status.Health.Status == b.Status.Health.Status &&
		health.OfApplication(a) == health.OfApplication(b)
}

// sameProgress is for a rollout whose children Argo CD syncs, and which has only their status to go by.
func sameProgress(a, b *v1alpha1.Application) bool {
	before := children.ReportedProgress(a)
	after := children.ReportedProgress(b)
	before.Version = after.Version
	return resource.Equal(before, after) && (a.Operation == nil) == (b.Operation == nil)
}

func sameMetadata(a, b client.Object) bool {
	return a.GetUID() == b.GetUID() &&
		maps.Equal(a.GetLabels(), b.GetLabels()) &&
		maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		slices.Equal(a.GetFinalizers(), b.GetFinalizers()) &&
		a.GetDeletionTimestamp().Equal(b.GetDeletionTimestamp()) &&
		resource.Equal(a.GetOwnerReferences(), b.GetOwnerReferences())
}

package application

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// restoreBackoff tries for about six seconds, in which the garbage collector removes any finalizer of its own.
var restoreBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}

// finalize does what the finalizers of a deleted app ask for, if the deletion was meant.
func (p *pass) finalize(ctx context.Context) error {
	p.answerRefresh()
	if !engine.HasFinalizers(p.app) {
		p.withdraw()
		return nil
	}
	origin, err := p.Gate.JudgeOrigin(ctx, p.app)
	if err != nil {
		// The app keeps its objects, and must not hold up the prunes of others meanwhile.
		p.Fleet.Rendered(ctx, p.ticket, p.app, fleet.Render{Err: err, Absent: true})
		engine.ReportDeleting(&p.app.Status)
		p.showDeletionError(err)
		return err
	}
	if origin.Outcome == guard.Restore {
		return p.restore(ctx, origin)
	}

	p.withdraw()
	if origin.Outcome != guard.Delete {
		return p.leaveObjects(ctx, origin.Message)
	}
	if err := deletion.ClusterIsGone(p.app, p.settings); err != nil {
		return p.leaveObjects(ctx, err.Error())
	}
	destination, err := p.admit(ctx, admission.AdmitDeletion)
	if err != nil {
		// Only a change to the project or the settings can mend this, and that wakes the app.
		engine.ReportRefused(&p.app.Status)
		p.showDeletionError(err)
		return nil
	}
	if p.mayBeAutomated() {
		again, forbidden := destination.App.Project.CheckAutomation(p.app, destination.App.Cluster, time.Now())
		if forbidden != nil {
			engine.ReportDeleting(&p.app.Status)
			p.conditions.Add(v1alpha1.ConditionDeletionHeld, "deleting its objects waits, because "+forbidden.Error())
			p.requeue.At(again)
			return nil //nolint:nilerr // The wait is shown as a condition, and its end wakes the app.
		}
	}
	return p.tearDown(ctx, destination)
}

// mayBeAutomated is true if the app has a parent that stays, which may have deleted it just before a freeze began.
// It is also true if an app-of-apps deploys this app, or the parent that is taking it along. That may be in a project that no freeze stops.
func (p *pass) mayBeAutomated() bool {
	isDeployed := func(key resource.Key, object metav1.Object) bool {
		return resource.ReadMarker(p.settings.Config.Tracking, key, object.GetLabels(), object.GetAnnotations()).Owner() != ""
	}
	name, hasParent := p.Plane.ParentOf(p.app)
	if !hasParent {
		return isDeployed(resource.NewKey(resource.Application, p.app.Namespace, p.app.Name), p.app)
	}
	parent := p.Plane.Parent(name)
	if parent == nil {
		return false
	}
	if parent.GetDeletionTimestamp() == nil {
		return true
	}
	kind := resource.AppsSource
	if name.Kind == v1alpha1.KindApplicationSet {
		kind = resource.Set
	}
	return isDeployed(resource.NewKey(kind, parent.GetNamespace(), parent.GetName()), parent)
}

// withdraw gives up the app's objects, so that other apps can take them over, and ends its operation.
func (p *pass) withdraw() {
	p.Fleet.Deleting(p.app)
	if p.operation.UnderWay() != nil {
		p.operation.Abandon(v1alpha1.OperationFailed, "the Application is being deleted")
	}
}

func (p *pass) tearDown(ctx context.Context, destination engine.Destination) error {
	teardown := &engine.Teardown{
		Runner:      p.runner(destination),
		RenderHooks: func() (*desired.Target, error) { return p.renderDeleteHooks(ctx, destination) },
		FailedHooks: &p.record.failedHooks,
	}
	err := teardown.Advance(ctx)
	if engine.HasFinalizers(p.app) && p.isTeardownWorthReporting() {
		teardown.Report()
	}
	for _, condition := range teardown.Conditions {
		p.conditions.Add(condition.Type, condition.Message)
	}
	p.showLongWait(teardown.Awaited, teardown.Waiting)
	p.requeue.At(teardown.RetryAt)
	if teardown.HoldRestsOnFiles {
		p.requeue.Within(guard.RecheckFiles)
	}
	if err != nil && !errors.Is(err, errConflict) && !apierrors.IsConflict(err) {
		p.showDeletionError(err)
	}
	return err
}

// isTeardownWorthReporting spares a write for the many apps that are gone in a moment.
func (p *pass) isTeardownWorthReporting() bool {
	if p.record.teardownBegan.IsZero() {
		p.record.teardownBegan = time.Now()
	}
	showAt := p.record.teardownBegan.Add(longWait)
	if p.refreshed || !time.Now().Before(showAt) {
		return true
	}
	p.requeue.At(showAt)
	return false
}

func (p *pass) showDeletionError(err error) {
	p.conditions.Add(v1alpha1.ConditionDeletionError, fmt.Sprintf("%v. To leave its objects behind, remove the Application's finalizers", err))
}

// leaveObjects lets the app go, and deletes nothing.
func (p *pass) leaveObjects(ctx context.Context, cause string) error {
	engine.DropFinalizers(p.app)
	if err := p.save(ctx); err != nil {
		return err
	}
	p.log.Warn("Left the app's objects in place", cause)
	p.log.WarningEvent(journal.ReasonObjectsLeft, "Its objects are left as they are: "+cause)
	return nil
}

// restore undoes a deletion by the garbage collector, as far as that can be done: the app
// goes without its objects, and is made again with its spec, its annotations and its status.
// If the process dies in between, the objects still stay, and the parent makes the app anew.
func (p *pass) restore(ctx context.Context, origin guard.Verdict) error {
	cause := origin.Message
	done := p.Plane.BeginRestore(p.name)
	defer done()
	// An object may have moved to this app, and must not be deleted in the moment in which the app does not exist.
	returned := p.Fleet.Renders.ExpectReturn(p.name)
	defer returned()
	replacement := p.replacement()
	if origin.Guard == guard.OwnerLost && len(replacement.OwnerReferences) == 0 {
		children.AwaitParent(replacement, metav1.GetControllerOfNoCopy(p.stored))
	}
	engine.DropFinalizers(p.app)
	if err := p.save(ctx); err != nil {
		return err
	}

	always := func(error) bool { return true }
	err := retry.OnError(restoreBackoff, always, func() error { return p.makeAgain(ctx, replacement) })
	if err != nil {
		p.log.Warn("Left the app's objects in place, and could not make the app again", cause+": "+err.Error())
		p.log.WarningEvent(journal.ReasonObjectsLeft, "Its objects are left as they are: "+cause)
		// The app is gone, so there is nothing to try again.
		return nil
	}
	p.Fleet.Expect(replacement)
	log := journal.New(p.Log, p.Events, "app", controlplane.Reference(applicationKind, replacement))
	log.Warn("Made the app again, and kept its objects", cause)
	log.WarningEvent(journal.ReasonRestored, "It was deleted and made again, and its objects were kept, because "+cause)
	return nil
}

// makeAgain creates the replacement. If the parent has been quicker, its new child gets what only the old one had.
func (p *pass) makeAgain(ctx context.Context, replacement *v1alpha1.Application) error {
	createErr := p.Client.Create(ctx, replacement)
	if !apierrors.IsAlreadyExists(createErr) {
		return createErr
	}
	found := p.Plane.App(p.name)
	if found == nil || found.UID == p.stored.UID || controlplane.ParentKey(found) != controlplane.ParentKey(p.stored) {
		return createErr
	}

	merged := found.DeepCopy()
	merged.Annotations = labels.Merge(p.stored.Annotations, found.Annotations)
	if found.Status.Sync.Status == "" {
		merged.Status = p.stored.Status
	} else if len(found.Status.History) == 0 {
		merged.Status.History = p.stored.Status.History
	}
	if err := p.Client.Patch(ctx, merged, controlplane.LockedPatch(found)); err != nil {
		return err
	}
	*replacement = *merged
	return nil
}

// replacement is the app as it was before its deletion. It belongs to the parent of the same name, if there is one now.
func (p *pass) replacement() *v1alpha1.Application {
	app := p.stored.DeepCopy()
	app.ObjectMeta = metav1.ObjectMeta{
		Namespace:   app.Namespace,
		Name:        app.Name,
		Labels:      app.Labels,
		Annotations: app.Annotations,
		Finalizers:  slices.DeleteFunc(app.Finalizers, func(name string) bool { return name == metav1.FinalizerDeleteDependents }),
	}
	name, _ := p.Plane.ParentOf(p.stored)
	parent := p.Plane.Parent(name)
	if parent == nil || parent.GetDeletionTimestamp() != nil {
		return app
	}
	if rules := p.Plane.Describe(parent); rules.Owns(p.stored) {
		app.OwnerReferences = []metav1.OwnerReference{rules.Reference}
	}
	return app
}

// renderDeleteHooks falls back on the last sync, because an app is often deleted when its folder is.
func (p *pass) renderDeleteHooks(ctx context.Context, destination engine.Destination) (*desired.Target, error) {
	if known := p.record.spec.Result; known == nil || !known.LacksFolder {
		current := p.renderOther(ctx, destination, p.app.Spec.AllSources(), promotion.Revisions(p.app))
		if current.Result == nil || !current.Result.LacksFolder {
			return current.Target, current.Err
		}
		p.record.spec = current
	}

	history := p.app.Status.History
	if len(history) == 0 {
		return nil, p.record.spec.Err
	}
	last := history[len(history)-1]
	sources := v1alpha1.SourceList(last.Source, last.Sources)
	synced := p.renderOther(ctx, destination, sources, v1alpha1.RevisionList(last.Revision, last.Revisions))
	return synced.Target, synced.Err
}

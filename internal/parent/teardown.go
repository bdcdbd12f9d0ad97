package parent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

const orphanedOnRequest = "its parent was deleted with --cascade=orphan"

// tearDown deletes or orphans the children of a parent that is being deleted, and then lets the parent go.
//
// The parent stays until its children have gone. That is what lets a child's finalizer
// trust that a missing parent means a restore from a backup, and not a deletion.
func (r *Reconciler) tearDown(ctx context.Context, record *record, log journal.Journal) (controlplane.Requeue, error) {
	var requeue controlplane.Requeue
	rules := r.Plane.Describe(record.object)
	existing := children.Existing{}
	for _, child := range r.Plane.ChildrenOf(record.object) {
		existing[children.NameOf(child)] = child
	}
	if record.overlayWrites(existing) {
		requeue.Within(cacheLag)
	}
	family := slices.DeleteFunc(children.Sorted(existing), func(app *v1alpha1.Application) bool { return !rules.Owns(app) })

	done, err := r.removeChildren(ctx, record, rules, family, log)
	if err == nil && done {
		err = r.removeProjects(ctx, record, rules, log)
	}
	if err == nil && done {
		err = r.releaseParent(ctx, record)
	}
	if apierrors.IsConflict(err) || errors.Is(err, errCacheIsBehind) {
		requeue.Within(shortDelay)
		return requeue, nil
	}
	return requeue, err
}

// removeChildren reports whether no child is left to wait for. Each child that goes wakes the parent.
func (r *Reconciler) removeChildren(
	ctx context.Context, record *record, rules children.Parent, family []*v1alpha1.Application, log journal.Journal,
) (bool, error) {
	if len(family) == 0 {
		return true, nil
	}
	notMeant, err := r.whyNotMeant(ctx, record.object)
	if err != nil {
		return false, err
	}
	removal := rules.JudgeTeardown(family, notMeant)
	if err := r.orphanReleased(ctx, record, removal, log); err != nil {
		return false, err
	}

	deleted, errs := r.Gate.DeleteChildren(ctx, removal, "its parent is being deleted", log)
	for _, child := range deleted {
		record.wroteChild(terminating(child))
	}
	if len(errs) > 0 {
		return false, errors.Join(errs...)
	}
	// Another controller runs the children's finalizers, and does not look at their parent.
	if r.GenerateOnly && !rules.Reverse {
		return true, nil
	}
	return len(removal.With(guard.Leave)) == len(family), nil
}

// whyNotMeant is empty if the parent's deletion is meant to take its children.
func (r *Reconciler) whyNotMeant(ctx context.Context, parent client.Object) (string, error) {
	if slices.Contains(parent.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		return orphanedOnRequest, nil
	}
	origin, err := r.Gate.JudgeOrigin(ctx, parent)
	if err != nil {
		return "", err
	}
	if origin.Outcome != guard.Delete {
		return "its parent went because " + origin.Message, nil
	}
	if !r.Plane.HasChildrenElsewhere(parent) {
		return "", nil
	}
	orphaned, err := r.sentinelIsOrphaned(ctx, parent)
	if err != nil || !orphaned {
		return "", err
	}
	return orphanedOnRequest, nil
}

// orphanReleased takes the parent's name off the children that stay.
func (r *Reconciler) orphanReleased(ctx context.Context, record *record, removal children.Removal, log journal.Journal) error {
	var staying []int
	for i, child := range removal.Children {
		// A child that the garbage collector has taken keeps its owner reference, which tells its finalizer to restore it.
		if removal.Verdicts[i].Outcome == guard.Leave && child.DeletionTimestamp == nil {
			staying = append(staying, i)
		}
	}
	errs := parallel.Map(writesAtOnce, staying, func(i int) error { return r.orphan(ctx, removal.Children[i], record.object) })

	namesByCause := map[string][]string{}
	for n, i := range staying {
		if errs[n] != nil {
			continue
		}
		child := removal.Children[i]
		cause := removal.Verdicts[i].Message
		delete(record.writtenChildren, children.NameOf(child))
		log.Info("Left in place, with no parent", cause, "object", describe(child))
		namesByCause[cause] = append(namesByCause[cause], child.Name)
	}
	for cause, names := range namesByCause {
		log.WarningEvent(journal.ReasonObjectsLeft, fmt.Sprintf("Left %s in place, because %s", guard.Names(names), cause))
	}
	return errors.Join(errs...)
}

func (r *Reconciler) orphan(ctx context.Context, child *v1alpha1.Application, parent client.Object) error {
	kind := r.Kind.GroupVersionKind().Kind
	orphan := child.DeepCopy()
	orphan.OwnerReferences = slices.DeleteFunc(orphan.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == kind && owner.Name == parent.GetName()
	})
	delete(orphan.Labels, v1alpha1.LabelParentUID)
	return client.IgnoreNotFound(r.Client.Patch(ctx, orphan, controlplane.LockedPatch(child)))
}

func (r *Reconciler) releaseParent(ctx context.Context, record *record) error {
	if r.Plane.HasChildrenElsewhere(record.object) {
		if err := r.releaseSentinel(ctx, record); err != nil {
			return err
		}
	}
	return controlplane.DropFinalizers(ctx, r.Client, record.object, v1alpha1.FinalizerResources, v1alpha1.FinalizerChildren)
}

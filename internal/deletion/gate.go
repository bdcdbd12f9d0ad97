// Package deletion is the gate: the only code in the controller that sends a
// DELETE request. This file has every such request, and so is the answer to "what
// can delete this object?":
//
//	Gate.DeleteObjects    an object that has left git, or whose Application is deleted
//	Gate.DeleteToReplace  a hook that is cleared away, an object that Force=true makes again, or a binding whose role changes
//	Gate.DeleteChildren   an Application that its set or source no longer wants
//	Gate.DeleteProjects   the AppProject of an environment that its source no longer wants
//	Gate.DeleteOwn        the Role and RoleBinding that the controller gave itself in a team's namespace
//
// Each of the first four deletes only what package guard has judged, and names
// the UID and the resource version that were judged. Each deletion leaves a log
// line and an Event. The table at the top of guard/object.go lists what can stop one.
//
// Kubernetes then deletes what belongs to the deleted object: the pods of a workload,
// the content of a Namespace, the objects of a CRD, and the children of a set. The
// guards judge those too.
//
// The other files gather the facts for the guards: objects.go for a prune or a cascade,
// neighbours.go for what other apps want, and origin.go for whether a finalizer was reached on purpose.
package deletion

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	requestsAtOnce = 8
	// meantLife bounds the memory of deletions that are known to be meant. Forgetting one only costs a few requests.
	meantLife = time.Hour
)

// ControlPlane is what the gate needs to know about Flotilla's own objects.
type ControlPlane interface {
	Settings() *settings.Settings
	// Describe returns the rules by which a set or a source treats its children.
	Describe(parent client.Object) children.Parent
}

// Gate is safe for concurrent use.
type Gate struct {
	client client.Client
	plane  ControlPlane
	// meant holds the UIDs of the Applications, sets and sources that are being deleted on purpose.
	meant *cache.Expiring
}

// NewGate takes a client that reads from the API server, and not from a cache.
func NewGate(direct client.Client, plane ControlPlane) *Gate {
	return &Gate{client: direct, plane: plane, meant: cache.NewExpiring()}
}

// DeleteObjects carries out the verdicts on some objects of a judged list, and returns an error or nil for each.
// It deletes, hands over or disowns, and for any other verdict it does nothing. Kinds go in the order of the keys.
func (g *Gate) DeleteObjects(ctx context.Context, list *List, keys []resource.Key, log journal.Journal) []error {
	carryOut := func(key resource.Key) error {
		candidate := list.Find(key)
		switch {
		case candidate == nil || candidate.Object.Terminating:
			return nil
		case candidate.Verdict.Outcome == guard.Delete:
			return g.deleteObject(ctx, list.scope, candidate.Object, list.propagationFor(key), candidate.cause, log)
		case candidate.Verdict.Outcome == guard.HandOver:
			return handOver(ctx, list.scope, candidate.Object, log)
		case candidate.Verdict.Outcome == guard.Disown:
			return disown(ctx, list.scope, candidate.Object, candidate.Verdict.Message, log)
		}
		return nil
	}
	var errs []error
	for rest := keys; len(rest) > 0; {
		size := slices.IndexFunc(rest, func(key resource.Key) bool { return key.Kind != rest[0].Kind })
		if size < 0 {
			size = len(rest)
		}
		errs = append(errs, parallel.Map(requestsAtOnce, rest[:size], carryOut)...)
		rest = rest[size:]
	}

	deletedFor := map[string][]string{}
	for i, key := range keys {
		candidate := list.Find(key)
		if errs[i] == nil && candidate != nil && !candidate.Object.Terminating && candidate.Verdict.Outcome == guard.Delete {
			deletedFor[candidate.cause] = append(deletedFor[candidate.cause], key.String())
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(deletedFor)) {
		announce(log, deletedFor[cause], cause)
	}
	return errs
}

// DeleteToReplace deletes a hook, or an object that cannot be changed in place.
func (g *Gate) DeleteToReplace(ctx context.Context, scope Scope, object *live.Object, reason Replace, log journal.Journal) error {
	replacement := guard.Replacement{Key: object.Key, Forbidden: scope.App.CheckLive(object)}
	// A sync forces only what it has claimed, whereas a hook is known by its name alone.
	if reason != ForceRecreate && reason != RoleChanged {
		replacement.OtherOwner = scope.OtherOwner(object)
		replacement.IsStranger = scope.IsStranger(object)
	}
	verdict := replacement.Judge()
	if verdict.Outcome != guard.Delete {
		return errors.New(verdict.Message)
	}
	if object.Terminating {
		return nil
	}

	if err := g.deleteObject(ctx, scope, object, metav1.DeletePropagationBackground, string(reason), log); err != nil {
		return err
	}
	announce(log, []string{object.String()}, string(reason))
	return nil
}

// Replace is why something is deleted although git still has it.
type Replace string

// The reasons.
const (
	ForceRecreate  Replace = "Force=true makes it again"
	RoleChanged    Replace = "a binding must be made again to change its roleRef"
	HookRunsAgain  Replace = "the hook is to run again"
	HookPolicy     Replace = "the hook's delete policy says so"
	HookTerminated Replace = "the hook's operation was terminated"
)

func (g *Gate) deleteObject(
	ctx context.Context, scope Scope, object *live.Object, propagation metav1.DeletionPropagation, cause string, log journal.Journal,
) error {
	if err := scope.View.Delete(ctx, object, propagation); err != nil {
		return err
	}
	if resource.MakesApps(object.GroupKind()) {
		g.noteMeant(object.UID)
	}
	log.Info("Deleted", cause, "object", object.String())
	return nil
}

// DeleteChildren deletes the children whose verdict is Delete. It returns those that it
// deleted. A child that has changed since it was judged gives a conflict.
func (g *Gate) DeleteChildren(
	ctx context.Context, removal children.Removal, cause string, log journal.Journal,
) (deleted []*v1alpha1.Application, errs []error) {
	var doomed []*v1alpha1.Application
	for _, child := range removal.With(guard.Delete) {
		if child.DeletionTimestamp == nil {
			doomed = append(doomed, child)
		}
	}
	results := parallel.Map(requestsAtOnce, doomed, func(child *v1alpha1.Application) error { return g.deleteChild(ctx, child) })

	var names []string
	for i, child := range doomed {
		name := resource.NewKey(resource.Application, child.Namespace, child.Name).String()
		switch err := results[i]; {
		case err == nil:
			log.Info("Deleted", cause, "object", name)
			deleted = append(deleted, child)
			names = append(names, name)
		case !apierrors.IsNotFound(err):
			errs = append(errs, fmt.Errorf("cannot delete the Application %q: %w", child.Name, err))
		}
	}
	announce(log, names, cause)
	return deleted, errs
}

func (g *Gate) deleteChild(ctx context.Context, child *v1alpha1.Application) error {
	// Whoever syncs this child could never finish its cascade.
	if ClusterIsGone(child, g.plane.Settings()) != nil && v1alpha1.Cascades(child) {
		freed := child.DeepCopy()
		for _, finalizer := range v1alpha1.CascadeFinalizers {
			controllerutil.RemoveFinalizer(freed, finalizer)
		}
		if err := g.client.Patch(ctx, freed, client.MergeFromWithOptions(child, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		child = freed
	}
	// The version matters as well as the UID: the child may just have been paused, or orphaned.
	judged := client.Preconditions{UID: &child.UID, ResourceVersion: &child.ResourceVersion}
	named := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: child.Namespace, Name: child.Name}}
	if err := g.client.Delete(ctx, named, judged); err != nil {
		return err
	}
	g.noteMeant(child.UID)
	return nil
}

// DeleteProjects deletes the projects whose verdict is Delete. One that has changed since it was judged gives a conflict.
func (g *Gate) DeleteProjects(ctx context.Context, removals []children.ProjectRemoval, cause string, log journal.Journal) error {
	var deleted []string
	var errs []error
	for _, removal := range removals {
		if removal.Verdict.Outcome != guard.Delete {
			continue
		}
		project := removal.Project
		name := resource.NewKey(resource.Project, project.Namespace, project.Name).String()
		err := g.deleteProject(ctx, project)
		switch {
		case err == nil:
			log.Info("Deleted", cause, "object", name)
			deleted = append(deleted, name)
		case !apierrors.IsNotFound(err):
			errs = append(errs, fmt.Errorf("cannot delete the AppProject %q: %w", project.Name, err))
		}
	}
	announce(log, deleted, cause)
	return errors.Join(errs...)
}

func (g *Gate) deleteProject(ctx context.Context, project *v1alpha1.AppProject) error {
	judged := client.Preconditions{UID: &project.UID, ResourceVersion: &project.ResourceVersion}
	named := &v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{Namespace: project.Namespace, Name: project.Name}}
	return g.client.Delete(ctx, named, judged)
}

// DeleteOwn deletes an object that the controller made for itself. It refuses any other kind.
func (g *Gate) DeleteOwn(ctx context.Context, object client.Object, cause string, log journal.Journal) error {
	var kind string
	switch object.(type) {
	case *rbacv1.Role:
		kind = "Role"
	case *rbacv1.RoleBinding:
		kind = "RoleBinding"
	default:
		return fmt.Errorf("the controller makes no %T for itself", object)
	}
	var options []client.DeleteOption
	if uid := object.GetUID(); uid != "" {
		options = append(options, client.Preconditions{UID: &uid})
	}
	if err := g.client.Delete(ctx, object, options...); err != nil {
		return client.IgnoreNotFound(err)
	}
	log.Info("Deleted", cause, "object", kind+" "+object.GetNamespace()+"/"+object.GetName())
	return nil
}

// noteMeant spares an object's finalizer the requests that tell whether it was deleted on purpose.
// It is only for a deletion that has succeeded: until the reply, the garbage collector may have been quicker.
func (g *Gate) noteMeant(uid types.UID) { g.meant.Set(uid, true, meantLife) }

// announce leaves one Event for a batch. The log has a line for each object.
func announce(log journal.Journal, deleted []string, cause string) {
	if len(deleted) > 0 {
		log.Event(journal.ReasonDeleted, "Deleted "+guard.Names(deleted)+", because "+cause)
	}
}

package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	stopTimeout  = 2 * time.Minute
	stopInterval = 200 * time.Millisecond
)

// finalizedKinds has children before their parents, so that a parent that is being deleted takes no child that could still cascade.
var finalizedKinds = []schema.GroupVersionKind{
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplicationSet),
	flotilla.GroupVersion.WithKind(flotilla.KindAppsSource),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindAppProject),
}

// Step is one write of an uninstall.
type Step struct {
	Action string
	// Object is a kind and a name.
	Object string
	Run    func(context.Context) error
}

// PlanUninstall lists, in order, the writes that remove an installation. None touches a workload, a CRD or a namespace's contents.
// The controller goes first, or it would put its finalizers and claims back.
func PlanUninstall(ctx context.Context, cluster client.Client, namespace string) ([]Step, error) {
	u := uninstall{cluster: cluster}
	if err := u.deleteOwnObjects(ctx, namespace); err != nil {
		return nil, err
	}

	var claimed corev1.NamespaceList
	if err := cluster.List(ctx, &claimed, client.MatchingLabels{v1alpha1.LabelServedBy: namespace}); err != nil {
		return nil, err
	}
	served := []string{namespace}
	for _, team := range claimed.Items {
		if team.Name != namespace {
			served = append(served, team.Name)
		}
	}
	for _, kind := range finalizedKinds {
		for _, name := range served {
			if err := u.dropFinalizers(ctx, kind, name); err != nil {
				return nil, err
			}
		}
	}
	// The claims go last, so that an uninstall which fails midway finds the teams' namespaces again.
	for i := range claimed.Items {
		u.edit("remove the claim on", "Namespace", &claimed.Items[i], func(team client.Object) {
			delete(team.GetLabels(), v1alpha1.LabelServedBy)
		})
	}
	return u.steps, nil
}

type uninstall struct {
	cluster client.Client
	steps   []Step
}

func (u *uninstall) add(action, kind string, object client.Object, run func(context.Context) error) {
	name := strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
	u.steps = append(u.steps, Step{Action: action, Object: kind + " " + name, Run: run})
}

// deleteOwnObjects takes the roles first. A controller that deploys itself can then not make its Deployment again.
func (u *uninstall) deleteOwnObjects(ctx context.Context, namespace string) error {
	objects, err := Objects(Options{Namespace: namespace})
	if err != nil {
		return err
	}
	for _, object := range objects {
		// The CRDs are shared, and deleting one deletes all objects of its kind.
		if object.GroupVersionKind().GroupKind() == resource.CRD {
			continue
		}
		err := u.cluster.Get(ctx, client.ObjectKeyFromObject(object), object)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		u.add("delete", object.GetKind(), object, func(ctx context.Context) error {
			if object.GetKind() == "Deployment" {
				return u.stopController(ctx, object)
			}
			return client.IgnoreNotFound(u.cluster.Delete(ctx, object))
		})
	}
	return nil
}

// stopController returns once the Deployment's pods have gone.
func (u *uninstall) stopController(ctx context.Context, deployment client.Object) error {
	err := u.cluster.Delete(ctx, deployment, client.PropagationPolicy(metav1.DeletePropagationForeground))
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, stopInterval, stopTimeout, true, func(ctx context.Context) (bool, error) {
		err := u.cluster.Get(ctx, client.ObjectKeyFromObject(deployment), &appsv1.Deployment{})
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("its pods have not stopped within %s: see kubectl get pods, and run this again", stopTimeout)
	}
	return err
}

func isOwnFinalizer(name string) bool {
	prefixes := []string{v1alpha1.FinalizerResources, v1alpha1.FinalizerPreDelete, v1alpha1.FinalizerPostDelete, v1alpha1.FinalizerChildren}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (u *uninstall) dropFinalizers(ctx context.Context, kind schema.GroupVersionKind, namespace string) error {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := u.cluster.List(ctx, &list, client.InNamespace(namespace))
	if meta.IsNoMatchError(err) {
		return nil
	}
	for i := range list.Items {
		object := &list.Items[i]
		object.SetGroupVersionKind(kind)
		if slices.ContainsFunc(object.Finalizers, isOwnFinalizer) {
			u.edit("remove the finalizers of", kind.Kind, object, func(current client.Object) {
				current.SetFinalizers(slices.DeleteFunc(current.GetFinalizers(), isOwnFinalizer))
			})
		}
	}
	return err
}

// edit changes an object as it is when the step runs.
func (u *uninstall) edit(action, kind string, object client.Object, change func(client.Object)) {
	u.add(action, kind, object, func(ctx context.Context) error {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			if err := u.cluster.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
				return err
			}
			changed := object.DeepCopyObject().(client.Object)
			change(changed)
			return u.cluster.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
		})
		return client.IgnoreNotFound(err)
	})
}

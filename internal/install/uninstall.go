package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
	"github.com/flotilla-cd/flotilla/internal/settings"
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
	// A set that places children in other namespaces owns a Lease.
	coordinationv1.SchemeGroupVersion.WithKind("Lease"),
}

// Step is one write of an uninstall.
type Step struct {
	Action string
	// Object is a kind and a name.
	Object string
	Run    func(context.Context) error
}

// Uninstall removes one installation. It touches no workload, and no CRD.
type Uninstall struct {
	cluster   client.Client
	namespace string
	// besideArgoCD is true if the controller only generates. The apps' finalizers, which have the same names, are then Argo CD's.
	besideArgoCD bool
	steps        []Step
}

// NewUninstall fails unless Flotilla is installed in the namespace. Its finalizers and claims look the same as Argo CD's.
func NewUninstall(ctx context.Context, cluster client.Client, namespace string) (*Uninstall, error) {
	err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: controllerName}, &corev1.ServiceAccount{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("nothing of Flotilla is installed in namespace %s: name the control plane's with --namespace", namespace)
	}
	if err != nil {
		return nil, err
	}
	running, err := ReadRunning(ctx, cluster, namespace)
	if err != nil {
		return nil, err
	}
	onlyGenerates := func(arg string) bool { return arg == "--generate-only" || arg == "--generate-only=true" }
	besideArgoCD := running != nil && slices.ContainsFunc(running.Args, onlyGenerates)
	return &Uninstall{cluster: cluster, namespace: namespace, besideArgoCD: besideArgoCD}, nil
}

// Plan lists, in order, the writes that are left. The controller goes first, or it would put its finalizers
// and claims back. The last step deletes the ServiceAccount, by which an uninstall that failed midway is taken up again.
func (u *Uninstall) Plan(ctx context.Context) ([]Step, error) {
	u.steps = nil
	if err := u.deleteOwnObjects(ctx); err != nil {
		return nil, err
	}

	var all corev1.NamespaceList
	if err := u.cluster.List(ctx, &all); err != nil {
		return nil, err
	}
	served := slices.DeleteFunc(all.Items, func(n corev1.Namespace) bool {
		return n.Name != u.namespace && n.Labels[v1alpha1.LabelServedBy] != u.namespace && n.Labels[v1alpha1.LabelManagedBy] != u.namespace
	})
	for _, kind := range finalizedKinds {
		if u.besideArgoCD && (kind.Kind == v1alpha1.KindApplication || kind.Kind == v1alpha1.KindAppProject) {
			continue
		}
		for _, namespace := range served {
			if err := u.dropFinalizers(ctx, kind, namespace.Name); err != nil {
				return nil, err
			}
		}
	}
	for i := range served {
		if err := u.releaseClaim(ctx, &served[i]); err != nil {
			return nil, err
		}
	}

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: controllerName}}
	_, err := u.deleteIfPresent(ctx, "ServiceAccount", account)
	return u.steps, err
}

// releaseClaim takes back the rights that the controller gave itself in a team's namespace, and then its label.
func (u *Uninstall) releaseClaim(ctx context.Context, namespace *corev1.Namespace) error {
	if namespace.Name == u.namespace || namespace.Labels[v1alpha1.LabelServedBy] != u.namespace {
		return nil
	}
	grant := metav1.ObjectMeta{Namespace: namespace.Name, Name: settings.RoleName(u.namespace)}
	if _, err := u.deleteIfPresent(ctx, "RoleBinding", &rbacv1.RoleBinding{ObjectMeta: grant}); err != nil {
		return err
	}
	hasRole, err := u.deleteIfPresent(ctx, "Role", &rbacv1.Role{ObjectMeta: grant})
	// Beside Argo CD, the same label may be its operator's.
	if hasRole || !u.besideArgoCD {
		u.edit("remove the claim on", "Namespace", namespace, func(current client.Object) {
			delete(current.GetLabels(), v1alpha1.LabelServedBy)
		})
	}
	return err
}

func (u *Uninstall) deleteIfPresent(ctx context.Context, kind string, object client.Object) (isPresent bool, err error) {
	if err := u.cluster.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	u.add("delete", kind, object, func(ctx context.Context) error {
		if kind == "Deployment" {
			return u.stopController(ctx, object)
		}
		return client.IgnoreNotFound(u.cluster.Delete(ctx, object))
	})
	return true, nil
}

func (u *Uninstall) add(action, kind string, object client.Object, run func(context.Context) error) {
	name := strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
	u.steps = append(u.steps, Step{Action: action, Object: kind + " " + name, Run: run})
}

// deleteOwnObjects takes the roles first. A controller that deploys itself can then not make its Deployment again.
func (u *Uninstall) deleteOwnObjects(ctx context.Context) error {
	objects, err := Objects(Options{Namespace: u.namespace, Server: true})
	if err != nil {
		return err
	}
	for _, object := range objects {
		// The CRDs are shared, and deleting one deletes all objects of its kind.
		isControllersAccount := object.GetKind() == "ServiceAccount" && object.GetName() == controllerName
		if object.GroupVersionKind().GroupKind() == resource.CRD || isControllersAccount {
			continue
		}
		if _, err := u.deleteIfPresent(ctx, object.GetKind(), object); err != nil {
			return err
		}
	}
	return nil
}

// stopController returns once the Deployment's pods have gone.
func (u *Uninstall) stopController(ctx context.Context, deployment client.Object) error {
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

func (u *Uninstall) dropFinalizers(ctx context.Context, kind schema.GroupVersionKind, namespace string) error {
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
func (u *Uninstall) edit(action, kind string, object client.Object, change func(client.Object)) {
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

package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func roleName(controlPlane string) string { return "flotilla-" + controlPlane }

var tenantRules = []rbacv1.PolicyRule{
	{APIGroups: []string{v1alpha1.Group}, Resources: []string{"applications"}, Verbs: []string{"get", "list", "watch", "create", "patch", "delete"}},
	{APIGroups: []string{v1alpha1.Group}, Resources: []string{"applicationsets"}, Verbs: []string{"get", "list", "watch", "patch"}},
	{APIGroups: []string{v1alpha1.Group}, Resources: []string{"applicationsets/status", "applicationsets/finalizers"}, Verbs: []string{"patch", "update"}},
	{APIGroups: []string{flotilla.Group}, Resources: []string{"appssources"}, Verbs: []string{"get", "list", "watch", "patch"}},
	{APIGroups: []string{flotilla.Group}, Resources: []string{"appssources/status", "appssources/finalizers"}, Verbs: []string{"patch", "update"}},
	// These are for tokenRef, appSecretName and caRef.
	{APIGroups: []string{corev1.GroupName}, Resources: []string{"secrets", "configmaps"}, Verbs: []string{"get"}},
}

// claimReconciler decides which namespaces are served, and keeps their label, Role and RoleBinding.
type claimReconciler struct {
	*instance
	queue *queue
	// refusals holds the last Warning for each namespace, so that it is given once.
	refusals sync.Map
}

func newClaimReconciler(in *instance) *claimReconciler {
	r := &claimReconciler{instance: in}
	r.queue = newQueue("namespace", in.log, r.reconcile)
	return r
}

func (r *claimReconciler) wake(namespace string) { r.queue.Add(types.NamespacedName{Name: namespace}) }

// resume serves what is already ours before any pass runs, so that no prune overlooks a tenant's app.
func (r *claimReconciler) resume(ctx context.Context) {
	if len(r.options.ApplicationNamespaces) == 0 {
		// Nothing is watched, but an earlier run may have left claims.
		r.wake("")
		return
	}
	for _, namespace := range r.plane.namespaces.list() {
		if r.isWanted(namespace) && r.rival(namespace) == "" && cmp.Or(namespace.Labels[v1alpha1.LabelServedBy], namespace.Labels[v1alpha1.LabelManagedBy]) != "" {
			r.setServed(ctx, namespace.Name, true)
		}
	}
}

func (r *claimReconciler) isWanted(namespace *corev1.Namespace) bool {
	matches := func(pattern string) bool { return settings.MatchNamespace(pattern, namespace.Name) }
	return namespace.Name != r.options.Namespace && slices.ContainsFunc(r.options.ApplicationNamespaces, matches)
}

// rival gives the label by which another instance holds a namespace, if any.
func (r *claimReconciler) rival(namespace *corev1.Namespace) string {
	for _, label := range []string{v1alpha1.LabelManagedBy, v1alpha1.LabelServedBy} {
		if holder := namespace.Labels[label]; holder != "" && holder != r.options.Namespace {
			return label + "=" + holder
		}
	}
	return ""
}

func (r *claimReconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
	if name.Name == "" {
		return 0, r.releaseAll(ctx)
	}
	if name.Name == r.options.Namespace {
		return 0, nil
	}
	err := r.settle(ctx, name.Name, r.plane.namespaces.get(name))
	// The write that came first is on its way through the watch.
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return time.Second, nil
	}
	return 0, err
}

func (r *claimReconciler) settle(ctx context.Context, name string, namespace *corev1.Namespace) error {
	if namespace == nil {
		r.refusals.Delete(name)
		r.setServed(ctx, name, false)
		return nil
	}
	wanted, rival := r.isWanted(namespace), r.rival(namespace)
	if last, _ := r.refusals.Swap(name, rival); wanted && rival != "" && last != rival {
		about := &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: name, Namespace: name, UID: namespace.UID}
		r.events.Eventf(about, corev1.EventTypeWarning, "NamespaceNotServed", "The Flotilla in %s does not serve namespace %s, which has the label %s: "+
			"take it out of the --application-namespaces of one of the two, or remove that label", r.options.Namespace, name, rival)
	}
	if !wanted || rival != "" || namespace.Labels[v1alpha1.LabelManagedBy] != "" {
		r.setServed(ctx, name, wanted && rival == "")
		place := types.NamespacedName{Namespace: name, Name: roleName(r.options.Namespace)}
		if namespace.Labels[v1alpha1.LabelServedBy] != r.options.Namespace && r.plane.roles.get(place) == nil && r.plane.roleBindings.get(place) == nil {
			return nil
		}
		return r.release(ctx, namespace)
	}
	// The lock decides between two instances that start together.
	if namespace.Labels[v1alpha1.LabelServedBy] == "" {
		claimed := namespace.DeepCopy()
		metav1.SetMetaDataLabel(&claimed.ObjectMeta, v1alpha1.LabelServedBy, r.options.Namespace)
		return r.client.Patch(ctx, claimed, client.MergeFromWithOptions(namespace, client.MergeFromWithOptimisticLock{}))
	}
	if namespace.DeletionTimestamp == nil {
		if err := r.grant(ctx, name); err != nil {
			return fmt.Errorf("cannot keep the Role and RoleBinding %s: %w", roleName(r.options.Namespace), err)
		}
	}
	r.setServed(ctx, name, true)
	return nil
}

func (r *claimReconciler) rbac(namespace string) (*rbacv1.Role, *rbacv1.RoleBinding) {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: roleName(r.options.Namespace)}
	return &rbacv1.Role{ObjectMeta: meta, Rules: slices.Clone(tenantRules)}, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: r.options.Namespace, Name: r.options.ServiceAccount}},
	}
}

func (r *claimReconciler) grant(ctx context.Context, namespace string) (err error) {
	role, binding := r.rbac(namespace)
	if existing := r.plane.roles.get(client.ObjectKeyFromObject(role)); existing == nil {
		err = r.client.Create(ctx, role.DeepCopy())
	} else if !equality.Semantic.DeepEqual(existing.Rules, role.Rules) {
		role.ObjectMeta = existing.ObjectMeta
		err = r.client.Update(ctx, role.DeepCopy())
	}
	switch existing := r.plane.roleBindings.get(client.ObjectKeyFromObject(binding)); {
	case err != nil:
	case existing == nil:
		err = r.client.Create(ctx, binding)
	case existing.RoleRef != binding.RoleRef:
		// That field cannot be changed. The deletion wakes the namespace again.
		err = r.client.Delete(ctx, binding, client.Preconditions{UID: &existing.UID})
	case !slices.Equal(existing.Subjects, binding.Subjects):
		binding.ObjectMeta = *existing.ObjectMeta.DeepCopy()
		err = r.client.Update(ctx, binding)
	}
	return err
}

// release removes the label last, since it is the record that there is something to remove.
func (r *claimReconciler) release(ctx context.Context, namespace *corev1.Namespace) error {
	role, binding := r.rbac(namespace.Name)
	err := cmp.Or(client.IgnoreNotFound(r.client.Delete(ctx, binding)), client.IgnoreNotFound(r.client.Delete(ctx, role)))
	if err != nil || namespace.Labels[v1alpha1.LabelServedBy] != r.options.Namespace {
		return err
	}
	freed := namespace.DeepCopy()
	delete(freed.Labels, v1alpha1.LabelServedBy)
	return client.IgnoreNotFound(r.client.Patch(ctx, freed, client.MergeFromWithOptions(namespace, client.MergeFromWithOptimisticLock{})))
}

func (r *claimReconciler) releaseAll(ctx context.Context) error {
	var claimed corev1.NamespaceList
	err := r.client.List(ctx, &claimed, client.MatchingLabels{v1alpha1.LabelServedBy: r.options.Namespace})
	if apierrors.IsForbidden(err) {
		// An installation without that right has made no claims.
		return nil
	}
	for i := range claimed.Items {
		// Beside Argo CD, the same label may be its operator's.
		role, _ := r.rbac(claimed.Items[i].Name)
		if !apierrors.IsNotFound(r.client.Get(ctx, client.ObjectKeyFromObject(role), role)) || !r.options.GenerateOnly {
			err = cmp.Or(err, r.release(ctx, &claimed.Items[i]))
		}
	}
	return err
}

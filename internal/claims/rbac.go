package claims

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func allow(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
}

func (r *Reconciler) roleName() string { return settings.RoleName(r.Plane.Namespace()) }

func (r *Reconciler) role(namespace string) *rbacv1.Role {
	return &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.roleName()},
		Rules: []rbacv1.PolicyRule{
			allow(v1alpha1.Group, []string{"applications"}, "get", "list", "watch", "create", "patch", "delete"),
			allow(v1alpha1.Group, []string{"applicationsets"}, "get", "list", "watch", "patch"),
			allow(v1alpha1.Group, []string{"applicationsets/status", "applicationsets/finalizers"}, "patch", "update"),
			allow(flotilla.Group, []string{"appssources"}, "get", "list", "watch", "patch"),
			allow(flotilla.Group, []string{"appssources/status", "appssources/finalizers"}, "patch", "update"),
			// These are for tokenRef, appSecretName and caRef.
			allow(corev1.GroupName, []string{"secrets", "configmaps"}, "get"),
		},
	}
}

func (r *Reconciler) binding(namespace string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.roleName()},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: r.roleName()},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: r.Plane.Namespace(), Name: r.ServiceAccount}},
	}
}

func (r *Reconciler) hasGrant(namespace string) bool {
	key := client.ObjectKey{Namespace: namespace, Name: r.roleName()}
	return r.Plane.Get(key, &rbacv1.Role{}) || r.Plane.Get(key, &rbacv1.RoleBinding{})
}

func (r *Reconciler) grant(ctx context.Context, namespace *corev1.Namespace) error {
	if err := r.keepRole(ctx, namespace); err != nil {
		return err
	}
	return r.keepBinding(ctx, namespace)
}

func (r *Reconciler) keepRole(ctx context.Context, namespace *corev1.Namespace) error {
	role := r.role(namespace.Name)
	existing := &rbacv1.Role{}
	switch {
	case !r.Plane.Get(client.ObjectKeyFromObject(role), existing):
		return r.logWrite(namespace, "Role", r.Client.Create(ctx, role))
	case !equality.Semantic.DeepEqual(existing.Rules, role.Rules):
		role.ObjectMeta = *existing.ObjectMeta.DeepCopy()
		return r.logWrite(namespace, "Role", r.Client.Update(ctx, role))
	}
	return nil
}

func (r *Reconciler) keepBinding(ctx context.Context, namespace *corev1.Namespace) error {
	binding := r.binding(namespace.Name)
	existing := &rbacv1.RoleBinding{}
	switch {
	case !r.Plane.Get(client.ObjectKeyFromObject(binding), existing):
		return r.logWrite(namespace, "RoleBinding", r.Client.Create(ctx, binding))
	case existing.RoleRef != binding.RoleRef:
		// The deletion wakes the namespace again, and the binding is then made anew.
		binding.UID = existing.UID
		return r.Gate.DeleteOwn(ctx, binding, "its roleRef is wrong, and cannot be changed", r.journal(namespace))
	case !slices.Equal(existing.Subjects, binding.Subjects):
		binding.ObjectMeta = *existing.ObjectMeta.DeepCopy()
		return r.logWrite(namespace, "RoleBinding", r.Client.Update(ctx, binding))
	}
	return nil
}

// logWrite logs a write that has succeeded, and passes its error on.
func (r *Reconciler) logWrite(namespace *corev1.Namespace, kind string, err error) error {
	if err == nil {
		r.journal(namespace).Info("Applied", "the controller needs it to serve the namespace", "object", kind+" "+namespace.Name+"/"+r.roleName())
	}
	return err
}

func (r *Reconciler) revoke(ctx context.Context, namespace *corev1.Namespace) error {
	const cause = "the controller no longer needs rights of its own there"
	if err := r.Gate.DeleteOwn(ctx, r.binding(namespace.Name), cause, r.journal(namespace)); err != nil {
		return err
	}
	return r.Gate.DeleteOwn(ctx, r.role(namespace.Name), cause, r.journal(namespace))
}

// Package resource is the vocabulary for deployed objects: their identity, the
// marker that names their Application, and the annotations that steer a sync.
package resource

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// FieldManager owns the fields that Flotilla applies. It is Argo CD's, so that
// a takeover changes no field's owner.
const FieldManager = "argocd-controller"

// Kinds that get special treatment.
var (
	Namespace    = schema.GroupKind{Kind: "Namespace"}
	Secret       = schema.GroupKind{Kind: "Secret"}
	CRD          = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	Autoscaler   = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	Claim        = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	StorageClass = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	Application  = schema.GroupKind{Group: v1alpha1.Group, Kind: v1alpha1.KindApplication}
	Set          = schema.GroupKind{Group: v1alpha1.Group, Kind: v1alpha1.KindApplicationSet}
	Project      = schema.GroupKind{Group: v1alpha1.Group, Kind: v1alpha1.KindAppProject}
	AppsSource   = schema.GroupKind{Group: "flotilla.dev", Kind: "AppsSource"}
)

// Key identifies an object in one cluster, at any API version. A cluster-scoped
// object has no namespace.
type Key struct {
	Group, Kind, Namespace, Name string
}

// NewKey makes the key of an object of a kind.
func NewKey(kind schema.GroupKind, namespace, name string) Key {
	return Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// ListedKey is the key of an entry of an app's status.
func ListedKey(entry v1alpha1.ResourceStatus) Key {
	return Key{Group: entry.Group, Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name}
}

// ListedKeys is what an app's status says that it has deployed, hooks included.
// The status can be forged, so this is never a reason to delete.
func ListedKeys(status *v1alpha1.ApplicationStatus) []Key {
	keys := make([]Key, len(status.Resources))
	for i, entry := range status.Resources {
		keys[i] = ListedKey(entry)
	}
	return keys
}

// ListsChildren reports whether an app's status has an Application, a set or a source.
func ListsChildren(status *v1alpha1.ApplicationStatus) bool {
	return slices.ContainsFunc(status.Resources, func(entry v1alpha1.ResourceStatus) bool {
		return MakesApps(ListedKey(entry).GroupKind())
	})
}

// GroupKind is the object's kind.
func (k Key) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Kind} }

// String names the object in a message.
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Group, other.Group), cmp.Compare(k.Kind, other.Kind),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name),
	)
}

// MakesApps reports whether objects of the kind are Applications, or have them as children.
func MakesApps(kind schema.GroupKind) bool {
	return kind == Application || kind == Set || kind == AppsSource
}

// AnyMakesApps is true of the objects of an app-of-apps.
func AnyMakesApps(keys []Key) bool {
	return slices.ContainsFunc(keys, func(key Key) bool { return MakesApps(key.GroupKind()) })
}

// KeyOfMaker identifies an Application, a set or a source, whose kind is given without its group.
func KeyOfMaker(kind, namespace, name string) Key {
	groupKind := Application
	switch kind {
	case Set.Kind:
		groupKind = Set
	case AppsSource.Kind:
		groupKind = AppsSource
	}
	return NewKey(groupKind, namespace, name)
}

// HoldsData reports whether deleting an object of the kind can lose what it has stored.
func HoldsData(kind schema.GroupKind) bool {
	return kind == Claim || kind == schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
}

// IsAdmissionWebhook reports whether objects of the kind configure admission webhooks.
func IsAdmissionWebhook(kind schema.GroupKind) bool {
	return kind.Group == "admissionregistration.k8s.io" &&
		(kind.Kind == "MutatingWebhookConfiguration" || kind.Kind == "ValidatingWebhookConfiguration")
}

// IsBinding reports whether a kind grants a role.
func IsBinding(kind schema.GroupKind) bool {
	return kind.Group == "rbac.authorization.k8s.io" && (kind.Kind == "RoleBinding" || kind.Kind == "ClusterRoleBinding")
}

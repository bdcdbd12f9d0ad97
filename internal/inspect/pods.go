package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// maxOwners bounds the walk from a pod up through its owners, which may form a cycle.
const maxOwners = 10

// Workloads narrows an app's pods to those that match, or that have an owner which does. The zero value is all.
type Workloads struct {
	Group                 *string
	Kind, Namespace, Name string
}

func (w Workloads) matches(key resource.Key) bool {
	return (w.Group == nil || *w.Group == key.Group) &&
		(w.Kind == "" || strings.EqualFold(w.Kind, key.Kind)) &&
		(w.Name == "" || w.Name == key.Name)
}

// Pods finds those that descend from an app's objects and hooks. It returns what it has found, even with an error.
func (c *Cluster) Pods(ctx context.Context, app *v1alpha1.Application, workloads Workloads) ([]corev1.Pod, error) {
	search := &podSearch{cluster: c, roots: workloadsOf(app), owners: map[ownerList]map[types.UID]metav1.Object{}}
	namespaces := sets.New[string]()
	for root := range search.roots {
		namespaces.Insert(cmp.Or(root.Namespace, app.Spec.Destination.Namespace))
		search.hasCustomRoot = search.hasCustomRoot || isCustom(root.Group)
	}

	var pods []corev1.Pod
	for _, namespace := range sets.List(namespaces) {
		if namespace == "" || (workloads.Namespace != "" && workloads.Namespace != namespace) {
			continue
		}
		list, err := c.core.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			search.errs = append(search.errs, err)
			continue
		}
		for _, pod := range list.Items {
			if slices.ContainsFunc(search.pathToRoot(ctx, &pod), workloads.matches) {
				pods = append(pods, pod)
			}
		}
	}
	return pods, errors.Join(search.errs...)
}

// workloadsOf lists the objects and hooks of an app that may be pods, or own some.
func workloadsOf(app *v1alpha1.Application) sets.Set[resource.Key] {
	keys := sets.New[resource.Key]()
	add := func(group, kind, namespace, name string) {
		isCore := group == "" && (kind == "Pod" || kind == "ReplicationController")
		if isCore || group == "apps" || group == "batch" || isCustom(group) {
			keys.Insert(resource.Key{Group: group, Kind: kind, Namespace: namespace, Name: name})
		}
	}
	for _, object := range app.Status.Resources {
		add(object.Group, object.Kind, object.Namespace, object.Name)
	}
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil {
		for _, result := range state.SyncResult.Resources {
			if result.HookType != "" {
				add(result.Group, result.Kind, result.Namespace, result.Name)
			}
		}
	}
	return keys
}

func isCustom(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// podSearch follows owner references, and not labels, which the pods of two apps may share.
type podSearch struct {
	cluster       *Cluster
	roots         sets.Set[resource.Key]
	hasCustomRoot bool
	owners        map[ownerList]map[types.UID]metav1.Object
	errs          []error
}

// ownerList is one kind in one namespace, which is listed once.
type ownerList struct {
	kind      schema.GroupVersionKind
	namespace string
}

// pathToRoot lists a pod and its owners, up to an object of the app. It is nil for a pod that is not the app's.
func (s *podSearch) pathToRoot(ctx context.Context, pod *corev1.Pod) []resource.Key {
	path := []resource.Key{{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}}
	if s.roots.Has(path[0]) {
		return path
	}
	var object metav1.Object = pod
	for object != nil && len(path) <= maxOwners {
		owner := metav1.GetControllerOfNoCopy(object)
		if owner == nil {
			return nil
		}
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		key := resource.NewKey(kind.GroupKind(), pod.Namespace, owner.Name)
		path = append(path, key)
		if s.roots.HasAny(key, resource.NewKey(kind.GroupKind(), "", owner.Name)) {
			return path
		}
		// Only an operator owns any other kind. Listing those would take rights for nothing.
		if !s.hasCustomRoot && owner.Kind != "ReplicaSet" && owner.Kind != "Job" {
			return nil
		}
		object = s.list(ctx, ownerList{kind, pod.Namespace})[owner.UID]
	}
	return nil
}

func (s *podSearch) list(ctx context.Context, wanted ownerList) map[types.UID]metav1.Object {
	if known, isListed := s.owners[wanted]; isListed {
		return known
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(wanted.kind.GroupVersion().WithKind(wanted.kind.Kind + "List"))
	err := s.cluster.objects.List(ctx, list, client.InNamespace(wanted.namespace))
	if err != nil && !meta.IsNoMatchError(err) {
		s.errs = append(s.errs, err)
	}
	byUID := map[types.UID]metav1.Object{}
	for i := range list.Items {
		byUID[list.Items[i].UID] = &list.Items[i]
	}
	s.owners[wanted] = byUID
	return byUID
}

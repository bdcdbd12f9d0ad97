package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	readsAtOnce = 16
	// maxTreeObjects bounds an app's objects together with their descendants.
	maxTreeObjects = 5000
)

var (
	podKind         = schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
	replicaSetKind  = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "ReplicaSet"}
	deploymentKind  = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
	statefulSetKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "StatefulSet"}
	daemonSetKind   = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "DaemonSet"}
	jobKind         = schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}
)

// Tree is an app's objects and their descendants, down to pods, at one moment.
type Tree struct {
	// Objects has each object before its descendants.
	Objects []*Object `json:"objects"`
	// Warnings say what may be missing.
	Warnings []string `json:"warnings"`
	// Interrupted is true if the cluster failed to answer, so that another read may do better.
	Interrupted bool `json:"-"`

	deployed *Deployed
	// secrets knows the values of the app's Secrets.
	secrets *diff.Redactor
	// children holds the candidates for descendants by their controller, from the lists that are named in searched.
	children map[types.UID][]*unstructured.Unstructured
	searched sets.Set[ownerList]
}

// Tree reads the objects as they are now. One that cannot be read says so, and hides no other.
func (d *Deployed) Tree(ctx context.Context) *Tree {
	t := &Tree{deployed: d, secrets: diff.NewRedactor(), children: map[types.UID][]*unstructured.Unstructured{}, searched: sets.New[ownerList]()}
	roots := d.readRoots(ctx)
	isRoot := sets.New[types.UID]()
	for _, root := range roots {
		t.Interrupted = t.Interrupted || root.interrupted
		if root.live != nil {
			t.secrets.AddObject(root.live.Object)
			isRoot.Insert(root.live.GetUID())
		}
	}
	for _, root := range roots {
		t.Objects = append(t.Objects, root)
		t.addDescendants(ctx, root, isRoot)
	}
	if len(t.Objects) >= maxTreeObjects {
		t.Warnings = append(t.Warnings, fmt.Sprintf("the list is cut at the limit of %d objects", maxTreeObjects))
	}
	for _, object := range t.Objects {
		object.Message = t.secrets.Text(object.Message)
		object.Summary = t.secrets.Text(object.Summary)
	}
	return t
}

// readRoots reads the app's own objects, without their descendants.
func (d *Deployed) readRoots(ctx context.Context) []*Object {
	listed := d.listed()
	return parallel.Map(readsAtOnce, listed[:min(len(listed), maxTreeObjects)], func(entry v1alpha1.ResourceStatus) *Object {
		object, err := d.read(ctx, entry)
		return describeListed(d.app, entry, object, err)
	})
}

// addDescendants follows owner references by UID, and not labels, which the pods of two apps may share.
func (t *Tree) addDescendants(ctx context.Context, owner *Object, seen sets.Set[types.UID]) {
	if owner.live == nil || owner.Namespace == "" {
		return
	}
	for _, kind := range childKinds(owner.Key().GroupKind()) {
		t.search(ctx, ownerList{kind, owner.Namespace})
	}
	for _, child := range t.children[owner.live.GetUID()] {
		if seen.Has(child.GetUID()) || len(t.Objects) >= maxTreeObjects {
			continue
		}
		seen.Insert(child.GetUID())
		described := describeDescendant(child, owner)
		t.Objects = append(t.Objects, described)
		t.addDescendants(ctx, described, seen)
	}
}

// childKinds lists the kinds through which an object may come to run pods.
func childKinds(kind schema.GroupKind) []schema.GroupVersionKind {
	switch kind {
	case deploymentKind.GroupKind():
		return []schema.GroupVersionKind{replicaSetKind}
	case schema.GroupKind{Group: "batch", Kind: "CronJob"}:
		return []schema.GroupVersionKind{jobKind}
	case replicaSetKind.GroupKind(), statefulSetKind.GroupKind(), daemonSetKind.GroupKind(), jobKind.GroupKind(), schema.GroupKind{Kind: "ReplicationController"}:
		return []schema.GroupVersionKind{podKind}
	}
	if isCustom(kind.Group) && !resource.MakesApps(kind) {
		return []schema.GroupVersionKind{deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, jobKind, podKind}
	}
	return nil
}

func (t *Tree) search(ctx context.Context, wanted ownerList) {
	if t.searched.Has(wanted) {
		return
	}
	t.searched.Insert(wanted)
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(wanted.kind.GroupVersion().WithKind(wanted.kind.Kind + "List"))
	if err := t.deployed.cluster.objects.List(ctx, list, client.InNamespace(wanted.namespace)); err != nil {
		t.Warnings = append(t.Warnings, fmt.Sprintf("%ss may be missing: %s", wanted.kind.Kind, err))
		t.Interrupted = t.Interrupted || IsInterruption(err)
		return
	}
	// The newest ReplicaSet or Job is the one that a person looks for.
	slices.SortStableFunc(list.Items, func(a, b unstructured.Unstructured) int {
		return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
	})
	for i := range list.Items {
		if owner := metav1.GetControllerOf(&list.Items[i]); owner != nil {
			t.children[owner.UID] = append(t.children[owner.UID], &list.Items[i])
		}
	}
}

// IsInterruption tells a cluster that did not answer from one that refused.
func IsInterruption(err error) bool {
	_, isTransport := errors.AsType[*url.Error](err)
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isTransport || (isStatus && status.Status().Code != http.StatusForbidden)
}

// Find gives an object of the tree by its ID.
func (t *Tree) Find(id string) (*Object, error) {
	i := slices.IndexFunc(t.Objects, func(object *Object) bool { return object.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("%s has no object %s", t.deployed.app.Name, id)
	}
	return t.Objects[i], nil
}

// FindLive is Find for an object that must exist, and be the app's.
func (t *Tree) FindLive(id string) (*Object, error) {
	object, err := t.Find(id)
	switch {
	case err != nil:
		return nil, err
	case object.Unreadable != "":
		return nil, errors.New(object.Key().String() + ": " + object.Unreadable)
	case object.live == nil:
		return nil, fmt.Errorf("%s does not exist in the cluster", object.Key())
	}
	return object, t.CheckCanMask()
}

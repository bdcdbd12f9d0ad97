package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// chartCluster is the cluster as a chart may see it: what the project would let the app write, and no more.
type chartCluster struct{ Destination }

func (c chartCluster) Capabilities(context.Context) (manifests.Capabilities, error) {
	api, err := c.View.Capabilities()
	if err != nil {
		return manifests.Capabilities{}, err
	}
	return manifests.Capabilities{KubeVersion: api.KubeVersion, APIVersions: api.Versions}, nil
}

func (c chartCluster) LookupVersion(_ context.Context, query manifests.Query) (string, error) {
	key, err := c.admit(query)
	return c.version(key), err
}

func (c chartCluster) Lookup(ctx context.Context, query manifests.Query) (answer []byte, version string, err error) {
	key, err := c.admit(query)
	if err != nil {
		return nil, "", err
	}
	// The version is taken first, so that a change during the request renders again.
	version = c.version(key)
	found, err := c.View.Fetch(ctx, key, kindOf(query).Version)
	if err != nil || found == nil {
		return nil, version, err
	}
	if key.Name == "" && found.IsList() {
		if err := c.checkItems(key.GroupKind(), found); err != nil {
			return nil, version, err
		}
	}
	answer, err = json.Marshal(found.Object)
	return answer, version, err
}

func kindOf(query manifests.Query) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
}

func (c chartCluster) version(key resource.Key) string {
	return fmt.Sprintf("%x", c.View.Fingerprint(key))
}

// admit checks a query, and starts the watch that will tell when its answer changes.
func (c chartCluster) admit(query manifests.Query) (resource.Key, error) {
	kind := kindOf(query)
	key := resource.NewKey(kind.GroupKind(), query.Namespace, query.Name)
	api, err := c.View.API()
	if err != nil {
		return key, err
	}
	namespaced, known := api.Scope(kind.GroupKind())
	clusterScoped := known && !namespaced
	if clusterScoped {
		key.Namespace = ""
	}
	if c.App.Excludes(key) {
		return key, errors.New("its kind is excluded: see resource.exclusions in argocd-cm")
	}

	// Each item of a list across namespaces is checked later. This refuses a project that could never pass.
	checked := key
	if !clusterScoped && key.Namespace == "" {
		checked.Namespace = "*"
	}
	if err := c.App.CheckObject(checked); err != nil {
		return key, err
	}
	return key, c.View.Watch(kind)
}

func (c chartCluster) checkItems(kind schema.GroupKind, list *unstructured.Unstructured) error {
	return list.EachListItem(func(object runtime.Object) error {
		item := object.(*unstructured.Unstructured)
		return c.App.CheckObject(resource.NewKey(kind, item.GetNamespace(), item.GetName()))
	})
}

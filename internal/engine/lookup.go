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

// chartCluster shows charts what the project would let the app write, and no more.
type chartCluster struct{ *Pass }

// ForCharts is the app's cluster as its charts may see it.
func (p *Pass) ForCharts() manifests.Cluster { return chartCluster{p} }

func (c chartCluster) Capabilities(context.Context) (manifests.Capabilities, error) {
	api, err := c.View.Capabilities()
	if err != nil {
		return manifests.Capabilities{}, err
	}
	return manifests.Capabilities{KubeVersion: api.KubeVersion, APIVersions: api.Versions}, nil
}

// admit checks a query, and starts the watch that will tell when its answer changes.
func (c chartCluster) admit(query manifests.Query) (resource.Key, schema.GroupVersionKind, error) {
	kind := schema.FromAPIVersionAndKind(query.APIVersion, query.Kind)
	key := resource.NewKey(kind.GroupKind(), query.Namespace, query.Name)
	api, err := c.View.API()
	if err != nil {
		return key, kind, err
	}
	checked := key
	if namespaced, known := api.Scope(kind.GroupKind()); known && !namespaced {
		key.Namespace, checked.Namespace = "", ""
	} else if key.Namespace == "" {
		// Each item is checked too: this refuses a project that could never pass.
		checked.Namespace = "*"
	}
	if c.Settings.Config.Resources.Excludes(kind.Group, kind.Kind, c.Cluster.Server) {
		return key, kind, errors.New("its kind is excluded: see resource.exclusions in argocd-cm")
	}
	if err := c.Project.CheckObject(c.Cluster, checked); err != nil {
		return key, kind, err
	}
	return key, kind, c.View.Watch(kind)
}

func (c chartCluster) LookupVersion(_ context.Context, query manifests.Query) (string, error) {
	key, _, err := c.admit(query)
	return fmt.Sprintf("%x", c.View.Fingerprint(key)), err
}

func (c chartCluster) Lookup(ctx context.Context, query manifests.Query) (answer []byte, version string, err error) {
	key, kind, err := c.admit(query)
	if err != nil {
		return nil, "", err
	}
	// Taken first, so that a change during the request renders again.
	version = fmt.Sprintf("%x", c.View.Fingerprint(key))
	found, err := c.View.Fetch(ctx, key, kind.Version)
	if err != nil || found == nil {
		return nil, version, err
	}
	if key.Name == "" && found.IsList() {
		err = found.EachListItem(func(object runtime.Object) error {
			listed := object.(*unstructured.Unstructured)
			return c.Project.CheckObject(c.Cluster, resource.NewKey(kind.GroupKind(), listed.GetNamespace(), listed.GetName()))
		})
	}
	if err == nil {
		answer, err = json.Marshal(found.Object)
	}
	return answer, version, err
}

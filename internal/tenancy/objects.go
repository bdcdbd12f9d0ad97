package tenancy

import (
	"fmt"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (r *rules) checkObject(cluster settings.Cluster, key resource.Key) error {
	if key.Namespace == "" {
		return r.checkClusterObject(cluster, key)
	}
	matches := func(rule metav1.GroupKind) bool {
		return matchPath(rule.Group, key.Group) && matchPath(rule.Kind, key.Kind)
	}
	allowed := r.spec.NamespaceResourceWhitelist

	switch {
	case allowed != nil && !slices.ContainsFunc(allowed, matches):
		return r.forbidden(key, "add it to spec.namespaceResourceWhitelist")
	case slices.ContainsFunc(r.spec.NamespaceResourceBlacklist, matches):
		return r.forbidden(key, "it is in spec.namespaceResourceBlacklist")
	case !r.permitsDestination(cluster, key.Namespace):
		return fmt.Errorf("namespace %s is not permitted in project '%s': add it to spec.destinations, or move %s",
			key.Namespace, r.name, key)
	case len(cluster.Namespaces) > 0 && !slices.Contains(cluster.Namespaces, key.Namespace):
		return fmt.Errorf("%s is outside the namespaces of cluster Secret %q: add %s to its namespaces key",
			key, cluster.Secret, key.Namespace)
	}
	return nil
}

func (r *rules) checkClusterObject(cluster settings.Cluster, key resource.Key) error {
	matches := func(rule v1alpha1.ClusterResourceRule) bool {
		return matchPath(rule.Group, key.Group) && matchPath(rule.Kind, key.Kind) && (rule.Name == "" || matchPath(rule.Name, key.Name))
	}
	switch {
	case !slices.ContainsFunc(r.spec.ClusterResourceWhitelist, matches):
		return r.forbidden(key, "add it to spec.clusterResourceWhitelist")
	case slices.ContainsFunc(r.spec.ClusterResourceBlacklist, matches):
		return r.forbidden(key, "it is in spec.clusterResourceBlacklist")
	case !cluster.ManagesClusterScope():
		return fmt.Errorf("%s is cluster-scoped, and cluster Secret %q lists namespaces: set its clusterResources key to true",
			key, cluster.Secret)
	}
	return nil
}

func (r *rules) forbidden(key resource.Key, remedy string) error {
	return fmt.Errorf("resource %s:%s is not permitted in project %s (%s): %s", key.Group, key.Kind, r.name, key, remedy)
}

func matchPath(pattern, text string) bool {
	matches, err := path.Match(pattern, text)
	return matches && err == nil
}

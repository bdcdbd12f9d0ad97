package tenancy

import (
	"cmp"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// OrphanedResources is that of the project, or of the nearest ancestor that has one. It is nil if none asks for the check.
func (p *Project) OrphanedResources() *v1alpha1.OrphanedResources {
	for _, level := range p.levels {
		if level.spec.OrphanedResources != nil {
			return level.spec.OrphanedResources
		}
	}
	return nil
}

// madeByKubernetes are in every namespace.
var madeByKubernetes = []v1alpha1.OrphanedResourceKey{
	{Kind: "ServiceAccount", Name: "default"},
	{Kind: "ConfigMap", Name: "kube-root-ca.crt"},
}

// IgnoresOrphan reports whether an object is left out of the count. An empty group is the core group, and an empty kind or name is any.
func IgnoresOrphan(check *v1alpha1.OrphanedResources, key resource.Key) bool {
	matches := func(entry v1alpha1.OrphanedResourceKey) bool {
		return settings.MatchGlob(entry.Group, key.Group) &&
			settings.MatchGlob(cmp.Or(entry.Kind, "*"), key.Kind) &&
			settings.MatchGlob(cmp.Or(entry.Name, "*"), key.Name)
	}
	isAPIServer := key.Group == "" && (key.Kind == "Service" || key.Kind == "Endpoints") && key.Namespace == "default" && key.Name == "kubernetes"
	return isAPIServer || slices.ContainsFunc(madeByKubernetes, matches) || slices.ContainsFunc(check.Ignore, matches)
}

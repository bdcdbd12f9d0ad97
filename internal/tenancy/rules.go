package tenancy

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (p *rules) checkRepository(repoURL string) error {
	if !p.permitsRepository(repoURL) {
		return fmt.Errorf("repository %s is not permitted in project %q: add it to its spec.sourceRepos", settings.DisplayURL(repoURL), p.name)
	}
	return nil
}

func (p *rules) permitsRepository(repoURL string) bool {
	normalized := unescape(settings.NormalizeURL(repoURL))
	// A server resolves the dots, so shop/../vault would pass as shop/**.
	climbs := slices.Contains(strings.Split(normalized, "/"), "..")
	var hasPositive, matched bool
	for _, entry := range p.spec.SourceRepos {
		pattern, negated := strings.CutPrefix(entry, "!")
		fits := pattern == "*" || (normalized != "" && !climbs && fitsRepository(pattern, normalized))
		// A trailing slash must not get a repository past its exclusion.
		if negated && (fits || climbs || fitsRepository(pattern, strings.TrimSuffix(strings.TrimRight(normalized, "/"), ".git"))) {
			return false
		}
		hasPositive, matched = hasPositive || !negated, matched || fits
	}
	scoped := func(other string) bool {
		return normalized != "" && unescape(settings.NormalizeURL(other)) == normalized
	}
	return matched || (!hasPositive && len(p.spec.SourceRepos) > 0) || slices.ContainsFunc(p.settings.ProjectRepositories(p.name), scoped)
}

func fitsRepository(pattern, normalized string) bool {
	return settings.MatchGlob(unescape(settings.NormalizeURL(pattern)), normalized, '/')
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (p *rules) checkDestination(cluster settings.Cluster, namespace string) error {
	if p.spec.PermitOnlyProjectScopedClusters && cluster.Project != p.name {
		return fmt.Errorf("cluster %s is not permitted in project %q, which sets permitOnlyProjectScopedClusters: set the project key of the cluster's Secret",
			cluster.Server, p.name)
	}
	if !p.permitsDestination(cluster, namespace) {
		return fmt.Errorf("destination server %s and namespace %q are not permitted in project %q: add them to its spec.destinations",
			cluster.Server, namespace, p.name)
	}
	return nil
}

func (p *rules) permitsDestination(cluster settings.Cluster, namespace string) bool {
	var hasPositive, matchedPositive, matchedNegative bool
	for _, entry := range p.spec.Destinations {
		server, name, space := test(entry.Server, cluster.Server), test(entry.Name, cluster.Name), test(entry.Namespace, namespace)
		name.passes = name.passes && cluster.Name != ""
		clusterPasses := (server.passes || name.passes) && !server.vetoes() && !name.vetoes()
		if name.vetoes() || (server.vetoes() && space.passes) || (space.vetoes() && clusterPasses) {
			return false
		}
		if server.negated || name.negated || space.negated {
			matchedNegative = matchedNegative || (clusterPasses && space.passes)
		} else {
			hasPositive, matchedPositive = true, matchedPositive || (clusterPasses && space.passes)
		}
	}
	scoped := cluster.Project == p.name && (len(cluster.Namespaces) == 0 || slices.Contains(cluster.Namespaces, namespace))
	// Beside positive entries, one with a negation only excludes.
	return scoped || matchedPositive || (matchedNegative && !hasPositive)
}

// outcome is how one field of a destination entry fares.
type outcome struct{ negated, passes bool }

func test(entry, value string) outcome {
	pattern, negated := strings.CutPrefix(entry, "!")
	return outcome{negated: negated, passes: settings.MatchGlob(pattern, value) != negated}
}

func (o outcome) vetoes() bool { return o.negated && !o.passes }

func (p *rules) checkObject(cluster settings.Cluster, key resource.Key) error {
	if key.Namespace == "" {
		return p.checkClusterObject(cluster, key)
	}
	fits := func(rule metav1.GroupKind) bool {
		return fitsPath(rule.Group, key.Group) && fitsPath(rule.Kind, key.Kind)
	}
	switch allowed := p.spec.NamespaceResourceWhitelist; {
	case allowed != nil && !slices.ContainsFunc(allowed, fits):
		return p.forbidden(key, "add it to spec.namespaceResourceWhitelist")
	case slices.ContainsFunc(p.spec.NamespaceResourceBlacklist, fits):
		return p.forbidden(key, "it is in spec.namespaceResourceBlacklist")
	case !p.permitsDestination(cluster, key.Namespace):
		return fmt.Errorf("namespace %s is not permitted in project '%s': add it to spec.destinations, or move %s", key.Namespace, p.name, key)
	case len(cluster.Namespaces) > 0 && !slices.Contains(cluster.Namespaces, key.Namespace):
		return fmt.Errorf("%s is outside the namespaces of cluster Secret %q: add %s to its namespaces key", key, cluster.Secret, key.Namespace)
	}
	return nil
}

func (p *rules) checkClusterObject(cluster settings.Cluster, key resource.Key) error {
	fits := func(rule v1alpha1.ClusterResourceRule) bool {
		return fitsPath(rule.Group, key.Group) && fitsPath(rule.Kind, key.Kind) && (rule.Name == "" || fitsPath(rule.Name, key.Name))
	}
	switch {
	case !slices.ContainsFunc(p.spec.ClusterResourceWhitelist, fits):
		return p.forbidden(key, "add it to spec.clusterResourceWhitelist")
	case slices.ContainsFunc(p.spec.ClusterResourceBlacklist, fits):
		return p.forbidden(key, "it is in spec.clusterResourceBlacklist")
	case !cluster.ManagesClusterScope():
		return fmt.Errorf("%s is cluster-scoped, and cluster Secret %q lists namespaces: set its clusterResources key to true", key, cluster.Secret)
	}
	return nil
}

func (p *rules) forbidden(key resource.Key, remedy string) error {
	return fmt.Errorf("resource %s:%s is not permitted in project %s (%s): %s", key.Group, key.Kind, p.name, key, remedy)
}

func fitsPath(pattern, text string) bool {
	fits, err := path.Match(pattern, text)
	return fits && err == nil
}

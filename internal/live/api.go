package live

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// API is what a cluster serves. It is immutable.
type API struct {
	KubeVersion string
	// Versions holds each group/version and group/version/Kind, sorted.
	Versions []string

	endpoints map[schema.GroupVersionKind]endpoint
	// preferred holds the version that a kind is watched at.
	preferred map[schema.GroupKind]endpoint
	// brokenGroups holds the groups whose aggregated server does not answer.
	brokenGroups map[string]bool
}

// Scope reports whether a kind is namespaced, if it is known.
func (a *API) Scope(kind schema.GroupKind) (namespaced, known bool) {
	at, known := a.preferred[kind]
	return at.namespaced, known
}

// MayServe reports whether objects of a kind can exist in the cluster.
func (a *API) MayServe(kind schema.GroupKind) bool {
	_, known := a.preferred[kind]
	return known || a.brokenGroups[kind.Group]
}

// discover asks the server what it serves.
func (c *client) discover() (*API, error) {
	version, err := c.discovery.ServerVersion()
	if err != nil {
		return nil, c.classify(err)
	}
	groups, lists, err := c.discovery.ServerGroupsAndResources()
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return nil, c.classify(err)
	}

	api := &API{
		KubeVersion:  version.GitVersion,
		endpoints:    map[schema.GroupVersionKind]endpoint{},
		preferred:    map[schema.GroupKind]endpoint{},
		brokenGroups: map[string]bool{},
	}
	for groupVersion := range failed {
		api.brokenGroups[groupVersion.Group] = true
	}

	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		// A kind is watched at the first version that has it, so the preferred one goes first.
		versions := append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...)
		for _, v := range versions {
			api.add(schema.GroupVersion{Group: group.Name, Version: v.Version}, resources[v.GroupVersion])
		}
	}
	api.sortVersions()
	return api, nil
}

func (a *API) add(version schema.GroupVersion, resources []metav1.APIResource) {
	for _, r := range resources {
		isSubresource := strings.Contains(r.Name, "/")
		if isSubresource {
			continue
		}
		a.Versions = append(a.Versions, version.String(), version.String()+"/"+r.Kind)

		if !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "watch") {
			continue
		}
		at := endpoint{GroupVersionKind: version.WithKind(r.Kind), resource: r.Name, namespaced: r.Namespaced}
		a.endpoints[at.GroupVersionKind] = at
		if _, taken := a.preferred[at.GroupKind()]; !taken {
			a.preferred[at.GroupKind()] = at
		}
	}
}

// keepBrokenGroups carries over what was known of a group that has stopped answering:
// a chart must not drop its objects because an API seems to have gone.
func (a *API) keepBrokenGroups(before *API) {
	for _, version := range before.Versions {
		group, _, _ := strings.Cut(version, "/")
		if a.brokenGroups[group] {
			a.Versions = append(a.Versions, version)
		}
	}
	a.sortVersions()
}

func (a *API) sortVersions() {
	slices.Sort(a.Versions)
	a.Versions = slices.Compact(a.Versions)
}

func (a *API) equal(other *API) bool {
	return a.KubeVersion == other.KubeVersion &&
		slices.Equal(a.Versions, other.Versions) &&
		maps.Equal(a.brokenGroups, other.brokenGroups)
}

// endpointOf takes an empty version for the preferred one.
func (a *API) endpointOf(kind schema.GroupVersionKind) (endpoint, bool) {
	if kind.Version == "" {
		at, served := a.preferred[kind.GroupKind()]
		return at, served
	}
	at, served := a.endpoints[kind]
	return at, served
}

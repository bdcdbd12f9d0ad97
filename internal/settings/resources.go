package settings

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Resources holds the resource.* keys of argocd-cm.
type Resources struct {
	Exclusions, Inclusions []KindFilter
	// IgnoreDifferences adds to every Application's own rules.
	IgnoreDifferences []v1alpha1.ResourceIgnoreDifferences
	// HealthScripts is keyed by "<group>/<Kind>", or "<Kind>" for the core group. Keys may be globs.
	HealthScripts         map[string]HealthScript
	IgnoreAggregatedRoles bool
}

// HealthScript is a Lua health check.
type HealthScript struct {
	Source      string
	UseOpenLibs bool
}

// KindFilter matches kinds in clusters. An empty list matches everything.
type KindFilter struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
	Clusters  []string `json:"clusters"`
}

var alwaysExcluded = []KindFilter{
	{APIGroups: []string{"events.k8s.io", "metrics.k8s.io"}},
	{APIGroups: []string{""}, Kinds: []string{"Event"}},
	{APIGroups: []string{"coordination.k8s.io"}, Kinds: []string{"Lease"}},
}

// Excludes reports whether a kind is left unmanaged in the cluster at server.
func (r *Resources) Excludes(group, kind, server string) bool {
	matches := func(f KindFilter) bool {
		return matchesAny(f.APIGroups, group) && matchesAny(f.Kinds, kind) && matchesAny(f.Clusters, server)
	}
	if slices.ContainsFunc(alwaysExcluded, matches) || slices.ContainsFunc(r.Exclusions, matches) {
		return true
	}

	// Once an inclusion names a cluster, all that none includes is excluded there.
	coversCluster := func(f KindFilter) bool { return matchesAny(f.Clusters, server) }
	return slices.ContainsFunc(r.Inclusions, coversCluster) && !slices.ContainsFunc(r.Inclusions, matches)
}

func matchesAny(patterns []string, text string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return MatchGlob(pattern, text) })
}

const customizations = "resource.customizations"

func (r *configReader) resources() Resources {
	resources := Resources{HealthScripts: map[string]HealthScript{}}
	r.yaml("resource.exclusions", &resources.Exclusions)
	r.yaml("resource.inclusions", &resources.Inclusions)
	var compare struct {
		IgnoreAggregatedRoles bool `json:"ignoreAggregatedRoles"`
	}
	r.yaml("resource.compareoptions", &compare)
	resources.IgnoreAggregatedRoles = compare.IgnoreAggregatedRoles

	r.customizationMap(&resources)
	for _, suffix := range r.suffixes(customizations + ".") {
		r.customization(&resources, suffix)
	}
	maps.DeleteFunc(resources.HealthScripts, func(_ string, script HealthScript) bool { return script.Source == "" })
	return resources
}

// customizationMap reads the older form, which alone can hold wildcards.
func (r *configReader) customizationMap(resources *Resources) {
	var entries map[string]struct {
		Health            string `json:"health.lua"`
		UseOpenLibs       bool   `json:"health.lua.useOpenLibs"`
		IgnoreDifferences string `json:"ignoreDifferences"`
	}
	r.yaml(customizations, &entries)
	for _, groupKind := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[groupKind]
		resources.HealthScripts[groupKind] = HealthScript{Source: entry.Health, UseOpenLibs: entry.UseOpenLibs}
		r.ignoreRule(resources, customizations, groupKind, entry.IgnoreDifferences)
	}
}

// customization reads one key of the form resource.customizations.<type>.<group>_<Kind>.
func (r *configReader) customization(resources *Resources, suffix string) {
	key := customizations + "." + suffix
	purpose, target, _ := strings.Cut(suffix, ".")
	groupKind := strings.Replace(target, "_", "/", 1)
	if target == "all" {
		groupKind = "*/*"
	}

	script := resources.HealthScripts[groupKind]
	switch purpose {
	case "health":
		script.Source = r.data[key]
	case "useOpenLibs":
		script.UseOpenLibs = readKey(r, key, false, strconv.ParseBool)
	case "ignoreDifferences":
		r.ignoreRule(resources, key, groupKind, r.data[key])
	case "actions", "ignoreResourceUpdates", "knownTypeFields":
		// These serve Argo CD's UI, cache and differ, and change nothing here.
	default:
		r.fail(key, errors.New("the type must be health, useOpenLibs, ignoreDifferences, "+
			"actions, ignoreResourceUpdates or knownTypeFields"))
	}
	resources.HealthScripts[groupKind] = script
}

func (r *configReader) ignoreRule(resources *Resources, key, groupKind, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	var rule v1alpha1.ResourceIgnoreDifferences
	if err := yaml.Unmarshal([]byte(text), &rule); err != nil {
		r.fail(key, err)
		return
	}

	rule.Group = ""
	rule.Kind = groupKind
	if group, kind, hasGroup := strings.Cut(groupKind, "/"); hasGroup {
		rule.Group = group
		rule.Kind = kind
	}
	resources.IgnoreDifferences = append(resources.IgnoreDifferences, rule)
}

// suffixes lists, in order, what follows prefix in the keys that have it.
func (r *configReader) suffixes(prefix string) []string {
	var suffixes []string
	for _, key := range slices.Sorted(maps.Keys(r.data)) {
		if suffix, found := strings.CutPrefix(key, prefix); found {
			suffixes = append(suffixes, suffix)
		}
	}
	return suffixes
}

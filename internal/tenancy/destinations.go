package tenancy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (r *rules) checkDestination(cluster settings.Cluster, namespace string) error {
	if r.spec.PermitOnlyProjectScopedClusters && cluster.Project != r.name {
		return fmt.Errorf("cluster %s is not permitted in project %q, which sets permitOnlyProjectScopedClusters: "+
			"set the project key of the cluster's Secret", cluster.Server, r.name)
	}
	if !r.permitsDestination(cluster, namespace) {
		return fmt.Errorf("destination server %s and namespace %q are not permitted in project %q: add them to its spec.destinations",
			cluster.Server, namespace, r.name)
	}
	return nil
}

func (r *rules) permitsDestination(cluster settings.Cluster, namespace string) bool {
	var hasPositive, matchedPositive, matchedNegative bool
	for _, entry := range r.spec.Destinations {
		byServer := matchField(entry.Server, cluster.Server)
		byName := matchField(entry.Name, cluster.Name)
		byName.passes = byName.passes && cluster.Name != ""
		byNamespace := matchField(entry.Namespace, namespace)

		clusterPasses := (byServer.passes || byName.passes) && !byServer.vetoes() && !byName.vetoes()
		if byName.vetoes() || (byServer.vetoes() && byNamespace.passes) || (byNamespace.vetoes() && clusterPasses) {
			return false
		}

		matches := clusterPasses && byNamespace.passes
		if byServer.negated || byName.negated || byNamespace.negated {
			matchedNegative = matchedNegative || matches
		} else {
			hasPositive = true
			matchedPositive = matchedPositive || matches
		}
	}

	// A cluster's Secret may give it to a project.
	scoped := cluster.Project == r.name && (len(cluster.Namespaces) == 0 || slices.Contains(cluster.Namespaces, namespace))
	// Beside positive entries, one with a negation only excludes.
	return scoped || matchedPositive || (matchedNegative && !hasPositive)
}

// fieldMatch is how one field of a destination entry fares.
type fieldMatch struct{ negated, passes bool }

func matchField(entry, value string) fieldMatch {
	pattern, negated := strings.CutPrefix(entry, "!")
	return fieldMatch{negated: negated, passes: settings.MatchGlob(pattern, value) != negated}
}

func (m fieldMatch) vetoes() bool { return m.negated && !m.passes }

// UsableBy lists the projects that a set or source may put its Applications in. A broken one is left out.
func UsableBy(tenant metav1.Object, projects Projects, s *settings.Settings) []*Project {
	var usable []*Project
	for _, name := range projects.ProjectNames() {
		project, err := Resolve(name, projects, s)
		if err == nil && project.CheckTenant(tenant) == nil {
			usable = append(usable, project)
		}
	}
	return usable
}

// PermitsCluster reports whether the project, and each of its ancestors, permits some namespace of a cluster.
func (p *Project) PermitsCluster(cluster settings.Cluster) bool {
	for _, level := range p.levels {
		if !level.permitsSomeNamespace(cluster) {
			return false
		}
	}
	return true
}

// permitsSomeNamespace tries an example of each namespace that the rules name, so
// that it gives the answer that checkDestination would, exclusions included.
func (r *rules) permitsSomeNamespace(cluster settings.Cluster) bool {
	if r.spec.PermitOnlyProjectScopedClusters && cluster.Project != r.name {
		return false
	}

	examples := append([]string{anyCharacter}, cluster.Namespaces...)
	for _, entry := range r.spec.Destinations {
		if !strings.HasPrefix(entry.Namespace, "!") {
			examples = append(examples, examplesOf(entry.Namespace)...)
		}
	}
	return slices.ContainsFunc(examples, func(namespace string) bool { return r.permitsDestination(cluster, namespace) })
}

// anyCharacter is in no namespace's name, so only a wildcard matches it.
const anyCharacter = "*"

var (
	innermostBraces = regexp.MustCompile(`\{[^{}]*\}`)
	characterClass  = regexp.MustCompile(`\[[^\]]+\]`)
)

// examplesOf gives texts that a glob matches, one for each choice in its braces. A * or a ? stays, as it matches itself.
func examplesOf(pattern string) []string {
	const maxExamples = 256

	pattern = characterClass.ReplaceAllStringFunc(pattern, func(class string) string {
		if class[1] == '!' {
			return anyCharacter
		}
		return class[1:2]
	})

	var examples []string
	unexpanded := []string{pattern}
	for len(unexpanded) > 0 && len(examples) < maxExamples {
		last := len(unexpanded) - 1
		text := unexpanded[last]
		unexpanded = unexpanded[:last]

		braces := innermostBraces.FindStringIndex(text)
		if braces == nil {
			examples = append(examples, text)
			continue
		}
		for choice := range strings.SplitSeq(text[braces[0]+1:braces[1]-1], ",") {
			unexpanded = append(unexpanded, text[:braces[0]]+choice+text[braces[1]:])
		}
	}
	return examples
}

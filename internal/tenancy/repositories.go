package tenancy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (r *rules) checkRepository(repoURL string) error {
	if !r.permitsRepository(repoURL) {
		return fmt.Errorf("repository %s is not permitted in project %q: add it to its spec.sourceRepos",
			settings.DisplayURL(repoURL), r.name)
	}
	return nil
}

func (r *rules) permitsRepository(repoURL string) bool {
	normalized := normalizeURL(repoURL)
	// A server resolves the dots, so shop/../vault would pass as shop/**.
	climbs := slices.Contains(strings.Split(normalized, "/"), "..")
	// A trailing slash must not get a repository past its exclusion.
	trimmed := strings.TrimSuffix(strings.TrimRight(normalized, "/"), ".git")

	// A chart's dependency on a registry has lost its scheme, so entries are compared without theirs.
	spell := func(entry string) string { return entry }
	if !strings.Contains(repoURL, "://") && !strings.Contains(repoURL, "@") {
		spell = func(entry string) string { return strings.TrimPrefix(entry, "oci://") }
	}

	var hasPositive, matched bool
	for _, entry := range r.spec.SourceRepos {
		pattern, negated := strings.CutPrefix(entry, "!")
		matches := pattern == "*" || (normalized != "" && !climbs && matchRepository(spell(pattern), normalized))
		if negated && (matches || climbs || matchRepository(spell(pattern), trimmed)) {
			return false
		}
		hasPositive = hasPositive || !negated
		matched = matched || matches
	}

	onlyExclusions := len(r.spec.SourceRepos) > 0 && !hasPositive
	if matched || onlyExclusions {
		return true
	}

	// A repository's Secret may give it to a project.
	isSame := func(other string) bool { return normalized != "" && normalizeURL(spell(other)) == normalized }
	return slices.ContainsFunc(r.settings.ProjectRepositories(r.name), isSame)
}

func matchRepository(pattern, normalized string) bool {
	return settings.MatchGlob(normalizeURL(pattern), normalized, '/')
}

// normalizeURL also undoes percent-escapes, which would otherwise hide a name from a pattern.
func normalizeURL(text string) string {
	normalized := settings.NormalizeURL(text)
	if plain, err := url.PathUnescape(normalized); err == nil {
		return plain
	}
	return normalized
}

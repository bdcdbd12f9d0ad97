package settings

import (
	"slices"
	"strings"
)

// ChartRegistry is Repository for a chart in a registry, whose location has no scheme. If that finds no credentials,
// it takes the Secret that is nearest to the chart: one for the chart itself, or for any path above it, with or without oci://.
func (s *Settings) ChartRegistry(location, chart, project string) (Repository, error) {
	repo, err := s.Repository(location, project)
	if err != nil || repo.Credentials != (Credentials{}) {
		return repo, err
	}

	prefix := registryPath(location) + "/" + strings.ToLower(chart)
	for {
		nearest, found := s.registrySecret(prefix, project)
		if found {
			nearest.URL = location
			nearest.InsecureOCIForceHTTP = nearest.InsecureOCIForceHTTP || repo.InsecureOCIForceHTTP
			if nearest.err != nil || nearest.Credentials != (Credentials{}) {
				return nearest, nearest.err
			}
			if repo.Secret == "" {
				repo = nearest
			}
		}
		end := strings.LastIndex(prefix, "/")
		if end < 0 {
			return repo, nil
		}
		prefix = prefix[:end]
	}
}

// registrySecret prefers a repository Secret to a repo-creds Secret, unless only that has credentials.
func (s *Settings) registrySecret(path, project string) (Repository, bool) {
	// An SSH URL has no scheme either, but it has a user.
	matches := func(r *Repository) bool { return registryPath(r.URL) == path && !strings.Contains(path, "@") }
	repo, found := s.findRepository(project, matches)
	i := slices.IndexFunc(s.templates, func(template Repository) bool { return matches(&template) })
	if i < 0 || repo.err != nil || repo.Credentials != (Credentials{}) {
		return repo, found
	}
	repo.inherit(&s.templates[i])
	repo.err = s.templates[i].err
	return repo, true
}

func registryPath(location string) string {
	return strings.TrimRight(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(location)), "oci://"), "/")
}

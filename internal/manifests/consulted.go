package manifests

import (
	"context"
	"slices"
	"strings"
)

// consulted is what a render learned from places other than files.
type consulted struct {
	capabilities *Capabilities
	lookups      []lookup
	repositories []repository
}

// lookup is one call of Helm's lookup, and the version of its answer.
type lookup struct {
	query   Query
	version string
}

// repository is one that a source pulled in, such as a remote base or a chart's dependency.
type repository struct {
	// named is how the source wrote it: a URL, or @name.
	named     string
	url       string
	permitted bool
}

// holds reports whether every question would get the same answer now.
func (c *consulted) holds(ctx context.Context, request *Request) bool {
	if c.capabilities != nil {
		now, err := request.Cluster.Capabilities(ctx)
		if err != nil || now.KubeVersion != c.capabilities.KubeVersion || !slices.Equal(now.APIVersions, c.capabilities.APIVersions) {
			return false
		}
	}
	for _, earlier := range c.lookups {
		version, err := request.Cluster.LookupVersion(ctx, earlier.query)
		if err != nil || version != earlier.version {
			return false
		}
	}
	for _, earlier := range c.repositories {
		if request.repository(earlier.named) != earlier {
			return false
		}
	}
	return true
}

func (r *Request) repository(named string) repository {
	url := named
	if alias, isAlias := strings.CutPrefix(named, "@"); isAlias {
		url, _ = r.Settings.RepositoryURL(alias, r.Project)
	}
	return repository{named: named, url: url, permitted: r.PermitRepository(url) == nil}
}

package manifests

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/plugin"
)

// consulted is what a render learned from places other than files.
type consulted struct {
	capabilities *Capabilities
	lookups      []lookup
	repositories []repository
	// keys is the digest of the project's SOPS keys, if a file needed one.
	keys *[sha256.Size]byte
	// plugins are those that rendered a source, or failed.
	plugins []plugin.Plugin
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
	if c.keys != nil && *c.keys != *digestOfKeys(request.decryptionKeys()) {
		return false
	}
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

// pluginsHold reports whether no plugin that the render used has started again.
func (c *consulted) pluginsHold(now *plugin.Set) bool {
	return !slices.ContainsFunc(c.plugins, func(earlier plugin.Plugin) bool { return !now.Named(earlier.Name).Started.Equal(earlier.Started) })
}

func (r *Request) repository(named string) repository {
	url := named
	if alias, isAlias := strings.CutPrefix(named, "@"); isAlias {
		url, _ = r.Settings.RepositoryURL(alias, r.Project)
	}
	return repository{named: named, url: url, permitted: r.PermitRepository(url) == nil}
}

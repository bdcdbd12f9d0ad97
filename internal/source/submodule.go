package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	maxSubmoduleNesting = 8
	maxSubmodules       = 256
)

// submodules fetches the commits that a tree links to, and gives their packs.
func (g *gitOrigin) submodules(ctx context.Context, tree *Snapshot, nesting int) ([]*pack, error) {
	data, err := tree.ReadFile(".gitmodules")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	declared := config.NewModules()
	if err := declared.Unmarshal(data); err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	if nesting >= maxSubmoduleNesting || len(declared.Submodules) > maxSubmodules {
		return nil, fmt.Errorf("its submodules exceed the limit of %d, nested %d deep", maxSubmodules, maxSubmoduleNesting)
	}

	var packs []*pack
	for _, name := range slices.Sorted(maps.Keys(declared.Submodules)) {
		module := declared.Submodules[name]
		link, _, err := tree.lookup(path.Clean(module.Path))
		if err != nil {
			return nil, err
		}
		if link.mode != gitlink {
			continue
		}
		snapshot, err := g.submodule(ctx, module.URL, plumbing.Hash(link.hash), nesting)
		if err != nil {
			return nil, fmt.Errorf("submodule %s (%s): %w", module.Path, settings.DisplayURL(module.URL), err)
		}
		packs = append(packs, snapshot.storage.(store).packs...)
	}
	return packs, nil
}

func (g *gitOrigin) submodule(ctx context.Context, url string, commit plumbing.Hash, nesting int) (*Snapshot, error) {
	if g.modules[url] == nil {
		remote, err := g.remote.related(url)
		if err != nil {
			return nil, err
		}
		g.modules[url] = newGitOrigin(remote, g.store.emptied())
	}
	module := g.modules[url]
	module.resetStoreIfLarge()
	from, err := module.obtain(ctx, nil, commit, plumbing.ZeroHash)
	if err != nil {
		return nil, err
	}
	// History is kept too, or each commit to the parent would fetch it again.
	if !module.store.has(commit) {
		module.store = from
		module.baseBytes = from.bytes()
	}
	return module.snapshot(ctx, from, commit, nesting+1)
}

// related reaches a submodule, with the parent's credentials only if it is on the parent's host.
func (r *gitRemote) related(url string) (*gitRemote, error) {
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		endpoint := *r.endpoint
		endpoint.Path = path.Join(endpoint.Path, url)
		return r.withEndpoint(&endpoint), nil
	}

	anonymous := r.access
	anonymous.Repository = settings.Repository{URL: url, Proxy: r.access.Proxy, NoProxy: r.access.NoProxy}
	other, err := newGitRemote(anonymous, r.options)
	if err != nil {
		return nil, err
	}
	if sameServer(other.endpoint, r.endpoint) {
		return r.withEndpoint(other.endpoint), nil
	}
	return other, nil
}

// withEndpoint returns a remote for another repository, with the same credentials.
func (r *gitRemote) withEndpoint(endpoint *transport.Endpoint) *gitRemote {
	sibling := *r
	sibling.endpoint = endpoint
	return &sibling
}

func sameServer(a, b *transport.Endpoint) bool {
	return a.Protocol == b.Protocol && a.Host == b.Host && a.Port == b.Port
}

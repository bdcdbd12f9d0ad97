package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	maxSubmoduleNesting = 8
	maxSubmodules       = 256
)

// complete returns a tree's store, with what the tree only points at: its submodules and its large files.
func (g *gitOrigin) complete(ctx context.Context, tree *Snapshot, nesting int) (store, error) {
	modules, err := g.submodules(ctx, tree, nesting)
	if err != nil {
		return store{}, err
	}
	whole := tree.storage.(store)
	whole.fetchesLFS = g.remote.access.EnableLFS
	whole.skipsSubmodules = g.remote.access.skipSubmodules
	whole.largeFiles = map[pointer]largeFile{}
	whole.lacking = sets.New[pointer]()
	for _, module := range modules {
		whole = whole.with(module.packs...)
		maps.Copy(whole.largeFiles, module.largeFiles)
		maps.Copy(whole.lacking, module.lacking)
	}
	err = g.addLargeFiles(ctx, &whole, tree)
	whole.lackingHash = hashOfPointers(whole.lacking)
	return whole, err
}

// declaredModule is one section of .gitmodules.
type declaredModule struct{ path, url string }

// submoduleError keeps the failure of a submodule from reading as its parent's.
type submoduleError struct {
	module declaredModule
	cause  error
}

func (e *submoduleError) subject() string {
	return fmt.Sprintf("submodule %s (%s): ", e.module.path, settings.DisplayURL(e.module.url))
}

func (e *submoduleError) Error() string { return e.subject() + e.cause.Error() }
func (e *submoduleError) Unwrap() error { return e.cause }

// readModules leaves out those that git submodule update skips.
func readModules(tree *Snapshot) ([]declaredModule, error) {
	data, err := tree.ReadFile(".gitmodules")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	parsed := config.New()
	if err := config.NewDecoder(bytes.NewReader(withoutByteOrderMark(data))).Decode(parsed); err != nil {
		return nil, err
	}

	var modules []declaredModule
	for _, section := range parsed.Section("submodule").Subsections {
		if section.Option("update") != "none" {
			modules = append(modules, declaredModule{path: section.Option("path"), url: section.Option("url")})
		}
	}
	return modules, nil
}

func withoutByteOrderMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// submodules fetches the commits that a tree links to, and gives their stores.
func (g *gitOrigin) submodules(ctx context.Context, tree *Snapshot, nesting int) ([]store, error) {
	if g.remote.access.skipSubmodules {
		return nil, nil
	}
	declared, err := readModules(tree)
	if err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	if (len(declared) > 0 && nesting >= maxSubmoduleNesting) || len(declared) > maxSubmodules {
		return nil, fmt.Errorf("its submodules exceed the limit of %d, nested %d deep", maxSubmodules, maxSubmoduleNesting)
	}

	var stores []store
	for _, module := range declared {
		link, _, err := tree.lookup(path.Clean(module.path))
		if err != nil {
			return nil, err
		}
		if link.mode != gitlink {
			continue
		}
		snapshot, err := g.submodule(ctx, module.url, plumbing.Hash(link.hash), nesting)
		if err != nil {
			return nil, &submoduleError{module: module, cause: err}
		}
		stores = append(stores, snapshot.storage.(store))
	}
	return stores, nil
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

// related reaches an address that the repository names. It has the repository's credentials only if sharesCredentials says so.
func (r *gitRemote) related(url string) (*gitRemote, error) {
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		endpoint := *r.endpoint
		endpoint.Path = path.Join(endpoint.Path, url)
		if r.sharesCredentials(&endpoint) {
			return r.withEndpoint(&endpoint), nil
		}
		url = endpoint.String()
	}

	anonymous := r.access
	anonymous.Repository = settings.Repository{URL: url, Proxy: r.access.Proxy, NoProxy: r.access.NoProxy, EnableLFS: r.access.EnableLFS}
	other, err := newGitRemote(anonymous, r.options)
	if err != nil {
		return nil, err
	}
	if r.sharesCredentials(other.endpoint) {
		return r.withEndpoint(other.endpoint), nil
	}
	return other, nil
}

// sharesCredentials is true on the repository's host. The controller's own identity may open far more
// there, so that is lent only to an address for which an admin's Secret asks for it too.
func (r *gitRemote) sharesCredentials(other *transport.Endpoint) bool {
	if !sameServer(other, r.endpoint) {
		return false
	}
	if r.client == nil || !r.access.usesOwnIdentity() {
		return true
	}
	theirs, err := r.options.Settings().Repository(other.String(), "")
	return err == nil && theirs.Credentials == r.access.Credentials && !strings.Contains(other.Path, "..") && !strings.Contains(other.Path, "%")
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

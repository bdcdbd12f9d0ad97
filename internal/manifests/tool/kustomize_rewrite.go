package tool

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const maxRemoteBases = 256

// rewrite applies the source's options to a kustomization, and replaces what
// would make Kustomize run git or helm.
func (b *build) rewrite(absolute string, data []byte) ([]byte, error) {
	text, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, err
	}
	k.FixKustomization()
	if b.onlyPlain && !isPlain(&k) {
		return nil, errNotPlain
	}
	if len(k.OpenAPI) > 0 {
		// The schema would stay in the process, and change how later apps are patched.
		b.output.Tainted = true
	}

	dir := path.Dir(absolute)
	if dir == b.root() {
		if err := b.edit(&k); err != nil {
			return nil, err
		}
	}
	if err := b.labels.apply(&k); err != nil {
		return nil, err
	}
	if err := b.resolveEntries(dir, &k); err != nil {
		return nil, err
	}
	if err := b.inflateCharts(dir, &k); err != nil {
		return nil, err
	}
	if err := b.runGenerators(dir, &k); err != nil {
		return nil, err
	}
	return json.Marshal(k)
}

// resolveEntries points remote entries at their mounts, and hands the kustomization's namespace down to every entry.
func (b *build) resolveEntries(dir string, k *types.Kustomization) error {
	for _, entries := range [][]string{k.Resources, k.Components, k.Generators, k.Transformers, k.Validators} {
		for i, entry := range entries {
			local, err := b.mountIfRemote(dir, entry)
			if err != nil {
				return err
			}
			entries[i] = local
			b.namespaces[path.Join(dir, local)] = cmp.Or(k.Namespace, b.namespaces[dir])
		}
	}
	return nil
}

// mountIfRemote returns the path of a remote base's mount, relative to dir. Any other entry is returned as it is.
func (b *build) mountIfRemote(dir, entry string) (string, error) {
	ref, folder, isRemote := parseRemoteBase(entry)
	if !isRemote {
		return entry, nil
	}
	files, err := b.open(ref)
	if err != nil {
		return "", fmt.Errorf("a remote base: %w", err)
	}

	// Each use gets a mount of its own, or Kustomize could take two uses for a cycle.
	b.mounts = append(b.mounts, files)
	if len(b.mounts) > maxRemoteBases {
		return "", fmt.Errorf("remote bases exceed the limit of %d: look for one that includes itself", maxRemoteBases)
	}
	folder = path.Join(".", folder)
	if !filepath.IsLocal(folder) {
		return "", errors.New("the path of a remote base leads outside its repository")
	}
	return filepath.Rel(dir, path.Join(mountPoint(len(b.mounts)-1), folder))
}

var (
	remoteHost = regexp.MustCompile(`(?i)^(?:git::)?((?:ssh|https?|file)://[^/]*/|[a-z][a-z0-9-]*@[^/:]+[:/]|github\.com[:/])(.*)$`)
	// What follows the repository is a folder in it.
	repositoryEnds = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?_git/[^/]+)(.*)$`),
		regexp.MustCompile(`^(.*?)//(.*)$`),
		regexp.MustCompile(`^(.*?\.git)(/.*)?$`),
	}
	ownerAndName = regexp.MustCompile(`^([^/]+/[^/]+)(.*)$`)
	publicForges = []string{"https://github.com/", "https://gitlab.com/", "https://bitbucket.org/"}
)

// parseRemoteBase reads Kustomize's notation for a folder in another repository.
func parseRemoteBase(entry string) (ref source.Ref, folder string, isRemote bool) {
	address, rawQuery, _ := strings.Cut(entry, "?")
	parts := remoteHost.FindStringSubmatch(address)
	if parts == nil {
		return source.Ref{}, "", false
	}
	// The host ends in its separator, which is a slash or a colon.
	host := parts[1]
	rest := parts[2]
	if strings.EqualFold(host[:len(host)-1], "github.com") {
		host = "https://github.com/"
	}

	isWeb := strings.HasPrefix(strings.ToLower(host), "http")
	if isWeb && slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(rest)) {
		// It is a single file to download.
		return source.Ref{}, "", false
	}

	query, _ := url.ParseQuery(rawQuery)
	revision := cmp.Or(query.Get("ref"), query.Get("version"))
	patterns := repositoryEnds
	if !isWeb || revision != "" || slices.Contains(publicForges, host) {
		patterns = append(slices.Clip(patterns), ownerAndName)
	}
	for _, pattern := range patterns {
		if found := pattern.FindStringSubmatch(rest); found != nil {
			return source.Ref{URL: host + found[1], Revision: revision}, found[2], true
		}
	}
	return source.Ref{}, "", false
}

package unmade

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// A folder is vacant if no Application deploys it, or a folder below it. Only such a folder in a parent's reach can be
// that of a new child. The app that prunes finds them in its own commit, so they are never older than what it has rendered.

// maxFilePatterns bounds one search, since each may walk the whole repository.
const maxFilePatterns = 100

// Surroundings is what a search needs to find vacant folders.
type Surroundings struct {
	// Apps lists the Applications that exist. It is called only for a list with reaches.
	Apps func() []*v1alpha1.Application
	Git  generators.GitOptions
}

// vacancies finds the vacant folders for one search.
type vacancies struct {
	Surroundings
	asker   *v1alpha1.Application
	request manifests.Request
	sources source.Provider

	taken        map[takenKey]takenFolders
	matched      sets.Set[matchKey]
	filePatterns int
}

// takenKey has the tenant of a list, because that decides whose apps count.
type takenKey struct{ repository, tenant string }

type matchKey struct {
	ref           source.Ref
	tenant, reach string
}

func newVacancies(asker *v1alpha1.Application, request manifests.Request, sources source.Provider, surroundings Surroundings) *vacancies {
	return &vacancies{
		Surroundings: surroundings,
		asker:        asker,
		request:      request,
		sources:      sources,
		taken:        map[takenKey]takenFolders{},
		matched:      sets.New[matchKey](),
	}
}

// inReachOf lists those in the asker's repositories. It passes over a reach that an earlier list had too.
func (v *vacancies) inReachOf(ctx context.Context, list List) ([]Folder, error) {
	var folders []Folder
	for _, ref := range readableRefs(v.request) {
		repository := repositoryDigest(ref.URL)
		for _, reach := range list.Reaches {
			isInOtherRepository := reach.Repository != "" && reach.Repository != repository
			key := matchKey{ref: ref, tenant: list.Tenant, reach: reach.encoded()}
			if isInOtherRepository || v.matched.Has(key) {
				continue
			}
			v.matched.Insert(key)
			vacant, err := v.match(ctx, ref, list.Tenant, reach)
			if err != nil {
				return nil, err
			}
			for _, dir := range vacant {
				folders = append(folders, Folder{Repository: repository, Path: dir})
			}
		}
	}
	return folders, nil
}

func (v *vacancies) match(ctx context.Context, ref source.Ref, tenant string, reach Reach) ([]string, error) {
	snapshot, err := v.sources.Snapshot(ctx, ref)
	if err != nil {
		return nil, v.unlessGone(err)
	}
	taken := v.takenIn(takenKey{repository: repositoryDigest(ref.URL), tenant: tenant})
	if reach.Root != "" {
		return taken.vacantBelow(snapshot, reach.Root)
	}

	v.filePatterns += len(reach.Files)
	if v.filePatterns > maxFilePatterns {
		return nil, errTooLarge
	}
	found, err := generators.FoldersOf(snapshot, &v1alpha1.GitGenerator{Directories: reach.Directories, Files: reach.Files}, v.Git)
	return slices.DeleteFunc(found, taken.has), err
}

// unlessGone gives nil for a failure that must not hold the asker's deletions.
// A repository that has been removed fails its sets too, and its apps could otherwise never be deleted.
func (v *vacancies) unlessGone(err error) error {
	isDeleting := v.asker.DeletionTimestamp != nil
	if source.IsUnknownRevision(err) || (isDeleting && !errors.Is(err, source.ErrPending)) {
		return nil
	}
	return err
}

// takenIn leaves out the apps of other tenants, which can name any folder, and would otherwise end the holds for it.
func (v *vacancies) takenIn(key takenKey) takenFolders {
	taken, isKnown := v.taken[key]
	if isKnown {
		return taken
	}
	taken = takenFolders{deployed: sets.New[string](), recursed: sets.New[string](), above: sets.New[string]()}
	v.taken[key] = taken

	trusted := sets.New("", key.tenant, tenancy.TenantOf(v.asker, v.request.Settings))
	// Thousands of apps share a few addresses.
	digests := map[string]string{}
	for _, app := range append(slices.Clip(v.Apps()), v.asker) {
		if !trusted.Has(tenancy.TenantOf(app, v.request.Settings)) {
			continue
		}
		for _, spec := range app.Spec.AllSources() {
			if digests[spec.RepoURL] == "" {
				digests[spec.RepoURL] = repositoryDigest(spec.RepoURL)
			}
			if digests[spec.RepoURL] == key.repository {
				taken.add(spec)
			}
		}
	}
	return taken
}

// takenFolders has the folders of one repository that apps deploy, those of them that are deployed with their subfolders, and those above.
type takenFolders struct{ deployed, recursed, above sets.Set[string] }

func (t takenFolders) add(spec v1alpha1.ApplicationSource) {
	dir, hasFolder := folderOf(spec)
	if !hasFolder {
		return
	}
	t.deployed.Insert(dir)
	if deploysSubfolders(spec) {
		t.recursed.Insert(dir)
	}
	for dir != "." {
		dir = path.Dir(dir)
		t.above.Insert(dir)
	}
}

func (t takenFolders) has(dir string) bool { return t.deployed.Has(dir) || t.above.Has(dir) }

// vacantBelow gives only the topmost folders, since the search reads all below each.
func (t takenFolders) vacantBelow(files fs.FS, root string) ([]string, error) {
	var vacant []string
	err := fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || !entry.IsDir() {
			return err
		}
		mayHaveAppsBelow := t.above.Has(name) || (t.deployed.Has(name) && !t.recursed.Has(name) && isPlainDirectory(files, name))
		if mayHaveAppsBelow {
			return nil
		}
		isHidden := name != root && strings.HasPrefix(entry.Name(), ".")
		if !isHidden && !t.deployed.Has(name) {
			vacant = append(vacant, name)
		}
		return fs.SkipDir
	})
	return vacant, err
}

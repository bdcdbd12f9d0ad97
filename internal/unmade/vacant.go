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
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// A folder is vacant if no Application deploys it, or a folder below it. Only such a folder in a parent's reach can be
// that of a new child. The app that prunes finds them in its own commit, so they are never older than what it has rendered.

// vacantFolders lists those in the reaches of a list, in the repositories of the app.
func (s *search) vacantFolders(ctx context.Context, list List) ([]Folder, error) {
	var folders []Folder
	for _, ref := range readableRefs(s.request) {
		repository := repositoryDigest(ref.URL)
		isElsewhere := func(reach Reach) bool { return reach.Repository != "" && reach.Repository != repository }
		reaches := slices.DeleteFunc(slices.Clone(list.Reaches), isElsewhere)
		if len(reaches) == 0 {
			continue
		}
		snapshot, err := s.sources.Snapshot(ctx, ref)
		if errors.Is(err, source.ErrPending) {
			return nil, err
		}
		// A repository that is down or gone fails its sets too. To hold for that would keep its apps from ever being deleted.
		if err != nil {
			continue
		}

		taken := s.takenFolders(repository, list.Tenant)
		for _, reach := range reaches {
			vacant, err := taken.vacantIn(snapshot, reach)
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

// takenFolders has the folders of one repository that apps deploy, and those above them.
type takenFolders struct{ deployed, above sets.Set[string] }

// takenFolders leaves out the apps of other tenants, which can name any folder, and would otherwise end the holds for it.
func (s *search) takenFolders(repository, tenantOfList string) takenFolders {
	trusted := sets.New("", tenantOfList, tenancy.TenantOf(s.app, s.request.Settings))
	taken := takenFolders{deployed: sets.New[string](), above: sets.New[string]()}
	// Thousands of apps share a few addresses.
	digests := map[string]string{}
	for _, app := range append(slices.Clip(s.existing()), s.app) {
		if !trusted.Has(tenancy.TenantOf(app, s.request.Settings)) {
			continue
		}
		for _, source := range app.Spec.AllSources() {
			if digests[source.RepoURL] == "" {
				digests[source.RepoURL] = repositoryDigest(source.RepoURL)
			}
			dir, hasFolder := folderOf(source)
			if hasFolder && digests[source.RepoURL] == repository {
				taken.add(dir)
			}
		}
	}
	return taken
}

func (t takenFolders) add(dir string) {
	t.deployed.Insert(dir)
	for dir != "." {
		dir = path.Dir(dir)
		t.above.Insert(dir)
	}
}

func (t takenFolders) has(dir string) bool { return t.deployed.Has(dir) || t.above.Has(dir) }

func (t takenFolders) vacantIn(files fs.FS, reach Reach) ([]string, error) {
	if reach.Root != "" {
		return t.vacantBelow(files, reach.Root)
	}
	found, err := generators.FoldersOf(files, &v1alpha1.GitGenerator{Directories: reach.Directories, Files: reach.Files})
	return slices.DeleteFunc(found, t.has), err
}

// vacantBelow gives only the topmost folders, since the search reads all below each.
func (t takenFolders) vacantBelow(files fs.FS, root string) ([]string, error) {
	var vacant []string
	err := fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || !entry.IsDir() || t.above.Has(name) {
			return err
		}
		isHidden := name != root && strings.HasPrefix(entry.Name(), ".")
		if !isHidden && !t.deployed.Has(name) {
			vacant = append(vacant, name)
		}
		return fs.SkipDir
	})
	return vacant, err
}

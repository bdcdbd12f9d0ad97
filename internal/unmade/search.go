package unmade

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// lead is a file that was read, or a folder that could not be.
type lead struct {
	guard.UnmadeLead
	declarations []declaration
}

// Leads is the result of a search.
type Leads []lead

// For finds where an object may have moved to.
func (all Leads) For(key resource.Key) (guard.UnmadeLead, bool) {
	declaresIt := func(d declaration) bool { return d.mayBe(key) }
	for _, each := range all {
		if each.Err != nil || slices.ContainsFunc(each.declarations, declaresIt) {
			return each.UnmadeLead, true
		}
	}
	return guard.UnmadeLead{}, false
}

// Search reads the listed folders that concern an app. It opens no source but those of the app's own request.
func Search(
	ctx context.Context, lists []List, app *v1alpha1.Application, request manifests.Request, sources source.Provider,
	surroundings Surroundings,
) Leads {
	s := &search{request: request, sources: sources}
	vacancies := newVacancies(app, request, sources, surroundings)
	tenant := tenancy.TenantOf(app, request.Settings)
	cluster := clusterDigest(app, request.Settings)
	var leads Leads
	searched := sets.New[Folder]()
	for _, list := range lists {
		isOtherTenants := list.Tenant != "" && list.Tenant != tenant
		// The sync of an app-of-apps writes its children before it prunes.
		isOfOwnChildren := list.Parent == describe(v1alpha1.KindApplication, app)
		if isOtherTenants || isOfOwnChildren {
			continue
		}
		addLead := func(name, text string) {
			file := guard.UnmadeLead{Parent: list.Parent, Path: name}
			leads = append(leads, lead{UnmadeLead: file, declarations: scanned.declarationsIn(text)})
		}
		vacant, err := vacancies.inReachOf(ctx, list)
		if err != nil {
			return append(leads, failedLead(list, ".", err))
		}
		for _, folder := range slices.Concat(list.Folders, vacant) {
			isInOtherCluster := folder.Cluster != "" && cluster != "" && folder.Cluster != cluster
			// A folder may be listed for this cluster, and be vacant too.
			folder.Cluster = ""
			if isInOtherCluster || searched.Has(folder) {
				continue
			}
			searched.Insert(folder)
			err := s.openAndRead(ctx, folder, addLead)
			if err != nil {
				return append(leads, failedLead(list, folder.Path, err))
			}
		}
	}
	return leads
}

func failedLead(list List, dir string, err error) lead {
	return lead{UnmadeLead: guard.UnmadeLead{Parent: list.Parent, Path: dir, Err: err}}
}

type search struct {
	request manifests.Request
	sources source.Provider
	reader  fileReader
}

// openFolder is a folder at one of the revisions that the app reads.
type openFolder struct {
	ref      source.Ref
	snapshot *source.Snapshot
	path     string
	// skipsSubfolders is true if only the files at its top count.
	skipsSubfolders bool
}

// open finds nothing for a folder of another repository, or one that the app deploys itself.
func (s *search) open(ctx context.Context, folder Folder) ([]openFolder, error) {
	var opened []openFolder
	for _, ref := range readableRefs(s.request) {
		repository := repositoryDigest(ref.URL)
		isInOtherRepository := folder.Repository != "" && folder.Repository != repository
		// A list that was too long is replaced by ".", so that is searched even if the app deploys it.
		isOwnFolder := folder.Path != "." && s.deploys(repository, folder.Path)
		if isInOtherRepository || isOwnFolder {
			continue
		}
		snapshot, err := s.sources.Snapshot(ctx, ref)
		// A preview's branch is often deleted before its app is, and then holds no file at all.
		if source.IsUnknownRevision(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		opened = append(opened, openFolder{ref: ref, snapshot: snapshot, path: folder.Path})
	}
	return opened, nil
}

// read visits the files of a folder, except those that the app deploys itself.
func (s *search) read(folder openFolder, visit func(name, text string)) error {
	repository := repositoryDigest(folder.ref.URL)
	skips := func(name string, isFolder bool) bool {
		isInOwnFolder := s.deploys(repository, path.Dir(name))
		if !isFolder {
			return isInOwnFolder
		}
		isSubfolder := name != folder.path
		isOwnTemplates := isSubfolder && isInOwnFolder && isPartOfChart(folder.snapshot, name)
		return (isSubfolder && folder.skipsSubfolders) || isOwnTemplates || s.deploysAllIn(repository, name)
	}
	return s.reader.read(folder.snapshot, folder.path, skips, visit)
}

func (s *search) openAndRead(ctx context.Context, folder Folder, visit func(name, text string)) error {
	opened, err := s.open(ctx, folder)
	if err != nil {
		return err
	}
	for _, each := range opened {
		err = s.read(each, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

// isPartOfChart is true of the subfolders that Helm always renders. A subchart may be turned off, and become an app of its own.
func isPartOfChart(files fs.FS, dir string) bool {
	if !slices.Contains([]string{"templates", "crds"}, path.Base(dir)) {
		return false
	}
	_, err := fs.Stat(files, path.Join(path.Dir(dir), "Chart.yaml"))
	return err == nil
}

// readableRefs checks the project, because an app that is being deleted may name a repository that it is not permitted.
func readableRefs(request manifests.Request) []source.Ref {
	var refs []source.Ref
	for _, ref := range request.Refs() {
		if ref.Chart == "" && request.PermitRepository(ref.URL) == nil && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// deploys reports whether the files of a folder are the app's own. Its render has already said what is there.
func (s *search) deploys(repository, dir string) bool {
	return s.deploysAllIn(repository, dir) || s.hasSource(repository, func(ownDir string, _ bool) bool { return dir == ownDir })
}

// deploysAllIn is true if that holds for the subfolders too. Otherwise one of them may be another app's.
func (s *search) deploysAllIn(repository, dir string) bool {
	return s.hasSource(repository, func(ownDir string, recurses bool) bool {
		return recurses && (dir == ownDir || ownDir == "." || strings.HasPrefix(dir, ownDir+"/"))
	})
}

// hasSource reports whether the app has a folder in a repository that matches.
func (s *search) hasSource(repository string, matches func(ownDir string, recurses bool) bool) bool {
	return slices.ContainsFunc(s.request.Sources, func(own v1alpha1.ApplicationSource) bool {
		ownDir, hasFolder := folderOf(own)
		return hasFolder && matches(ownDir, deploysSubfolders(own)) && repositoryDigest(own.RepoURL) == repository
	})
}

// deploysSubfolders is true of a directory source that recurses, and leaves no file out.
func deploysSubfolders(spec v1alpha1.ApplicationSource) bool {
	return spec.Directory != nil && spec.Directory.Recurse && spec.Directory.Include == "" && spec.Directory.Exclude == ""
}

package unmade

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Broken is an app that fails to render or is refused, so that only its files can tell what it wants.
type Broken struct {
	Name types.NamespacedName
	UID  types.UID
	// namespace is its destination's.
	namespace string
	folders   []brokenFolder
}

type brokenFolder struct {
	Folder
	// revision has no URL, which may hold a password.
	revision source.Ref
	// forcedNamespace is the source's kustomize.namespace.
	forcedNamespace string
	// readsSubfolders is true if the source says so itself. Otherwise its files decide.
	readsSubfolders bool
}

// NewBroken keeps what a search needs of an app.
func NewBroken(app *v1alpha1.Application) *Broken {
	broken := &Broken{
		Name:      types.NamespacedName{Namespace: app.Namespace, Name: app.Name},
		UID:       app.UID,
		namespace: app.Spec.Destination.Namespace,
	}
	for _, each := range app.Spec.AllSources() {
		dir, hasFolder := folderOf(each)
		if !hasFolder {
			continue
		}
		folder := brokenFolder{
			Folder:   Folder{Repository: repositoryDigest(each.RepoURL), Path: dir},
			revision: source.Ref{Revision: each.TargetRevision, TagPrefix: each.TagPrefix},
		}
		recurses := each.Directory != nil && each.Directory.Recurse
		folder.readsSubfolders = recurses || each.Helm != nil || each.Kustomize != nil || each.Plugin != nil
		if each.Kustomize != nil {
			folder.forcedNamespace = each.Kustomize.Namespace
		}
		broken.folders = append(broken.folders, folder)
	}
	return broken
}

// brokenFile is a file of a broken app.
type brokenFile struct {
	app          *Broken
	path         string
	declarations []declaration
	// forcedNamespace is the one that Kustomize gives to all the file's objects, if any.
	forcedNamespace string
	// err is set if path is a folder whose source did not answer. Any object may be in that.
	err error
}

// BrokenFiles is the result of SearchBroken.
type BrokenFiles []brokenFile

// For finds a file that spells out an object. It passes over the ignored apps.
func (all BrokenFiles) For(key resource.Key, ignored sets.Set[types.UID]) (guard.BrokenLead, bool) {
	for _, file := range all {
		if !ignored.Has(file.app.UID) && (file.err != nil || file.spellsOut(key)) {
			return guard.BrokenLead{App: file.app.Name, Path: file.path, Err: file.err}, true
		}
	}
	return guard.BrokenLead{}, false
}

func (f brokenFile) spellsOut(key resource.Key) bool {
	return slices.ContainsFunc(f.declarations, func(d declaration) bool {
		return d.own.hasKindAndName(key) && f.putsIn(key.Namespace, d.own)
	})
}

// putsIn reports whether an object of the file would end up in a namespace.
func (f brokenFile) putsIn(namespace string, object identity) bool {
	switch {
	case namespace == "":
		// Its kind has no namespaces.
		return true
	case f.forcedNamespace != "":
		return namespace == f.forcedNamespace
	case slices.Contains(object.namespaces, namespace):
		return true
	}
	isElsewhere := len(object.namespaces) > 0 && object.isOneManifest
	return !isElsewhere && namespace == f.app.namespace
}

// SearchBroken reads the folders of broken apps, on behalf of an app that prunes. It opens no source but those of that app's request.
//
// An app may stay broken for months, and must not hold the prunes of others for that alone. So unlike
// Search, this finds only an object that a file spells out, and passes over a file that is too large or cannot be read.
func SearchBroken(ctx context.Context, apps []*Broken, asker *v1alpha1.Application, request manifests.Request, sources source.Provider) BrokenFiles {
	var files BrokenFiles
	var total fileReader
	for _, app := range likeliestFirst(apps, asker.Spec.Destination.Namespace) {
		// Each app has bounds of its own, so that one large app does not keep the next from being read.
		s := &search{request: request, sources: sources, reader: fileReader{skipsUnreadable: true}}
		for _, folder := range app.folders {
			files = append(files, s.readBroken(ctx, app, folder)...)
		}
		total.entries += s.reader.entries
		total.bytes += s.reader.bytes
		if total.entries > appsAtTheirBounds*maxEntries || total.bytes > appsAtTheirBounds*maxReadBytes {
			break
		}
	}
	return files
}

// likeliestFirst begins with the apps that deploy to a namespace, since the search may not come to all.
func likeliestFirst(apps []*Broken, namespace string) []*Broken {
	var near, far []*Broken
	byName := func(a, b *Broken) int {
		return cmp.Or(cmp.Compare(a.Name.Namespace, b.Name.Namespace), cmp.Compare(a.Name.Name, b.Name.Name))
	}
	for _, app := range slices.SortedFunc(slices.Values(apps), byName) {
		if app.namespace == namespace {
			near = append(near, app)
		} else {
			far = append(far, app)
		}
	}
	return append(near, far...)
}

// readBroken gives one entry with an error for a source that does not answer.
func (s *search) readBroken(ctx context.Context, app *Broken, folder brokenFolder) []brokenFile {
	opened, err := s.open(ctx, folder.Folder)
	if err != nil {
		return []brokenFile{{app: app, path: folder.Path, err: err}}
	}

	var files []brokenFile
	forcedIn := map[string]string{}
	addFile := func(name, text string) {
		files = append(files, brokenFile{app: app, path: name, declarations: scanned.declarationsIn(text)})
		if slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
			forcedIn[path.Dir(name)] = namespaceOfKustomization(text)
		}
	}
	for _, each := range opened {
		if !folder.revision.NamesSameContent(each.ref, each.snapshot.DefaultBranches()) {
			continue
		}
		each.skipsSubfolders = !folder.readsSubfolders && isPlainDirectory(each.snapshot, each.path)
		// It fails only at its bounds, and the files before those still count.
		_ = s.read(each, addFile)
	}

	for i := range files {
		files[i].forcedNamespace = cmp.Or(folder.forcedNamespace, outermostNamespace(forcedIn, files[i].path))
	}
	return files
}

// toolFile matches the file that makes a folder a kustomization or a chart. Its misspelt name may be why the app is broken.
var toolFile = regexp.MustCompile(`(?i)^(kustomi[sz]ation|chart)\b`)

func isPlainDirectory(files fs.FS, dir string) bool {
	entries, _ := fs.ReadDir(files, dir) // A folder that cannot be listed has nothing to search.
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() && toolFile.MatchString(entry.Name()) })
}

// outermostNamespace finds the namespace of the highest kustomization above a file that has one, since that is applied last.
func outermostNamespace(byFolder map[string]string, file string) string {
	namespace := byFolder["."]
	for end, character := range file {
		if character == '/' {
			namespace = cmp.Or(namespace, byFolder[file[:end]])
		}
	}
	return namespace
}

// Package unmade finds the objects that may have moved to a child which its parent has not made, or to a broken app.
// Neither renders, so only the text of their files can tell.
//
//   - list.go: the folders of such children, as a parent reports them
//   - appofapps.go: those folders for an app-of-apps that fails to render
//   - reach.go: where a set or a source looks for apps, if it cannot name its children
//   - vacant.go: the folders there that no Application deploys
//   - search.go: the search of those folders, on behalf of an app that prunes
//   - broken.go: the stricter search of the folders of broken apps
//   - files.go: which files are read, and how many
//   - text.go: what a file seems to declare
//   - identity.go: what a file spells out exactly
//   - cache.go: those answers, remembered for the next search
package unmade

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

const (
	// maxListBytes is enough for about a hundred folders.
	maxListBytes = 8 << 10
	// folderBytes is about what a folder takes in JSON, besides its path.
	folderBytes = 64
	// editBytes is what an entry of Edited takes.
	editBytes = 16
	// everyParent stands for entries that did not fit.
	everyParent = "*"
)

// Folder is where a child would read. It has digests in place of addresses, which may hold passwords.
type Folder struct {
	// Repository and Cluster are empty if they may be any.
	Repository string `json:"repository,omitempty"`
	Path       string `json:"path"`
	Cluster    string `json:"cluster,omitempty"`
}

// List has the folders of the children that one parent has not made.
type List struct {
	// Parent is a kind and a name, for messages.
	Parent string `json:"parent"`
	// Tenant, if set, is the one tenant whose deletions the list holds.
	Tenant  string   `json:"tenant,omitempty"`
	Folders []Folder `json:"folders"`
	// Reaches stand for the children that cannot be named.
	Reaches []Reach `json:"reaches,omitempty"`
	// Edited has a digest for each set, source or further app-of-apps whose spec an app-of-apps has yet to edit, or else just everyParent.
	Edited []string `json:"edited,omitempty"`
}

// IsEmpty is true of a list that holds no deletion.
func (l List) IsEmpty() bool { return len(l.Folders) == 0 && len(l.Reaches) == 0 && len(l.Edited) == 0 }

// WithReaches gives a copy of the list that has these reaches.
func (l List) WithReaches(reaches []Reach) List {
	l.Reaches = uniqueReaches(reaches)
	return l.Within(maxListBytes)
}

// WithEdits gives a copy of the list that has edits of these parents. Each is a kind and a name, as in Parent.
func (l List) WithEdits(parents []string) List {
	l.Edited = nil
	for _, parent := range parents {
		l.Edited = append(l.Edited, digest(parent))
	}
	return l.Within(maxListBytes)
}

// EveryEdit stands for the edits in those lists of a tenant that a bulletin has no room for. It has no Parent.
func EveryEdit(tenant string) List { return List{Tenant: tenant, Edited: []string{everyParent}} }

// Edits reports whether the list has an edit of a parent.
func (l List) Edits(parent string) bool {
	return slices.Contains(l.Edited, digest(parent)) || slices.Contains(l.Edited, everyParent)
}

// OfChildren lists the folders of the missing children of a set, a source or an app-of-apps that renders.
// namesake gives the existing Application of a child's name, or nil. What that deploys is left out, since it speaks for itself.
func OfChildren(
	kind string, parent metav1.Object, missing []*v1alpha1.Application, namesake func(*v1alpha1.Application) *v1alpha1.Application,
	s *settings.Settings,
) List {
	var folders []Folder
	for _, child := range missing {
		deployed := foldersOf(namesake(child), s)
		for _, folder := range foldersOf(child, s) {
			if !slices.Contains(deployed, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return newList(kind, parent, folders, s)
}

func newList(kind string, parent metav1.Object, folders []Folder, s *settings.Settings) List {
	list := List{
		Parent:  describe(kind, parent),
		Tenant:  tenancy.TenantOf(parent, s),
		Folders: sortedOnce(folders),
	}
	return list.Within(maxListBytes)
}

func describe(kind string, parent metav1.Object) string {
	return kind + " " + parent.GetNamespace() + "/" + parent.GetName()
}

// Bytes is about what the entries take in JSON.
func (l List) Bytes() int {
	size := len(l.Edited) * editBytes
	for _, folder := range l.Folders {
		size += folderBytes + len(folder.Path)
	}
	for _, reach := range l.Reaches {
		size += len(reach.encoded())
	}
	return size
}

// Within shortens a list to whole repositories, or else to every repository. That can only hold more.
func (l List) Within(maxBytes int) List {
	if l.Bytes() <= maxBytes {
		return l
	}
	if len(l.Edited) > 1 {
		l.Edited = []string{everyParent}
		return l.Within(maxBytes)
	}
	var roots []Folder
	for _, folder := range l.Folders {
		roots = append(roots, Folder{Repository: folder.Repository, Path: "."})
	}
	for _, reach := range l.Reaches {
		roots = append(roots, Folder{Repository: reach.Repository, Path: "."})
	}
	l.Folders = sortedOnce(roots)
	l.Reaches = nil
	if l.Bytes() > maxBytes && len(l.Folders) > 0 {
		l.Folders = []Folder{{Path: "."}}
	}
	return l
}

// sortedOnce fixes the order, so that a list changes only when what it says does.
func sortedOnce(folders []Folder) []Folder {
	slices.SortFunc(folders, func(a, b Folder) int {
		return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Cluster, b.Cluster))
	})
	return slices.Compact(folders)
}

// foldersOf takes nil for an app that does not exist.
func foldersOf(app *v1alpha1.Application, s *settings.Settings) []Folder {
	if app == nil {
		return nil
	}
	var folders []Folder
	for _, source := range app.Spec.AllSources() {
		dir, hasFolder := folderOf(source)
		if hasFolder {
			folders = append(folders, Folder{Repository: repositoryDigest(source.RepoURL), Path: dir, Cluster: clusterDigest(app, s)})
		}
	}
	return folders
}

func folderOf(source v1alpha1.ApplicationSource) (dir string, hasFolder bool) {
	dir = path.Clean(strings.TrimLeft(source.Path, "/"))
	return dir, source.Chart == "" && !source.OnlyLendsFiles() && fs.ValidPath(dir)
}

func repositoryDigest(url string) string { return digest(settings.RepositoryName(url)) }

// clusterDigest is empty for a destination that is not registered, which may be a misspelling of any.
func clusterDigest(app *v1alpha1.Application, s *settings.Settings) string {
	cluster, err := s.Cluster(app.Spec.Destination)
	if err != nil {
		return ""
	}
	return digest(cluster.Server)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

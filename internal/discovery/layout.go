package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-cd/flotilla/internal/document"
)

const settingsFile = ".argocd-app"

var (
	kustomizationFiles = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	// What lies in these is no app, and does not make an app a base by using it.
	auxiliaryNames = []string{"test", "tests", "examples", "docs"}
	baseNames      = []string{"base", "bases"}
)

// layout is the folders of one repository at one revision.
type layout struct {
	Tree
	root    string
	folders []*folder
	// byPath is by the path in the repository.
	byPath map[string]*folder
	// traitsByFile holds those of each file that was looked at. Many overlays share a base's.
	traitsByFile map[string]traits
	// readErr is the error of one of the files that could not be read.
	readErr   error
	readErrMu sync.Mutex
}

type folder struct {
	// path is in the repository, and dir below the scanned folder.
	path, dir string
	parent    *folder
	children  []*folder
	files     []string

	chart         *chartShape
	kustomization *kustomizationShape
	settings      *layer
	// usedBy is the first chart or kustomization elsewhere that uses it.
	usedBy string
	// sourceFiles is the result of filesOf, once that is known.
	sourceFiles      []string
	sourceFilesKnown bool
}

// toolFile is the name of a folder's kustomization, or else of its chart's file.
func (d *folder) toolFile() string {
	if i := slices.IndexFunc(kustomizationFiles, d.has); i >= 0 {
		return kustomizationFiles[i]
	}
	return "Chart.yaml"
}

func (d *folder) descendants() []*folder {
	var all []*folder
	for _, child := range d.children {
		all = append(append(all, child), child.descendants()...)
	}
	return all
}

func isBelow(name, dir string) bool {
	return name != dir && (dir == "." || strings.HasPrefix(name, dir+"/"))
}

func (d *folder) has(name string) bool { return slices.Contains(d.files, name) }

// hasTool reports whether the folder is a chart or a kustomization.
func (d *folder) hasTool() bool { return d.chart != nil || d.kustomization != nil }

// enclosingToolFolder is the nearest chart or kustomization above the folder, or nil.
func (d *folder) enclosingToolFolder() *folder {
	above := d.parent
	for above != nil && !above.hasTool() {
		above = above.parent
	}
	return above
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func (f *finder) readLayout(repository *Repository, revision string) (*layout, error) {
	tree, err := repository.Open(revision)
	if err != nil {
		return nil, err
	}
	isIncluded := func(name string) bool {
		return slices.ContainsFunc(f.environments, func(e *environment) bool { return anyHasSegment(e.Include, name) })
	}

	l, err := newLayout(tree, f.root, isIncluded)
	isMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case isMissing && repository.Name != "":
		// Not every repository of an organisation has the folder.
		return l, nil
	case isMissing:
		return nil, fmt.Errorf("path %s does not exist at revision %s: correct spec.path, or push the folder", f.root, revision)
	case err != nil:
		return nil, err
	}
	return l, nil
}

// newLayout reads the folders at and below root. With an error it returns a layout that has none.
// isIncluded reports whether an include spells out a folder's name.
func newLayout(tree Tree, root string, isIncluded func(string) bool) (*layout, error) {
	l := &layout{Tree: tree, root: root, byPath: map[string]*folder{}, traitsByFile: map[string]traits{}}
	if err := l.walk(isIncluded); err != nil {
		return l, err
	}
	for _, d := range l.folders {
		l.noteUses(d, isIncluded)
	}
	return l, nil
}

// matters says how much of a file that was read made a difference. With nil, all of it did.
func (l *layout) matters(name string, unchanged func(content []byte) bool) {
	if unchanged == nil {
		unchanged = func([]byte) bool { return false }
	}
	if l.Matters != nil {
		l.Matters(name, unchanged)
	}
}

// readExactly reads a file of which any change needs a new scan.
func (l *layout) readExactly(name string) ([]byte, error) {
	l.matters(name, nil)
	return fs.ReadFile(l.FS, name)
}

// exactFS is a layout's files, for a reader to whom all their content matters.
type exactFS struct{ layout *layout }

func (e exactFS) Open(name string) (fs.File, error)          { return e.layout.Open(name) }
func (e exactFS) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(e.layout.FS, name) }
func (e exactFS) ReadFile(name string) ([]byte, error)       { return e.layout.readExactly(name) }

// holdsOneObject is false of a file that cannot be read.
func (l *layout) holdsOneObject(name string) bool {
	content, _ := l.readExactly(name)
	count := 0
	for _, err := range document.Each(name, content) {
		if err != nil {
			return false
		}
		count++
	}
	return count == 1
}

// shapeOf reads a file, of which only the shape matters. One that cannot be read counts as empty, and fails the scan.
func shapeOf[T any](l *layout, name string, shape func(string, []byte) T) T {
	data, err := fs.ReadFile(l.FS, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.noteUnreadable(err)
	}
	found := shape(name, data)
	if err == nil {
		l.matters(name, func(content []byte) bool { return reflect.DeepEqual(found, shape(name, content)) })
	}
	return found
}

// noteUnreadable keeps the same error in whatever order the files are read, so that the status does not flap.
func (l *layout) noteUnreadable(err error) {
	l.readErrMu.Lock()
	defer l.readErrMu.Unlock()
	if l.readErr == nil || err.Error() < l.readErr.Error() {
		l.readErr = err
	}
}

// noteUses marks the folders that a chart or a kustomization builds on.
func (l *layout) noteUses(user *folder, isIncluded func(string) bool) {
	isAuxiliary := func(name string) bool {
		return (slices.Contains(auxiliaryNames, name) || isHidden(name)) && !isIncluded(name)
	}
	if slices.ContainsFunc(segments(user.dir), isAuxiliary) {
		return
	}

	var uses []string
	if user.chart != nil {
		uses = user.chart.uses
	}
	if user.kustomization != nil {
		uses = slices.Concat(uses, user.kustomization.uses)
	}

	for _, entry := range uses {
		used := l.usedFolder(path.Join(user.path, entry))
		if used != nil && used != user && used.usedBy == "" {
			used.usedBy = user.dir
		}
	}
}

// usedFolder gives the folder that becomes a base if a path is used, or nil.
func (l *layout) usedFolder(target string) *folder {
	if d := l.byPath[target]; d != nil {
		return d
	}
	// Using one file makes a base of a plain folder, but not of another kustomization.
	if d := l.folderOfFile(target); d != nil && !d.hasTool() {
		return d
	}
	return nil
}

// folderOfFile gives nil if there is no such file.
func (l *layout) folderOfFile(name string) *folder {
	d := l.byPath[path.Dir(name)]
	if d == nil || !d.has(path.Base(name)) {
		return nil
	}
	return d
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
}

// survey reports whether a folder holds manifests, and lists the files that rendering must leave out.
func (l *layout) survey(d *folder) (bool, []string) {
	hasManifests := false
	var foreign []string
	for _, name := range d.files {
		// The renderer passes over the override files by itself.
		if !isManifestName(name) || strings.HasPrefix(name, ".argocd-source") {
			continue
		}

		shape := fileShape{foreign: true}
		if !isHidden(name) {
			shape = shapeOf(l, path.Join(d.path, name), shapeOfFile)
		}
		if shape.manifest {
			hasManifests = true
		}
		if shape.foreign {
			foreign = append(foreign, name)
		}
	}
	return hasManifests, foreign
}

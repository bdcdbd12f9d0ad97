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
	// makesAppsByFile says, of each file that was looked at, whether it makes apps. Many overlays share a base's.
	makesAppsByFile map[string]bool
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

func (f *finder) readLayout(repository *Repository, revision string, environments []*environment) (*layout, error) {
	tree, err := repository.Open(revision)
	if err != nil {
		return nil, err
	}
	l := &layout{Tree: tree, root: f.root, byPath: map[string]*folder{}, makesAppsByFile: map[string]bool{}}
	isIncluded := func(name string) bool {
		return slices.ContainsFunc(environments, func(e *environment) bool { return anyHasSegment(e.Include, name) })
	}

	err = l.walk(isIncluded)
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

	for _, d := range l.folders {
		l.noteUses(d, isIncluded)
	}
	return l, nil
}

// shapeOf reads a file, of which only the shape matters. One that cannot be read counts as empty, and fails the scan.
func shapeOf[T any](l *layout, name string, shape func(string, []byte) T) T {
	data, err := fs.ReadFile(l.FS, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.noteUnreadable(err)
	}
	found := shape(name, data)
	if l.Matters != nil && err == nil {
		l.Matters(name, func(content []byte) bool { return reflect.DeepEqual(found, shape(name, content)) })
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
	isAuxiliary := func(name string) bool { return slices.Contains(auxiliaryNames, name) && !isIncluded(name) }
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

// makesApps reports whether a folder looks like an app-of-apps.
func (l *layout) makesApps(d *folder, seen map[*folder]bool) bool {
	if seen[d] {
		return false
	}
	seen[d] = true

	switch {
	case d.kustomization != nil:
		return slices.ContainsFunc(d.kustomization.resources, func(entry string) bool {
			return l.resourceMakesApps(path.Join(d.path, entry), seen)
		})
	case d.chart != nil:
		return l.chartMakesApps(d)
	}
	return slices.ContainsFunc(d.files, func(name string) bool { return !isHidden(name) && l.fileMakesApps(path.Join(d.path, name)) })
}

// resourceMakesApps takes the path of a kustomization's resource, which may be a folder or a file.
func (l *layout) resourceMakesApps(target string, seen map[*folder]bool) bool {
	if base := l.byPath[target]; base != nil {
		return l.makesApps(base, seen)
	}
	return l.folderOfFile(target) != nil && l.fileMakesApps(target)
}

func (l *layout) chartMakesApps(d *folder) bool {
	found := false
	// Errors are passed over, since a chart need have no templates.
	_ = fs.WalkDir(l.FS, path.Join(d.path, "templates"), func(name string, entry fs.DirEntry, err error) error {
		if !found && err == nil && !entry.IsDir() {
			found = l.fileMakesApps(name)
		}
		return nil
	})
	return found
}

func (l *layout) fileMakesApps(name string) bool {
	makes, known := l.makesAppsByFile[name]
	if !known {
		makes = isManifestName(name) && shapeOf(l, name, makesApps)
		l.makesAppsByFile[name] = makes
	}
	return makes
}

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
	asideNames = []string{"test", "tests", "examples", "docs"}
	baseNames  = []string{"base", "bases"}
)

// layout is the folders of one repository at one revision.
type layout struct {
	Tree
	root    string
	folders []*folder
	// byPath is by the path in the repository.
	byPath map[string]*folder
	// appFiles says, of each file that was looked at, whether it makes apps. Many overlays share a base's.
	appFiles map[string]bool
	// err is one of the files that could not be read.
	err     error
	failing sync.Mutex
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

func (f *finder) read(repository *Repository, revision string, environments []*environment) (*layout, error) {
	tree, err := repository.Open(revision)
	if err != nil {
		return nil, err
	}
	l := &layout{Tree: tree, root: f.root, byPath: map[string]*folder{}, appFiles: map[string]bool{}}
	named := func(name string) bool {
		return slices.ContainsFunc(environments, func(e *environment) bool { return slices.ContainsFunc(e.Include, hasSegment(name)) })
	}
	// Not every repository of an organisation has the folder.
	if err := l.walk(named); errors.Is(err, fs.ErrNotExist) && repository.Name == "" {
		return nil, fmt.Errorf("path %s does not exist at revision %s: correct spec.path, or push the folder", f.root, revision)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, d := range l.folders {
		l.noteUses(d, named)
	}
	return l, nil
}

func hasSegment(name string) func(pattern string) bool {
	return func(pattern string) bool { return slices.Contains(segments(cleanPath(pattern)), name) }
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
	l.failing.Lock()
	defer l.failing.Unlock()
	if l.err == nil || err.Error() < l.err.Error() {
		l.err = err
	}
}

func (l *layout) noteUses(user *folder, named func(string) bool) {
	if slices.ContainsFunc(segments(user.dir), func(name string) bool { return slices.Contains(asideNames, name) && !named(name) }) {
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
		target := path.Join(user.path, entry)
		used := l.byPath[target]
		// Using one file makes a base of a plain folder, but not of another kustomization.
		if holder := l.byPath[path.Dir(target)]; used == nil && holder != nil && holder.has(path.Base(target)) && holder.chart == nil && holder.kustomization == nil {
			used = holder
		}
		if used != nil && used != user && used.usedBy == "" {
			used.usedBy = user.dir
		}
	}
}

func isManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
}

// survey reports whether a folder holds manifests, and lists the files that rendering must leave out.
func (l *layout) survey(d *folder) (manifests bool, foreign []string) {
	for _, name := range d.files {
		if !isManifestName(name) {
			continue
		}
		shape := fileShape{foreign: true}
		if !strings.HasPrefix(name, ".") {
			shape = shapeOf(l, path.Join(d.path, name), shapeOfFile)
		}
		// The renderer passes over the override files by itself.
		if manifests = manifests || shape.manifest; shape.foreign && !strings.HasPrefix(name, ".argocd-source") {
			foreign = append(foreign, name)
		}
	}
	return manifests, foreign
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
			target := path.Join(d.path, entry)
			if base, holder := l.byPath[target], l.byPath[path.Dir(target)]; base != nil {
				return l.makesApps(base, seen)
			} else if holder != nil && holder.has(path.Base(target)) {
				return l.fileMakesApps(target)
			}
			return false
		})
	case d.chart != nil:
		found := false
		_ = fs.WalkDir(l.FS, path.Join(d.path, "templates"), func(name string, entry fs.DirEntry, err error) error {
			found = found || (err == nil && !entry.IsDir() && l.fileMakesApps(name))
			return nil // A chart need have no templates.
		})
		return found
	}
	return slices.ContainsFunc(d.files, func(name string) bool { return name[0] != '.' && l.fileMakesApps(path.Join(d.path, name)) })
}

func (l *layout) fileMakesApps(name string) bool {
	makes, known := l.appFiles[name]
	if !known {
		makes = isManifestName(name) && shapeOf(l, name, makesApps)
		l.appFiles[name] = makes
	}
	return makes
}

package discovery

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
)

const (
	settingsFile = ".argocd-app"
	maxFolders   = 1_000_000
)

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
	// err is the first file that could not be read.
	err error
}

type folder struct {
	// path is in the repository, and dir below the scanned folder.
	path, dir string
	parent    *folder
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
	l := &layout{Tree: tree, root: f.root, byPath: map[string]*folder{}}
	named := func(name string) bool {
		return slices.ContainsFunc(environments, func(e *environment) bool { return slices.ContainsFunc(e.Include, hasSegment(name)) })
	}
	// Not every repository of an organisation has the folder.
	if err := l.walk(nil, ".", named); errors.Is(err, fs.ErrNotExist) && repository.Name == "" {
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

func (l *layout) walk(parent *folder, dir string, named func(string) bool) error {
	d := &folder{path: path.Join(l.root, dir), dir: dir, parent: parent}
	entries, err := fs.ReadDir(l.FS, d.path)
	if err != nil {
		return err
	}
	if l.folders, l.byPath[d.path] = append(l.folders, d), d; len(l.folders) > maxFolders {
		return fmt.Errorf("the repository exceeds the limit of %d folders: set spec.path", maxFolders)
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			d.files = append(d.files, entry.Name())
		}
	}
	l.readMarkers(d)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() && (name[0] != '.' || named(name)) && (d.chart == nil || name != "templates") {
			if err := l.walk(d, path.Join(dir, name), named); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *layout) readMarkers(d *folder) {
	if d.has("Chart.yaml") {
		d.chart = new(shapeOf(l, path.Join(d.path, "Chart.yaml"), shapeOfChart))
	}
	if i := slices.IndexFunc(kustomizationFiles, d.has); i >= 0 {
		d.kustomization = new(shapeOf(l, path.Join(d.path, kustomizationFiles[i]), shapeOfKustomization))
	}
	if d.has(settingsFile) {
		d.settings = fileLayer(l.FS, path.Join(d.path, settingsFile))
	}
}

// shapeOf reads a file, of which only the shape matters. One that cannot be read counts as empty, and fails the scan.
func shapeOf[T any](l *layout, name string, shape func(string, []byte) T) T {
	data, err := fs.ReadFile(l.FS, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && l.err == nil {
		l.err = err
	}
	found := shape(name, data)
	if l.Matters != nil && err == nil {
		l.Matters(name, func(content []byte) bool { return reflect.DeepEqual(found, shape(name, content)) })
	}
	return found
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
	inFile := func(name string) bool { return isManifestName(name) && shapeOf(l, name, makesApps) }
	switch {
	case d.kustomization != nil:
		return slices.ContainsFunc(d.kustomization.resources, func(entry string) bool {
			target := path.Join(d.path, entry)
			if base, holder := l.byPath[target], l.byPath[path.Dir(target)]; base != nil {
				return l.makesApps(base, seen)
			} else if holder != nil && holder.has(path.Base(target)) {
				return inFile(target)
			}
			return false
		})
	case d.chart != nil:
		found := false
		_ = fs.WalkDir(l.FS, path.Join(d.path, "templates"), func(name string, entry fs.DirEntry, err error) error {
			found = found || (err == nil && !entry.IsDir() && inFile(name))
			return nil // A chart need have no templates.
		})
		return found
	}
	return slices.ContainsFunc(d.files, func(name string) bool { return name[0] != '.' && inFile(path.Join(d.path, name)) })
}

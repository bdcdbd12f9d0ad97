package discovery

import (
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/flotilla-cd/flotilla/internal/parallel"
)

const maxFolders = 1_000_000

// toolFolders are never read. Other dot-folders make no apps either, but they may hold evidence, or be named by it.
var toolFolders = []string{".git", ".github", ".gitlab", ".terraform", ".venv", ".yarn"}

// walk reads the folders of each depth in parallel, and lists them in the order of their paths.
// isIncluded reports whether an include spells out a folder's name.
func (l *layout) walk(isIncluded func(string) bool) error {
	top := &folder{path: l.root, dir: "."}
	var found atomic.Int64
	read := func(d *folder) error {
		// One level alone can be far wider than the limit.
		if found.Load() >= maxFolders {
			return fmt.Errorf("the repository exceeds the limit of %d folders: set spec.path", maxFolders)
		}
		err := l.readFolder(d, isIncluded)
		found.Add(int64(len(d.children)))
		return err
	}

	level := []*folder{top}
	for len(level) > 0 {
		for _, err := range parallel.Map(runtime.GOMAXPROCS(0), level, read) {
			if err != nil {
				return err
			}
		}

		var below []*folder
		for _, d := range level {
			below = append(below, d.children...)
		}
		level = below
	}
	l.index(top)
	return nil
}

func (l *layout) index(d *folder) {
	l.folders = append(l.folders, d)
	l.byPath[d.path] = d
	for _, child := range d.children {
		l.index(child)
	}
}

func (l *layout) readFolder(d *folder, isIncluded func(string) bool) error {
	entries, err := fs.ReadDir(l.FS, d.path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			d.files = append(d.files, entry.Name())
		}
	}
	l.readMarkers(d)

	for _, entry := range entries {
		name := entry.Name()
		isChartTemplates := d.chart != nil && name == "templates"
		if !entry.IsDir() || isChartTemplates || (slices.Contains(toolFolders, name) && !isIncluded(name)) {
			continue
		}
		d.children = append(d.children, &folder{path: path.Join(d.path, name), dir: path.Join(d.dir, name), parent: d})
	}
	return nil
}

// readMarkers reads the files that say what kind of folder it is.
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

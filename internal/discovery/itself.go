package discovery

import (
	"encoding/json"
	"path"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

// A source that deployed its own manifest could be pruned by its own child, and would take every app with it.

// definesSource reports whether a file holds the source that is scanning.
func (s *scan) definesSource(name string) bool {
	if !s.traitsOfFile(name).has(hasAppsSource) {
		return false
	}
	content, _ := s.readExactly(name) // It has been read for its traits.
	for object, err := range document.Each(name, content) {
		var source v1alpha1.AppsSource
		if err != nil || json.Unmarshal(object, &source) != nil || source.Kind != v1alpha1.KindAppsSource {
			continue
		}
		isNamesake := source.Name == s.source.Name && (source.Namespace == "" || source.Namespace == s.source.Namespace)
		// The source that flotilla discover makes up has another name, and stands for the one that scans the same folder.
		scansTheSame := newLocation(source.Spec.RepoURL, source.Spec.Path) == newLocation(s.repository.URL, s.finder.root)
		if isNamesake || scansTheSame {
			return true
		}
	}
	return false
}

// leaveOutSource keeps the source's own file out of a candidate. It says why the candidate is then no app, if it is none.
func (s *scan) leaveOutSource(c *candidate) (objection string) {
	if c.tool == argo.SourceTypeHelm || (c.live != nil && deploysSource(c.live)) {
		return ""
	}
	files := s.renderedFiles(*c)
	own := slices.IndexFunc(files, s.definesSource)
	if own < 0 {
		return ""
	}

	if c.tool == argo.SourceTypeDirectory {
		relative := files[own]
		if c.path != "." {
			relative = relative[len(c.path)+1:]
		}
		c.foreign = append(slices.Clip(c.foreign), relative)
		isOtherManifest := func(name string) bool { return name != files[own] && shapeOf(s.layout, name, shapeOfFile).manifest }
		if slices.ContainsFunc(files, isOtherManifest) {
			return ""
		}
	}
	return "it holds " + path.Base(files[own]) + ", which defines this source"
}

// deploysSource is true of a child that already has a source among its objects. Leaving the file out would prune that source.
func deploysSource(child *argo.Application) bool {
	return slices.ContainsFunc(child.Status.Resources, func(r argo.ResourceStatus) bool {
		return r.Kind == v1alpha1.KindAppsSource
	})
}

package discovery

import (
	"path"
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// candidate is a folder that may be an app. It is one if it has a why and no objection.
type candidate struct {
	*folder
	tool argo.SourceType
	// why says what makes it look like an app, and objection why it is none all the same.
	why, objection string
	// explicit says that the user named it, so that it is no guess.
	explicit bool
	// foreign lists the files that rendering must leave out.
	foreign []string
}

// consider reports whether a folder is an app, and records why not if it looks like one.
func (s *scan) consider(d *folder) (candidate, bool) {
	named := d.settings != nil && d.settings.setsName(s.env.Name)
	if why := s.whyDeselected(d, !named); why != "" {
		if d.hasTool() || d.settings != nil || slices.ContainsFunc(d.files, isManifestName) {
			s.passOver(d, why)
		}
		return candidate{}, false
	}

	c := s.classify(d, named)
	switch {
	case s.replacedBy[d.path] != "":
		c.objection = "the application file " + s.replacedBy[d.path] + " stands in for it"
	case s.applicationFilesOnly() && d.settings == nil && c.why != "":
		c.objection = "it has no " + settingsFile + ", and applicationFilesOnly is set"
	}
	if c.why != "" && c.objection == "" {
		return c, true
	}

	s.Lapses[location{s.repository.URL, d.path}] = true
	if c.objection != "" {
		s.passOver(d, c.objection)
	}
	return c, false
}

// applicationFilesOnly is on by default for an organisation, few of whose repositories are meant to be deployed.
func (s *scan) applicationFilesOnly() bool {
	if s.spec.ApplicationFilesOnly != nil {
		return *s.spec.ApplicationFilesOnly
	}
	return s.spec.SCMProvider != nil
}

// classify judges a folder by its files. named says that its settings give it a name.
func (s *scan) classify(d *folder, named bool) candidate {
	included := slices.ContainsFunc(s.env.Include, func(pattern string) bool { return cleanPath(pattern) == d.dir })
	enclosing := d.enclosingToolFolder()

	c := candidate{folder: d, tool: argo.SourceTypeDirectory}
	switch {
	case d.kustomization != nil:
		c.classifyKustomization()
	case d.chart != nil:
		c.classifyChart(enclosing)
	case enclosing != nil && !included && !named:
		if slices.ContainsFunc(d.files, isManifestName) {
			c.objection = "it is part of " + enclosing.dir
		}
	default:
		c.classifyPlainFolder(s.layout)
	}
	if d.usedBy != "" && c.why != "" && c.objection == "" {
		c.objection = "it is used by " + d.usedBy
	}

	// The user's word overrides any objection.
	switch {
	case named:
		c.makeExplicit("its " + settingsFile + " sets a name")
	case included && c.why != "":
		c.makeExplicit("an include names it")
	}
	return c
}

func (c *candidate) classifyKustomization() {
	c.tool = argo.SourceTypeKustomize
	c.why = "it has a kustomization"
	if c.kustomization.component {
		c.objection = "it is a Kustomize Component"
	}
}

func (c *candidate) classifyChart(enclosing *folder) {
	c.tool = argo.SourceTypeHelm
	c.why = "it has a Chart.yaml"
	switch {
	case c.chart.library:
		c.objection = "it is a library chart"
	case enclosing != nil && enclosing.chart != nil && strings.HasPrefix(c.path, path.Join(enclosing.path, "charts")+"/"):
		c.objection = "it is a subchart of " + enclosing.dir
	}
}

func (c *candidate) classifyPlainFolder(l *layout) {
	hasManifests, foreign := l.survey(c.folder)
	c.foreign = foreign

	isJsonnet := func(name string) bool { return path.Ext(name) == ".jsonnet" }
	switch {
	case hasManifests:
		c.why = "it holds manifests"
	case slices.ContainsFunc(c.files, isJsonnet):
		c.why = "it holds Jsonnet"
		c.objection = "Jsonnet counts only in a folder that an include names exactly"
	case slices.ContainsFunc(c.files, isManifestName):
		c.objection = "none of its files is a Kubernetes manifest"
	}
}

func (c *candidate) makeExplicit(why string) {
	c.explicit = true
	c.why = why
	c.objection = ""
}

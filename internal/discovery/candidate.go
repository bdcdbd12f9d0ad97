package discovery

import (
	"path"
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
)

// candidate is a folder that may be an app. It looks like one if it has a why and no objection.
type candidate struct {
	*folder
	tool argo.SourceType
	// why says what makes it look like an app, and objection why it is none all the same.
	why, objection string
	// explicit says that the user named it, so that it is no guess.
	explicit bool
	// isIncluded says that an include names it exactly.
	isIncluded bool
	// isExcluded says that no evidence can make it an app.
	isExcluded bool
	// mayLapse says that deleting its child needs approval, because the folder is still there and selected.
	mayLapse bool
	// foreign lists the files that rendering must leave out.
	foreign []string

	// shared is true if it is made for every environment, and named after each.
	shared                bool
	isForOtherEnvironment bool

	// deployment is what the evidence says about it, if anything, and cluster what that may choose.
	deployment *evidence.Deployment
	cluster    argo.ApplicationDestination
	// hasNamesakes is true if the evidence deploys the folder in several ways.
	hasNamesakes bool
	// live is its child, if that has been deployed.
	live *argo.Application
}

func (c *candidate) looksLikeApp() bool { return c.why != "" && c.objection == "" }

// isAccepted is true if the user has named the folder.
func (c *candidate) isAccepted() bool { return c.explicit || c.isIncluded || c.settings != nil }

// consider judges a folder by its own files, and by the source's patterns.
func (s *scan) consider(d *folder) candidate {
	named := d.settings != nil && d.settings.setsName(s.env.Name)
	if why := s.whyDeselected(d, !named); why != "" {
		c := candidate{folder: d, isExcluded: s.whyExcluded(d) != "" || s.replacedBy[d.path] != "" || s.applicationFilesOnly()}
		if d.hasTool() || d.settings != nil || slices.ContainsFunc(d.files, isManifestName) {
			c.objection = why
		}
		return c
	}

	c := s.classify(d, named)
	c.mayLapse = true
	switch {
	case s.replacedBy[d.path] != "":
		c.objection = "the application file " + s.replacedBy[d.path] + " stands in for it"
		c.isExcluded = true
	case s.applicationFilesOnly() && d.settings == nil && c.why != "":
		c.objection = "it has no " + settingsFile + ", and applicationFilesOnly is set"
		c.isExcluded = true
	}
	return c
}

// whyDeselected says why the source does not look at a folder. It is empty if the source does.
func (s *scan) whyDeselected(d *folder, skipByName bool) string {
	if why := s.whyExcluded(d); why != "" {
		return why
	}
	includes := slices.DeleteFunc(slices.Clone(s.env.Include), func(pattern string) bool { return !covers(pattern, d.dir) })
	for _, name := range segments(d.dir) {
		hasSkippedName := slices.Contains(auxiliaryNames, name) || slices.Contains(baseNames, name)
		skipped := isHidden(name) || (skipByName && hasSkippedName)
		if skipped && !s.isEnvironment(name) && !anyHasSegment(includes, name) {
			return "folders named " + name + " are skipped, unless an include names them"
		}
	}
	return ""
}

// whyExcluded is the part of whyDeselected that the source's own patterns decide.
func (s *scan) whyExcluded(d *folder) string {
	if i := firstCovering(s.env.Exclude, d.dir); i >= 0 {
		return "it is excluded by " + s.env.Exclude[i]
	}
	if len(s.env.Include) > 0 && firstCovering(s.env.Include, d.dir) < 0 {
		return "no include matches it"
	}
	return ""
}

// applicationFilesOnly is on by default for an organisation, few of whose repositories are meant to be deployed.
func (f *finder) applicationFilesOnly() bool {
	if f.spec.ApplicationFilesOnly != nil {
		return *f.spec.ApplicationFilesOnly
	}
	return f.spec.SCMProvider != nil
}

// classify judges a folder by its files. named says that its settings give it a name.
func (s *scan) classify(d *folder, named bool) candidate {
	included := slices.ContainsFunc(s.env.Include, func(pattern string) bool { return cleanPath(pattern) == d.dir })
	enclosing := d.enclosingToolFolder()

	c := candidate{folder: d, tool: argo.SourceTypeDirectory, isIncluded: included}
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

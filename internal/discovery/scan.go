package discovery

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// environmentParents are the folders whose subfolders stand for environments.
var environmentParents = []string{"overlays", "envs", "environments"}

// sweep goes over one repository for one environment.
type sweep struct {
	*finder
	*layout
	repository *Repository
	revision   string
	env        *environment
	// replaced holds, by its path in the repository, each folder that an application file stands in for.
	replaced map[string]string
}

// candidate is a folder that looks like an app.
type candidate struct {
	*folder
	tool     argo.SourceType
	why      string
	explicit bool
	foreign  []string
}

func (s *sweep) run() {
	s.replaced = map[string]string{}
	for _, d := range s.folders {
		if d.settings != nil && d.settings.err != nil && s.deselected(d, true) == "" {
			s.fail(s.in(d.settings.err))
		}
		s.readApplicationFiles(d)
	}
	var candidates []candidate
	// specific holds the folders in which an app is named after an environment.
	specific := map[*folder]bool{}
	for _, d := range s.folders {
		if c, isApp := s.consider(d); isApp {
			candidates, specific[d.parent] = append(candidates, c), specific[d.parent] || s.isEnvironment(path.Base(d.dir))
		}
	}
	for _, c := range candidates {
		parts := segments(c.dir)
		switch i := slices.IndexFunc(parts, s.isEnvironment); {
		case s.env.Name == "":
			s.add(c, false)
		case i >= 0 && parts[i] == s.env.Name:
			s.add(c, false)
		case i >= 0:
		case !c.explicit && (specific[c.parent] || slices.ContainsFunc(parts[:max(len(parts)-1, 0)], isEnvironmentParent)):
			s.pass(c.folder, "it is for an environment that is not listed")
		default:
			s.add(c, true)
		}
	}
	if s.err != nil {
		s.fail(s.in(s.err))
	}
}

func isEnvironmentParent(name string) bool { return slices.Contains(environmentParents, name) }

func (s *sweep) pass(d *folder, why string) {
	s.Passed = append(s.Passed, Passed{Path: s.origin(d.dir), Environment: s.env.Name, Why: why})
}

func (s *sweep) origin(name string) string {
	if s.repository.Name != "" {
		return s.repository.Name + ":" + name
	}
	return name
}

// in says which of an organisation's repositories a failure is in.
func (s *sweep) in(err error) error {
	if s.repository.Name != "" {
		return fmt.Errorf("repository %s: %w", s.repository.Name, err)
	}
	return err
}

// deselected says why the source does not look at a folder, if it does not.
func (s *sweep) deselected(d *folder, skipByName bool) string {
	if i := covering(s.env.Exclude, d.dir); i >= 0 {
		return "it is excluded by " + s.env.Exclude[i]
	}
	matching := slices.DeleteFunc(slices.Clone(s.env.Include), func(pattern string) bool { return !covers(pattern, d.dir) })
	if len(matching) == 0 && len(s.env.Include) > 0 {
		return "no include matches it"
	}
	for _, name := range segments(d.dir) {
		skipped := name[0] == '.' || (skipByName && (slices.Contains(asideNames, name) || slices.Contains(baseNames, name)))
		if skipped && !s.isEnvironment(name) && !slices.ContainsFunc(matching, hasSegment(name)) {
			return "folders named " + name + " are skipped, unless an include names them"
		}
	}
	return ""
}

func (s *sweep) consider(d *folder) (c candidate, isApp bool) {
	named := d.settings != nil && d.settings.names(s.env.Name)
	if why := s.deselected(d, !named); why != "" {
		if d.chart != nil || d.kustomization != nil || d.settings != nil || slices.ContainsFunc(d.files, isManifestName) {
			s.pass(d, why)
		}
		return c, false
	}
	c, objection := s.judge(d, named)
	filesOnly := *cmp.Or(s.spec.ApplicationFilesOnly, new(s.spec.SCMProvider != nil))
	switch {
	case s.replaced[d.path] != "":
		objection = "the application file " + s.replaced[d.path] + " stands in for it"
	case filesOnly && d.settings == nil && c.why != "":
		objection = "it has no " + settingsFile + ", and applicationFilesOnly is set"
	}
	if objection == "" && c.why != "" {
		return c, true
	}
	if s.Lapses[location{s.repository.URL, d.path}] = true; objection != "" {
		s.pass(d, objection)
	}
	return c, false
}

// judge gives a candidate with a why for an app, and an objection for what only looks like one.
func (s *sweep) judge(d *folder, named bool) (c candidate, objection string) {
	c = candidate{folder: d, tool: argo.SourceTypeDirectory}
	included := slices.ContainsFunc(s.env.Include, func(pattern string) bool { return cleanPath(pattern) == d.dir })
	holder := d.parent
	for holder != nil && holder.chart == nil && holder.kustomization == nil {
		holder = holder.parent
	}
	switch {
	case d.kustomization != nil:
		if c.tool, c.why = argo.SourceTypeKustomize, "it has a kustomization"; d.kustomization.component {
			objection = "it is a Kustomize Component"
		}
	case d.chart != nil:
		if c.tool, c.why = argo.SourceTypeHelm, "it has a Chart.yaml"; d.chart.library {
			objection = "it is a library chart"
		} else if holder != nil && holder.chart != nil && strings.HasPrefix(d.path, path.Join(holder.path, "charts")+"/") {
			objection = "it is a subchart of " + holder.dir
		}
	case holder != nil && !included && !named:
		if slices.ContainsFunc(d.files, isManifestName) {
			objection = "it is part of " + holder.dir
		}
	default:
		var manifests bool
		if manifests, c.foreign = s.survey(d); manifests {
			c.why = "it holds manifests"
		} else if slices.ContainsFunc(d.files, func(name string) bool { return path.Ext(name) == ".jsonnet" }) {
			c.why, objection = "it holds Jsonnet", "Jsonnet counts only in a folder that an include names exactly"
		} else if slices.ContainsFunc(d.files, isManifestName) {
			objection = "none of its files is a Kubernetes manifest"
		}
	}
	if d.usedBy != "" && c.why != "" {
		objection = cmp.Or(objection, "it is used by "+d.usedBy)
	}
	if c.explicit = named || (included && c.why != ""); named {
		return withWhy(c, "its "+settingsFile+" sets a name"), ""
	} else if c.explicit {
		return withWhy(c, "an include names it"), ""
	}
	return c, objection
}

func withWhy(c candidate, why string) candidate {
	c.why = why
	return c
}

package discovery

import (
	"fmt"
	"path"
	"slices"
)

// scan goes over one repository for one environment.
type scan struct {
	*finder
	*layout
	repository *Repository
	revision   string
	env        *environment
	// replacedBy holds, for each folder that an application file replaces, that file. It is by the folder's path in the repository.
	replacedBy map[string]string
}

func (s *scan) run() {
	// Application files come first, because a folder that one replaces is no app.
	s.replacedBy = map[string]string{}
	for _, d := range s.folders {
		if d.settings != nil && d.settings.err != nil && s.whyDeselected(d, true) == "" {
			s.fail(s.inRepository(d.settings.err))
		}
		s.readApplicationFiles(d)
	}

	var candidates []candidate
	// hasEnvironmentApps holds the folders in which an app is named after an environment.
	hasEnvironmentApps := map[*folder]bool{}
	for _, d := range s.folders {
		c, isApp := s.consider(d)
		if !isApp {
			continue
		}
		candidates = append(candidates, c)
		if s.isEnvironment(path.Base(d.dir)) {
			hasEnvironmentApps[d.parent] = true
		}
	}

	for _, c := range candidates {
		s.addIfInEnvironment(c, hasEnvironmentApps[c.parent])
	}
	if s.readErr != nil {
		s.fail(s.inRepository(s.readErr))
	}
}

// addIfInEnvironment adds an app that is this environment's own, or that all environments share.
func (s *scan) addIfInEnvironment(c candidate, besideEnvironmentApps bool) {
	if s.env.Name == "" {
		s.add(c, false)
		return
	}

	parts := segments(c.dir)
	if i := slices.IndexFunc(parts, s.isEnvironment); i >= 0 {
		if parts[i] == s.env.Name {
			s.add(c, false)
		}
		return
	}

	ancestors := parts[:max(len(parts)-1, 0)]
	looksLikeEnvironment := besideEnvironmentApps || slices.ContainsFunc(ancestors, isEnvironmentParent)
	if looksLikeEnvironment && !c.explicit {
		s.passOver(c.folder, "it is for an environment that is not listed")
		return
	}
	s.add(c, true)
}

// passOver records why a folder that looks like an app is none.
func (s *scan) passOver(d *folder, why string) {
	s.Passed = append(s.Passed, Passed{Path: s.origin(d.dir), Environment: s.env.Name, Why: why})
}

func (s *scan) origin(name string) string {
	if s.repository.Name != "" {
		return s.repository.Name + ":" + name
	}
	return name
}

// inRepository says which of an organisation's repositories a failure is in.
func (s *scan) inRepository(err error) error {
	if s.repository.Name != "" {
		return fmt.Errorf("repository %s: %w", s.repository.Name, err)
	}
	return err
}

// whyDeselected says why the source does not look at a folder. It is empty if the source does.
func (s *scan) whyDeselected(d *folder, skipByName bool) string {
	if i := firstCovering(s.env.Exclude, d.dir); i >= 0 {
		return "it is excluded by " + s.env.Exclude[i]
	}

	includes := slices.DeleteFunc(slices.Clone(s.env.Include), func(pattern string) bool { return !covers(pattern, d.dir) })
	if len(includes) == 0 && len(s.env.Include) > 0 {
		return "no include matches it"
	}

	for _, name := range segments(d.dir) {
		hasSkippedName := slices.Contains(auxiliaryNames, name) || slices.Contains(baseNames, name)
		skipped := isHidden(name) || (skipByName && hasSkippedName)
		if skipped && !s.isEnvironment(name) && !anyHasSegment(includes, name) {
			return "folders named " + name + " are skipped, unless an include names them"
		}
	}
	return ""
}

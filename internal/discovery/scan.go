package discovery

import (
	"fmt"
	"path"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
)

// This file says whether a folder is deployed, proposed or skipped. The first rule that applies decides:
//
//  1. A folder that the source excludes is skipped.
//  2. A child that was deployed as a guess stays as it is.
//  3. A folder that the evidence names gets the owners' settings. So does one whose child was made from evidence that has since gone.
//  4. A folder that does not look like an app is skipped.
//  5. A folder that the user has named, in an include or with a .argocd-app, is deployed.
//  6. A folder that nothing names, among folders that the evidence does name, is skipped.
//  7. Any other folder is a guess.
//
// An app of rule 3 or 7 is only proposed if there is a doubt about it, and nobody has accepted it.

// scan goes over one repository for one environment.
type scan struct {
	*finder
	*layout
	intent     *intent
	repository *Repository
	revision   string
	env        *environment
	// replacedBy holds, for each folder that an application file replaces, that file. It is by the folder's path in the repository.
	replacedBy map[string]string
}

func (s *scan) run() {
	// Application files come first, because a folder that one replaces is no app.
	s.replacedBy = map[string]string{}
	var withBrokenSettings []*folder
	for _, d := range s.folders {
		if d.settings != nil && d.settings.err != nil && s.whyDeselected(d, true) == "" {
			s.fail(s.inRepository(d.settings.err))
			withBrokenSettings = append(withBrokenSettings, d)
		}
		s.readApplicationFiles(d)
	}

	candidates := s.candidates()
	var unnamed []*folder
	for _, c := range candidates {
		if c.looksLikeApp() && s.intent.deployments[c.path] == nil {
			unnamed = append(unnamed, c.folder)
		}
	}
	around := newCoverage(s.intent, unnamed)
	around.former = s.formerCoverage(unnamed)

	first := len(s.Apps)
	for _, c := range candidates {
		s.decide(c, around)
	}
	for _, d := range withBrokenSettings {
		// If no app was found there, the broken file may be all that would have made one.
		isWithin := func(app *App) bool { return app.dir == d.dir || isBelow(app.dir, d.dir) }
		if !slices.ContainsFunc(s.Apps[first:], isWithin) {
			s.noteFailedFolder(d)
		}
	}
	if s.env.Name == "" {
		doubtEnvironments(s.Apps[first:])
	}
	s.doubtVariants(s.Apps[first:])
	s.orderByEvidence(s.Apps[first:])
	s.followProposed(s.Apps[first:])
	if s.readErr != nil {
		s.fail(s.inRepository(s.readErr))
	}
}

func (s *scan) noteFailedFolder(d *folder) {
	s.FailedSources = append(s.FailedSources, argo.ApplicationSource{RepoURL: s.repository.URL, Path: d.path})
}

// followProposed has any change to the files of a proposed app start a new scan, since it may lift the doubt.
func (s *scan) followProposed(apps []*App) {
	for _, app := range apps {
		if app.Proposed == "" {
			continue
		}
		for _, name := range s.renderedFiles(app.candidate) {
			s.matters(name, nil)
		}
	}
}

// candidates judges each folder by its own files and its place.
func (s *scan) candidates() []candidate {
	candidates := make([]candidate, len(s.folders))
	// hasEnvironmentApps holds the folders in which an app is named after an environment.
	hasEnvironmentApps := map[*folder]bool{}
	for i, d := range s.folders {
		candidates[i] = s.consider(d)
		if candidates[i].looksLikeApp() && s.isEnvironment(path.Base(d.dir)) {
			hasEnvironmentApps[d.parent] = true
		}
	}
	for i := range candidates {
		s.placeInEnvironment(&candidates[i], hasEnvironmentApps[candidates[i].parent])
	}
	return candidates
}

// placeInEnvironment says whether a folder is this environment's own, another's, or shared by all.
func (s *scan) placeInEnvironment(c *candidate, besideEnvironmentApps bool) {
	if s.env.Name == "" {
		return
	}
	parts := segments(c.dir)
	if i := slices.IndexFunc(parts, s.isEnvironment); i >= 0 {
		c.isForOtherEnvironment = parts[i] != s.env.Name
		return
	}

	c.shared = true
	ancestors := parts[:max(len(parts)-1, 0)]
	looksLikeEnvironment := besideEnvironmentApps || slices.ContainsFunc(ancestors, isEnvironmentParent)
	if looksLikeEnvironment && c.looksLikeApp() && !c.explicit {
		c.objection = "it is for an environment that is not listed"
		c.mayLapse = false
	}
}

func (s *scan) decide(c candidate, around coverage) {
	if c.isForOtherEnvironment && c.looksLikeApp() {
		return
	}
	if c.isExcluded || c.isForOtherEnvironment {
		s.skip(c, c.objection)
		return
	}

	_, name := s.name(c.folder, c.shared)
	live := s.existing(name)
	beganAsGuess := standingOf(live, s.locationOf(c.folder)) == settledAsGuess
	if beganAsGuess && c.looksLikeApp() {
		s.keepGuess(c, live, around)
		return
	}
	if !beganAsGuess && s.addNamed(c, live) {
		return
	}
	if !c.looksLikeApp() {
		s.skip(c, c.objection)
		return
	}

	skip, doubt := around.judge(c.folder)
	switch {
	case !c.isAccepted() && s.intent.deployments[c.path] != nil:
		skip = "the repository deploys it only in other environments"
	case s.isFluxItself(c):
		skip = "it holds Flux's own objects"
	case s.doubtAboutHeldApps(c, false) != "":
		// The top app-of-apps is applied by hand, so it is no surprise that nothing names it.
		skip = ""
		doubt = ""
	}
	if skip != "" && !c.isAccepted() {
		s.assume(name, s.locationOf(c.folder), unsettled, settledByAnother)
		s.skip(c, skip)
		return
	}
	s.addGuess(c, doubt)
}

func (s *scan) addGuess(c candidate, doubt string) {
	app := s.add(c)
	if app == nil {
		return
	}
	app.doubt(doubt)
	app.doubt(s.doubtAboutGuess(c))
	if app.isOpenToDoubt() && app.failure == nil {
		app.doubt(s.doubtAboutValues(c, app.Application))
	}
}

// keepGuess makes a child again as it began, and reports what the evidence would have done.
func (s *scan) keepGuess(c candidate, live *argo.Application, around coverage) {
	c.live = live
	app := s.add(c)
	if app == nil {
		return
	}
	deployments := s.deploymentsFor(c.folder)
	skip, _ := around.judge(c.folder)
	switch {
	case len(deployments) > 0:
		s.assume(app.Name, s.locationOf(c.folder), settledAsGuess)
		agrees := func(d *evidence.Deployment) bool { return s.describeDifferences(app.Application, c.folder, d) == "" }
		if !slices.ContainsFunc(deployments, agrees) {
			s.warnOfDifferences(app, deployments[0], s.describeDifferences(app.Application, c.folder, deployments[0]))
		}
	case skip != "" && !c.isAccepted():
		s.assume(app.Name, s.locationOf(c.folder), settledAsGuess)
		s.warn("%s stays deployed, although %s. To remove it, exclude %s. To keep it, give it a %s", app.Name, skip, app.Origin, settingsFile)
	}
}

// skip records why a folder is no app. The reason is empty for one that does not look like an app at all.
func (s *scan) skip(c candidate, why string) {
	if c.mayLapse {
		s.Lapses[s.locationOf(c.folder)] = true
	}
	if why != "" {
		s.passOver(c.folder, why)
	}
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

func (s *scan) locationOf(d *folder) location { return newLocation(s.repository.URL, d.path) }

// inRepository says which of an organisation's repositories a failure is in.
func (s *scan) inRepository(err error) error {
	if s.repository.Name != "" {
		return fmt.Errorf("repository %s: %w", s.repository.Name, err)
	}
	return err
}

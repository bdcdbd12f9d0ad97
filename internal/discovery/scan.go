package discovery

import (
	"fmt"
	"path"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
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
	for _, d := range s.folders {
		if d.settings != nil && d.settings.err != nil && s.whyDeselected(d, true) == "" {
			s.fail(s.inRepository(d.settings.err))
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

	first := len(s.Apps)
	for _, c := range candidates {
		s.decide(c, around)
	}
	if s.env.Name == "" {
		doubtEnvironments(s.Apps[first:])
	}
	s.doubtVariants(s.Apps[first:])
	s.orderByEvidence(s.Apps[first:])
	if s.readErr != nil {
		s.fail(s.inRepository(s.readErr))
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
	if !beganAsGuess && s.addNamed(c) {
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
		differs := func(d *evidence.Deployment) bool { return s.describeDifferences(app.Application, c.folder, d) != "" }
		if !slices.ContainsFunc(deployments, func(d *evidence.Deployment) bool { return !differs(d) }) {
			s.warn("%s keeps the settings that it was deployed with, which differ from %s: %s. To change them, put them in a %s",
				app.Name, deployments[0], s.describeDifferences(app.Application, c.folder, deployments[0]), settingsFile)
		}
	case skip != "" && !c.isAccepted():
		s.assume(app.Name, s.locationOf(c.folder), settledAsGuess)
		s.warn("%s stays deployed, although %s. To remove it, exclude %s. To keep it, give it a %s", app.Name, skip, app.Origin, settingsFile)
	}
}

// addNamed adds an app for each way in which the evidence deploys a folder, and reports whether that settles the folder.
func (s *scan) addNamed(guess candidate) bool {
	deployments := s.deploymentsFor(guess.folder)
	children := slices.DeleteFunc(slices.Clone(s.evidenceChildren[s.locationOf(guess.folder)]), func(child *argo.Application) bool {
		return child.Labels[v1alpha1.LabelEnvironment] != s.environmentLabel()
	})
	settles := len(deployments)+len(children) > 0

	for _, deployment := range deployments {
		c, hasContent := s.namedCandidate(guess, deployment)
		c.hasNamesakes = len(deployments) > 1
		c.live, children = takeChildFor(deployment, children, len(deployments) == 1)
		switch {
		case c.live == nil && !hasContent:
			s.skip(guess, guess.objection)
		case c.live == nil && !c.isAccepted() && s.isFluxItself(c):
			s.skip(c, "it holds Flux's own objects")
		default:
			s.addFromEvidence(c)
		}
	}

	for _, child := range children {
		c, hasContent := s.namedCandidate(guess, recordedDeployment(child))
		if !hasContent {
			s.skip(guess, guess.objection)
			continue
		}
		c.live = child
		c.cluster, _ = s.clusterFor(c)
		c.why = "it was made from " + c.deployment.String() + ", which no longer names it"
		if app := s.add(c); app != nil {
			s.assume(app.Name, s.locationOf(c.folder), settledByEvidence)
		}
	}
	return settles
}

// takeChildFor finds a deployment's child, which may be nil, and returns the others too.
func takeChildFor(deployment *evidence.Deployment, children []*argo.Application, isOnlyDeployment bool) (*argo.Application, []*argo.Application) {
	i := slices.IndexFunc(children, func(child *argo.Application) bool {
		return child.Annotations[v1alpha1.AnnotationEvidence] == deployment.String()
	})
	if i < 0 {
		i = slices.IndexFunc(children, func(child *argo.Application) bool {
			_, name, _ := parseEvidence(child)
			return name == deployment.Name
		})
	}
	// The owners may have renamed their object.
	if i < 0 && isOnlyDeployment && len(children) == 1 {
		i = 0
	}
	if i < 0 {
		return nil, children
	}
	child := children[i]
	return child, slices.Delete(children, i, i+1)
}

func (s *scan) addFromEvidence(c candidate) {
	var clusterDoubt string
	c.cluster, clusterDoubt = s.clusterFor(c)
	app := s.add(c)
	if app == nil {
		return
	}

	if s.isRemote(c.cluster) && c.live == nil && s.inputs.Permits != nil && app.failure == nil {
		if err := s.inputs.Permits(app.Application); err != nil {
			clusterDoubt = fmt.Sprintf("%s sends it to a cluster that this source cannot use: %v", c.deployment, err)
			c.cluster = argo.ApplicationDestination{}
			s.Apps = s.Apps[:len(s.Apps)-1]
			app = s.add(c)
		}
	}
	app.doubt(s.doubtAboutNamed(c))
	// No file in the repository can accept a cluster that the source does not allow, unless it names another itself.
	if clusterDoubt != "" && c.live == nil && !s.fileChoosesCluster(c.folder) {
		app.isAccepted = false
		app.doubt(clusterDoubt)
	}

	places := map[string]bool{}
	for _, other := range s.intent.deployments[c.path] {
		environment, _ := environmentIn(path.Dir(other.File))
		places[environment] = true
	}
	app.isForEveryCluster = len(places) > 1 && !c.hasNamesakes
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

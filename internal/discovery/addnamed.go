package discovery

import (
	"fmt"
	"path"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
)

// This file pairs what the evidence says about a folder with the children that were made from it.

// addNamed adds an app for each way in which the evidence deploys a folder, and keeps those whose evidence
// has gone. It reports whether that settles the folder. namesake is the Application of the folder's own name, if any.
func (s *scan) addNamed(guess candidate, namesake *argo.Application) bool {
	deployments := s.deploymentsFor(guess.folder)
	children := s.evidenceChildrenOf(guess.folder, namesake)
	paired, unpaired := pair(deployments, children)
	// Whatever becomes of the folder, one of these is deleted only with approval.
	guess.mayLapse = guess.mayLapse || len(children) > 0

	for _, deployment := range deployments {
		c, hasContent := s.namedCandidate(guess, deployment)
		c.hasNamesakes = len(deployments) > 1
		c.live = paired[deployment]
		switch {
		case c.live != nil:
			s.followEvidence(guess, c)
		case !hasContent:
			s.skip(guess, guess.objection)
		case !c.isAccepted() && s.isFluxItself(c):
			s.skip(c, "it holds Flux's own objects")
		default:
			s.addFromEvidence(c)
		}
	}

	for _, child := range unpaired {
		if moved := s.movedTo(child); moved != "" {
			s.skip(guess, child.Annotations[v1alpha1.AnnotationEvidence]+" now names "+moved)
		} else {
			s.keepAsRecorded(guess, child)
		}
	}
	return len(deployments)+len(children) > 0
}

func (s *scan) evidenceChildrenOf(d *folder, namesake *argo.Application) []*argo.Application {
	children := slices.DeleteFunc(slices.Clone(s.evidenceChildren[s.locationOf(d)]), func(child *argo.Application) bool {
		return s.env.Name != "" && child.Labels[v1alpha1.LabelEnvironment] != s.environmentLabel()
	})
	// It may have lost its owner, as when its source was deleted with --cascade=orphan.
	if standingOf(namesake, s.locationOf(d)) == settledByEvidence && namesake.Spec.Source != nil {
		isListed := slices.ContainsFunc(children, func(child *argo.Application) bool { return child.Name == namesake.Name })
		if !isListed {
			children = append(children, namesake)
		}
	}
	return children
}

// pair finds each deployment's child: by its file and its name, else by its name, else because both are the only ones.
func pair(deployments []*evidence.Deployment, children []*argo.Application) (map[*evidence.Deployment]*argo.Application, []*argo.Application) {
	paired := map[*evidence.Deployment]*argo.Application{}
	unpaired := slices.Clone(children)
	rules := []func(*evidence.Deployment, *argo.Application) bool{
		func(d *evidence.Deployment, child *argo.Application) bool {
			return child.Annotations[v1alpha1.AnnotationEvidence] == d.String()
		},
		func(d *evidence.Deployment, child *argo.Application) bool {
			return recordedDeployment(child).Name == d.Name
		},
		func(*evidence.Deployment, *argo.Application) bool { return len(deployments) == 1 && len(children) == 1 },
	}
	for _, belongs := range rules {
		for _, deployment := range deployments {
			i := slices.IndexFunc(unpaired, func(child *argo.Application) bool { return belongs(deployment, child) })
			if i >= 0 && paired[deployment] == nil {
				paired[deployment] = unpaired[i]
				unpaired = slices.Delete(unpaired, i, i+1)
			}
		}
	}
	return paired, unpaired
}

// movedTo names the folder that a child's evidence deploys instead of the child's, if it does.
func (s *scan) movedTo(child *argo.Application) string {
	folders := s.intent.foldersOf[child.Annotations[v1alpha1.AnnotationEvidence]]
	if len(folders) == 0 || slices.Contains(folders, cleanPath(child.Spec.Source.Path)) {
		return ""
	}
	return folders[0]
}

// addFromEvidence is for a folder that has no child yet, or only a proposed one.
func (s *scan) addFromEvidence(c candidate) {
	var clusterDoubt string
	c.cluster, clusterDoubt = s.clusterFor(c)
	app := s.build(c)
	if app == nil {
		return
	}
	if s.isRemote(c.cluster) && s.inputs.Permits != nil && app.failure == nil {
		if err := s.inputs.Permits(app.Application); err != nil {
			clusterDoubt = fmt.Sprintf("%s sends it to a cluster that this source cannot use: %v", c.deployment, err)
			c.cluster = argo.ApplicationDestination{}
			app = s.build(c)
		}
	}
	s.Apps = append(s.Apps, app)

	app.doubt(s.doubtAboutNamed(c))
	app.doubt(clusterDoubt)
	app.doubt(s.doubtAboutOverlap(c))
	app.isForEveryCluster = !c.hasNamesakes && s.isNamedFromSeveralPlaces(c.folder)
}

func (s *scan) isNamedFromSeveralPlaces(d *folder) bool {
	places := map[string]bool{}
	for _, deployment := range s.intent.deployments[d.path] {
		environment, _ := environmentIn(path.Dir(deployment.File))
		places[environment] = true
	}
	return len(places) > 1
}

// doubtAboutOverlap finds a child that began as a guess, and whose folder this app would deploy a second time.
func (s *scan) doubtAboutOverlap(c candidate) string {
	for _, name := range s.renderedFiles(c) {
		// A base outside the folder may be shared with any app.
		for dir := path.Dir(name); isBelow(dir, c.path); dir = path.Dir(dir) {
			if child := s.guessedChildren[newLocation(s.repository.URL, dir)]; child != "" {
				return "it includes " + dir + ", which the app " + child + " deploys already"
			}
		}
	}
	return ""
}

// followEvidence gives a deployed child its evidence's settings, unless those are in doubt or are for another cluster.
func (s *scan) followEvidence(guess, c candidate) {
	wanted, doubt := s.clusterFor(c)
	isForOtherCluster := !s.sourceChoosesCluster() && !s.fileChoosesCluster(c.folder) && !s.isSameCluster(wanted, c.live.Spec.Destination)
	if c.deployment.Doubt != "" || doubt != "" || isForOtherCluster {
		app := s.keepAsRecorded(guess, c.live)
		if app == nil {
			return
		}
		if differences := s.describeDifferences(app.Application, c.folder, c.deployment); differences != "" {
			s.warnOfDifferences(app, c.deployment, differences)
		}
		return
	}

	// A release that has no name of its own must not change it when its Application is renamed.
	deployment := *c.deployment
	deployment.Source = *c.deployment.Source.DeepCopy()
	if deployed := c.live.Spec.Source.Helm; deployed != nil && c.tool == argo.SourceTypeHelm {
		if deployment.Source.Helm == nil {
			deployment.Source.Helm = &argo.ApplicationSourceHelm{}
		}
		if deployment.Source.Helm.ReleaseName == "" {
			deployment.Source.Helm.ReleaseName = deployed.ReleaseName
		}
	}
	c.deployment = &deployment
	c.cluster = wanted
	s.add(c)
}

// keepAsRecorded makes a child again with the settings that it has. It returns nil if its folder has nothing left to deploy.
func (s *scan) keepAsRecorded(guess candidate, child *argo.Application) *App {
	c, hasContent := s.namedCandidate(guess, recordedDeployment(child))
	if !hasContent {
		s.skip(guess, guess.objection)
		return nil
	}
	c.live = child
	c.why = "it keeps the settings that it had from " + c.deployment.String()
	if !s.sourceChoosesCluster() {
		c.cluster = argo.ApplicationDestination{Name: child.Spec.Destination.Name, Server: child.Spec.Destination.Server}
	}
	app := s.add(c)
	if app != nil {
		s.assume(app.Name, s.locationOf(c.folder), settledByEvidence)
	}
	return app
}

func (s *scan) warnOfDifferences(app *App, deployment *evidence.Deployment, differences string) {
	s.warn("%s keeps the settings that it was deployed with, which differ from %s: %s. To change them, put them in a %s",
		app.Name, deployment, differences, settingsFile)
}

package discovery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// This file turns what the evidence says about a folder into its app's settings.

// toolFor is the tool that a deployment renders a folder with.
func toolFor(d *folder, deployment *evidence.Deployment) argo.SourceType {
	options := deployment.Source.Directory
	switch {
	case options != nil && !equality.Semantic.DeepEqual(options, &argo.ApplicationSourceDirectory{}):
		return argo.SourceTypeDirectory
	case d.chart != nil && (d.kustomization == nil || deployment.Source.Helm != nil):
		return argo.SourceTypeHelm
	case d.kustomization != nil:
		return argo.SourceTypeKustomize
	}
	return argo.SourceTypeDirectory
}

// namedCandidate reports false for a folder that has nothing to deploy.
func (s *scan) namedCandidate(guess candidate, deployment *evidence.Deployment) (candidate, bool) {
	c := guess
	c.deployment = deployment
	c.tool = toolFor(c.folder, deployment)
	c.why = deployment.String() + " names it"
	c.objection = ""
	if c.tool != argo.SourceTypeDirectory {
		return c, true
	}

	hasManifests, foreign := s.survey(c.folder)
	c.foreign = foreign
	// An Application that lies in the folder that it deploys would take the app's place.
	ownFile := path.Base(deployment.File)
	if path.Dir(deployment.File) == c.path && !deployment.IsFlux() && s.isOnlyAboutOwnFolder(deployment.File) && len(s.renderedFiles(c)) > 1 {
		c.foreign = append(slices.Clip(c.foreign), ownFile)
	}
	isJsonnet := func(name string) bool { return path.Ext(name) == ".jsonnet" }
	recurses := deployment.Source.Directory != nil && deployment.Source.Directory.Recurse
	return c, hasManifests || recurses || slices.ContainsFunc(c.files, isJsonnet)
}

// isOnlyAboutOwnFolder is true of a file that holds one Application and nothing else, unless that is an app-of-apps.
func (s *scan) isOnlyAboutOwnFolder(file string) bool {
	origins := s.intent.origins[file]
	if len(origins) != 1 || origins[0].Applications != 1 || origins[0].deploysOthers {
		return false
	}
	return s.holdsOneObject(file)
}

// deploymentsFor lists the different ways in which the evidence deploys a folder in this environment.
func (s *scan) deploymentsFor(d *folder) []*evidence.Deployment {
	found := slices.DeleteFunc(slices.Clone(s.intent.deployments[d.path]), func(d *evidence.Deployment) bool { return !s.isInEnvironment(d) })
	isSure := func(d *evidence.Deployment) bool { return d.Doubt == "" }
	if slices.ContainsFunc(found, isSure) {
		found = slices.DeleteFunc(found, func(d *evidence.Deployment) bool { return !isSure(d) })
	}
	// What is said about this very environment wins over what is said about all.
	if slices.ContainsFunc(found, s.namesEnvironment) {
		found = slices.DeleteFunc(found, func(d *evidence.Deployment) bool { return !s.namesEnvironment(d) })
	}

	seen := map[string]bool{}
	return slices.DeleteFunc(found, func(deployment *evidence.Deployment) bool {
		key := string(s.evidenceLayer(d, deployment, deployment.Destination).json)
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
	})
}

// isInEnvironment is true of a deployment for this environment, and of one that names none.
func (s *scan) isInEnvironment(d *evidence.Deployment) bool {
	if s.env.Name == "" {
		return true
	}
	if listed := s.environmentsOf(d); len(listed) > 0 {
		return slices.Contains(listed, s.env.Name)
	}
	// It is for an environment that is not listed if its folder, its file or its name ends in the name of one.
	return !slices.ContainsFunc([]string{d.Source.Path, strings.TrimSuffix(d.File, path.Ext(d.File)), d.Name}, func(name string) bool {
		unlisted, _ := environmentIn(name)
		return environmentName.MatchString(unlisted)
	})
}

func (s *scan) namesEnvironment(d *evidence.Deployment) bool {
	return s.env.Name != "" && slices.Contains(s.environmentsOf(d), s.env.Name)
}

// environmentsOf finds the listed environments that a deployment is for, by the first of its parts that tells.
func (s *scan) environmentsOf(d *evidence.Deployment) []string {
	var valueFiles string
	if d.Source.Helm != nil {
		valueFiles = strings.Join(d.Source.Helm.ValueFiles, " ")
	}
	mentions := func(text string) func(*environment) bool {
		words := "-" + strings.Join(word.FindAllString(text, -1), "-") + "-"
		return func(e *environment) bool {
			return strings.Contains(words, "-"+strings.Join(word.FindAllString(e.Name, -1), "-")+"-")
		}
	}
	signs := []func(*environment) bool{
		func(e *environment) bool { return slices.Contains(segments(d.Source.Path), e.Name) },
		func(e *environment) bool {
			return s.isRemote(d.Destination) && s.isSameCluster(d.Destination, e.cluster())
		},
		mentions(d.Destination.Name), mentions(d.Name), mentions(d.File), mentions(valueFiles), mentions(d.Destination.Namespace),
	}

	remaining := s.environments
	hasTold := false
	for _, sign := range signs {
		matching := slices.DeleteFunc(slices.Clone(remaining), func(e *environment) bool { return !sign(e) })
		if len(matching) > 0 {
			remaining = matching
			hasTold = true
		}
	}
	var names []string
	for _, e := range remaining {
		if hasTold {
			names = append(names, e.Name)
		}
	}
	return names
}

// serverOf stands for a destination's cluster. With none it is the local one.
func (f *finder) serverOf(destination argo.ApplicationDestination) string {
	if destination.Name == "" && destination.Server == "" {
		return argo.InClusterServer
	}
	if f.inputs.Server != nil {
		if server := f.inputs.Server(destination); server != "" {
			return server
		}
	}
	if destination.Name == "in-cluster" {
		return argo.InClusterServer
	}
	return cmp.Or(strings.TrimRight(destination.Server, "/"), destination.Name)
}

func (f *finder) isRemote(destination argo.ApplicationDestination) bool {
	return f.serverOf(destination) != argo.InClusterServer
}

func (f *finder) isSameCluster(a, b argo.ApplicationDestination) bool {
	return f.serverOf(a) == f.serverOf(b)
}

func (s *scan) sourceChoosesCluster() bool {
	return s.env.cluster() != (argo.ApplicationDestination{}) || (s.spec.ProjectPerEnvironment && s.env.Name != "")
}

// clusterFor says which cluster the evidence may choose for an app. If it may not have its way, the doubt says so.
func (s *scan) clusterFor(c candidate) (cluster argo.ApplicationDestination, doubt string) {
	wanted := c.deployment.Destination
	wanted.Namespace = ""
	given := s.env.cluster()
	isGiven := s.sourceChoosesCluster()
	switch {
	case !s.isRemote(wanted) || s.isSameCluster(wanted, given):
		return cluster, ""
	case isGiven && s.namesEnvironment(c.deployment) && s.isRemote(given):
		// The owners' name for the environment's cluster need not be the one that it has here.
		return cluster, ""
	case isGiven:
		return cluster, fmt.Sprintf("%s sends it to the cluster %s, and the source chooses another", c.deployment, cmp.Or(wanted.Name, wanted.Server))
	}
	return wanted, ""
}

// evidenceLayer holds the settings that a deployment gives. It comes after the source's defaults, and before any .argocd-app.
func (s *scan) evidenceLayer(d *folder, deployment *evidence.Deployment, cluster argo.ApplicationDestination) *layer {
	var given struct {
		Revision    string                           `json:"revision,omitempty"`
		Destination argo.ApplicationDestination      `json:"destination,omitzero"`
		Helm        *argo.ApplicationSourceHelm      `json:"helm,omitempty"`
		Kustomize   *argo.ApplicationSourceKustomize `json:"kustomize,omitempty"`
		Directory   *argo.ApplicationSourceDirectory `json:"directory,omitempty"`
	}
	source := deployment.Source.DeepCopy()
	given.Destination.Namespace = deployment.Destination.Namespace
	if s.isRemote(cluster) {
		given.Destination.Name = cluster.Name
		given.Destination.Server = cluster.Server
	}
	isUsual := slices.Contains([]string{"HEAD", "main", "master"}, s.normalizeRevision(source.TargetRevision))
	if !isUsual && s.env.Revision == "" && s.spec.Revision == "" {
		given.Revision = source.TargetRevision
	}

	// The versions name programs in the owners' Argo CD.
	switch toolFor(d, deployment) {
	case argo.SourceTypeHelm:
		given.Helm = cmp.Or(source.Helm, &argo.ApplicationSourceHelm{})
		given.Helm.ReleaseName = cmp.Or(given.Helm.ReleaseName, releaseName(deployment.Name))
		given.Helm.Version = ""
	case argo.SourceTypeKustomize:
		given.Kustomize = cmp.Or(source.Kustomize, &argo.ApplicationSourceKustomize{})
		given.Kustomize.Version = ""
	default:
		given.Directory = cmp.Or(source.Directory, &argo.ApplicationSourceDirectory{})
	}

	encoded, _ := json.Marshal(given) // It was decoded from JSON.
	l := &layer{origin: deployment.File, json: encoded}
	l.err = l.decode()
	return l
}

// releaseName is what Argo CD calls the release of an Application that names none.
func releaseName(application string) string {
	const longestRelease = 53
	return application[:min(len(application), longestRelease)]
}

// takenOptions are the sync options that say how a folder must be deployed, or what must not be deleted.
var takenOptions = []string{
	resource.RespectIgnoreDifferences, resource.Replace, resource.SkipDryRunOnMissingResource, resource.NoValidation, resource.PruneLast,
	"Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm",
}

// addOwnersRules adds to an app's own rules, and overrides none.
func addOwnersRules(spec *argo.ApplicationSpec, deployment *evidence.Deployment) {
	for _, rule := range deployment.IgnoreDifferences {
		isKnown := func(other argo.ResourceIgnoreDifferences) bool { return equality.Semantic.DeepEqual(rule, other) }
		if !slices.ContainsFunc(spec.IgnoreDifferences, isKnown) {
			spec.IgnoreDifferences = append(spec.IgnoreDifferences, rule)
		}
	}
	spec.SyncPolicy = cmp.Or(spec.SyncPolicy, &argo.SyncPolicy{})
	for _, option := range deployment.SyncOptions {
		key, _, _ := strings.Cut(option, "=")
		if slices.Contains(takenOptions, option) && resource.Options(spec.SyncPolicy.SyncOptions).Value(key) == "" {
			spec.SyncPolicy.SyncOptions = append(spec.SyncPolicy.SyncOptions, option)
		}
	}
}

// distinguishingOptions are those by which two apps of one folder can make different objects in one namespace.
func distinguishingOptions(app *argo.Application) string {
	switch source := app.Spec.Source; {
	case source.Helm != nil:
		return source.Helm.ReleaseName
	case source.Kustomize != nil:
		return source.Kustomize.NamePrefix + " " + source.Kustomize.NameSuffix
	case source.Directory != nil:
		return source.Directory.Include
	}
	return ""
}

// describeDifferences says where an app that began as a guess differs from the evidence. It is empty if it does not.
func (s *scan) describeDifferences(app *argo.Application, d *folder, deployment *evidence.Deployment) string {
	var differences []string
	note := func(setting, has, wanted string) {
		if wanted != "" && has != wanted {
			differences = append(differences, fmt.Sprintf("the %s is %q, and not %q", setting, has, wanted))
		}
	}
	note("namespace", app.Spec.Destination.Namespace, deployment.Destination.Namespace)
	if s.isRemote(deployment.Destination) {
		note("cluster", s.serverOf(app.Spec.Destination), s.serverOf(deployment.Destination))
	}
	if toolFor(d, deployment) == argo.SourceTypeHelm {
		has := cmp.Or(app.Spec.Source.Helm, &argo.ApplicationSourceHelm{})
		wanted := cmp.Or(deployment.Source.Helm, &argo.ApplicationSourceHelm{})
		note("release name", cmp.Or(has.ReleaseName, releaseName(app.Name)), cmp.Or(wanted.ReleaseName, releaseName(deployment.Name)))
		note("list of values files", otherValueFiles(has), otherValueFiles(wanted))
		inline := func(helm *argo.ApplicationSourceHelm) []any {
			return []any{helm.Parameters, helm.Values, helm.ValuesObject}
		}
		if !equality.Semantic.DeepEqual(inline(has), inline(wanted)) {
			differences = append(differences, "the parameters or inline values are others")
		}
	}
	return strings.Join(differences, "; ")
}

// otherValueFiles leaves out the file that Helm reads in any case.
func otherValueFiles(helm *argo.ApplicationSourceHelm) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(helm.ValueFiles), func(name string) bool { return name == "values.yaml" }), ",")
}

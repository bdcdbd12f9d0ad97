package discovery

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
)

// This file holds the reasons to propose an app that can be told from its own folder.
// variants.go has those that come from its neighbours, and coverage.go those from the evidence around it.

// maxTrialRenders bounds the new charts that one scan renders to see whether they lack a value.
const maxTrialRenders = 50

var (
	scaffoldName = regexp.MustCompile(`(?i)^_|\{\{|^[\d_-]*(templates?|samples?|example|starter)$|` +
		`(^|[-_.])(skeleton|scaffold|scaffolding|boilerplate|cookiecutter)s?$|(^|[-_.])(app|chart|helm|service)[-_.]template$`)
	shelvedName = regexp.MustCompile(`(?i)^_?(archive|archived|archives|deprecated|disabled|graveyard|obsolete|retired|unused)$|` +
		`[-_.](archived|bak|deprecated|disabled|unused)$`)
	missingValue = regexp.MustCompile(`execution error|nil pointer|schema`)
)

func isShelved(name string) bool { return slices.ContainsFunc(segments(name), shelvedName.MatchString) }

// doubtAboutGuess says why a folder that nothing names may not be meant to run. It is empty if nothing speaks against it.
func (s *scan) doubtAboutGuess(c candidate) string {
	for _, name := range segments(c.dir) {
		if scaffoldName.MatchString(name) {
			return "the folder " + name + " looks like a scaffold"
		}
		if shelvedName.MatchString(name) {
			return "the folder " + name + " looks shelved"
		}
	}
	if doubt := s.doubtAboutHeldApps(c, false); doubt != "" || c.tool == argo.SourceTypeHelm {
		return doubt
	}

	for _, name := range s.renderedFiles(c) {
		found := s.traitsOfFile(name)
		switch {
		case found.has(hasHelmRelease | hasFluxPlumbing):
			return name + " is for Flux, and may deploy nothing without it"
		case found.has(isForAnotherTool):
			return name + " is for another deployer or tool"
		case found.has(isEncrypted):
			return name + " is encrypted with SOPS"
		case found.has(hasPlaceholder) && found.has(hasWorkloads):
			return name + " has a placeholder that is yet to be filled in"
		}
	}
	return ""
}

// doubtAboutNamed says why Flotilla may not deploy a folder as its owners do.
func (s *scan) doubtAboutNamed(c candidate) string {
	d := c.deployment
	if doubt := cmp.Or(d.Doubt, s.doubtAboutHeldApps(c, true)); doubt != "" || c.tool == argo.SourceTypeHelm {
		return doubt
	}
	if options := d.Source.Kustomize; d.IsFlux() && c.tool == argo.SourceTypeDirectory && options != nil {
		if len(options.Patches)+len(options.Images)+len(options.Components) > 0 || options.NamePrefix+options.NameSuffix != "" {
			return d.String() + " patches it, and it has no kustomization"
		}
	}

	var all traits
	for _, name := range s.renderedFiles(c) {
		found := s.traitsOfFile(name)
		all |= found
		switch {
		case found.has(isEncrypted):
			return name + " is encrypted with SOPS"
		case found.has(hasVariable) && d.IsFlux() && s.intent.substitutes:
			return name + " has variables that only Flux fills in"
		}
	}
	if all.has(hasFluxPlumbing) && !all.has(hasWorkloads|hasHelmRelease) {
		return "it holds only Flux's own objects"
	}
	return ""
}

// doubtAboutHeldApps is for a folder that holds evidence itself. Deploying it would deploy its folders a second time.
// If the owners deploy it, those for charts and other repositories are no cause for doubt.
func (s *scan) doubtAboutHeldApps(c candidate, isNamed bool) string {
	for _, o := range s.heldOrigins(c) {
		namesFolders := len(o.Gaps) > 0 || slices.ContainsFunc(o.Deployments, func(d evidence.Deployment) bool {
			return s.intent.deployments[d.Source.Path] != nil
		})
		switch {
		case o.Kustomizations > 0 && (namesFolders || !isNamed):
			return "it holds Flux Kustomizations"
		case namesFolders:
			return "it is an app-of-apps, and this source makes apps of the same folders itself"
		case o.Applications > 0 && !isNamed:
			return "it holds Applications, and nothing says that it is meant as an app-of-apps"
		}
	}
	return ""
}

func (s *scan) heldOrigins(c candidate) []*origin {
	if len(s.intent.origins) == 0 {
		return nil
	}
	return s.intent.originsOf(c.folder, s.renderedFiles(c))
}

// isFluxItself is true of the folder that Flux was installed from, and of one that only tells Flux what to deploy.
func (s *scan) isFluxItself(c candidate) bool {
	if slices.Contains(segments(c.path), "flux-system") && c.has("gotk-components.yaml") {
		return true
	}
	holdsKustomizations := slices.ContainsFunc(s.heldOrigins(c), func(o *origin) bool { return o.Kustomizations > 0 })
	isEntryPoint := c.deployment == nil || c.deployment.Name == "flux-system"
	return holdsKustomizations && isEntryPoint
}

// renderedFiles lists the files from which a candidate's objects come.
func (s *scan) renderedFiles(c candidate) []string {
	if c.tool != argo.SourceTypeDirectory {
		// A base may lie outside the scanned folder.
		if inWhole := s.intent.whole.byPath[c.path]; inWhole != nil {
			return s.intent.whole.filesOf(inWhole)
		}
		return s.filesOf(c.folder)
	}
	var options *argo.ApplicationSourceDirectory
	if c.deployment != nil {
		options = c.deployment.Source.Directory
	}
	isLeftOut := func(name string) bool { return path.Dir(name) == c.path && slices.Contains(c.foreign, path.Base(name)) }
	return slices.DeleteFunc(s.directoryFiles(c.folder, options), isLeftOut)
}

// doubtAboutValues renders a chart that may require a value, to see whether it has it.
func (s *scan) doubtAboutValues(c candidate, app *argo.Application) string {
	mayRequire := c.has("values.schema.json") || s.traitsOf(c.folder).has(mayRequireValues)
	if c.tool != argo.SourceTypeHelm || !mayRequire || s.Render == nil || s.trialRenders >= maxTrialRenders {
		return ""
	}
	s.trialRenders++
	rendering := s.Render(argo.ApplicationSource{Path: c.path, Helm: app.Spec.Source.Helm}, app.Name, app.Spec.Destination.Namespace)
	if rendering.Err == nil || !missingValue.MatchString(rendering.Err.Error()) {
		return ""
	}
	// A commit that supplies the value must lift the doubt.
	rendering.Depend()
	return fmt.Sprintf("its chart lacks a value that it requires: %.300s", strings.Join(strings.Fields(rendering.Err.Error()), " "))
}

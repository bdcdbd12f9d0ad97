package discovery

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Evidence and doubts decide how a child begins. They never take one away, nor move
// one that began without them. So the result of a scan depends on the children that exist.

// Existing is the Applications that exist now. Its zero value has none.
type Existing struct {
	// Named finds an Application in the source's namespace, whoever owns it. It must stay usable after the scan.
	Named func(name string) *argo.Application
	// Children are the source's own.
	Children []*argo.Application
}

// existing gives one answer for each name, so that a scan sees no child change under it.
func (f *finder) existing(name string) *argo.Application {
	app, wasAsked := f.seen[name]
	if !wasAsked && f.inputs.Existing.Named != nil {
		app = f.inputs.Existing.Named(name)
		f.seen[name] = app
	}
	return app
}

// standing is how far a folder's Application has come.
type standing uint8

const (
	// unsettled has no Application, or only a proposed one. Nothing of it is deployed, so it may still change freely.
	unsettled standing = iota
	// settledAsGuess was deployed without evidence, and keeps those settings.
	settledAsGuess
	// settledByEvidence follows the evidence, and keeps its settings if that goes.
	settledByEvidence
	// settledByAnother is someone's own Application for the folder, which the source is about to adopt.
	settledByAnother
)

func standingOf(app *argo.Application, at location) standing {
	if app == nil || !slices.ContainsFunc(app.Spec.AllSources(), at.isFolderOf) {
		return unsettled
	}
	owner := metav1.GetControllerOfNoCopy(app)
	isDiscovered := (owner != nil && owner.Kind == v1alpha1.KindAppsSource) || app.Annotations[v1alpha1.AnnotationGuessed] != "" ||
		strings.HasPrefix(app.Annotations[argo.AnnotationAwaitsParent], v1alpha1.KindAppsSource+"/")
	switch {
	case app.Annotations[v1alpha1.AnnotationProposed] != "" && !wasSyncedByHand(app):
		return unsettled
	case app.Annotations[v1alpha1.AnnotationEvidence] != "":
		return settledByEvidence
	case isDiscovered:
		return settledAsGuess
	}
	return settledByAnother
}

// wasSyncedByHand does not count a dry run, a sync of some objects, or one that was refused.
func wasSyncedByHand(app *argo.Application) bool {
	state := app.Status.OperationState
	if state == nil || len(app.Status.History) > 0 {
		return len(app.Status.History) > 0
	}
	if _, wasRefused := state.Operation.InfoNamed(argo.InfoRefused); wasRefused {
		return false
	}
	sync := state.Operation.Sync
	return sync == nil || (!sync.DryRun && len(sync.Resources) == 0)
}

// Assumptions are the standings that a scan's result depends on, by the names of the Applications.
type Assumptions map[string]assumption

type assumption struct {
	at location
	// accepted holds the standings for which the result is the same.
	accepted []standing
}

// Contradicted names an Application that is not as the scan took it to be, such as
// a proposed one that someone has synced. It is empty if there is none.
func (a Assumptions) Contradicted(named func(string) *argo.Application) string {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if !slices.Contains(a[name].accepted, standingOf(named(name), a[name].at)) {
			return name
		}
	}
	return ""
}

// ContradictedByAny is Contradicted for a caller that knows only some of the Applications.
func (a Assumptions) ContradictedByAny(named func(string) *argo.Application) bool {
	for name, assumed := range a {
		if app := named(name); app != nil && !slices.Contains(assumed.accepted, standingOf(app, assumed.at)) {
			return true
		}
	}
	return false
}

// assume always accepts what the scan has seen, since another scan would give the same result.
func (f *finder) assume(name string, at location, accepted ...standing) {
	f.Assumptions[name] = assumption{at: at, accepted: append(accepted, standingOf(f.existing(name), at))}
}

// indexChildren notes, by their folders, the children that have been deployed.
func (f *finder) indexChildren() {
	f.evidenceChildren = map[location][]*argo.Application{}
	f.guessedChildren = map[location]string{}
	byName := func(a, b *argo.Application) int { return strings.Compare(a.Name, b.Name) }
	for _, child := range slices.SortedFunc(slices.Values(f.inputs.Existing.Children), byName) {
		if child.Spec.Source == nil {
			continue
		}
		at := locationOfSource(child.Spec.Source)
		switch standingOf(child, at) {
		case settledByEvidence:
			f.evidenceChildren[at] = append(f.evidenceChildren[at], child)
		case settledAsGuess:
			f.guessedChildren[at] = child.Name
		}
	}
}

// recordedDeployment rebuilds from a child the deployment that it was made from.
func recordedDeployment(child *argo.Application) *evidence.Deployment {
	// The annotation has the form "Application web in argocd/web.yaml".
	object, file, _ := strings.Cut(child.Annotations[v1alpha1.AnnotationEvidence], " in ")
	kind, name, _ := strings.Cut(object, " ")
	return &evidence.Deployment{
		File:              file,
		Kind:              kind,
		Name:              name,
		Source:            *child.Spec.Source.DeepCopy(),
		Destination:       child.Spec.Destination,
		SyncOptions:       resource.OptionsOf(child),
		IgnoreDifferences: child.Spec.IgnoreDifferences,
	}
}

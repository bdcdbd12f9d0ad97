package operate

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// Deployment is one app in one environment.
type Deployment struct {
	// App is the Application's name without its environment.
	App         string `json:"app"`
	Environment string `json:"environment"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	// Revision is the newest one that was deployed. It is empty if there has been none.
	Revision string `json:"revision"`
	// Partial is true if the sync of that revision wrote objects, and did not deploy it in full.
	Partial bool `json:"partial,omitempty"`
	// Images are those of its workloads, when they last matched their manifests.
	Images []string                  `json:"images"`
	Sync   v1alpha1.SyncStatusCode   `json:"sync"`
	Health v1alpha1.HealthStatusCode `json:"health"`
	// Follows names the Application that proves its commits, if any.
	Follows string `json:"follows,omitempty"`
	// Behind is the newer revision that it has yet to run, or "removal". It is empty if none is known.
	Behind string `json:"behind,omitempty"`
	// Reason says what it waits for, or what is wrong.
	Reason string `json:"reason,omitempty"`
}

// Deployments lists the apps that have an environment, each beside its namesakes. With a parent, it lists only its children.
func Deployments(apps []*v1alpha1.Application, parent types.UID) []Deployment {
	var all []Deployment
	for _, app := range apps {
		environment := app.Labels[flotilla.LabelEnvironment]
		if environment == "" || (parent != "" && newEntry(v1alpha1.KindApplication, app).parentUID != parent) {
			continue
		}
		all = append(all, Deployment{
			App:         promotion.Stem(app.Name, environment),
			Environment: environment,
			Namespace:   app.Namespace,
			Name:        app.Name,
			Revision:    runningRevision(app),
			Partial:     PartialSync(app) != nil,
			Images:      append([]string{}, app.Status.Summary.Images...),
			Sync:        SyncStatus(app),
			Health:      Health(app),
			Follows:     promotion.LeaderOf(app),
			Behind:      newerRevision(app),
			Reason:      Reason(app),
		})
	}
	steps := stepsFromGit(all)
	slices.SortFunc(all, func(a, b Deployment) int {
		return cmp.Or(
			cmp.Compare(a.App, b.App),
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(steps[a.Environment], steps[b.Environment]),
			cmp.Compare(a.Environment, b.Environment),
		)
	})
	return all
}

// stepsFromGit counts, for each environment, those that a commit passes before it.
func stepsFromGit(all []Deployment) map[string]int {
	leaders := map[types.NamespacedName]string{}
	for _, d := range all {
		leaders[types.NamespacedName{Namespace: d.Namespace, Name: d.Name}] = d.Follows
	}
	steps := map[string]int{}
	for _, d := range all {
		count := 0
		for leader := d.Follows; leader != "" && count < maxLeaders; count++ {
			leader = leaders[types.NamespacedName{Namespace: d.Namespace, Name: leader}]
		}
		steps[d.Environment] = max(steps[d.Environment], count)
	}
	return steps
}

func newerRevision(app *v1alpha1.Application) string {
	record := promotion.Read(app)
	switch {
	case app.Annotations[flotilla.AnnotationLeaving] != "":
		return "removal"
	case len(record.Waiting) > 0:
		return ShortRevisions(record.Waiting[len(record.Waiting)-1].Revision, nil)
	case Revision(app) != runningRevision(app):
		return Revision(app)
	}
	return ""
}

// runningRevision is the newest one of which the cluster has objects.
func runningRevision(app *v1alpha1.Application) string {
	history := app.Status.History
	partial := PartialSync(app)
	switch {
	case app.Status.Sync.Status == v1alpha1.SyncStatusSynced:
		return Revision(app)
	case partial != nil:
		return ShortRevisions(partial.Revision, partial.Revisions)
	case len(history) == 0:
		return ""
	}
	last := history[len(history)-1]
	return ShortRevisions(last.Revision, last.Revisions)
}

// PartialSync is the result of the last sync, if that wrote objects of a new revision and did not deploy it in full:
// it failed, still runs, or was of chosen objects. It is nil for an app that is Synced.
func PartialSync(app *v1alpha1.Application) *v1alpha1.SyncOperationResult {
	state := app.Status.OperationState
	if app.Status.Sync.Status == v1alpha1.SyncStatusSynced || state == nil || state.SyncResult == nil {
		return nil
	}
	request := cmp.Or(state.Operation.Sync, &v1alpha1.SyncOperation{})
	// Self-heal chooses objects too, of a revision that is deployed already.
	isSelective := len(request.Resources) > 0 && !state.Operation.InitiatedBy.Automated
	if request.DryRun || (state.Phase == v1alpha1.OperationSucceeded && !isSelective) {
		return nil
	}

	result := state.SyncResult
	revisions := v1alpha1.RevisionList(result.Revision, result.Revisions)
	if len(revisions) == 0 || !slices.ContainsFunc(result.Resources, wasWritten) {
		return nil
	}
	if history := app.Status.History; len(history) > 0 {
		last := history[len(history)-1]
		isSameSource := equality.Semantic.DeepEqual(v1alpha1.SourceList(last.Source, last.Sources), v1alpha1.SourceList(result.Source, result.Sources))
		if isSameSource && slices.Equal(revisions, v1alpha1.RevisionList(last.Revision, last.Revisions)) {
			return nil
		}
	}
	return result
}

func wasWritten(result v1alpha1.ResourceResult) bool {
	return result.HookType == "" && (result.Status == v1alpha1.ResultSynced || result.Status == v1alpha1.ResultPruned)
}

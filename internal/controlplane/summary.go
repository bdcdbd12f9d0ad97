package controlplane

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/intern"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// The cache holds only a summary of an app that another replica serves: its metadata, its spec,
// and as much of its status as a parent, a follower or a dependent app reads.

// summaryMark is put in the field selfLink, which the API server never sets and no patch carries.
const summaryMark = "summary"

// These stand for any history and any ordinary objects, of which a parent asks only whether there are some.
var (
	someHistory   = []v1alpha1.RevisionHistory{{}}
	someResources = []v1alpha1.ResourceStatus{{}}
)

var sharedStates intern.Values[*v1alpha1.OperationState]

// IsSummary reports whether an app lacks a part of its status. It must not be reconciled then.
func IsSummary(app *v1alpha1.Application) bool { return app.GetSelfLink() == summaryMark }

func summarize(app *v1alpha1.Application) {
	app.SetSelfLink(summaryMark)
	delete(app.Annotations, v1alpha1.AnnotationMemo)
	if len(app.Annotations) == 0 {
		app.Annotations = nil
	}

	whole := app.Status
	app.Status = v1alpha1.ApplicationStatus{Health: whole.Health, Conditions: whole.Conditions, Resources: notableResources(whole.Resources)}
	// The replica that takes it over tells from this whether it has been restored.
	app.Status.ReconciledAt = whole.ReconciledAt
	app.Status.Sync = v1alpha1.SyncStatus{Status: whole.Sync.Status, Revision: whole.Sync.Revision, Revisions: whole.Sync.Revisions}
	if len(whole.History) > 0 {
		app.Status.History = someHistory
	}
	if state := whole.OperationState; state != nil {
		brief := &v1alpha1.OperationState{Phase: state.Phase}
		// Until there is a history, the request tells whether a person has accepted a proposed app.
		if len(whole.History) == 0 {
			brief.Operation = state.Operation
		}
		app.Status.OperationState = sharedStates.Value(string(state.Phase), brief)
	}
}

// notableResources keeps the first object of each kind that makes apps or holds data.
func notableResources(all []v1alpha1.ResourceStatus) []v1alpha1.ResourceStatus {
	var kept []v1alpha1.ResourceStatus
	for _, entry := range all {
		kind := schema.GroupKind{Group: entry.Group, Kind: entry.Kind}
		isKept := slices.ContainsFunc(kept, func(other v1alpha1.ResourceStatus) bool {
			return other.Group == entry.Group && other.Kind == entry.Kind
		})
		if !isKept && (resource.MakesApps(kind) || resource.HoldsData(kind)) {
			entry.Health = nil
			kept = append(kept, entry)
		}
	}
	if kept == nil && len(all) > 0 {
		return someResources
	}
	return kept
}

// ReadsReports reports whether a parent, which may be nil, needs more than the summaries of its children in other replicas.
func (p *Plane) ReadsReports(parent client.Object) bool {
	return parent != nil && (commitstatus.IsWanted(parent) || len(p.Describe(parent).Steps) > 0)
}

package ui

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/access"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// details has only part of the spec, since the rest may hold values and credentials.
type details struct {
	Sources   []sourceInfo `json:"sources"`
	Namespace string       `json:"namespace"`
	// Policy is nil for an app that is synced by hand.
	Policy *v1alpha1.SyncPolicyAutomated `json:"policy"`
	// Compared has the revisions that the controller last compared the cluster with. Spec changes whenever the spec does.
	Compared   []string                        `json:"compared"`
	Spec       string                          `json:"spec"`
	Conditions []v1alpha1.ApplicationCondition `json:"conditions"`
	LastSync   *lastSync                       `json:"lastSync"`
	History    []pastSync                      `json:"history"`
	// AwaitsConfirmation is true while a sync waits at Prune=confirm.
	AwaitsConfirmation bool `json:"awaitsConfirmation"`
	// MayOperate and MayFreeze only decide which buttons are offered. Kubernetes decides what happens.
	MayOperate bool `json:"mayOperate"`
	MayFreeze  bool `json:"mayFreeze"`
}

type sourceInfo struct {
	Repository string `json:"repository"`
	Path       string `json:"path"`
	Revision   string `json:"revision"`
}

type lastSync struct {
	Phase     v1alpha1.OperationPhase   `json:"phase"`
	Message   string                    `json:"message"`
	StartedAt metav1.Time               `json:"startedAt"`
	By        string                    `json:"by"`
	DryRun    bool                      `json:"dryRun"`
	Revision  string                    `json:"revision"`
	Results   []v1alpha1.ResourceResult `json:"results"`
}

type pastSync struct {
	ID       int64       `json:"id"`
	At       metav1.Time `json:"at"`
	Revision string      `json:"revision"`
	By       string      `json:"by"`
	Author   string      `json:"author,omitempty"`
	Subject  string      `json:"subject,omitempty"`
}

func (s *server) details(r appRequest) (any, error) {
	ctx, app := r.Context(), r.app
	// A pin that cannot be read is among the conditions.
	running, _ := promotion.Running(app)
	d := details{
		Namespace:          running.Spec.Destination.Namespace,
		Policy:             app.Spec.Automated(),
		Compared:           comparedRevisions(app),
		Spec:               digestOf(running.Spec),
		Conditions:         app.Status.Conditions,
		LastSync:           describeLastSync(app.Status.OperationState),
		AwaitsConfirmation: len(operate.AwaitingConfirmation(app)) > 0,
	}
	for _, source := range running.Spec.AllSources() {
		d.Sources = append(d.Sources, sourceInfo{
			Repository: settings.DisplayURL(source.RepoURL),
			Path:       cmp.Or(source.Chart, source.Path),
			Revision:   cmp.Or(source.TargetRevision, "HEAD"),
		})
	}
	for _, entry := range slices.Backward(operate.History(app)) {
		past := pastSync{ID: entry.ID, At: entry.DeployedAt, Revision: operate.ShortRevisions(entry.Revision, entry.Revisions), By: entry.By()}
		past.Author, past.Subject = entry.AuthorsAndSubjects()
		d.History = append(d.History, past)
	}

	options, err := s.Inspect(app)
	if err != nil {
		return nil, err
	}
	d.MayOperate, err = r.viewer.mayPatch(ctx, v1alpha1.KindApplication, app.Namespace, app.Name)
	if err != nil {
		return nil, err
	}
	d.MayFreeze, err = r.viewer.mayPatch(ctx, v1alpha1.KindAppProject, options.ControlPlane, app.Spec.ProjectName())
	return d, err
}

func (v *viewer) mayPatch(ctx context.Context, kind, namespace, name string) (bool, error) {
	return access.May(ctx, v.client.Core, "patch", access.Scope{Resource: operate.ResourceOf(kind), Namespace: namespace}, name)
}

func describeLastSync(state *v1alpha1.OperationState) *lastSync {
	if state == nil {
		return nil
	}
	last := &lastSync{
		Phase:     state.Phase,
		Message:   state.Message,
		StartedAt: state.StartedAt,
		By:        cmp.Or(state.Operation.InitiatedBy.Username, "someone"),
		DryRun:    state.Operation.Sync != nil && state.Operation.Sync.DryRun,
	}
	if state.Operation.InitiatedBy.Automated {
		last.By = "automation"
	}
	if result := state.SyncResult; result != nil {
		last.Revision = operate.ShortRevisions(result.Revision, result.Revisions)
		last.Results = result.Resources
	}
	return last
}

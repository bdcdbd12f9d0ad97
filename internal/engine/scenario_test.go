package engine

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// scenario takes one app through commits and syncs, as its reconciler would.
// It starts automated, with prune and without selfHeal, never synced, and with one object that differs.
type scenario struct {
	t   *testing.T
	app *v1alpha1.Application
	// revision and output are the newest commit, and the digest of what it renders.
	revision, output string
	comparison       *Comparison
	heals            Heals
	obstacles        fixedObstacles
	now              time.Time
}

func newScenario(t *testing.T) *scenario {
	app := &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{
		Source:      &v1alpha1.ApplicationSource{RepoURL: "https://git.test/shop", Path: "web"},
		Destination: v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer, Namespace: "shop"},
		SyncPolicy:  &v1alpha1.SyncPolicy{Automated: &v1alpha1.SyncPolicyAutomated{Prune: true}},
	}}
	comparison := comparisonOf(object(differs, "Deployment", "web"))
	return &scenario{t: t, app: app, revision: "commit-1", output: "output-1", comparison: comparison, now: time.Now()}
}

func has(items ...*item) event { return func(s *scenario) { s.comparison = comparisonOf(items...) } }

func commitToTheApp(s *scenario) {
	s.revision += "+"
	s.output += "+"
}

func commitElsewhere(s *scenario) { s.revision += "+" }

func renderBreaks(s *scenario) {
	s.output = ""
	s.comparison = nil
}

func selfHeal(s *scenario) { s.app.Spec.SyncPolicy.Automated.SelfHeal = true }

func manual(s *scenario) { s.app.Spec.SyncPolicy.Automated = nil }

func (s *scenario) admitted() *admission.App {
	return &admission.App{
		Application: s.app,
		Cluster:     settings.Cluster{Server: s.app.Spec.Destination.Server},
		Settings:    settings.New("argocd", nil, nil),
	}
}

func (s *scenario) inputs() Inputs {
	rendered := Rendered{Revisions: []string{s.revision}, Target: &desired.Target{Digest: s.output}}
	return InputsOf(s.admitted(), s.app.Spec.AllSources(), rendered)
}

// operation first takes the app through its stored form, as a restart would.
func (s *scenario) operation() Operation {
	encoded, err := json.Marshal(s.app)
	require.NoError(s.t, err)
	*s.app = v1alpha1.Application{}
	require.NoError(s.t, json.Unmarshal(encoded, s.app))
	return OperationOf(s.app)
}

func (s *scenario) situation() Situation {
	s.operation()
	RecordOldDestination(s.admitted())
	s.app.Status.Sync.ComparedTo.Destination = s.app.Spec.Destination
	return Situation{
		App:        s.app,
		Instance:   instance,
		Inputs:     s.inputs(),
		Revisions:  []string{s.revision},
		Comparison: s.comparison,
		Last:       LastAttempt(s.app),
		Heals:      s.heals,
		Obstacles:  s.obstacles,
		Now:        s.now,
	}
}

func (s *scenario) decide() Decision { return Decide(s.situation()) }

func personAsks(sync v1alpha1.SyncOperation) event {
	return func(s *scenario) {
		s.app.Operation = &v1alpha1.Operation{Sync: &sync, InitiatedBy: v1alpha1.OperationInitiator{Username: "ada"}}
	}
}

var (
	asksForSync      = personAsks(v1alpha1.SyncOperation{})
	asksForDryRun    = personAsks(v1alpha1.SyncOperation{DryRun: true})
	asksForOneObject = personAsks(v1alpha1.SyncOperation{Resources: []v1alpha1.SyncOperationResource{{Kind: "Secret", Name: "login"}}})
)

func tryFails(s *scenario) { s.operation().fail("the PreSync hook failed") }

func syncIsAbandoned(s *scenario) {
	s.operation().Abandon(v1alpha1.OperationError, "the project refuses it")
}

func requestIsRemoved(s *scenario) { s.app.Operation = nil }

// syncStarts begins the operation that is due.
func syncStarts(s *scenario) {
	s.t.Helper()
	decision := s.decide()
	require.Equal(s.t, Start, decision.Action, decision.Message)
	s.app.Operation = decision.Request
	s.heals = decision.Heals
	s.operation().Start(s.inputs(), s.app.Spec.AllSources(), []string{s.revision})
}

func syncSucceeds(s *scenario) {
	s.t.Helper()
	syncStarts(s)
	s.operation().succeed("successfully synced")
}

// syncFails starts the operation that is due, and fails all its tries.
func syncFails(s *scenario) {
	s.t.Helper()
	syncStarts(s)
	tryFails(s)
	for s.operation().State() == AwaitingRetry {
		s.operation().Retry()
		tryFails(s)
	}
}

type fixedObstacles struct {
	freeze, window, dependency, clash string
	ownsObjects, siblingsPending      bool
}

func (o fixedObstacles) Freeze() (string, time.Time) { return o.freeze, noon }
func (o fixedObstacles) Window() (string, time.Time) { return o.window, noon }
func (o fixedObstacles) Dependency() string          { return o.dependency }
func (o fixedObstacles) OwnsObjects() bool           { return o.ownsObjects }
func (o fixedObstacles) Siblings() (bool, string)    { return !o.siblingsPending, o.clash }

// The summaries of decisions that start something.
const (
	wholeSync     = "a whole sync"
	selectiveSync = "a selective sync"
)

// summary is the kind of sync for Start, the reason for Wait, and otherwise the action.
func summary(decision Decision) any {
	switch {
	case decision.Action == Wait:
		return decision.Reason
	case decision.Action != Start:
		return decision.Action
	case len(decision.Request.Sync.Resources) > 0:
		return selectiveSync
	}
	return wholeSync
}

// event is something that happens to the app of a scenario.
type event func(*scenario)

type events []event

func scenarioAfter(t *testing.T, happened events) *scenario {
	s := newScenario(t)
	for _, happen := range happened {
		happen(s)
	}
	return s
}

type decisionCases map[string]struct {
	events events
	want   any
}

func (cases decisionCases) run(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, summary(scenarioAfter(t, c.events).decide()))
		})
	}
}

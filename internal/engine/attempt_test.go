package engine

import (
	"testing"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestDryRunOrSelectiveSyncIsNeverTheLastAttempt(t *testing.T) {
	for name, asks := range map[string]event{"a dry run": asksForDryRun, "a selective sync": asksForOneObject} {
		t.Run(name, decisionCases{
			"it does not clear a failure":       {events{selfHeal, syncFails, asks, syncSucceeds}, LastSyncFailed},
			"nor do two":                        {events{selfHeal, syncFails, asks, syncSucceeds, asks, syncSucceeds}, LastSyncFailed},
			"nor does one that is abandoned":    {events{selfHeal, syncFails, asks, syncStarts, syncIsAbandoned}, LastSyncFailed},
			"a new commit still tries again":    {events{syncFails, asks, syncSucceeds, commitToTheApp}, wholeSync},
			"it is not the first sync":          {events{asks, syncSucceeds}, wholeSync},
			"it is not the sync of a commit":    {events{syncSucceeds, commitToTheApp, asks, syncSucceeds}, wholeSync},
			"it is not the sync of a move":      {events{syncSucceeds, namespaceChanges, asks, syncSucceeds}, wholeSync},
			"its failure does not stop healing": {events{selfHeal, syncSucceeds, asks, syncFails}, selectiveSync},
			"it is no reason to undo drift":     {events{syncSucceeds, asks, syncSucceeds}, Rest},
		}.run)
	}
}

func TestSyncWhoseSourcesDidNotRenderIsNoAttempt(t *testing.T) {
	endsAtOnce := func(s *scenario) {
		s.operation().Start(Inputs{}, s.app.Spec.AllSources(), []string{"no-such-branch"})
		syncIsAbandoned(s)
	}
	decisionCases{
		"it does not clear a failure":   {events{syncFails, asksForSync, endsAtOnce}, LastSyncFailed},
		"it is no reason to undo drift": {events{syncSucceeds, asksForSync, endsAtOnce}, Rest},
	}.run(t)
}

// storedEarlier gives the app a sync of its current commit, as another program stored it.
func storedEarlier(phase v1alpha1.OperationPhase, operation v1alpha1.Operation, info ...v1alpha1.Info) event {
	return func(s *scenario) {
		state := &v1alpha1.OperationState{
			Operation:  *operation.DeepCopy(),
			Phase:      phase,
			SyncResult: &v1alpha1.SyncOperationResult{Source: s.app.Spec.Source, Revision: s.revision},
		}
		state.Operation.Info = info
		s.app.Status.OperationState = state
		s.app.Status.Sync.ComparedTo.Destination = s.app.Spec.Destination
		if !phase.Completed() {
			s.app.Operation = operation.DeepCopy()
		}
	}
}

func historyHasTheCommit(s *scenario) {
	s.app.Status.History = []v1alpha1.RevisionHistory{{Revision: s.revision}}
}

var (
	automatedOperation = v1alpha1.Operation{
		Sync:        &v1alpha1.SyncOperation{Revision: "commit-1"},
		InitiatedBy: v1alpha1.OperationInitiator{Automated: true},
	}
	healOperation = v1alpha1.Operation{
		Sync:        &v1alpha1.SyncOperation{Resources: []v1alpha1.SyncOperationResource{{Kind: "Deployment", Name: "web"}}},
		InitiatedBy: v1alpha1.OperationInitiator{Automated: true},
	}
	dryRunOperation = v1alpha1.Operation{Sync: &v1alpha1.SyncOperation{DryRun: true}}
)

func TestStatesOfFormatVersion1(t *testing.T) {
	version1 := func(phase v1alpha1.OperationPhase, operation v1alpha1.Operation, attempt string) event {
		target := v1alpha1.Info{Name: "flotilla.dev/target", Value: "output-1"}
		return storedEarlier(phase, operation, target, v1alpha1.Info{Name: "flotilla.dev/attempt", Value: attempt})
	}
	succeeded := version1(v1alpha1.OperationSucceeded, automatedOperation, "output-1")
	failed := version1(v1alpha1.OperationFailed, automatedOperation, "output-1")
	abandoned := version1(v1alpha1.OperationFailed, automatedOperation, "none")
	running := version1(v1alpha1.OperationRunning, automatedOperation, "output-1")
	healed := version1(v1alpha1.OperationSucceeded, healOperation, "output-1")
	dryRun := version1(v1alpha1.OperationSucceeded, dryRunOperation, "output-1")
	onlyADryRun := version1(v1alpha1.OperationSucceeded, dryRunOperation, "none")

	decisionCases{
		"a success is not repeated":             {events{succeeded}, Rest},
		"a success, and drift with selfHeal":    {events{succeeded, selfHeal}, selectiveSync},
		"a success, and a commit":               {events{succeeded, commitToTheApp}, wholeSync},
		"a success, and a new namespace":        {events{succeeded, namespaceChanges}, wholeSync},
		"a success, a dry run, and then a move": {events{succeeded, asksForDryRun, syncSucceeds, namespaceChanges}, wholeSync},
		"a failure is not repeated":             {events{failed, selfHeal}, LastSyncFailed},
		"a failure, and a new dry run":          {events{failed, selfHeal, asksForDryRun, syncSucceeds}, LastSyncFailed},
		"an abandoned sync starts again":        {events{abandoned}, wholeSync},
		"a running sync goes on":                {events{running}, Resume},
		"a running sync, and a new namespace":   {events{running, namespaceChanges}, Replace},
		"a heal stands for a success":           {events{healed, selfHeal}, selectiveSync},
		"a heal, and a new namespace":           {events{healed, namespaceChanges}, wholeSync},
		"a dry run after a success":             {events{historyHasTheCommit, dryRun, selfHeal}, selectiveSync},
		"a dry run that hides a failure":        {events{dryRun, selfHeal}, LastSyncFailed},
		"a dry run before any sync":             {events{onlyADryRun}, wholeSync},
	}.run(t)
}

func TestStatesOfArgoCD(t *testing.T) {
	succeeded := storedEarlier(v1alpha1.OperationSucceeded, automatedOperation)
	decisionCases{
		"a success is not repeated":      {events{succeeded}, Rest},
		"a success, and a commit":        {events{succeeded, commitToTheApp}, wholeSync},
		"a success, and a new namespace": {events{succeeded, namespaceChanges}, wholeSync},
		"a failure is not repeated":      {events{storedEarlier(v1alpha1.OperationFailed, automatedOperation), selfHeal}, LastSyncFailed},
		"a running sync goes on":         {events{storedEarlier(v1alpha1.OperationRunning, automatedOperation)}, Resume},
	}.run(t)
}

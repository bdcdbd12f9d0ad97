package engine

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
)

// This file reads the operations that Argo CD and format version 1 have stored.

// inferAttempt is for a dry run or a selective sync that Argo CD or format version 1
// stored. Those replaced the outcome of the attempt before them with their own.
func inferAttempt(app *v1alpha1.Application) *Attempt {
	state := app.Status.OperationState
	attempt := attemptOf(state)
	if attempt.Outcome == Abandoned {
		return nil
	}
	attempt.Output = info(state, infoAttempt)

	// Self-heal follows only a success. Otherwise the history shows whether this revision was ever deployed.
	isSelfHeal := state.Operation.InitiatedBy.Automated
	revisions := v1alpha1.RevisionList(state.SyncResult.Revision, state.SyncResult.Revisions)
	history := app.Status.History
	wasDeployed := len(history) > 0 && slices.Equal(revisions, revisionsOf(history[len(history)-1]))
	if isSelfHeal || wasDeployed {
		attempt.Outcome = Succeeded
		attempt.Message = ""
	} else {
		attempt.Outcome = Failed
		attempt.Message = "the history has no whole sync of this revision"
	}
	return attempt
}

func revisionsOf(entry v1alpha1.RevisionHistory) []string {
	return v1alpha1.RevisionList(entry.Revision, entry.Revisions)
}

// RecordOldDestination migrates a state of Argo CD or of format version 1, which does not say
// where its sync deployed to. That is noted when the destination first changes, from
// status.sync.comparedTo, so call this before that field is brought up to date.
func RecordOldDestination(app *admission.App) {
	state := app.Status.OperationState
	before := app.Status.Sync.ComparedTo.Destination
	if state == nil || before == app.Spec.Destination || before == (v1alpha1.ApplicationDestination{}) {
		return
	}
	// A cluster that is no longer registered gives an empty address, which differs from the new one as it should.
	cluster, _ := app.Settings.Cluster(before)
	digest := destinationDigest(cluster.Server, before.Namespace)
	if info(state, infoDestination) == "" {
		setInfo(state, infoDestination, digest)
	}
	carried := LastAttempt(app.Application)
	if carried != nil && carried.Destination == "" {
		carried.Destination = digest
		carryAttempt(state, carried)
	}
}

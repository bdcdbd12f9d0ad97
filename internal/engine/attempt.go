package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Inputs are what a sync deploys, as digests.
type Inputs struct {
	// Output stands for the rendered objects. It is empty if they could not be rendered, or if Argo CD made the sync.
	Output string `json:"output,omitempty"`
	// Destination stands for the cluster and the namespace. It is empty for a sync of format version 1.
	Destination string `json:"destination,omitempty"`
	// Revision stands for the sources and their commits.
	Revision string `json:"revision,omitempty"`
	// NamespaceMetadata stands for managedNamespaceMetadata. It is empty if the app manages none.
	NamespaceMetadata string `json:"namespaceMetadata,omitempty"`
}

// InputsOf digests what a render of some sources would deploy.
func InputsOf(app *admission.App, sources []v1alpha1.ApplicationSource, rendered Rendered) Inputs {
	inputs := Inputs{
		Destination:       destinationDigest(app.Cluster.Server, app.Spec.Destination.Namespace),
		Revision:          revisionDigest(sources, rendered.Revisions),
		NamespaceMetadata: metadataDigest(managedNamespaceMetadata(app.Application)),
	}
	if rendered.Target != nil {
		inputs.Output = rendered.Target.Digest
	}
	return inputs
}

// deploysTheSame reports whether a sync of these inputs puts the same objects in the same place as one of the current inputs.
func (i Inputs) deploysTheSame(current Inputs) bool {
	return i.Output == current.Output && (i.Destination == "" || i.Destination == current.Destination)
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	Unfinished Outcome = "Unfinished"
	Succeeded  Outcome = "Succeeded"
	Failed     Outcome = "Failed"
	// Abandoned was cut short through no fault of its inputs, and says nothing about them.
	Abandoned Outcome = "Abandoned"
)

// Attempt is a real sync: one that was to deploy the whole app, with its hooks.
// A dry run or a selective sync is never one, and only carries the last one along in its state.
type Attempt struct {
	Inputs
	Outcome Outcome `json:"outcome"`
	// Message says why it failed.
	Message string `json:"message,omitempty"`
}

// covers reports whether the current inputs have been tried. The Attempt may be nil.
func (a *Attempt) covers(current Inputs) bool {
	switch {
	case a == nil || a.Outcome == Abandoned || a.missesNamespaceMetadata(current):
		return false
	case a.Output == "":
		return a.Revision == current.Revision && (a.Destination == "" || a.Destination == current.Destination)
	case !a.deploysTheSame(current):
		return false
	}
	// A commit that leaves the output alone is no reason to undo edits, but it is a reason to try a failure again.
	return a.Outcome == Succeeded || a.Revision == current.Revision
}

// missesNamespaceMetadata reports whether managedNamespaceMetadata is yet to be applied. The Attempt may be nil.
func (a *Attempt) missesNamespaceMetadata(current Inputs) bool {
	return current.NamespaceMetadata != "" && (a == nil || a.NamespaceMetadata != current.NamespaceMetadata)
}

// LastAttempt reads an app's last real attempt from its status. It is nil if there has been none.
func LastAttempt(app *v1alpha1.Application) *Attempt {
	state := app.Status.OperationState
	if state == nil || state.SyncResult == nil {
		return nil
	}
	if carried := info(state, infoLastAttempt); carried != "" {
		var attempt *Attempt
		if json.Unmarshal([]byte(carried), &attempt) != nil {
			return nil
		}
		return attempt
	}
	if isPartial(&state.Operation) {
		return inferAttempt(app)
	}
	return attemptOf(state)
}

// attemptOf describes the operation in a state, whether or not it was a real attempt.
func attemptOf(state *v1alpha1.OperationState) *Attempt {
	result := state.SyncResult
	attempt := &Attempt{Inputs: Inputs{
		Output:            info(state, infoTarget),
		Destination:       info(state, infoDestination),
		Revision:          revisionDigest(v1alpha1.SourceList(result.Source, result.Sources), v1alpha1.RevisionList(result.Revision, result.Revisions)),
		NamespaceMetadata: metadataDigest(result.ManagedNamespaceMetadata),
	}}
	switch {
	case info(state, infoAttempt) == noAttempt:
		attempt.Outcome = Abandoned
	case state.Phase == v1alpha1.OperationSucceeded:
		attempt.Outcome = Succeeded
	case state.Phase.Completed():
		attempt.Outcome = Failed
		attempt.Message = state.Message
	default:
		attempt.Outcome = Unfinished
	}
	return attempt
}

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

// carryAttempt marks an operation as no real attempt, and keeps the last real one, which may be nil.
func carryAttempt(state *v1alpha1.OperationState, last *Attempt) {
	encoded, _ := json.Marshal(last) // Strings always encode.
	setInfo(state, infoLastAttempt, string(encoded))
}

func isPartial(operation *v1alpha1.Operation) bool {
	return operation.Sync != nil && (operation.Sync.DryRun || len(operation.Sync.Resources) > 0)
}

func managedNamespaceMetadata(app *v1alpha1.Application) *v1alpha1.ManagedNamespaceMetadata {
	if !resource.OptionsOf(app).Has(resource.CreateNamespace) {
		return nil
	}
	return app.Spec.SyncPolicy.ManagedNamespaceMetadata
}

func metadataDigest(metadata *v1alpha1.ManagedNamespaceMetadata) string {
	if metadata == nil {
		return ""
	}
	return shortDigest(metadata)
}

func destinationDigest(server, namespace string) string { return shortDigest(server, namespace) }

func revisionDigest(sources []v1alpha1.ApplicationSource, revisions []string) string {
	return shortDigest(sources, revisions)
}

func shortDigest(values ...any) string {
	encoded, _ := json.Marshal(values) // They were decoded from JSON.
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%x", sum[:6])
}

package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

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
	return Inputs{
		Output:            rendered.Output(),
		Destination:       destinationDigest(app.Cluster.Server, app.Spec.Destination.Namespace),
		Revision:          revisionDigest(sources, rendered.Revisions),
		NamespaceMetadata: metadataDigest(managedNamespaceMetadata(app.Application)),
	}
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
	// Superseded succeeded, but the cluster has since come to match other inputs with no sync.
	Superseded Outcome = "Superseded"
)

// Attempt is a real sync: one that was to deploy the whole app, with its hooks.
// A dry run or a selective sync is never one, and only carries the last one along in its state.
type Attempt struct {
	Inputs
	Outcome Outcome `json:"outcome"`
	// Message says why it failed.
	Message string `json:"message,omitempty"`
	// MissingKinds are the kinds that it failed for lack of, as kindName spells them.
	MissingKinds []string `json:"missingKinds,omitempty"`
}

// WasOf reports whether the attempt was of the sources and revisions in an entry of the history.
func (a *Attempt) WasOf(entry v1alpha1.RevisionHistory) bool {
	return a.Revision == revisionDigest(v1alpha1.SourceList(entry.Source, entry.Sources), v1alpha1.RevisionList(entry.Revision, entry.Revisions))
}

func kindName(kind schema.GroupVersionKind) string {
	return kind.GroupVersion().String() + "/" + kind.Kind
}

func missingKinds(state *v1alpha1.OperationState) []string {
	return slices.Collect(strings.FieldsSeq(info(state, infoMissingKinds)))
}

// LacksKinds reports whether an operation has failed for lack of a kind, which another app may be about to install.
func LacksKinds(state *v1alpha1.OperationState) bool { return len(missingKinds(state)) > 0 }

func noteMissingKind(state *v1alpha1.OperationState, kind schema.GroupVersionKind) {
	kinds := missingKinds(state)
	if !slices.Contains(kinds, kindName(kind)) {
		setInfo(state, infoMissingKinds, strings.Join(append(kinds, kindName(kind)), " "))
	}
}

// covers reports whether the current inputs have been tried. The Attempt may be nil.
func (a *Attempt) covers(current Inputs) bool {
	switch {
	case a == nil || a.Outcome == Abandoned || a.Outcome == Superseded || a.missesNamespaceMetadata(current):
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
		attempt.MissingKinds = missingKinds(state)
	default:
		attempt.Outcome = Unfinished
	}
	return attempt
}

// supersede is for an app that is Synced. If that is on other inputs than those of its last
// success, as after a hotfix that was then committed, a revert to those is a change to deploy, and no drift.
func supersede(app *v1alpha1.Application, current Inputs) {
	last := LastAttempt(app)
	if last != nil && last.Outcome == Succeeded && last.Output != "" && !last.deploysTheSame(current) {
		last.Outcome = Superseded
		carryAttempt(app.Status.OperationState, last)
	}
}

// carryAttempt marks an operation as no real attempt, and keeps the last real one, which may be nil.
func carryAttempt(state *v1alpha1.OperationState, last *Attempt) {
	encoded, _ := json.Marshal(last) // Strings always encode.
	setInfo(state, infoLastAttempt, string(encoded))
}

// GaveWay reports whether an operation was ended for another's sake, and not by a fault of its own.
func GaveWay(state *v1alpha1.OperationState) bool {
	return state.Phase == v1alpha1.OperationFailed && info(state, infoAttempt) == noAttempt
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

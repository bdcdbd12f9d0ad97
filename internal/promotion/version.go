package promotion

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Settings are the parts of a spec that say what is deployed. A commit can change them, so they are promoted with it.
// The other parts say who may deploy and how, and apply at once.
type Settings struct {
	Source            argo.ApplicationSource           `json:"source,omitzero"`
	Destination       argo.ApplicationDestination      `json:"destination,omitzero"`
	IgnoreDifferences []argo.ResourceIgnoreDifferences `json:"ignoreDifferences,omitempty"`
	NamespaceMetadata *argo.ManagedNamespaceMetadata   `json:"managedNamespaceMetadata,omitempty"`
}

// SettingsOf takes them from a spec.
func SettingsOf(spec *argo.ApplicationSpec) Settings {
	settings := Settings{Destination: spec.Destination, IgnoreDifferences: spec.IgnoreDifferences}
	if spec.Source != nil {
		settings.Source = *spec.Source
	}
	if spec.SyncPolicy != nil {
		settings.NamespaceMetadata = spec.SyncPolicy.ManagedNamespaceMetadata
	}
	return settings
}

// Equal compares by meaning.
func (s Settings) Equal(other Settings) bool { return equality.Semantic.DeepEqual(s, other) }

// Digest stands for what these settings deploy, given the digest of their rendered objects.
// It leaves out the source, so that a change which renders the same objects is nothing to promote.
func (s Settings) Digest(objects string) string {
	encoded, _ := json.Marshal([]any{objects, s.Destination, s.IgnoreDifferences, s.NamespaceMetadata}) // They were decoded from JSON.
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%x", sum[:8])
}

func (s Settings) applyTo(spec *argo.ApplicationSpec) {
	spec.Source = &s.Source
	spec.Destination = s.Destination
	spec.IgnoreDifferences = s.IgnoreDifferences
	if spec.SyncPolicy != nil {
		policy := *spec.SyncPolicy
		policy.ManagedNamespaceMetadata = s.NamespaceMetadata
		spec.SyncPolicy = &policy
	}
}

// Version is an app as one commit has it.
type Version struct {
	Revision string `json:"revision,omitempty"`
	// Digest is the same for two versions that deploy the same.
	Digest string `json:"digest,omitempty"`
	Settings
}

// Running returns an app whose spec is what it runs: its pin, or else what was promoted, or else its own spec.
// The result shares all else with the app.
func Running(app *argo.Application) (*argo.Application, error) {
	if _, err := ReadPolicy(app); err != nil {
		return app, err
	}
	current := Read(app).Current
	if current == nil {
		return argo.WithPin(app)
	}
	promoted := *app
	current.applyTo(&promoted.Spec)
	return argo.WithPin(&promoted)
}

// Revisions are those at which Running's sources are rendered. They are nil for an app that follows git.
func Revisions(app *argo.Application) []string {
	if argo.IsPinned(app) {
		return argo.PinnedRevisions(app)
	}
	current := Read(app).Current
	if current == nil {
		return nil
	}
	return []string{current.Revision}
}

// DeployedVersion is what an app ran before it became a follower. It is nil unless its status shows that for certain.
func DeployedVersion(app *argo.Application) *Version {
	sync := &app.Status.Sync
	if sync.Status != argo.SyncStatusSynced || sync.Revision == "" || sync.ComparedTo.Source == nil {
		return nil
	}
	settings := SettingsOf(&app.Spec)
	settings.Source = *sync.ComparedTo.Source
	settings.Destination = sync.ComparedTo.Destination
	settings.IgnoreDifferences = sync.ComparedTo.IgnoreDifferences
	return &Version{Revision: sync.Revision, Settings: settings}
}

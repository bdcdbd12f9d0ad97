package application

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
	"github.com/flotilla-cd/flotilla/internal/manifests"
)

// maxMemoBytes is enough for an app that reads about 700 files. One that reads more is rendered after each restart.
const maxMemoBytes = 16 << 10

// memo says: a whole reconcile of this spec, on these files and these live objects, gave this status and left nothing to do.
// It is stored in the annotation flotilla.dev/memo, behind a seal that also covers the spec and the status.
//
// The status then says what the app declares, on which the prunes of other apps rely. Anyone who can edit an app can forge
// its status, but not the seal, whose key is the controller's. An old memo that is put back is as true as it ever was.
type memo struct {
	Recipe manifests.Recipe `json:"recipe"`
	// Output is the digest of the rendered objects, and Tried is as in children.Progress.
	Output string `json:"output"`
	Tried  bool   `json:"tried,omitempty"`

	Method engine.RestMethod `json:"method,omitzero"`
	// Live is the fingerprint of the live objects. It is sealed, since it could otherwise be used to guess a Secret's value.
	Live string `json:"live"`
	// Circumstances stands for all that might change the status, and seldom does. If that differs, the app is rendered in its turn.
	Circumstances string `json:"circumstances"`
	// Folders only tells a new process which apps to look at first (waiting.go).
	Folders string `json:"folders,omitempty"`
}

// Memos seals and opens memos.
type Memos struct {
	Key []byte
	// Release is this binary's version.
	Release string
}

func (m *Memos) seal(parts ...[]byte) string {
	const length = 16
	mac := hmac.New(sha256.New, m.Key)
	for _, part := range parts {
		sum := sha256.Sum256(part)
		mac.Write(sum[:])
	}
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:length])
}

// write gives the annotation for an app as it is about to be stored. It is empty for a memo that is too long.
func (m *Memos) write(written *memo, app *v1alpha1.Application) string {
	encoded, _ := json.Marshal(written) // Strings and numbers always encode.
	if len(encoded) > maxMemoBytes {
		return ""
	}
	return m.seal(encoded, sealedPart(app)) + " " + string(encoded)
}

// open returns nil unless the app has a memo, and is as it was when that was written.
func (m *Memos) open(app *v1alpha1.Application) *memo {
	seal, encoded, hasMemo := strings.Cut(app.Annotations[v1alpha1.AnnotationMemo], " ")
	if !hasMemo || !hmac.Equal([]byte(seal), []byte(m.seal([]byte(encoded), sealedPart(app)))) {
		return nil
	}
	var opened memo
	if kubejson.Unmarshal([]byte(encoded), &opened) != nil {
		return nil
	}
	return &opened
}

// unsealedAnnotations are the controller's own notes, on which no render or comparison depends.
var unsealedAnnotations = []string{v1alpha1.AnnotationMemo, v1alpha1.AnnotationReport, v1alpha1.AnnotationOutbox, v1alpha1.AnnotationListedAt}

// sealedPart is all of an app that a reconcile reads, but for what changes while it rests: the commit that it reports, and its messages.
func sealedPart(app *v1alpha1.Application) []byte {
	status := app.Status
	status.ReconciledAt = nil
	status.Sync.Revision = ""
	status.Sync.Revisions = nil

	annotations := maps.Clone(app.Annotations)
	maps.DeleteFunc(annotations, func(name, _ string) bool {
		isRead := strings.HasPrefix(name, "flotilla.dev/") || strings.HasPrefix(name, "argocd.argoproj.io/")
		return !isRead || slices.Contains(unsealedAnnotations, name)
	})

	sealed := v1alpha1.Application{Spec: app.Spec, Operation: app.Operation, Status: status}
	sealed.Namespace = app.Namespace
	sealed.Name = app.Name
	sealed.Annotations = annotations
	sealed.Finalizers = app.Finalizers
	encoded, _ := json.Marshal(&sealed) // An API type always encodes.
	return encoded
}

func (m *Memos) sealLive(app *admission.App, fingerprint []byte) string {
	return m.seal([]byte(app.Cluster.Server), fingerprint)
}

func (m *Memos) circumstances(app *admission.App) string {
	const length = 8
	cluster := &app.Cluster
	encoded, _ := json.Marshal([]any{ // They were decoded from JSON.
		m.Release, app.Settings.Config.Version, app.Project.Specs(), app.Project.Boundary(), cluster.Namespaces, cluster.ClusterResources,
	})
	sum := sha256.Sum256(encoded)
	return base64.RawURLEncoding.EncodeToString(sum[:length])
}

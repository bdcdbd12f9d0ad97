package promotion

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	maxWaiting = 8
	// maxRecordBytes leaves room in the 256 KiB that all of an object's annotations may take.
	maxRecordBytes = 128 << 10
)

// Record is a follower's state. The annotation flotilla.dev/promotion holds it, as JSON.
type Record struct {
	// Current is what it runs. It is nil until its first promotion.
	Current *Version `json:"current,omitempty"`
	// By is the person who made the last promotion, if one did.
	By string `json:"by,omitempty"`
	// Waiting lists the newer versions, oldest first.
	Waiting []Candidate `json:"waiting,omitempty"`
	// Removal is the value of the annotation flotilla.dev/leaving whose removal has been promoted.
	Removal string `json:"removal,omitempty"`
}

// Candidate is a version, or the app's removal, on its way to being promoted.
type Candidate struct {
	Version
	// Removal is set in place of a version, to the value of the annotation flotilla.dev/leaving.
	Removal string `json:"removal,omitempty"`
	// Needs lists what must run, Synced and Healthy, to prove it.
	Needs  []Need           `json:"needs,omitempty"`
	SeenAt metav1.MicroTime `json:"seenAt"`
	// SoakingSince is set while all of that runs, and the soak is not over.
	SoakingSince metav1.MicroTime `json:"soakingSince,omitzero"`
	// Proven is set once only a person's word is missing.
	Proven bool `json:"proven,omitempty"`
}

// Need is a leader's own version at a candidate's commit.
type Need struct {
	App    string `json:"app"`
	Digest string `json:"digest"`
}

// ID is how a Request names the candidate.
func (c Candidate) ID() string { return cmp.Or(c.Removal, c.Digest) }

// IsSoaking reports whether only time is missing to prove the candidate.
func (c Candidate) IsSoaking() bool { return !c.SoakingSince.IsZero() }

// Read returns the zero value for an app that follows git. So it does for a record
// that someone has spoilt: the follower then deploys nothing until its next promotion.
func Read(app metav1.Object) Record {
	var record Record
	if LeaderOf(app) == "" {
		return record
	}
	err := json.Unmarshal([]byte(app.GetAnnotations()[flotilla.AnnotationPromotion]), &record)
	if err != nil || (record.Current != nil && record.Current.Revision == "") {
		return Record{}
	}
	return record
}

// Store puts the record on an app. If it is too large, the oldest candidates are forgotten.
func (r Record) Store(app *argo.Application) error {
	for {
		encoded, _ := json.Marshal(r) // Its settings were decoded from JSON.
		switch {
		case string(encoded) == "{}":
			delete(app.Annotations, flotilla.AnnotationPromotion)
			return nil
		case len(encoded) <= maxRecordBytes:
			resource.Annotate(app, flotilla.AnnotationPromotion, string(encoded))
			return nil
		case len(r.Waiting) <= 1:
			return fmt.Errorf("its settings exceed the limit of %d KiB for an app that is promoted: move inline values to a file", maxRecordBytes>>11)
		}
		r.Waiting = r.Waiting[1:]
	}
}

// Promotable returns the newest candidate that is proven, or else the newest that is soaking. It is nil if there is neither.
func (r Record) Promotable() *Candidate {
	isProven := func(c Candidate) bool { return c.Proven }
	for _, matches := range []func(Candidate) bool{isProven, Candidate.IsSoaking} {
		for i, candidate := range slices.Backward(r.Waiting) {
			if matches(candidate) {
				return &r.Waiting[i]
			}
		}
	}
	return nil
}

// FirstNeedOf is the digest of the leader's version that proves the oldest candidate with a digest. It is empty if there is none.
func (r Record) FirstNeedOf(digest string) string {
	for _, candidate := range r.Waiting {
		if candidate.Digest == digest && len(candidate.Needs) > 0 {
			return candidate.Needs[0].Digest
		}
	}
	return ""
}

// Request is a person's promotion. The annotation flotilla.dev/promote holds it, as JSON, until the controller has answered.
type Request struct {
	// Candidate is an ID, so that only what the person has seen is promoted.
	Candidate string `json:"candidate"`
	By        string `json:"by,omitempty"`
}

// ReadRequest returns the zero value if there is none, or one that cannot be read.
func ReadRequest(app metav1.Object) Request {
	var request Request
	if json.Unmarshal([]byte(app.GetAnnotations()[flotilla.AnnotationPromote]), &request) != nil {
		return Request{}
	}
	return request
}

// RemovalWaits reports whether an app that its parent no longer generates must stay until its removal has been promoted.
// Even one that was never synced may own objects: those of an app that was renamed, or of an Application that was made anew.
func RemovalWaits(app *argo.Application) bool {
	record := Read(app)
	isOnlyProposed := app.Annotations[flotilla.AnnotationProposed] != "" && app.Status.OperationState == nil
	if LeaderOf(app) == "" || isOnlyProposed {
		return false
	}
	return record.Removal == "" || record.Removal != app.Annotations[flotilla.AnnotationLeaving]
}

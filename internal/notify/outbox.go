package notify

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

const (
	maxEvents      = 20
	maxOutboxBytes = 64 << 10
	// maxAge is how long a message is tried. After that it is no longer news.
	maxAge = 24 * time.Hour
	// maxKeptText bounds each message of a status that an event keeps.
	maxKeptText       = 500
	maxKeptConditions = 3
)

// outbox is the annotation flotilla.dev/outbox: the messages that are yet to be delivered, oldest first.
// It holds what to send, and never the text, which a template may have put a secret in.
type outbox []event

// event is one write of an object, and the messages that it made due.
type event struct {
	At       metav1.Time `json:"at"`
	Messages []message   `json:"messages"`
	// Status is the gist of the object's status then. After a restart, the message must still tell of that, and not of what came later.
	Status json.RawMessage `json:"status,omitempty"`
}

type message struct {
	ID string `json:"id"`
	Subscription
	Templates []string `json:"templates"`
	// Team is that of the configuration that sends it.
	Team string `json:"team,omitempty"`
}

// readOutbox takes one that someone has spoilt for empty.
func readOutbox(annotations map[string]string) outbox {
	var box outbox
	if json.Unmarshal([]byte(annotations[v1alpha1.AnnotationOutbox]), &box) != nil {
		return nil
	}
	return box
}

// without drops some messages, and the events that have none left.
func (box outbox) without(drops func(event, message) bool) outbox {
	var kept outbox
	for _, e := range box {
		e.Messages = slices.DeleteFunc(slices.Clone(e.Messages), func(m message) bool { return drops(e, m) })
		if len(e.Messages) > 0 {
			kept = append(kept, e)
		}
	}
	return kept
}

// store returns the oldest messages, if they had to go to make room.
func (box outbox) store(annotations map[string]string) (dropped []message) {
	for len(box) > maxEvents || (len(box) > 0 && len(mustJSON(box)) > maxOutboxBytes) {
		dropped = append(dropped, box[0].Messages...)
		box = box[1:]
	}
	if len(box) == 0 {
		delete(annotations, v1alpha1.AnnotationOutbox)
	} else {
		annotations[v1alpha1.AnnotationOutbox] = mustJSON(box)
	}
	return dropped
}

func cut(text string) string {
	if runes := []rune(text); len(runes) > maxKeptText {
		return string(runes[:maxKeptText]) + "…"
	}
	return text
}

// gistOf keeps the parts of a status that messages usually quote.
func gistOf(object metav1.Object) json.RawMessage {
	switch typed := object.(type) {
	case *v1alpha1.Application:
		return json.RawMessage(mustJSON(appGist(&typed.Status)))
	case *v1alpha1.ApplicationSet:
		gist := v1alpha1.ApplicationSetStatus{Conditions: slices.Clone(typed.Status.Conditions)}
		for i := range gist.Conditions {
			gist.Conditions[i].Message = cut(gist.Conditions[i].Message)
		}
		return json.RawMessage(mustJSON(gist))
	case *flotilla.AppsSource:
		gist := flotilla.AppsSourceStatus{Conditions: slices.Clone(typed.Status.Conditions)}
		for i := range gist.Conditions {
			gist.Conditions[i].Message = cut(gist.Conditions[i].Message)
		}
		return json.RawMessage(mustJSON(gist))
	}
	return nil
}

func appGist(status *v1alpha1.ApplicationStatus) v1alpha1.ApplicationStatus {
	gist := v1alpha1.ApplicationStatus{Sync: status.Sync, Health: status.Health}
	gist.Sync.ComparedTo = v1alpha1.ComparedTo{}
	gist.Health.Message = cut(gist.Health.Message)
	gist.Summary.Images = status.Summary.Images
	for _, c := range status.Conditions[:min(len(status.Conditions), maxKeptConditions)] {
		c.Message = cut(c.Message)
		gist.Conditions = append(gist.Conditions, c)
	}

	state := status.OperationState
	if state == nil {
		return gist
	}
	gist.OperationState = &v1alpha1.OperationState{
		Phase:      state.Phase,
		Message:    cut(state.Message),
		StartedAt:  state.StartedAt,
		FinishedAt: state.FinishedAt,
		Operation:  v1alpha1.Operation{InitiatedBy: state.Operation.InitiatedBy},
	}
	if result := state.SyncResult; result != nil {
		gist.OperationState.SyncResult = &v1alpha1.SyncOperationResult{Revision: result.Revision, Revisions: result.Revisions}
	}
	return gist
}

// asItWas returns the object with the gist of an earlier status. If the gist is that of its status now, nothing is left out.
func (e event) asItWas(object metav1.Object) metav1.Object {
	if string(e.Status) == string(gistOf(object)) {
		return object
	}
	switch typed := object.(type) {
	case *v1alpha1.Application:
		var gist v1alpha1.ApplicationStatus
		_ = json.Unmarshal(e.Status, &gist) // A spoilt one tells less.
		earlier := *typed
		gist.Sync.ComparedTo = typed.Status.Sync.ComparedTo
		earlier.Status.Sync = gist.Sync
		earlier.Status.Health = gist.Health
		earlier.Status.Conditions = gist.Conditions
		earlier.Status.OperationState = gist.OperationState
		earlier.Status.Summary.Images = gist.Summary.Images
		return &earlier
	case *v1alpha1.ApplicationSet:
		earlier := typed.DeepCopy()
		_ = json.Unmarshal(e.Status, &earlier.Status) // A spoilt one tells less.
		return earlier
	case *flotilla.AppsSource:
		var gist flotilla.AppsSourceStatus
		_ = json.Unmarshal(e.Status, &gist) // A spoilt one tells less.
		earlier := *typed
		earlier.Status.Conditions = gist.Conditions
		return &earlier
	}
	return object
}

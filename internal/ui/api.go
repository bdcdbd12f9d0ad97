package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const maxActionBytes = 64 << 10

// jsonHandler answers with its result as JSON, or with its error as text.
type jsonHandler func(*http.Request) (any, error)

func (h jsonHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := h(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // An error means that the browser has gone.
}

type event struct {
	At      metav1.Time `json:"at"`
	Type    string      `json:"type"`
	Message string      `json:"message"`
}

type pastSync struct {
	ID       int64       `json:"id"`
	At       metav1.Time `json:"at"`
	Revision string      `json:"revision"`
	By       string      `json:"by"`
	Author   string      `json:"author,omitempty"`
	Subject  string      `json:"subject,omitempty"`
}

// details leaves the spec out, since it may hold values and credentials.
type details struct {
	Resources   []v1alpha1.ResourceStatus       `json:"resources"`
	Conditions  []v1alpha1.ApplicationCondition `json:"conditions"`
	History     []pastSync                      `json:"history"`
	Events      []event                         `json:"events"`
	EventsError string                          `json:"eventsError,omitempty"`
}

func nameInPath(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}

func (s *server) details(r *http.Request) (any, error) {
	app, err := s.Client.App(r.Context(), nameInPath(r))
	if err != nil {
		return nil, err
	}
	d := details{Resources: app.Status.Resources, Conditions: app.Status.Conditions}
	for _, entry := range slices.Backward(operate.History(app)) {
		authors, subjects := entry.AuthorsAndSubjects()
		d.History = append(d.History, pastSync{
			ID:       entry.ID,
			At:       entry.DeployedAt,
			Revision: operate.ShortRevisions(entry.Revision, entry.Revisions),
			By:       entry.By(),
			Author:   authors,
			Subject:  subjects,
		})
	}
	events, err := s.Client.Events(r.Context(), app)
	if err != nil {
		d.EventsError = err.Error()
	}
	for _, e := range slices.Backward(events) {
		d.Events = append(d.Events, event{At: e.LastTimestamp, Type: e.Type, Message: e.Message})
	}
	return d, nil
}

func (s *server) diff(r *http.Request) (any, error) {
	app, err := s.Client.App(r.Context(), nameInPath(r))
	if err != nil {
		return nil, err
	}
	return s.Diff(r.Context(), app)
}

func (s *server) hold(r *http.Request) (any, error) {
	return s.Client.Hold(r.Context(), r.PathValue("kind"), nameInPath(r))
}

type action struct {
	Verb  string       `json:"verb"`
	Node  operate.Node `json:"node"`
	Prune bool         `json:"prune"`
	// Digest is that of the list that the person saw, so that an approval covers no other.
	Digest string `json:"digest"`
}

func (s *server) act(r *http.Request) (any, error) {
	var a action
	err := json.NewDecoder(io.LimitReader(r.Body, maxActionBytes)).Decode(&a)
	if err != nil {
		return nil, err
	}
	name := a.Node.NamespacedName()
	switch a.Verb {
	case "sync":
		_, err = s.Client.Sync(r.Context(), name, operate.SyncRequest{SyncOperation: v1alpha1.SyncOperation{Prune: a.Prune}})
	case "pause", "resume":
		err = s.Client.Pause(r.Context(), name, a.Verb == "pause")
	case "approve":
		err = s.Client.Approve(r.Context(), a.Node.Kind, name, a.Digest)
	default:
		err = fmt.Errorf("there is no action %q", a.Verb)
	}
	return struct{}{}, err
}

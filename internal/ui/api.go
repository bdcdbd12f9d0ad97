package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const (
	// updateGap lets a rollout's many changes share one update.
	updateGap      = 300 * time.Millisecond
	maxActionBytes = 64 << 10
)

type answer func(*http.Request) (any, error)

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := a(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The browser has gone.
}

type update struct {
	Put  []operate.Node `json:"put,omitempty"`
	Gone []string       `json:"gone,omitempty"`
}

// stream sends every node, and then those that change, as lines of JSON.
func (s *server) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	var sent []operate.Node
	for first := true; r.Context().Err() == nil; time.Sleep(updateGap) {
		nodes := s.hierarchy.Nodes()
		if !first && slices.Equal(nodes, sent) {
			continue
		}
		if json.NewEncoder(w).Encode(between(sent, nodes)) != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		sent, first = nodes, false
	}
}

func between(before, after []operate.Node) (u update) {
	left := make(map[string]*operate.Node, len(before))
	for i := range before {
		left[before[i].ID] = &before[i]
	}
	for _, node := range after {
		if old := left[node.ID]; old == nil || *old != node {
			u.Put = append(u.Put, node)
		}
		delete(left, node.ID)
	}
	u.Gone = slices.Collect(maps.Keys(left))
	return u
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
}

// details leaves the spec out, since it may hold values and credentials.
type details struct {
	Resources   []v1alpha1.ResourceStatus       `json:"resources"`
	Conditions  []v1alpha1.ApplicationCondition `json:"conditions"`
	History     []pastSync                      `json:"history"`
	Events      []event                         `json:"events"`
	EventsError string                          `json:"eventsError,omitempty"`
}

func (s *server) app(r *http.Request) (*v1alpha1.Application, error) {
	return s.Client.App(r.Context(), types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")})
}

func (s *server) details(r *http.Request) (any, error) {
	app, err := s.app(r)
	if err != nil {
		return nil, err
	}
	d := details{Resources: app.Status.Resources, Conditions: app.Status.Conditions}
	for _, entry := range slices.Backward(app.Status.History) {
		d.History = append(d.History, pastSync{entry.ID, entry.DeployedAt, operate.ShortRevisions(entry.Revision, entry.Revisions), entry.InitiatedBy.Username})
	}
	events, err := s.Client.Events(r.Context(), app)
	if err != nil {
		d.EventsError = err.Error()
	}
	for _, e := range slices.Backward(events) {
		d.Events = append(d.Events, event{e.LastTimestamp, e.Type, e.Message})
	}
	return d, nil
}

func (s *server) diff(r *http.Request) (any, error) {
	app, err := s.app(r)
	if err != nil {
		return nil, err
	}
	return s.Diff(r.Context(), app)
}

func (s *server) hold(r *http.Request) (any, error) {
	name := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	return s.Client.Hold(r.Context(), r.PathValue("kind"), name)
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
	switch name := (types.NamespacedName{Namespace: a.Node.Namespace, Name: a.Node.Name}); a.Verb {
	case "sync":
		_, err = s.Client.Sync(r.Context(), name, v1alpha1.SyncOperation{Prune: a.Prune})
	case "pause", "resume":
		err = s.Client.Pause(r.Context(), name, a.Verb == "pause")
	case "approve":
		err = s.Client.Approve(r.Context(), a.Node.Kind, name, a.Digest)
	default:
		err = fmt.Errorf("there is no action %q", a.Verb)
	}
	return struct{}{}, err
}

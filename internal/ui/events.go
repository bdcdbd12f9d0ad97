package ui

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/internal/inspect"
)

type eventList struct {
	// Events has the newest first.
	Events []event `json:"events"`
}

type event struct {
	At      time.Time `json:"at"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Count   int32     `json:"count"`
}

// events lists those of the app, or of one of its objects.
func (s *server) events(r appRequest) (any, dependencies) {
	if r.FormValue("object") != "" {
		return s.objectEvents(r)
	}
	// The controller writes these, and has masked them.
	found, err := s.Client.Events(r.Context(), r.app)
	if err != nil {
		return problemOf(err, inspect.IsInterruption(err))
	}
	return listEvents(found), dependencies{interests: []inspect.Interest{inspect.InterestInAppEvents(s.Client, r.app)}}
}

func (s *server) objectEvents(r appRequest) (any, dependencies) {
	found, err := s.findLive(r)
	if err != nil && found.tree == nil {
		return problemOf(err, inspect.IsInterruption(err))
	}
	if err != nil {
		// A pod of a StatefulSet comes back under the same name.
		message, depends := problemOf(err, found.tree.Interrupted)
		depends.interests = found.tree.Interests()
		return message, depends
	}
	decrypted, err := s.decryptedValues(r.Context(), r.app)
	if err != nil {
		return problemOf(err, true)
	}
	events, err := found.tree.Events(r.Context(), found.object, decrypted)
	if err != nil {
		return problemOf(err, inspect.IsInterruption(err))
	}
	return listEvents(events), dependencies{interests: found.tree.InterestsInEvents(found.object)}
}

func listEvents(found []corev1.Event) eventList {
	all := []event{}
	for _, e := range slices.Backward(found) {
		at := cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
		all = append(all, event{At: at, Type: e.Type, Reason: e.Reason, Message: e.Message, Count: e.Count})
	}
	slices.SortStableFunc(all, func(a, b event) int { return b.At.Compare(a.At) })
	return eventList{Events: all}
}

package ui

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/inspect"
)

// retryInterval is for what could not be read in full, and so may have no watch to say when it can.
const retryInterval = 15 * time.Second

// dependencies say when something that was read about an app must be read again. A change to the app itself always counts.
type dependencies struct {
	interests []inspect.Interest
	// expires is zero unless time alone outdates the reading.
	expires time.Time
}

// appReader reads something about an app. The app itself was read after started.
type appReader func(r appRequest, started time.Time) (dependencies, error)

// followApp calls read, and again whenever its result may have changed, until it fails or the request ends.
func (s *server) followApp(r *http.Request, v *viewer, listener *inspect.Listener, read appReader) error {
	ctx := r.Context()
	name := nameInPath(r)
	defer listener.Follow()

	for {
		started := time.Now()
		seen := s.stateOf(name, v)
		// Each round asks anew whether the person may read the app.
		app, err := v.client.App(ctx, name)
		if err != nil {
			return err
		}
		depends, err := read(appRequest{Request: r, viewer: v, app: app}, started)
		if err != nil {
			return err
		}
		listener.Follow(depends.interests...)

		// An app that is large or busy gets at most half of its page's time.
		pause(ctx, min(max(updateInterval, time.Since(started)), retryInterval))
		if !s.awaitChange(ctx, name, v, seen, listener, depends.expires) {
			return nil
		}
	}
}

// streamAboutApp sends what read gives, and again whenever that has changed.
func (s *server) streamAboutApp(read func(appRequest) (any, dependencies)) http.Handler {
	return s.stream(func(r *http.Request, v *viewer, out socket) error {
		var sent []byte
		return s.followApp(r, v, s.watches.NewListener(), func(r appRequest, _ time.Time) (dependencies, error) {
			message, depends := read(r)
			encoded, err := json.Marshal(message)
			if err != nil || slices.Equal(encoded, sent) {
				return depends, err
			}
			sent = encoded
			return depends, out.sendEncoded(encoded)
		})
	})
}

// problem takes the place of a stream's message. It does not end the stream, since the page would only ask again and again.
type problem struct {
	Problem string `json:"problem"`
}

func problemOf(err error, isInterrupted bool) (problem, dependencies) {
	var depends dependencies
	if isInterrupted {
		depends.expires = time.Now().Add(retryInterval)
	}
	return problem{Problem: err.Error()}, depends
}

// appState is all, besides other objects, that a person's view of an app depends on.
type appState struct {
	row    *row
	epoch  uint64
	outage string
}

func (s *server) stateOf(name types.NamespacedName, v *viewer) appState {
	current := s.fleet.current.Load()
	return appState{row: current.app(name), epoch: v.accessEpoch(), outage: current.outage.cause}
}

// awaitChange is false once the context has ended.
func (s *server) awaitChange(ctx context.Context, name types.NamespacedName, v *viewer, seen appState, listener *inspect.Listener, expires time.Time) bool {
	for s.stateOf(name, v) == seen && (expires.IsZero() || time.Now().Before(expires)) {
		select {
		case <-ctx.Done():
			return false
		case <-listener.Changed:
			return true
		case <-time.After(pollInterval):
		}
	}
	return ctx.Err() == nil
}

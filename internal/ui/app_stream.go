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
	// rendered is nil unless the reading lacks what a render is yet to say.
	rendered <-chan struct{}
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
		err = s.awaitChange(ctx, name, v, seen, listener, depends)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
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

// awaitChange fails if the person may no longer read the app.
func (s *server) awaitChange(ctx context.Context, name types.NamespacedName, v *viewer, seen appState, listener *inspect.Listener, depends dependencies) error {
	for depends.expires.IsZero() || time.Now().Before(depends.expires) {
		now := s.stateOf(name, v)
		if now.row != seen.row || now.outage != seen.outage {
			return nil
		}
		// Most changes to a cluster's RBAC are about someone else, and are no reason to read everything again.
		if now.epoch != seen.epoch {
			seen.epoch = now.epoch
			if _, err := v.client.App(ctx, name); err != nil {
				return err
			}
		}

		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-listener.Changed:
			return nil
		case <-depends.rendered:
			return nil
		case <-time.After(pollInterval):
		}
	}
	return nil
}

package ui

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

// retryInterval is for a tree that could not be read in full, and so may have no watch to say when it can.
const retryInterval = 15 * time.Second

func (s *server) openDeployed(ctx context.Context, app *v1alpha1.Application) (*inspect.Deployed, error) {
	options, err := s.Inspect(app)
	if err != nil {
		return nil, err
	}
	return inspect.OpenDeployed(ctx, s.Client, app, options)
}

// streamObjects sends an app's tree, and again whenever it changes.
func (s *server) streamObjects(r *http.Request, v *viewer, out socket) error {
	ctx := r.Context()
	name := nameInPath(r)
	listener := s.watches.NewListener()
	defer listener.Follow(nil)

	var sent []byte
	for {
		started := time.Now()
		seen := s.stateOf(name, v)
		// Each round asks anew whether the person may read the app.
		app, err := v.client.App(ctx, name)
		if err != nil {
			return err
		}
		message := s.readTree(ctx, app)
		listener.Follow(message.Tree)

		encoded, _ := json.Marshal(message) // It has only strings, flags and times.
		if !slices.Equal(encoded, sent) {
			if err := out.sendEncoded(encoded); err != nil {
				return err
			}
			sent = encoded
		}
		// An app that is large or busy gets at most half of its page's time.
		pause(ctx, min(max(updateInterval, time.Since(started)), retryInterval))
		if !s.awaitChange(ctx, name, v, seen, listener, message.isInterrupted) {
			return nil
		}
	}
}

// treeMessage has a tree or a problem. A problem does not end the stream, since the page would only ask again and again.
type treeMessage struct {
	*inspect.Tree
	Problem       string `json:"problem,omitempty"`
	isInterrupted bool
}

func (s *server) readTree(ctx context.Context, app *v1alpha1.Application) treeMessage {
	deployed, err := s.openDeployed(ctx, app)
	if err != nil {
		return treeMessage{Problem: err.Error(), isInterrupted: inspect.IsInterruption(err)}
	}
	tree := deployed.Tree(ctx)
	return treeMessage{Tree: tree, isInterrupted: tree.Interrupted}
}

// appState is all, besides the objects themselves, that a person's view of an app depends on.
type appState struct {
	row    *row
	epoch  uint64
	outage string
}

func (s *server) stateOf(name types.NamespacedName, v *viewer) appState {
	current := s.fleet.current.Load()
	return appState{row: current.app(name), epoch: v.accessEpoch(), outage: current.outage}
}

// awaitChange is false once the context has ended.
func (s *server) awaitChange(ctx context.Context, name types.NamespacedName, v *viewer, seen appState, listener *inspect.Listener, retries bool) bool {
	retryAt := time.Now().Add(retryInterval)
	for s.stateOf(name, v) == seen && (!retries || time.Now().Before(retryAt)) {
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

// liveObject is an object that has just been found to be the app's.
type liveObject struct {
	deployed *inspect.Deployed
	tree     *inspect.Tree
	object   *inspect.Object
}

// findLive finds the object that the query names.
func (s *server) findLive(r appRequest) (liveObject, error) {
	deployed, err := s.openDeployed(r.Context(), r.app)
	if err != nil {
		return liveObject{}, err
	}
	tree := deployed.Tree(r.Context())
	object, err := tree.FindLive(r.URL.Query().Get("object"))
	return liveObject{deployed, tree, object}, err
}

type manifest struct {
	YAML string `json:"yaml"`
}

func asManifest(object map[string]any) (manifest, error) {
	encoded, err := yaml.Marshal(object)
	return manifest{YAML: string(encoded)}, err
}

func (s *server) liveManifest(r appRequest) (any, error) {
	found, err := s.findLive(r)
	if err != nil {
		return nil, err
	}
	decrypted, err := s.findDecrypted(r.Context(), r.app, nil)
	if err != nil {
		return nil, err
	}
	return asManifest(found.tree.Manifest(found.object, decrypted))
}

type actionRequest struct {
	Action     string            `json:"action"`
	Parameters map[string]string `json:"parameters"`
}

// act runs a resource action as the person.
func (s *server) act(r appRequest) (any, error) {
	var request actionRequest
	if err := readBody(r.Request, &request); err != nil {
		return nil, err
	}
	found, err := s.findLive(r)
	if err != nil {
		return nil, err
	}
	actor, err := found.deployed.As(r.Context(), r.viewer.person)
	if err != nil {
		return nil, err
	}
	err = found.tree.Act(r.Context(), actor, found.object, request.Action, request.Parameters)
	s.Log.Info("Was asked for an action", "user", r.viewer.person.UserName, "app", client.ObjectKeyFromObject(r.app).String(),
		"object", found.object.Key().String(), "action", request.Action, "refusal", textOf(err))
	return struct{}{}, err
}

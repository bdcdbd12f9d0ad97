package ui

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

// maxMessageWait is how long a tree waits for the render that its messages need, before it is sent without them.
const maxMessageWait = 400 * time.Millisecond

func (s *server) openDeployed(ctx context.Context, app *v1alpha1.Application) (*inspect.Deployed, error) {
	options, err := s.Inspect(app)
	if err != nil {
		return nil, err
	}
	return inspect.OpenDeployed(ctx, s.Client, app, options)
}

func (s *server) objects(r appRequest) (any, dependencies) {
	deployed, err := s.openDeployed(r.Context(), r.app)
	if err != nil {
		return problemOf(err, inspect.IsInterruption(err))
	}
	tree := deployed.Tree(r.Context())
	depends := dependencies{interests: tree.Interests()}
	if tree.Interrupted {
		depends.expires = time.Now().Add(retryInterval)
	}
	if !tree.HasLiveMessages() {
		return tree, depends
	}

	ctx, cancel := context.WithTimeout(r.Context(), maxMessageWait)
	defer cancel()
	decrypted, err := s.decryptedValues(ctx, r.app)
	switch {
	case err == nil:
		tree.ShowLiveMessages(decrypted)
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		depends.rendered = s.whenRendered(r.Context(), r.app)
	default:
		depends.expires = time.Now().Add(retryInterval)
		tree.Warnings = append(tree.Warnings, "the messages of some objects are left out: "+err.Error())
	}
	return tree, depends
}

// whenRendered gives a channel that is closed once decryptedValues has its answer at hand.
func (s *server) whenRendered(ctx context.Context, app *v1alpha1.Application) <-chan struct{} {
	rendered := make(chan struct{})
	go func() {
		defer close(rendered)
		_, _ = s.decryptedValues(ctx, app) // The answer is remembered.
	}()
	return rendered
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

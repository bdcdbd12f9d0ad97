package inspect

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Cluster talks to an app's destination, with plain requests and no watch.
type Cluster struct {
	core    kubernetes.Interface
	objects client.Client
}

// Connect prepares a Cluster. It makes no request.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{}
	core, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	objects, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	return &Cluster{core: core, objects: objects}, nil
}

// DestinationConfig is the caller's own for the local cluster. For any other, the caller must be able to read its Secret.
func DestinationConfig(ctx context.Context, caller *operate.Client, app *v1alpha1.Application, controlPlane string) (*rest.Config, error) {
	// A follower's objects stay where they are until a new destination is promoted. A pin that cannot be read moves nothing.
	app, _ = promotion.Running(app)
	if app.Spec.Destination.Server == v1alpha1.InClusterServer {
		return caller.Config, nil
	}
	config, err := readConfiguration(ctx, caller, controlPlane)
	if err != nil {
		return nil, err
	}
	cluster, err := settings.New(controlPlane, config.configMaps, config.secrets).Cluster(app.Spec.Destination)
	switch {
	case err != nil && config.secretsDenied != nil:
		return nil, fmt.Errorf("cannot read the Secret of the app's cluster: %w", config.secretsDenied)
	case err != nil:
		return nil, err
	}
	return configOf(caller, cluster)
}

// Package live knows what is in each cluster. It keeps one watch for each kind
// in use, and reduces each object on arrival to its identity, owner, health and
// digests. Nothing here waits for a cluster unless it is asked to make a request.
package live

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// ErrPending says that the cluster has yet to answer. The asker is woken when it does.
var ErrPending = errors.New("waiting for the cluster")

// Options configures Clusters.
type Options struct {
	// Local is the connection that stands for https://kubernetes.default.svc.
	Local *rest.Config
	// HealthScripts are those of --health-checks.
	HealthScripts map[string]settings.HealthScript
	// WrapTransport, if set, wraps every cluster's connection. An error from
	// the wrapper reaches the caller as an *UnreachableError.
	WrapTransport transport.WrapperFunc
	// Wake must not block.
	Wake func(app types.NamespacedName)
}

// Clusters holds a connection to each cluster that an app uses. It is safe for concurrent use.
type Clusters struct {
	ctx     context.Context
	options Options

	mu       sync.Mutex
	byServer map[string]*cluster
}

// NewClusters makes Clusters whose watches last until the context ends.
func NewClusters(ctx context.Context, options Options) *Clusters {
	return &Clusters{ctx: ctx, options: options, byServer: map[string]*cluster{}}
}

// profile is all that a connection and its reduced objects depend on.
type profile struct {
	Config     settings.ClusterConfig
	Namespaces []string
	Tracking   settings.Tracking
	Scripts    map[string]settings.HealthScript
}

// View gives an app's view of its destination. It gives back previous, which
// may be nil, if that is still the right one, and otherwise closes it.
func (c *Clusters) View(app types.NamespacedName, instance string, target settings.Cluster, current *settings.Settings, previous *View) (*View, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, err := c.connect(target, current)
	if previous != nil && previous.cluster == found {
		return previous, nil
	}
	if previous != nil {
		c.close(previous)
	}
	if err != nil {
		return nil, err
	}
	return found.newView(app, instance), nil
}

func (c *Clusters) connect(target settings.Cluster, current *settings.Settings) (*cluster, error) {
	if target.Err != nil {
		return nil, target.Err
	}
	existing := c.byServer[target.Server]
	if existing != nil && existing.checked == current {
		return existing, nil
	}
	wanted := profile{target.Config, target.Namespaces, current.Config.Tracking, current.Config.Resources.HealthScripts}
	if existing != nil && reflect.DeepEqual(existing.profile, wanted) {
		existing.checked = current
		return existing, nil
	}
	client, err := newClient(target, c.options)
	if err != nil {
		return nil, err
	}
	// The one that it replaces stops when its last view has moved over.
	created := startCluster(c.ctx, client, wanted, health.NewChecker(wanted.Scripts, c.options.HealthScripts), c.options.Wake)
	created.checked, c.byServer[target.Server] = current, created
	return created, nil
}

// Close ends a view, which may be nil. A cluster's watches end with its last view.
func (c *Clusters) Close(view *View) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if view != nil {
		c.close(view)
	}
}

func (c *Clusters) close(view *View) {
	if closed := view.cluster; closed.removeView(view) {
		closed.stop()
		if c.byServer[closed.client.server] == closed {
			delete(c.byServer, closed.client.server)
		}
	}
}

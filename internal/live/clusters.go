// Package live knows what is in each cluster. It keeps one watch for each kind
// in use, and reduces each object on arrival to its identity, owner, health and
// digests. Nothing here waits for a cluster unless it is asked to make a request.
//
// Clusters holds the connections, and gives each app a View of its own. A
// reflector keeps one shard of a kindCache current. Lua health checks run apart
// from the watches, in each kind's checkQueue.
package live

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// ErrPending says that the cluster has yet to answer. The app that asked is woken when it does.
var ErrPending = errors.New("waiting for the cluster")

// Options configures Clusters.
type Options struct {
	// Local is the connection that stands for https://kubernetes.default.svc.
	Local *rest.Config
	// UserAgent is flotilla by default. Its part before a slash names the field manager of a patch.
	UserAgent string
	// HealthScripts are those of --health-checks.
	HealthScripts map[string]settings.HealthScript
	// WrapTransport, if set, wraps every cluster's connection. An error from
	// the wrapper reaches the caller as an *UnreachableError.
	WrapTransport transport.WrapperFunc
	// Wake asks for an app to be reconciled. It must not block.
	Wake func(app types.NamespacedName)
}

// Clusters holds a connection to each cluster that an app uses. It is safe for concurrent use.
type Clusters struct {
	ctx     context.Context
	options Options

	mu          sync.Mutex
	connections map[connectionKey]*cluster
	// unusable holds the clusters for which no client could be made, as they were then.
	unusable map[connectionKey]settings.Cluster
}

// connectionKey includes the Secret, because two Secrets may give one server different credentials.
type connectionKey struct{ secret, server string }

// profile is all that a connection and its reduced objects depend on.
type profile struct {
	Config     settings.ClusterConfig
	Namespaces []string
	Tracking   settings.Tracking
	Scripts    map[string]settings.HealthScript
}

// NewClusters makes Clusters whose watches last until the context ends.
func NewClusters(ctx context.Context, options Options) *Clusters {
	return &Clusters{ctx: ctx, options: options, connections: map[connectionKey]*cluster{}, unusable: map[connectionKey]settings.Cluster{}}
}

// View gives an app's view of its destination. It gives back previous, which
// may be nil, if that is still the right one, and otherwise closes it.
func (c *Clusters) View(
	app types.NamespacedName, instance string, target settings.Cluster, current *settings.Settings, previous *View,
) (*View, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	found, err := c.connect(target, current)
	c.noteUsable(target, err)
	if previous != nil {
		if previous.cluster == found {
			return previous, nil
		}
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

	key := connectionKey{secret: target.Secret, server: target.Server}
	existing := c.connections[key]
	// A command may narrow the namespaces, so the settings alone do not vouch for those.
	if existing != nil && existing.checkedAgainst == current && slices.Equal(existing.profile.Namespaces, target.Namespaces) {
		return existing, nil
	}

	wanted := profile{
		Config:     target.Config,
		Namespaces: target.Namespaces,
		Tracking:   current.Config.Tracking,
		Scripts:    current.Config.Resources.HealthScripts,
	}
	if existing != nil && reflect.DeepEqual(existing.profile, wanted) {
		existing.checkedAgainst = current
		return existing, nil
	}

	client, err := newClient(target, c.options)
	if err != nil {
		return nil, err
	}
	checker := health.NewChecker(wanted.Scripts, c.options.HealthScripts)
	created := startCluster(c.ctx, client, wanted, checker, c.options.Wake)
	created.key = key
	created.checkedAgainst = current

	// The connection that this one replaces stops when its last view has moved over.
	c.connections[key] = created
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
	connection := view.cluster
	remaining := connection.removeView(view)
	if remaining > 0 {
		return
	}

	connection.stop()
	if c.connections[connection.key] == connection {
		delete(c.connections, connection.key)
	}
}

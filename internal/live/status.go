package live

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Status describes one connection. Its counts begin with the connection.
type Status struct {
	Server string
	// Version is empty until the cluster has answered.
	Version string
	// Connected says that discovery has succeeded, and that no watch fails for another cause than missing rights.
	Connected bool
	Objects   int
	// Events has an entry for each kind that is watched.
	Events map[schema.GroupKind]uint64
	// ListedAt is when the oldest of the lists that the watches continue was taken. It is zero if there is none.
	ListedAt time.Time
	Requests map[RequestClass]uint64
}

// Statuses describes each connection, and each of the registered clusters to which none could be made.
func (c *Clusters) Statuses(registered []settings.Cluster) []Status {
	c.mu.Lock()
	connections := slices.Collect(maps.Values(c.connections))
	var statuses []Status
	for key, tried := range c.unusable {
		isUnchanged := slices.ContainsFunc(registered, func(now settings.Cluster) bool {
			return now.Secret == tried.Secret && reflect.DeepEqual(now, tried)
		})
		if isUnchanged {
			statuses = append(statuses, Status{Server: key.server})
		} else {
			delete(c.unusable, key)
		}
	}
	c.mu.Unlock()

	for _, connection := range connections {
		statuses = append(statuses, connection.status())
	}
	return statuses
}

// noteUsable remembers a Secret from which no client could be made, since that leaves no connection to ask.
func (c *Clusters) noteUsable(target settings.Cluster, err error) {
	key := connectionKey{secret: target.Secret, server: target.Server}
	if err == nil {
		delete(c.unusable, key)
	} else {
		c.unusable[key] = target
	}
}

func (c *cluster) status() Status {
	status := Status{Server: c.client.server, Events: map[schema.GroupKind]uint64{}, Requests: c.client.transport.requests.counts()}

	c.mu.Lock()
	defer c.mu.Unlock()
	if api := c.discovery.api; api != nil {
		status.Version = api.KubeVersion
		status.Connected = true
	}
	for kind, cache := range c.kinds {
		status.Events[kind] = cache.events
		for _, s := range cache.shards {
			status.Objects += len(s.objects)
			status.ListedAt = earliest(status.ListedAt, s.listedAt)
			if s.err != nil && !errors.Is(s.err, ErrPending) && !errors.Is(s.err, ErrForbidden) {
				status.Connected = false
			}
		}
	}
	return status
}

// Merge adds another connection to the same server.
func (s *Status) Merge(other Status) {
	s.Version = max(s.Version, other.Version)
	s.Connected = s.Connected && other.Connected
	s.Objects += other.Objects
	s.ListedAt = earliest(s.ListedAt, other.ListedAt)
	s.Events = addCounts(s.Events, other.Events)
	s.Requests = addCounts(s.Requests, other.Requests)
}

func addCounts[K comparable](a, b map[K]uint64) map[K]uint64 {
	sum := map[K]uint64{}
	maps.Copy(sum, a)
	for key, count := range b {
		sum[key] += count
	}
	return sum
}

// earliest leaves out a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

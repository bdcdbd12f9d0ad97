package live

import (
	"context"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	// definitionTimeout is short, because the kind's first list waits for its CRD to be read.
	definitionTimeout = 5 * time.Second
	// definitionRetryDelay follows a read that the API server did not answer.
	definitionRetryDelay = 10 * time.Second
)

// silence is the time in which a new object may still get its first status.
type silence struct {
	until time.Time
	// healthAfter is the object's health if none comes.
	healthAfter health.Status
}

// newSilence gives nil for an object that has a status, or has had time enough to get one.
// The time counts from the object's creation, so a restart of the controller does not start it again.
func newSilence(whole *unstructured.Unstructured, assessment health.Assessment) *silence {
	if !assessment.Silent {
		return nil
	}
	// The age is negative if the cluster's clock is ahead of ours.
	age := max(time.Since(whole.GetCreationTimestamp().Time), 0)
	if age >= health.FirstStatusTimeout {
		return nil
	}
	return &silence{until: time.Now().Add(health.FirstStatusTimeout - age), healthAfter: assessment.Health}
}

// awaitFirstStatus makes a silent object Progressing until its time is up, if its kind reports status.
func (s *shard) awaitFirstStatus(object *Object) *Object {
	if !s.kind.reportsStatus {
		return object
	}
	key := object.Key
	awaited := object.silence
	s.cluster.afterLocked(time.Until(awaited.until), func() { s.endSilence(key, awaited) })

	waiting := *object
	waiting.Health = health.AwaitingFirstStatus
	return &waiting
}

func (s *shard) endSilence(key resource.Key, ended *silence) {
	held := s.objects[nameOf(key)]
	// A newer version of the object has a status, or a timer of its own.
	if held == nil || held.silence != ended {
		return
	}
	released := *held
	released.Health = ended.healthAfter
	released.silence = nil
	s.put(key, &released, nil)
}

// reportingLearner gives a function that finds out whether a kind reports status. It costs one request
// however many shards call it, and none for the kinds whose health does not depend on the answer.
func (c *cluster) reportingLearner(ctx context.Context, k *kindCache) func() {
	if !c.health.MayBeSilent(k.at.GroupVersionKind) {
		return func() {}
	}
	k.reportsStatus = health.ReportsStatus(k.at.GroupVersionKind, nil)

	definitions, isServed := c.discovery.api.preferred[resource.CRD]
	if !isServed {
		return func() {}
	}
	return sync.OnceFunc(func() { c.readDefinition(ctx, k, definitions) })
}

// readDefinition reads a kind's CRD, which the watch on CRDs does not bring: that has only their metadata.
func (c *cluster) readDefinition(ctx context.Context, k *kindCache, definitions endpoint) {
	logPanic(ctx, func() {
		limited, cancel := context.WithTimeout(ctx, definitionTimeout)
		defer cancel()
		crd, err := c.client.do(limited, c.client.request(http.MethodGet, definitions, "", k.at.resource+"."+k.at.Group))

		// A kind of an aggregated API has no CRD, and credentials for a few namespaces may not read one.
		if ctx.Err() != nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return
		}
		if err != nil {
			time.AfterFunc(definitionRetryDelay, func() { c.readDefinition(ctx, k, definitions) })
			return
		}

		c.mu.Lock()
		defer c.mu.Unlock()
		k.reportsStatus = health.ReportsStatus(k.at.GroupVersionKind, crd)
	})
}

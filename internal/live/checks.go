package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	// checkWaitPerPass is how long one pass of an app waits for Lua checks in all. Without
	// the wait, a healthy app would say Progressing for a moment at each start and each change.
	checkWaitPerPass = 2 * time.Second
	// keepWholeFor is how long a marked object is kept whole for an app that has yet to ask about it.
	keepWholeFor = time.Minute
	// checkRetryDelay follows a check that could not be run at all.
	checkRetryDelay = 10 * time.Second
)

// checkQueue runs one kind's Lua check, apart from the watch, on the objects that apps own or ask
// about. Each kind has its own, so a slow script delays no other. The cluster's mutex guards it.
type checkQueue struct {
	ctx     context.Context
	cluster *cluster
	kind    *kindCache
	script  *health.Script

	// order lists the objects that wait, and done holds a channel for each of those and for the one being checked.
	order []resource.Key
	done  map[resource.Key]chan struct{}
	// retries holds the objects whose checks could not run, and are put off.
	retries sets.Set[resource.Key]
	// running says that a goroutine is working through the queue.
	running bool
	// failing says that the last check was slow to fail, so the next is not worth waiting for.
	failing bool

	// wholes holds objects as they arrived, which saves their checks a request.
	wholes     map[resource.Key]wholeObject
	sweepIsSet bool
}

type wholeObject struct {
	resourceVersion string
	json            []byte
}

func newCheckQueue(ctx context.Context, c *cluster, kind *kindCache, script *health.Script) *checkQueue {
	return &checkQueue{
		ctx:     ctx,
		cluster: c,
		kind:    kind,
		script:  script,
		done:    map[resource.Key]chan struct{}{},
		retries: sets.New[resource.Key](),
		wholes:  map[resource.Key]wholeObject{},
	}
}

// hasDependents reports whether an app owns the object, or has asked about it by name.
func (c *cluster) hasDependents(o *Object) bool {
	_, asked := c.interested[o.Key]
	return asked || c.views[o.Marker.Owner()] != nil
}

// keepForCheck keeps an object whole if its check is likely to be wanted. The cluster's mutex must not be held.
func (c *cluster) keepForCheck(o *Object, whole *unstructured.Unstructured) {
	if !o.unchecked {
		return
	}
	c.mu.Lock()
	// At a start the list may come before its objects' apps do, so any marker counts.
	likely := o.Marker.Owner() != "" || c.hasDependents(o)
	c.mu.Unlock()
	if !likely {
		return
	}

	content, err := json.Marshal(whole.Object)
	if err != nil {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.shardOf(o.Key); s != nil {
		s.kind.checks.keep(o.Key, wholeObject{resourceVersion: o.ResourceVersion, json: content})
	}
}

func (q *checkQueue) keep(key resource.Key, whole wholeObject) {
	q.wholes[key] = whole
	if q.sweepIsSet {
		return
	}
	q.sweepIsSet = true
	q.cluster.afterLocked(keepWholeFor, func() {
		q.sweepIsSet = false
		maps.DeleteFunc(q.wholes, func(key resource.Key, _ wholeObject) bool { return q.done[key] == nil })
	})
}

// withEarlierHealth lets an object keep its health while a new status is checked. Its
// apps are then woken only if the health changes. withoutStaleHealth hides a stale Healthy.
func withEarlierHealth(object, before *Object) *Object {
	if before == nil || !object.sameContent(before) {
		return object
	}
	carried := *object
	carried.Health = before.Health
	carried.BadScript = before.BadScript
	return &carried
}

// add queues an object's check, unless it is queued already. The channel is closed when the check has run.
func (q *checkQueue) add(key resource.Key) <-chan struct{} {
	if done, queued := q.done[key]; queued {
		return done
	}
	done := make(chan struct{})
	q.done[key] = done
	q.order = append(q.order, key)

	if !q.running {
		q.running = true
		go q.run()
	}
	return done
}

// run works through the queue, and ends when that is empty.
func (q *checkQueue) run() {
	for {
		object, content := q.next()
		if object == nil {
			return
		}

		started := time.Now()
		var status health.Status
		err := catchPanic(q.ctx, func() error {
			var err error
			status, err = q.check(object, content)
			return err
		})
		logPanic(q.ctx, func() { q.finish(object, status, err, time.Since(started)) })
	}
}

// next gives the next object to check, with its JSON if that was kept. It gives nil if there is none.
func (q *checkQueue) next() (*Object, []byte) {
	q.cluster.mu.Lock()
	defer q.cluster.mu.Unlock()

	for len(q.order) > 0 {
		key := q.order[0]
		q.order = q.order[1:]

		object := q.held(key)
		if object == nil || !object.unchecked || q.ctx.Err() != nil {
			q.release(key)
			continue
		}
		whole := q.wholes[key]
		if whole.resourceVersion != object.ResourceVersion {
			return object, nil
		}
		delete(q.wholes, key)
		return object, whole.json
	}

	q.order = nil
	q.running = false
	return nil, nil
}

func (q *checkQueue) held(key resource.Key) *Object {
	return q.kind.shardFor(key.Namespace).objects[nameOf(key)]
}

func (q *checkQueue) release(key resource.Key) {
	close(q.done[key])
	delete(q.done, key)
}

// errNotChecked marks a check that did not run, through no fault of the script.
var errNotChecked = errors.New("its health check could not run, and will be tried again")

func (q *checkQueue) check(object *Object, content []byte) (health.Status, error) {
	if content == nil {
		fetched, err := q.fetch(object)
		if err != nil {
			return health.Status{}, fmt.Errorf("%w: %w", errNotChecked, err)
		}
		content = fetched
	}

	status, err := q.script.Run(q.ctx, content)
	if errors.Is(err, health.ErrWorkerLost) {
		return health.Status{}, fmt.Errorf("%w: %w", errNotChecked, err)
	}
	return status, err
}

// fetch reads an object that was not kept whole. It lists, since the controller is sure to have that right.
func (q *checkQueue) fetch(object *Object) ([]byte, error) {
	client := q.cluster.client
	request := client.request(http.MethodGet, q.kind.at, object.Namespace, "").
		Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", object.Name).String())
	list, err := client.do(q.ctx, request)
	if err != nil {
		return nil, err
	}

	for _, item := range itemsOf(list, q.kind.at) {
		if item.GetName() == object.Name && item.GetUID() == object.UID {
			return json.Marshal(item.Object)
		}
	}
	return nil, errors.New("it is gone")
}

// finish stores the outcome of a check. The object may have changed while it ran.
func (q *checkQueue) finish(checked *Object, status health.Status, err error, took time.Duration) {
	q.cluster.mu.Lock()
	defer q.cluster.mu.Unlock()
	key := checked.Key
	q.release(key)
	q.failing = err != nil && took > checkWaitPerPass/4

	held := q.held(key)
	if held == nil || !held.unchecked {
		return
	}
	isCurrent := held.ResourceVersion == checked.ResourceVersion && held.sameContent(checked)
	if !isCurrent {
		q.add(key)
	}
	// A verdict on an older status is still stored, or an object that changes all the time would never have one.
	if !held.sameContent(checked) {
		return
	}

	updated := *held
	updated.Health = status
	updated.BadScript = false
	updated.unchecked = !isCurrent
	switch {
	case errors.Is(err, errNotChecked):
		updated.Health = health.Status{Status: v1alpha1.HealthProgressing, Message: err.Error()}
		updated.unchecked = true
		q.retryLater(key)
	case err != nil:
		updated.Health = health.Status{Status: v1alpha1.HealthUnknown, Message: err.Error()}
		updated.BadScript = true
	}
	q.replace(held, &updated, nil)
}

func (q *checkQueue) retryLater(key resource.Key) {
	if q.retries.Has(key) {
		return
	}
	q.retries.Insert(key)
	q.cluster.afterLocked(checkRetryDelay, func() {
		q.retries.Delete(key)
		if held := q.held(key); held != nil && q.cluster.hasDependents(held) {
			q.add(key)
		}
	})
}

// replace changes the health of an object that is held. Unlike shard.put, it queues no check.
func (q *checkQueue) replace(held, updated *Object, writer *View) {
	q.kind.shardFor(held.Namespace).objects[nameOf(held.Key)] = updated
	q.cluster.objectChanged(held, updated, writer)
}

// checked gives an object with the result of its Lua check, if that comes soon enough. If it does not, the
// object is not Healthy, and the app is woken later. The cluster's mutex must be held, and is let go meanwhile.
func (v *View) checked(key resource.Key) *Object {
	c := v.cluster
	object := c.object(key)
	if object == nil || !object.unchecked {
		return object
	}

	checks := c.shardOf(key).kind.checks
	if checks.retries.Has(key) {
		return v.withoutStaleHealth(object)
	}
	done := checks.add(key)
	if !checks.failing {
		v.waitForCheck(done)
	}
	return v.withoutStaleHealth(c.object(key))
}

// withoutStaleHealth keeps an object, which may be nil, from counting as healthy on the word of an earlier check.
func (v *View) withoutStaleHealth(object *Object) *Object {
	if object == nil || !object.unchecked {
		return object
	}
	if code := object.Health.Status; code != "" && code != v1alpha1.HealthHealthy {
		return object
	}

	// Storing this makes the check's result a change, which wakes the app.
	pending := *object
	pending.Health = health.Unchecked
	v.cluster.shardOf(object.Key).kind.checks.replace(object, &pending, v)
	return &pending
}

func (v *View) waitForCheck(done <-chan struct{}) {
	remaining := checkWaitPerPass - v.waitedForChecks
	if remaining <= 0 {
		return
	}

	started := time.Now()
	v.cluster.mu.Unlock()
	select {
	case <-done:
	case <-time.After(remaining):
	}
	v.cluster.mu.Lock()
	v.waitedForChecks += time.Since(started)
}

package live

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	// maxMissingPoll spaces out the search for a kind that an app wants and the cluster lacks.
	maxMissingPoll = 30 * time.Second
	// firstAnswerTimeout is how long a new cluster may be silent before its apps say so.
	firstAnswerTimeout = 15 * time.Second
	// Discovery lags a moment behind the change of a CRD, so a requested round is followed by a few more.
	followUpRounds = 3
	// discoveryDebounce lets a burst of requests pass as one.
	discoveryDebounce = 50 * time.Millisecond
	// secondRoundDelay follows the first lists of CRDs and aggregated APIs, by when discovery has caught up with all in them.
	secondRoundDelay = 3 * time.Second
)

// ErrUnknownKind marks a kind, or a version of one, that the cluster does not serve.
var ErrUnknownKind = errors.New("is not served by the cluster")

// discoveryState is how far a cluster's discovery has come.
type discoveryState struct {
	// api is nil until a round has succeeded, and err then says why.
	api *API
	err error
	// started and finished count rounds.
	started, finished int
	// missing holds the kinds that apps want and the cluster lacks, each with the last round started before it was missed.
	missing map[schema.GroupVersionKind]int
}

func (c *cluster) requestDiscovery() {
	select {
	case c.rediscover <- struct{}{}:
	default:
	}
}

// keepDiscovering runs discovery at the start, on request, and for as long as it fails or a kind is missing.
func (c *cluster) keepDiscovering() {
	silence := c.afterLocked(firstAnswerTimeout, func() {
		c.discoveryFailed(c.client.unreachable("it has not answered within " + firstAnswerTimeout.String()))
	})
	defer silence.Stop()

	delay := firstRetry
	followUps := 0
	for {
		err := catchPanic(c.ctx, c.discover)
		silence.Stop()
		repeat := c.endDiscoveryRound(err)

		delay = min(delay*2, maxMissingPoll)
		if err != nil {
			delay = min(delay, maxRetry)
		}
		var again <-chan time.Time
		if repeat || followUps > 0 {
			again = time.After(delay)
		}

		select {
		case <-c.ctx.Done():
			return
		case <-again:
		case <-c.secondRound.C:
		case <-c.rediscover:
			delay = firstRetry
			followUps = followUpRounds
			time.Sleep(discoveryDebounce)
		}
		followUps--
	}
}

// discover runs one round.
func (c *cluster) discover() error {
	c.mu.Lock()
	c.discovery.started++
	c.mu.Unlock()

	api, err := c.client.discover()
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.discovery.api == nil {
		c.watchAPIs(api)
	}
	c.setAPI(api)
	return nil
}

// endDiscoveryRound reports whether discovery should run again unasked.
func (c *cluster) endDiscoveryRound(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.discoveryFailed(err)
		return true
	}
	return len(c.discovery.missing) > 0
}

func (c *cluster) discoveryFailed(err error) {
	// Once the API is known, it is the watches that tell of an outage.
	if c.discovery.api != nil || sameError(c.discovery.err, err) {
		return
	}
	c.discovery.err = err
	for _, view := range c.views {
		c.wakeApp(view.app)
	}
}

// setAPI stores the result of a round, and wakes the apps that it concerns.
func (c *cluster) setAPI(api *API) {
	state := &c.discovery
	before := state.api
	if before != nil {
		api.keepBrokenGroups(before)
	}
	changed := before == nil || !before.equal(api)
	awaited := state.anyMissingKindIsPending()

	state.api = api
	state.err = nil
	state.finished = state.started

	for kind, cache := range c.kinds {
		if api.preferred[kind] != cache.at {
			c.dropKind(cache)
		}
	}

	stillWanted := map[schema.GroupVersionKind]bool{}
	for _, view := range c.views {
		missesKind := len(view.missed) > 0
		if before == nil || (changed && view.readsAPI) || (missesKind && (changed || awaited)) {
			c.wakeApp(view.app)
		}
		for _, kind := range view.missed {
			stillWanted[kind] = true
		}
	}
	maps.DeleteFunc(state.missing, func(kind schema.GroupVersionKind, _ int) bool { return !stillWanted[kind] })
}

// anyMissingKindIsPending reports whether an app is waiting for a round to say if its kind exists.
func (d *discoveryState) anyMissingKindIsPending() bool {
	for _, round := range d.missing {
		if round >= d.finished {
			return true
		}
	}
	return false
}

// resolve takes an empty version for any. It calls a kind unknown only after a round that began since it was missed.
func (c *cluster) resolve(kind schema.GroupVersionKind, view *View) (endpoint, error) {
	state := &c.discovery
	if state.api == nil {
		return endpoint{}, state.err
	}
	if at, served := state.api.endpointOf(kind); served {
		return at, nil
	}

	if !slices.Contains(view.missed, kind) {
		view.missed = append(view.missed, kind)
	}
	if _, noted := state.missing[kind]; !noted {
		state.missing[kind] = state.started
		c.requestDiscovery()
	}

	if state.finished <= state.missing[kind] {
		return endpoint{}, ErrPending
	}
	if state.api.brokenGroups[kind.Group] {
		return endpoint{}, fmt.Errorf("the aggregated API %s of cluster %s does not answer: mend its APIService",
			kind.Group, c.client.server)
	}
	return endpoint{}, fmt.Errorf("kind %s of %s %w: check the apiVersion, or install its CRD",
		kind.Kind, kind.GroupVersion(), ErrUnknownKind)
}

// watchAPIs has discovery run again whenever a CRD or an aggregated API changes.
func (c *cluster) watchAPIs(api *API) {
	apiService := schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	for _, kind := range []schema.GroupKind{resource.CRD, apiService} {
		if at, served := api.preferred[kind]; served {
			r := &reflector{client: c.client, at: at, metadataOnly: true, sink: &apiChanges{cluster: c}}
			go r.run(c.ctx)
		}
	}
}

// apiChanges is the sink for CRDs and APIServices.
type apiChanges struct {
	cluster   *cluster
	hasListed bool
}

func (*apiChanges) beginList()                        {}
func (*apiChanges) listed(*unstructured.Unstructured) {}
func (*apiChanges) abandonList()                      {}
func (*apiChanges) report(error)                      {}

// endList is in no hurry the first time. Little can have changed since the first round, and an app that misses a kind asks for itself.
func (a *apiChanges) endList(string) {
	if a.hasListed {
		a.cluster.requestDiscovery()
		return
	}
	a.hasListed = true
	a.cluster.secondRound.Reset(secondRoundDelay)
}

func (a *apiChanges) event(change watch.EventType, _ *unstructured.Unstructured) {
	if change != watch.Bookmark {
		a.cluster.requestDiscovery()
	}
}

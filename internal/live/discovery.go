package live

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 5 * time.Second
	// maxMissingPoll spaces out the search for a kind that an app wants and the cluster lacks.
	maxMissingPoll = 30 * time.Second
	// patience is how long a cluster may be silent before its apps say so.
	patience = 15 * time.Second
)

// ErrUnknownKind marks a kind, or a version of one, that the cluster does not serve.
var ErrUnknownKind = errors.New("is not served by the cluster")

// API is what a cluster serves. It is immutable.
type API struct {
	KubeVersion string
	// Versions holds each group/version and group/version/Kind, sorted.
	Versions []string

	endpoints map[schema.GroupVersionKind]endpoint
	// preferred holds the version that a kind is watched at.
	preferred map[schema.GroupKind]endpoint
	// broken holds the groups whose aggregated server does not answer.
	broken map[string]bool
}

// Scope reports whether a kind is namespaced, if it is known.
func (a *API) Scope(kind schema.GroupKind) (namespaced, known bool) {
	at, known := a.preferred[kind]
	return at.namespaced, known
}

// discovered is the state of a cluster's discovery.
type discovered struct {
	api *API
	err error
	// started and finished count rounds, and missing holds the last one started before a kind was missed.
	started, finished int
	missing           map[schema.GroupVersionKind]int
}

func (c *cluster) requestDiscovery() {
	select {
	case c.rediscover <- struct{}{}:
	default:
	}
}

func (c *cluster) keepDiscovering() {
	silence := time.AfterFunc(patience, func() {
		c.noteDiscovery(nil, &UnreachableError{c.client.server, "it has not answered within " + patience.String()})
	})
	defer silence.Stop()
	watching := false
	// Discovery lags a moment behind the change of a CRD, so a request is followed up.
	for delay, followUps := firstRetry, 0; ; followUps-- {
		c.mu.Lock()
		c.started++
		c.mu.Unlock()
		api, err := c.discover()
		silence.Stop()
		unsettled := c.noteDiscovery(api, err)
		if err == nil && !watching {
			watching = true
			c.watchAPIs(api)
		}
		if delay = min(delay*2, maxMissingPoll); err != nil {
			delay = min(delay, maxRetry)
		}
		var again <-chan time.Time
		if unsettled || followUps > 0 {
			again = time.After(delay)
		}
		select {
		case <-c.ctx.Done():
			return
		case <-again:
		case <-c.rediscover:
			delay, followUps = firstRetry, 3
			time.Sleep(firstRetry / 2) // Lets a burst of requests pass as one.
		}
	}
}

// watchAPIs has discovery run again whenever a CRD or an aggregated API changes.
func (c *cluster) watchAPIs(api *API) {
	for _, kind := range []schema.GroupKind{resource.CRD, {Group: "apiregistration.k8s.io", Kind: "APIService"}} {
		if at, served := api.preferred[kind]; served {
			go (&reflector{client: c.client, at: at, metadataOnly: true, sink: &apiChanges{cluster: c}}).run(c.ctx)
		}
	}
}

func (c *cluster) discover() (*API, error) {
	version, err := c.client.discovery.ServerVersion()
	if err != nil {
		return nil, c.client.explain(err)
	}
	groups, lists, err := c.client.discovery.ServerGroupsAndResources()
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !isPartial {
		return nil, c.client.explain(err)
	}
	api := &API{
		KubeVersion: version.GitVersion, broken: map[string]bool{},
		endpoints: map[schema.GroupVersionKind]endpoint{}, preferred: map[schema.GroupKind]endpoint{},
	}
	for groupVersion := range failed {
		api.broken[groupVersion.Group] = true
	}
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, v := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			api.add(schema.GroupVersion{Group: group.Name, Version: v.Version}, byVersion[v.GroupVersion])
		}
	}
	slices.Sort(api.Versions)
	api.Versions = slices.Compact(api.Versions)
	return api, nil
}

func (a *API) add(version schema.GroupVersion, resources []metav1.APIResource) {
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue
		}
		a.Versions = append(a.Versions, version.String(), version.String()+"/"+r.Kind)
		at := endpoint{GroupVersionKind: version.WithKind(r.Kind), resource: r.Name, namespaced: r.Namespaced}
		if !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "watch") {
			continue
		}
		a.endpoints[at.GroupVersionKind] = at
		if _, taken := a.preferred[at.GroupKind()]; !taken {
			a.preferred[at.GroupKind()] = at
		}
	}
}

// keepBroken carries over what was known of a group that has stopped answering:
// a chart must not drop its objects because an API seems to have gone.
func (a *API) keepBroken(before *API) {
	for _, version := range before.Versions {
		if group, _, _ := strings.Cut(version, "/"); a.broken[group] {
			a.Versions = append(a.Versions, version)
		}
	}
	slices.Sort(a.Versions)
	a.Versions = slices.Compact(a.Versions)
}

// noteDiscovery reports whether discovery should run again unasked.
func (c *cluster) noteDiscovery(api *API, err error) (unsettled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		// Once the API is known, it is the watches that tell of an outage.
		if c.api == nil && fmt.Sprint(c.err) != err.Error() {
			c.err = err
			c.wakeViews(func(*View) bool { return true })
		}
		return true
	}
	before := c.api
	if before != nil {
		api.keepBroken(before)
	}
	changed := before == nil || before.KubeVersion != api.KubeVersion || !slices.Equal(before.Versions, api.Versions) || !maps.Equal(before.broken, api.broken)
	answered := slices.ContainsFunc(slices.Collect(maps.Values(c.missing)), func(round int) bool { return round >= c.finished })
	c.api, c.err, c.finished = api, nil, c.started
	for kind, cache := range c.kinds {
		if api.preferred[kind] != cache.at {
			c.dropKind(cache)
		}
	}
	c.wakeViews(func(v *View) bool {
		return before == nil || (changed && v.readsAPI) || ((changed || answered) && len(v.missed) > 0)
	})
	wanted := map[schema.GroupVersionKind]bool{}
	for _, view := range c.views {
		for _, kind := range view.missed {
			wanted[kind] = true
		}
	}
	maps.DeleteFunc(c.missing, func(kind schema.GroupVersionKind, _ int) bool { return !wanted[kind] })
	return len(c.missing) > 0
}

func (c *cluster) wakeViews(selected func(*View) bool) {
	for _, view := range c.views {
		if selected(view) {
			c.wakeApp(view.app)
		}
	}
}

// resolve takes an empty version for any. It calls a kind unknown only after a discovery that began since it was missed.
func (c *cluster) resolve(kind schema.GroupVersionKind, asker *View) (endpoint, error) {
	if c.api == nil {
		return endpoint{}, c.err
	}
	at, served := c.api.endpoints[kind]
	if kind.Version == "" {
		at, served = c.api.preferred[kind.GroupKind()]
	}
	if served {
		return at, nil
	}
	if !slices.Contains(asker.missed, kind) {
		asker.missed = append(asker.missed, kind)
	}
	if _, noted := c.missing[kind]; !noted {
		c.missing[kind] = c.started
		c.requestDiscovery()
	}
	switch {
	case c.finished <= c.missing[kind]:
		return at, ErrPending
	case c.api.broken[kind.Group]:
		return at, fmt.Errorf("the aggregated API %s of cluster %s does not answer: mend its APIService", kind.Group, c.client.server)
	}
	return at, fmt.Errorf("kind %s of %s %w: check the apiVersion, or install its CRD", kind.Kind, kind.GroupVersion(), ErrUnknownKind)
}

// MayServe reports whether objects of a kind can exist in the cluster.
func (a *API) MayServe(kind schema.GroupKind) bool {
	_, known := a.preferred[kind]
	return known || a.broken[kind.Group]
}

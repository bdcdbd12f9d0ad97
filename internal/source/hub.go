package source

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Options configures a Hub.
type Options struct {
	// Settings gives the newest settings.
	Settings func() *settings.Settings
	Limits   Limits
	// Interactive is for a command that a person runs: Snapshot waits rather
	// than return ErrPending, and SSH may use that person's agent.
	Interactive bool
	// InUse reports whether a Ref is still read. One that is not is forgotten.
	InUse func(Ref) bool
	// Notify is called once a new answer is visible. It may call Snapshot.
	Notify func(Change)
}

// Hub is the Provider for remote sources. It keeps one store and one poll for
// each repository and credential, however many Refs use them.
type Hub struct {
	ctx     context.Context
	options Options
	cache   *objectCache

	// delivery is held from the moment that new answers are visible until all are notified.
	delivery sync.RWMutex

	mu           sync.Mutex
	refs         map[Ref]*tracked
	repositories map[access]*repository
	serial       int64
}

// tracked is the answer for one Ref.
type tracked struct {
	// settings is the reading that authorised it, and repository is nil if that refused.
	settings   *settings.Settings
	repository *repository
	snapshot   *Snapshot
	// err overrides snapshot, which is kept to fetch incrementally from.
	err      error
	lastUsed time.Time
}

// NewHub makes a Hub that fetches and polls until the context ends.
func NewHub(ctx context.Context, options Options) *Hub {
	if options.Notify == nil {
		options.Notify = func(Change) {}
	}
	return &Hub{ctx: ctx, options: options, cache: newObjectCache(), refs: map[Ref]*tracked{}, repositories: map[access]*repository{}}
}

// Snapshot implements Provider. Unless the Hub is interactive, it never waits for the network.
func (h *Hub) Snapshot(ctx context.Context, ref Ref) (*Snapshot, error) {
	for {
		h.mu.Lock()
		t := h.track(ref)
		snapshot, err := t.snapshot, t.err
		var done chan struct{}
		if err == ErrPending && h.options.Interactive { //nolint:errorlint // It is never wrapped here.
			done = make(chan struct{})
			t.repository.request(func() { close(done) })
		}
		h.mu.Unlock()
		if done == nil {
			if err != nil {
				return nil, err
			}
			return snapshot, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// track authorises a Ref under the newest settings, so that no cached answer outlives its credentials.
func (h *Hub) track(ref Ref) *tracked {
	current, t := h.options.Settings(), h.refs[ref]
	if t == nil {
		t = &tracked{}
		h.refs[ref] = t
	}
	if t.lastUsed = time.Now(); t.settings == current {
		return t
	}
	t.settings = current
	r, err := h.repositoryFor(ref, current)
	if r != nil && r == t.repository {
		return t
	}
	if t.repository != nil {
		delete(t.repository.refs, ref)
	}
	t.repository, t.snapshot, t.err = r, nil, err
	if r != nil {
		r.add(ref, t)
	}
	return t
}

func (h *Hub) repositoryFor(ref Ref, current *settings.Settings) (*repository, error) {
	a, err := authorize(ref, current)
	if err != nil {
		return nil, err
	}
	if r := h.repositories[a.shared()]; r != nil {
		return r, nil
	}
	from, err := h.newOrigin(a)
	if err != nil {
		return nil, explain(a, h.options.Limits, err)
	}
	r := &repository{hub: h, access: a, origin: from, refs: map[Ref]*tracked{}, kick: make(chan struct{}, 1)}
	h.repositories[a.shared()] = r
	go r.run()
	return r, nil
}

func (h *Hub) newOrigin(a access) (origin, error) {
	limits := h.options.Limits
	switch a.kind {
	case kindGit:
		remote, err := newGitRemote(a, &h.options)
		h.serial++
		return newGitOrigin(remote, store{repository: h.serial, cache: h.cache, maxFileBytes: limits.FileBytes}), err
	case kindArtifact, kindChartRegistry:
		return newRegistryOrigin(a, &h.options)
	}
	client, err := newHTTPClient(a, &h.options)
	if err != nil || a.kind == kindFile {
		return &fileOrigin{url: a.URL, client: client, limits: limits}, err
	}
	base, err := url.Parse(a.URL)
	return &chartOrigin{base: base, client: client, limits: limits}, err
}

// Refresh reports whether the Refs have been resolved since a moment. If not,
// it has them resolved, and then calls done at least once.
func (h *Hub) Refresh(since time.Time, done func(), refs ...Ref) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	fresh := true
	for _, ref := range refs {
		t := h.track(ref)
		if r := t.repository; r != nil && !r.isFixed(ref, t) && !r.listedAt.After(since) {
			fresh = false
			r.requestSince(since, done)
		}
	}
	return fresh
}

// Pushed has the repository that the URLs name resolved again.
func (h *Hub) Pushed(urls ...string) {
	names := make([]string, len(urls))
	for i, location := range urls {
		names[i] = settings.RepositoryName(location)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.repositories {
		if slices.Contains(names, settings.RepositoryName(r.access.URL)) {
			r.request(nil)
		}
	}
}

// SettingsChanged authorises every Ref again, and notifies those whose access changed.
func (h *Hub) SettingsChanged() {
	var changes []Change
	h.mu.Lock()
	for ref, t := range h.refs {
		before, lastUsed := t.repository, t.lastUsed
		if h.track(ref); t.repository != before || t.repository == nil {
			changes = append(changes, Change{Ref: ref, Everything: true})
		}
		if t.lastUsed = lastUsed; t.repository == nil && h.unused(ref, t) {
			delete(h.refs, ref)
		}
	}
	h.mu.Unlock()
	for _, change := range changes {
		h.options.Notify(change)
	}
}

// Delivered returns once every answer given so far has been notified. A prune
// calls it so that it cannot run ahead of the wake-up of the app that it hands over to.
func (h *Hub) Delivered() {
	h.delivery.RLock()
	defer h.delivery.RUnlock()
}

package source

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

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
	// DoubtsEnded is called when a repository that was in doubt has caught up.
	DoubtsEnded func()
}

// Hub is the Provider for remote sources. It keeps one store and one poll for
// each repository and credential, however many Refs use them.
type Hub struct {
	ctx     context.Context
	options Options
	cache   *objectCaches

	// delivery is held from the moment that new answers are visible until all are notified.
	delivery sync.RWMutex

	mu           sync.Mutex
	refs         map[Ref]*trackedRef
	repositories map[access]*repository
	// doubted holds the repositories that have doubts, by their digests. digests is by URL, and is kept only meanwhile.
	doubted map[string]sets.Set[*repository]
	digests map[string]string
	// lastStoreID numbers the git stores, to keep their objects apart in the cache.
	lastStoreID int64
}

// trackedRef is the answer for one Ref.
type trackedRef struct {
	// settings is the reading of the control plane under which the Ref was authorised.
	settings *settings.Settings
	// repository is nil if those settings refused the Ref.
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
	if options.DoubtsEnded == nil {
		options.DoubtsEnded = func() {}
	}
	return &Hub{
		ctx:          ctx,
		options:      options,
		cache:        newObjectCaches(),
		refs:         map[Ref]*trackedRef{},
		repositories: map[access]*repository{},
		doubted:      map[string]sets.Set[*repository]{},
		digests:      map[string]string{},
	}
}

// Snapshot implements Provider. Unless the Hub is interactive, it never waits for the network.
func (h *Hub) Snapshot(ctx context.Context, ref Ref) (*Snapshot, error) {
	for {
		snapshot, fetched, err := h.currentAnswer(ref)
		if fetched == nil {
			return snapshot, err
		}
		select {
		case <-fetched:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// currentAnswer returns what is known of a Ref. If the caller should wait for a fetch instead, it returns a channel
// that is closed when the fetch ends.
func (h *Hub) currentAnswer(ref Ref) (*Snapshot, <-chan struct{}, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.track(ref)
	if t.err == nil {
		return t.snapshot, nil, nil
	}
	if h.options.Interactive && errors.Is(t.err, ErrPending) {
		fetched := make(chan struct{})
		t.repository.request(func() { close(fetched) })
		return nil, fetched, nil
	}
	return nil, nil, t.err
}

// track finds or starts the record of a Ref that is being used.
func (h *Hub) track(ref Ref) *trackedRef {
	t := h.refs[ref]
	if t == nil {
		t = &trackedRef{}
		h.refs[ref] = t
	}
	t.lastUsed = time.Now()
	h.reauthorize(ref, t)
	return t
}

// reauthorize checks a Ref under the newest settings, so that no cached answer outlives its credentials.
func (h *Hub) reauthorize(ref Ref, t *trackedRef) {
	current := h.options.Settings()
	if t.settings == current {
		return
	}
	t.settings = current
	r, err := h.repositoryFor(ref, current)
	if r != nil && r == t.repository {
		return
	}

	if t.repository != nil {
		delete(t.repository.refs, ref)
	}
	t.repository = r
	t.snapshot = nil
	t.err = err
	if r != nil {
		r.add(ref, t)
	}
}

// repositoryFor finds the repository that serves a Ref, or starts one.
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
	r := &repository{
		hub:       h,
		access:    a,
		digest:    repositoryDigest(a.URL),
		key:       settings.RepositoryKey(a.URL),
		origin:    from,
		refs:      map[Ref]*trackedRef{},
		wake:      make(chan struct{}, 1),
		fetchedAt: time.Now(),
	}
	h.repositories[a.shared()] = r
	go r.run()
	return r, nil
}

func (h *Hub) newOrigin(a access) (origin, error) {
	limits := h.options.Limits
	switch a.kind {
	case kindGit, kindHistory:
		remote, err := newGitRemote(a, &h.options)
		if err != nil {
			return nil, err
		}
		h.lastStoreID++
		empty := store{repository: h.lastStoreID, cache: h.cache, maxFileBytes: limits.FileBytes}
		if a.kind == kindHistory {
			return &historyOrigin{remote: remote, empty: empty, tooLarge: lru.New(maxFailedSearches)}, nil
		}
		return newGitOrigin(remote, empty), nil
	case kindArtifact, kindChartRegistry:
		return newRegistryOrigin(a, &h.options)
	}

	client, err := newHTTPClient(a, &h.options)
	if err != nil {
		return nil, err
	}
	if a.kind == kindFile {
		return &fileOrigin{url: a.URL, client: client, limits: limits}, nil
	}
	base, err := url.Parse(a.URL)
	if err != nil {
		return nil, err
	}
	return &chartOrigin{base: base, client: client, access: a, options: &h.options}, nil
}

// Refresh reports whether the Refs have been resolved since a moment. If not,
// it has them resolved, and then calls done at least once.
func (h *Hub) Refresh(since time.Time, done func(), refs ...Ref) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	fresh := true
	for _, ref := range refs {
		t := h.track(ref)
		r := t.repository
		if r == nil || r.isFixed(ref, t) || r.listedAt.After(since) {
			continue
		}
		fresh = false
		r.requestSince(since, done)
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
	for _, change := range h.reauthorizeAll() {
		h.options.Notify(change)
	}
}

func (h *Hub) reauthorizeAll() []Change {
	h.mu.Lock()
	defer h.mu.Unlock()
	var changes []Change
	for ref, t := range h.refs {
		before := t.repository
		h.reauthorize(ref, t)
		refused := t.repository == nil
		if refused || t.repository != before {
			changes = append(changes, Change{Ref: ref, Everything: true})
		}
		// A refused Ref has no repository whose round would forget it.
		if refused && h.unused(ref, t) {
			delete(h.refs, ref)
		}
	}
	return changes
}

func (h *Hub) unused(ref Ref, t *trackedRef) bool {
	return h.options.InUse != nil && time.Since(t.lastUsed) > unusedGrace && !h.options.InUse(ref)
}

// AwaitDelivery returns once every answer given so far has been notified. A prune
// calls it so that it cannot run ahead of the wake-up of the app that it hands over to.
func (h *Hub) AwaitDelivery() {
	h.delivery.RLock()
	defer h.delivery.RUnlock()
}

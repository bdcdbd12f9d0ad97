package parent

import (
	"maps"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/live"
)

// cacheLag bounds how long a write stands in for the cache. The cache never
// shows a child that came and went, and after a restore of etcd it goes back.
const cacheLag = 5 * time.Second

// record is what outlasts the reconciles of one parent. All of it can be rebuilt.
type record struct {
	// These two alone are used outside a reconcile.
	generated     atomic.Pointer[desired.Children]
	statusChanges debouncer

	// object is the newest version known. A write at writtenAt may have put it ahead of the cache.
	object    client.Object
	writtenAt time.Time
	freshness controlplane.Freshness
	nextPoll  time.Time
	// hasSentinel is true once the set's sentinel is known to exist.
	hasSentinel bool

	// writtenChildren holds the children whose last write the cache may not show yet.
	writtenChildren map[types.NamespacedName]writtenChild
	// upToDate holds, for each generated child that needed no write, the version of which that was true.
	upToDate map[*v1alpha1.Application]string
	// successors are the children made since another stopped being generated. It is nil before the first reconcile.
	successors sets.Set[types.NamespacedName]
	rollout    map[types.NamespacedName]v1alpha1.RolloutStatus
	// warnings are the last ones given, by reason. They are nil before the first reconcile.
	warnings   map[string]string
	statusPace *rate.Limiter
	// ledger is nil unless the parent posts commit statuses.
	ledger *commitstatus.Ledger
	// readings are the children's, as they were last known.
	readings map[types.UID][]commitstatus.Reading
}

func newRecord(object client.Object) *record {
	r := &record{
		object:          object,
		writtenChildren: map[types.NamespacedName]writtenChild{},
		statusPace:      rate.NewLimiter(1, statusBurst),
	}
	r.freshness.NotBefore(controlplane.CreatedBy(object))
	return r
}

// observe takes a version from the cache, unless a recent write is ahead of it.
func (r *record) observe(object client.Object) {
	if time.Since(r.writtenAt) < cacheLag && live.Newer(r.object.GetResourceVersion(), object.GetResourceVersion()) {
		return
	}
	r.replace(object)
}

// wrote takes the reply to a write.
func (r *record) wrote(object client.Object) {
	object.SetManagedFields(nil)
	r.writtenAt = time.Now()
	r.replace(object)
}

func (r *record) replace(object client.Object) {
	specChanged := r.object.GetGeneration() != object.GetGeneration()
	if specChanged {
		r.freshness.NotBefore(time.Now())
	}
	if specChanged || !maps.Equal(generatorAnnotations(r.object), generatorAnnotations(object)) {
		r.generated.Store(nil)
	}
	// A parent that fails leaves a refresh unanswered, so a new value counts as a new request.
	request, wantsRefresh := object.GetAnnotations()[v1alpha1.AnnotationSetRefresh]
	if request != r.object.GetAnnotations()[v1alpha1.AnnotationSetRefresh] {
		r.freshness.Request("refresh", false)
	}
	r.freshness.Request("refresh", wantsRefresh)
	r.object = object
}

// generatorAnnotations are the annotations that can change what a parent generates.
func generatorAnnotations(parent client.Object) map[string]string {
	annotations := maps.Clone(parent.GetAnnotations())
	delete(annotations, v1alpha1.AnnotationHeldDeletion)
	delete(annotations, v1alpha1.AnnotationApproveDeletion)
	delete(annotations, v1alpha1.AnnotationNotified)
	delete(annotations, v1alpha1.AnnotationOutbox)
	delete(annotations, v1alpha1.AnnotationOpenStatuses)
	return annotations
}

// writtenChild is a child as its last write left it.
type writtenChild struct {
	app *v1alpha1.Application
	at  time.Time
}

// isAheadOf takes nil for a child that the cache does not have.
func (w writtenChild) isAheadOf(cached *v1alpha1.Application) bool {
	if time.Since(w.at) > cacheLag {
		return false
	}
	if w.app.DeletionTimestamp != nil {
		return cached != nil && cached.UID == w.app.UID && cached.DeletionTimestamp == nil
	}
	return cached == nil || live.Newer(w.app.ResourceVersion, cached.ResourceVersion)
}

func (r *record) wroteChild(app *v1alpha1.Application) {
	app.ManagedFields = nil
	r.writtenChildren[children.NameOf(app)] = writtenChild{app: app, at: time.Now()}
}

// overlayWrites puts the children that were just written in place of the cached ones, and reports whether there were any.
func (r *record) overlayWrites(existing children.Existing) bool {
	for name, written := range r.writtenChildren {
		if written.isAheadOf(existing[name]) {
			existing[name] = written.app
		} else {
			delete(r.writtenChildren, name)
		}
	}
	return len(r.writtenChildren) > 0
}

package application

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// record is what outlasts the reconciles of one name. All of it can be rebuilt.
type record struct {
	ownWrites ownWrites
	// orphans is the count that metrics show, if there is one.
	orphans atomic.Pointer[int]
	rest    atomicRestState
	// hasNews is true once a wake-up means that something has changed, and not just that the process is new.
	hasNews atomic.Bool

	// mu is held for a whole reconcile, and guards the rest.
	mu sync.Mutex
	// retired is true once the record has been dropped, for a reconcile that was waiting for the lock.
	retired bool
	// read is the app as the API server gave it, until the cache has a newer version.
	read *v1alpha1.Application
	memory
}

type atomicRestState struct{ value atomic.Uint32 }

func (a *atomicRestState) load() restState       { return restState(a.value.Load()) }
func (a *atomicRestState) store(state restState) { a.value.Store(uint32(state)) }

// memory belongs to one UID.
type memory struct {
	uid      types.UID
	instance string
	// view is of the cluster at server.
	view   *live.View
	server string

	// These three are as last seen, to tell when the app is pointed at something else.
	wasPinned bool
	source    *v1alpha1.ApplicationSource
	sources   []v1alpha1.ApplicationSource
	freshness controlplane.Freshness
	// spec is the render of the spec's sources. operation is that of an operation which names other sources or revisions.
	spec, operation engine.Rendered
	secrets         knownSecrets
	// newest is the render of what git says, for an app that is pinned or follows another.
	newest engine.Rendered
	// leadersAwaitedSince is set while the apps that it follows have yet to catch up with a commit.
	leadersAwaitedSince time.Time
	// folderGoneAt is set while a child's folder is missing.
	folderGoneAt time.Time
	// refs are the sources that were rendered. They are kept only if revisions catch up.
	refs []source.Ref
	// reportNewestRevision is true if the status must name the newest commit, even if nothing else in it changes.
	reportNewestRevision bool
	// hasCompared is true once this process has set the app against its cluster.
	hasCompared bool
	// hadUnwrittenChildren is what the last pass told the fleet. Before the first, it is true of any app-of-apps.
	hadUnwrittenChildren bool

	// inMemo is the render that the last memo was written for.
	inMemo      *manifests.Result
	checkedMemo *checkedMemo
	// restedAt is the version of the app whose memo was good but for a commit.
	restedAt    string
	unexplained unexplainedEdit

	unstored    *unstoredSync
	dryRuns     engine.DryRuns
	heals       engine.Heals
	pruneWaves  []int
	failedHooks engine.FailedHooks
	// teardownBegan is when this process began to delete the app's objects.
	teardownBegan time.Time
	deletionWait  deletionWait
	// hasFoundOwnHolds is true once this process has judged the app's deletions with no other render to wait for.
	// Until then, the status shows the holds that the last process found.
	hasFoundOwnHolds bool
	// warnings are those of the last reconcile. They are nil before the first.
	warnings []string
}

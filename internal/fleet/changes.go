package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// The clock of Changes counts commits. These are its special values.
const (
	// beforeRestart is the time of whatever an earlier process saw.
	beforeRestart = -1
	processStart  = 0
	forever       = math.MaxInt64
)

const maxChangesPerApp = 32

// Changes knows which apps changed together, and which of them fail to render.
//
// A move of an object into an app that fails to render cannot be seen. So what an
// app drops is held while an app that changed together with it is broken.
//
// For example:
//
//	tick 1   a commit touches a and b, and b fails to render.  a's prunes are held.
//	tick 2   a commit touches only c.                          c's prunes go ahead.
//
// The ticks are lost in a restart. marks.go says what stands in for them.
type Changes struct {
	waiters   *waiters
	renders   *Renders
	readiness *Readiness

	mu    sync.Mutex
	clock int64
	apps  map[Name]*appChanges
	// broken is the part of apps that fails to render, so that a prune need not scan the fleet.
	broken map[Name]*appChanges
	// knownClusters holds those of which this process has rendered an app.
	knownClusters sets.Set[string]
	// commitsTo counts, for each repository, the commits that have touched an app or a parent.
	commitsTo map[string]int
}

type appChanges struct {
	placement
	uid types.UID
	// sourcesDigest stands for the sources in the newest spec, which has this generation.
	sourcesDigest [sha256.Size]byte
	generation    int64
	// repointedAt is the generation that last changed those, until it has been rendered.
	repointedAt int64
	// changes lists what has touched the app since it last had nothing to prune.
	changes []change
	// onward lists the later commits that may have moved a second time what those changes dropped. See onward.go.
	onward             []change
	hasObjectInTransit bool
	hasRendered        bool
	// brokenInputs is the digest of what a failed render read.
	brokenInputs string
	// asBroken is set while the app is among the broken ones.
	asBroken *unmade.Broken
	// unreachable is true if a source did not answer.
	unreachable bool
	isRefused   bool
	// awaitsFirstFetch is true of a refused app until this process has fetched one of its sources for another app.
	awaitsFirstFetch bool
	// isNewcomer is true of an app whose past its stored mark cannot vouch for, until it has nothing to prune.
	isNewcomer bool
	// hasSettled is true once this process has found that nobody waits for the app.
	hasSettled bool
}

// change says when an app's inputs changed. A commit that was seen has one tick of
// the clock. Commits that went unseen have the whole span in which they may have come.
type change struct {
	revisions []string
	from, to  int64
	// onlyForTenant, if set, is the one tenant whose apps can have changed together with this.
	onlyForTenant string
}

// renderOutcome is the part of a Render that matters here.
type renderOutcome struct {
	revisions []string
	// cluster is empty if the render failed.
	cluster      string
	broken       bool
	brokenInputs string
	isRefused    bool
	// sawNoSource is true of a refused app whose sources no other app has had fetched.
	sawNoSource bool
}

func outcomeOf(render Render) renderOutcome {
	if render.Refusal != nil {
		return outcomeOfRefusal(render.Refusal)
	}
	outcome := renderOutcome{revisions: render.Revisions, broken: render.Err != nil && !render.Absent}
	if render.Err == nil {
		outcome.cluster = render.Declared.Cluster
	}
	if outcome.broken {
		outcome.brokenInputs = render.Reads.Fingerprint()
	}
	return outcome
}

func outcomeOfRefusal(refusal *Refusal) renderOutcome {
	outcome := renderOutcome{isRefused: true, broken: !refusal.LacksAllFolders, sawNoSource: !refusal.Reads.OpenedAny()}
	if refusal.HidesFiles {
		outcome.brokenInputs = markHidden
	} else if outcome.broken {
		outcome.brokenInputs = refusal.Reads.Fingerprint()
	}
	return outcome
}

func newChanges(waiters *waiters, renders *Renders, readiness *Readiness) *Changes {
	return &Changes{
		waiters:   waiters,
		renders:   renders,
		readiness: readiness,
		apps:      map[Name]*appChanges{},
		broken:    map[Name]*appChanges{},

		knownClusters: sets.New[string](),
		commitsTo:     map[string]int{},
	}
}

// BrokenAlongside finds a broken app in the same cluster that changed together with this one. It passes over the ignored apps.
func (c *Changes) BrokenAlongside(name Name, ignored sets.Set[types.UID]) (Name, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	if app == nil {
		return Name{}, false
	}
	var first Name
	for otherName, other := range c.broken {
		if !ignored.Has(other.uid) && sortsBefore(otherName, first) && app.mayHaveMovedTo(other) {
			first = otherName
		}
	}
	if first == (Name{}) {
		return Name{}, false
	}
	c.waiters.add(renderOf(first), appReader(name))
	return first, true
}

// BrokenNearby lists the other broken apps of an app's cluster and repositories, whenever they broke.
// Another tenant's are left out, since a tenant can write the name of any object into its files.
func (c *Changes) BrokenNearby(name Name) []*unmade.Broken {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	if app == nil {
		return nil
	}
	var nearby []*unmade.Broken
	for _, other := range c.broken {
		isNearby := other != app && other.cluster == app.cluster && intersect(other.repositories, app.repositories)
		isOtherTenants := other.tenant != "" && other.tenant != app.tenant
		if isNearby && !isOtherTenants {
			nearby = append(nearby, other.asBroken)
		}
	}
	return nearby
}

// NothingToPrune notes that an app has rendered and has no extra object, so that
// the commits up to now can hold back no later prune.
func (c *Changes) NothingToPrune(name Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if app := c.apps[name]; app != nil && !app.hasObjectInTransit && !c.renders.isPending(name) {
		app.changes = nil
		app.onward = nil
		app.isNewcomer = false
	}
}

// mayHaveMovedTo reports whether what this app has dropped may have gone to the other, by one commit or by several.
func (a *appChanges) mayHaveMovedTo(other *appChanges) bool {
	if a == other || len(other.changes) == 0 || a.cluster != other.cluster {
		return false
	}
	return a.sharesCommit(a.changes, other) || a.sharesCommit(a.onward, other)
}

// sharesCommit reports whether one of some changes of this app may have changed the other too.
func (a *appChanges) sharesCommit(changes []change, other *appChanges) bool {
	shareRepository := intersect(a.repositories, other.repositories)
	for _, ours := range changes {
		for _, theirs := range other.changes {
			if !ours.concerns(other) || !theirs.concerns(a) {
				continue
			}
			overlap := ours.from <= theirs.to && theirs.from <= ours.to
			if intersect(ours.revisions, theirs.revisions) || (shareRepository && overlap) {
				return true
			}
		}
	}
	return false
}

func (c change) concerns(other *appChanges) bool {
	return c.onlyForTenant == "" || c.onlyForTenant == other.tenant
}

// tenantIfRefused limits whose prunes an app's changes hold. A tenant can point a refused app at any folder
// and any cluster, and could otherwise hold every prune of everyone else.
func (a *appChanges) tenantIfRefused() string {
	if a.isRefused {
		return a.tenant
	}
	return ""
}

// note merges a change into the last one of the same scope if the list is full. That can only hold more.
func (a *appChanges) note(added change) {
	added.onlyForTenant = a.tenantIfRefused()
	last := a.lastChangeFor(added.onlyForTenant)
	isFull := len(a.changes) >= maxChangesPerApp
	if last == nil || (!isFull && !added.repeats(*last)) {
		a.changes = append(a.changes, added)
		return
	}
	last.revisions = added.revisions
	last.from = min(last.from, added.from)
	last.to = max(last.to, added.to)
}

func (a *appChanges) lastChangeFor(tenant string) *change {
	for i, each := range slices.Backward(a.changes) {
		if each.onlyForTenant == tenant {
			return &a.changes[i]
		}
	}
	return nil
}

// repeats is true if the same commit comes again at the next tick, as it does for each Ref of its repository.
func (c change) repeats(earlier change) bool {
	return len(c.revisions) > 0 && slices.Equal(c.revisions, earlier.revisions) && c.from == earlier.to+1
}

func (c *Changes) now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clock
}

func (c *Changes) noteCommit(touched []Name, revisions []string, backlog sets.Set[string]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	c.noteOnward(touched, revisions, backlog)
	for _, name := range touched {
		if app := c.apps[name]; app != nil {
			app.note(change{revisions: revisions, from: c.clock, to: c.clock})
		}
	}
}

func (c *Changes) countCommit(repository string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commitsTo[repository]++
}

// commitsSeenBy counts the commits to an app's repositories.
func (c *Changes) commitsSeenBy(name Name) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	if app == nil {
		return 0
	}
	count := 0
	for _, repository := range app.repositories {
		count += c.commitsTo[repository]
	}
	return count
}

func (c *Changes) noteMissedCommit(ticket Ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if app := c.apps[ticket.name]; app != nil {
		app.note(c.missedSince(ticket))
	}
}

// missedSince stands for a commit that arrived during a render. It may not have had its tick yet.
func (c *Changes) missedSince(ticket Ticket) change {
	return change{from: ticket.clock + 1, to: c.clock + 1}
}

func (c *Changes) add(name Name, application *v1alpha1.Application, cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := &appChanges{
		uid:           application.UID,
		sourcesDigest: sourcesDigestOf(application),
		generation:    application.Generation,
		isNewcomer:    c.isNewcomer(application, cluster),
	}
	app.changes = []change{app.unknownPast(application)}
	c.apps[name] = app
}

// expect takes the newest spec of an app.
func (c *Changes) expect(application *v1alpha1.Application, place placement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[nameOf(application)]
	app.placement = place
	// Most calls follow a write of the status, which leaves the sources as they are.
	if app.generation == application.Generation {
		return
	}
	app.generation = application.Generation
	digest := sourcesDigestOf(application)
	if app.sourcesDigest != digest {
		app.sourcesDigest = digest
		app.repointedAt = application.Generation
	}
}

func sourcesDigestOf(application *v1alpha1.Application) [sha256.Size]byte {
	encoded, _ := json.Marshal(application.Spec.AllSources()) // They were decoded from JSON.
	return sha256.Sum256(encoded)
}

func (c *Changes) rendered(ticket Ticket, application *v1alpha1.Application, outcome renderOutcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[ticket.name]
	app.brokenInputs = outcome.brokenInputs
	app.isRefused = outcome.isRefused
	app.unreachable = slices.Contains(outcome.revisions, "")
	if outcome.cluster != "" {
		app.cluster = outcome.cluster
	}
	if outcome.broken {
		app.asBroken = unmade.NewBroken(application)
		c.broken[ticket.name] = app
	} else {
		app.asBroken = nil
		delete(c.broken, ticket.name)
	}

	// A refused app may be reconciled before any other has had its repository fetched. Its mark is checked once one has.
	isFirstFetch := app.awaitsFirstFetch && !outcome.sawNoSource
	app.awaitsFirstFetch = outcome.sawNoSource && (app.awaitsFirstFetch || !app.hasRendered)
	storedMark := application.Annotations[v1alpha1.AnnotationBroken]
	if app.awaitsFirstFetch && isSettled(storedMark) && app.brokenInputs != markHidden {
		app.brokenInputs = storedMark
	}

	if !app.hasRendered || isFirstFetch {
		c.narrowPast(app, application, outcome.revisions)
		if c.renders.wasTouchedSince(ticket) {
			app.note(c.missedSince(ticket))
		}
	}
	c.noteNewSources(app, ticket, outcome)
}

// noteNewSources counts an edit of an app's sources as a change, if the app then does not render. A parent may have written that edit for a commit
// which filled the new folder, and which did not touch the old one. Nothing says which commit that was, so all count.
func (c *Changes) noteNewSources(app *appChanges, ticket Ticket, outcome renderOutcome) {
	if app.repointedAt == 0 || ticket.inputs.generation < app.repointedAt {
		return
	}
	app.repointedAt = 0
	if outcome.broken {
		app.note(change{from: processStart, to: c.clock})
	}
}

func (c *Changes) deleting(name Name, application *v1alpha1.Application, cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	app.brokenInputs = ""
	app.isRefused = false
	app.cluster = cluster
	if !app.hasRendered {
		c.narrowPast(app, application, nil)
	}
	app.asBroken = nil
	delete(c.broken, name)
}

func (c *Changes) forgetClusters(clusters []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cluster := range clusters {
		delete(c.knownClusters, cluster)
	}
}

func (c *Changes) remove(name Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.apps, name)
	delete(c.broken, name)
}

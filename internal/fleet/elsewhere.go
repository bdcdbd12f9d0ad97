package fleet

import (
	"maps"
	"math"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// This file is the part of Peers that answers the other services' questions about what is in another replica.

// IsShared reports whether there can be other replicas.
func (p *Peers) IsShared() bool { return p.sharing != nil }

// exists reports whether the watch has shown an app, whoever serves it.
func (p *Peers) exists(name Name) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, exists := p.apps[name]
	return exists
}

// IsElsewhere reports whether an app exists, in a cluster that is not this replica's.
func (p *Peers) IsElsewhere(name Name) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	app, exists := p.apps[name]
	return exists && !p.share.Has(app.cluster.name)
}

func (p *Peers) hasOthers() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.bulletins) > 0
}

// arriving lists the other replicas' followers that will move into a cluster once they are promoted.
func (p *Peers) arriving(cluster string) []Name {
	p.mu.Lock()
	defer p.mu.Unlock()
	var names []Name
	for name, inSpec := range p.moving {
		if inSpec == cluster && !p.share.Has(p.apps[name].cluster.name) {
			names = append(names, name)
		}
	}
	return names
}

func (p *Peers) hasParent(name Parent) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.parents.Has(name)
}

// Explains reports whether the replicas that make Applications have said at which commits they wrote all up to a resource version.
func (p *Peers) Explains(resourceVersion string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return versionOf(resourceVersion) <= p.leastHandled(func(b *bulletin) bool { return b.Leads || b.HasAppOfApps })
}

func (p *Peers) leastHandled(counts func(*bulletin) bool) uint64 {
	least := uint64(math.MaxUint64)
	for _, b := range p.bulletins {
		if counts(b) {
			least = min(least, b.Handled)
		}
	}
	return least
}

func (p *Peers) isLevel(identity string) bool {
	b := p.bulletins[identity]
	hasHeard := func(announcer string, announced uint64) bool {
		heard, knowsIt := b.Heard[announcer]
		return announcer == identity || (knowsIt && heard >= announced)
	}
	for other, theirs := range p.bulletins {
		if !hasHeard(other, theirs.Announced) {
			return false
		}
	}
	return hasHeard(p.sharing.Identity, p.announced) && !b.IsOverloaded && b.Outlook == p.outlook && b.Needs <= p.seen
}

// notLevel names what keeps the bulletins from telling of all parents and apps-of-apps. It is empty if nothing does.
func (p *Peers) notLevel() string {
	if p.sharing == nil {
		return ""
	}
	var lastEdit uint64
	for _, version := range p.edits {
		lastEdit = max(lastEdit, version)
	}
	hasLeader := p.leads
	served := marksOf(p.share.opened())
	for _, identity := range slices.Sorted(maps.Keys(p.bulletins)) {
		b := p.bulletins[identity]
		if len(b.Heard) > 0 && !b.IsOverloaded && b.Outlook != p.outlook {
			return "the replica " + identity + ", which has other settings or serves other namespaces,"
		}
		if !p.isLevel(identity) || b.Handled < lastEdit {
			return "the replica " + identity
		}
		hasLeader = hasLeader || b.Leads
		maps.Copy(served, b.Clusters)
	}
	if !hasLeader {
		return "a new leader"
	}
	for _, cluster := range p.sizes {
		if !served.has(cluster.mark) {
			return "every cluster's replica"
		}
	}
	return ""
}

// Lag reports whether some replica, or the leader, is missing or has yet to catch up.
func (p *Peers) Lag() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.notLevel() != ""
}

// awaited is Renders.Awaited for the other replicas.
func (p *Peers) awaited(asker Name, repositories []string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lagging := p.notLevel(); lagging != "" {
		p.waiters.add(allLevel, appReader(asker))
		return lagging
	}
	awaited := p.pendingMakers(repositories)
	if len(awaited) == 0 {
		return ""
	}
	p.waiters.add(makersChanged, appReader(asker))
	return slices.Min(awaited)
}

// pendingMakers names the other replicas' parents and apps-of-apps that may yet make an app of these repositories. It needs the lock.
func (p *Peers) pendingMakers(repositories []string) []string {
	var makers []string
	for _, b := range p.bulletins {
		for _, parent := range b.Parents {
			if parent.IsPending && (parent.MayNameAny || parent.Repositories.hasAny(repositories)) {
				makers = append(makers, parent.Parent.String())
			}
		}
		for _, app := range b.AppsOfApps {
			if app.IsPending && (app.MayNameAny || app.Repositories.hasAny(repositories)) {
				makers = append(makers, "Application "+app.Name.String())
			}
		}
	}
	return makers
}

// unfinishedAppOfApps is Renders.UnfinishedAppOfApps for the other replicas.
func (p *Peers) unfinishedAppOfApps(asker Name, repositories []string) (Name, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var first Name
	for _, b := range p.bulletins {
		for _, app := range b.AppsOfApps {
			if !app.IsPending && app.Repositories.hasAny(repositories) && sortsBefore(app.Name, first) {
				first = app.Name
			}
		}
	}
	if first == (Name{}) {
		return first, false
	}
	p.waiters.add(makersChanged, appReader(asker))
	return first, true
}

// unmadeElsewhere is Unmade.Lists for the other replicas.
func (p *Peers) unmadeElsewhere(asker reader) []unmade.List {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lists []unmade.List
	for _, b := range p.bulletins {
		lists = append(lists, b.Unmade...)
	}
	if len(lists) > 0 {
		p.waiters.add(makersChanged, asker)
	}
	return lists
}

// parentElsewhere tells a follower how its parent stands in the leader. It is pending while that cannot be told.
// The follower is woken when that changes, if the parent is pending or has outdated children.
func (p *Peers) parentElsewhere(name Parent, asker Name) parentState {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.notLevel() != "" {
		p.waiters.add(allLevel, appReader(asker))
		return parentState{IsPending: true}
	}
	for _, b := range p.bulletins {
		i := slices.IndexFunc(b.Parents, func(state parentState) bool { return state.Parent == name })
		if i >= 0 {
			p.waiters.add(makersChanged, appReader(asker))
			return b.Parents[i]
		}
	}
	return parentState{}
}

// witness is a bulletin, and whether its replica is level.
type witness struct {
	*bulletin
	isLevel bool
}

type witnesses []witness

func (p *Peers) witnesses() witnesses {
	all := make(witnesses, 0, len(p.bulletins))
	for identity, b := range p.bulletins {
		all = append(all, witness{b, p.isLevel(identity)})
	}
	return all
}

// vouchFor reports whether a version of an app has the status that its current inputs give. During a handover, two may list its cluster.
func (all witnesses) vouchFor(app sighting) bool {
	isListed := false
	for _, w := range all {
		if !w.Clusters.has(app.cluster.mark) {
			continue
		}
		if !w.isLevel || app.version > w.Handled || w.Unsettled.has(app.mark) {
			return false
		}
		isListed = true
	}
	return isListed
}

// settled returns another replica's app if its status can be believed, and otherwise nil.
// Those who wait for the app by then are woken once there is another version to believe.
func (p *Peers) settled(name Name) *v1alpha1.Application {
	app := p.sharing.App(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	known, exists := p.apps[name]
	if !exists {
		return nil
	}
	var believed uint64
	if app != nil && versionOf(app.ResourceVersion) == known.version && p.witnesses().vouchFor(known) {
		believed = known.version
	}
	if earlier, wasAsked := p.asked[name]; wasAsked && earlier != believed {
		p.asked[name] = 0
	} else {
		p.asked[name] = believed
	}
	if believed == 0 {
		return nil
	}
	return app
}

// isDoubted reports whether a reader may not have seen a commit that another replica has.
func (p *Peers) isDoubted(paths *Paths, r reader, repositories []string) bool {
	if p.sharing == nil || !p.doubts.HasDoubts() {
		return false
	}
	urls := slices.Clone(repositories)
	for _, ref := range paths.index.Get(r).Refs() {
		urls = append(urls, ref.URL)
	}
	return !p.doubts.DoubtedSince(urls...).IsZero()
}

// DoubtsEnded wakes those who were told to wait for a repository to catch up.
func (p *Peers) DoubtsEnded() { p.waiters.notify(doubtsEnded) }

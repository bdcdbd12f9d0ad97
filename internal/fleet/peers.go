package fleet

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

// Sharing connects a Fleet to the other replicas. None of its functions may block.
type Sharing struct {
	Identity string
	// App reads the cache. It returns nil for an app that is gone.
	App     func(Name) *v1alpha1.Application
	Webhook func(webhook.Event)
	// BulletinChanged says that Fleet.Bulletin may give something new, and ClustersChanged that a cluster has its first app.
	BulletinChanged, ClustersChanged func()
}

// Doubts is the part of source.Hub that keeps the replicas, and the credentials of one repository, on the same commits.
type Doubts interface {
	HeadOf(source.Ref) (source.Head, bool)
	Doubt(source.Head)
	DoubtAll()
	HasDoubts() bool
	TwinLags(repositories ...string) bool
	DoubtedSince(urls ...string) time.Time
}

// Peers knows what the other replicas have said, and whose each app is. In a process that has all apps it knows nothing, and objects to nothing.
//
// Another replica's app is known by its stored status. That may be about an older commit, so it is believed only
// while that replica is level: its bulletin takes into account all commits that any replica has announced,
// and this replica's watch has shown all Applications that the bulletin rests on. The bulletin then lists the exceptions.
type Peers struct {
	sharing *Sharing
	doubts  Doubts
	share   *Share
	waiters *waiters

	mu        sync.Mutex
	bulletins map[string]*bulletin
	leads     bool
	outlook   string
	// announced and news are as in a bulletin.
	announced uint64
	news      []news
	lastHead  source.Head

	// apps has every app of the served namespaces, and sizes counts them by cluster.
	apps    map[Name]sighting
	sizes   map[string]*clusterSize
	parents sets.Set[Parent]
	// moving holds the followers whose specs name another cluster than they run in, with that cluster.
	moving map[Name]string
	// seen is the highest resource version that the watch of Applications has shown.
	seen uint64
	// written is the highest that this replica has given to a child, at writtenAt.
	written   uint64
	writtenAt time.Time
	// edits holds the versions at which apps were last made, edited or deleted, until every bulletin covers that.
	edits map[Name]uint64
	// asked holds, for the other replicas' apps that someone waits for, the version that was believed. It is zero if none was.
	asked map[Name]uint64
}

type sighting struct {
	cluster *clusterSize
	mark    mark
	version uint64
}

type clusterSize struct {
	name string
	mark mark
	apps int
}

func newPeers(sharing *Sharing, doubts Doubts, share *Share, waiters *waiters) *Peers {
	return &Peers{
		sharing:   sharing,
		doubts:    doubts,
		share:     share,
		waiters:   waiters,
		bulletins: map[string]*bulletin{},
		leads:     sharing == nil,
		apps:      map[Name]sighting{},
		sizes:     map[string]*clusterSize{},
		parents:   sets.New[Parent](),
		moving:    map[Name]string{},
		edits:     map[Name]uint64{},
		asked:     map[Name]uint64{},
	}
}

// versionOf is zero for a resource version that is no number, which the API server never gives to a custom resource.
func versionOf(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}

// Leads reports whether the sets and sources are this replica's.
func (p *Peers) Leads() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.leads
}

// BeginLeading comes once every parent has been passed to BeginParent.
func (p *Peers) BeginLeading() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leads = true
	p.recheck()
}

// SetOutlook comes once the apps have been placed under new settings, or in other namespaces.
func (p *Peers) SetOutlook(outlook string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outlook = outlook
	p.recheck()
}

// Sizes counts the apps of each cluster.
func (p *Peers) Sizes() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	sizes := make(map[string]int, len(p.sizes))
	for cluster, size := range p.sizes {
		sizes[cluster] = size.apps
	}
	return sizes
}

// Handled notes a version of an app, once the fleet has dealt with it.
func (p *Peers) Handled(app *v1alpha1.Application) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := nameOf(app)
	known, exists := p.apps[name]
	if !exists {
		return
	}
	known.version = versionOf(app.ResourceVersion)
	p.apps[name] = known
	if _, wasAsked := p.asked[name]; wasAsked && p.witnesses().vouchFor(known) {
		p.answer(name)
	}
}

// Saw ends the handling of each event of an Application, whether or not its namespace is served.
func (p *Peers) Saw(app *v1alpha1.Application) {
	if p.sharing == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.seen
	p.seen = max(p.seen, versionOf(app.ResourceVersion))
	for _, b := range p.bulletins {
		if before < b.Needs && b.Needs <= p.seen {
			p.recheck()
		}
	}
	p.changed()
}

// SawParent follows the sets and sources on a replica that does not lead. A generation of zero says that one is gone.
func (p *Peers) SawParent(name Parent, generation int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if generation == 0 {
		p.parents.Delete(name)
		return
	}
	p.addNews(news{Parent: &parentNews{Parent: name, Generation: generation}})
	p.parents.Insert(name)
	p.waiters.notify(generationOf(name))
}

// place notes an app's cluster, and the one that its spec names. The app's version follows with Handled, once the fleet has dealt with it.
func (p *Peers) place(name Name, cluster, inSpec string) {
	if p.sharing == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.moving, name)
	if inSpec != cluster {
		p.moving[name] = inSpec
	}
	known, exists := p.apps[name]
	if exists && known.cluster.name == cluster {
		return
	}
	if exists {
		p.leaveCluster(known.cluster)
	}
	if p.sizes[cluster] == nil {
		p.sizes[cluster] = &clusterSize{name: cluster, mark: markOf(cluster)}
		p.sharing.ClustersChanged()
	}
	p.sizes[cluster].apps++
	p.apps[name] = sighting{cluster: p.sizes[cluster], mark: markOf(name.String()), version: known.version}
	// Someone may have been told that it does not exist.
	p.answer(name)
}

func (p *Peers) leaveCluster(cluster *clusterSize) {
	cluster.apps--
	if cluster.apps == 0 {
		delete(p.sizes, cluster.name)
		p.recheck()
	}
}

// remove follows an app's deletion.
func (p *Peers) remove(name Name) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, exists := p.apps[name]
	if !exists {
		return
	}
	delete(p.apps, name)
	delete(p.edits, name)
	delete(p.moving, name)
	p.leaveCluster(known.cluster)
	p.answer(name)
	p.notifyIfLevel()
}

// noteEdit makes prunes wait until the replica that made an edit has said which commit it was at.
func (p *Peers) noteEdit(app *v1alpha1.Application) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, exists := p.apps[nameOf(app)]; exists && len(p.bulletins) > 0 {
		p.edits[nameOf(app)] = max(p.edits[nameOf(app)], versionOf(app.ResourceVersion))
	}
}

// noteWrite makes the other replicas wait until their watches have shown a child.
func (p *Peers) noteWrite(app *v1alpha1.Application) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.written = max(p.written, versionOf(app.ResourceVersion))
	p.writtenAt = time.Now()
}

func (p *Peers) announce(item news) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addNews(item)
}

// announceHead does so once, although each project that reads a branch has a Ref of its own.
func (p *Peers) announceHead(head source.Head) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if head != p.lastHead {
		p.lastHead = head
		p.addNews(news{Head: &head})
	}
}

func (p *Peers) addNews(item news) {
	// A replica that is not known yet will find that it has missed some.
	p.announced++
	if len(p.bulletins) == 0 {
		p.news = nil
		return
	}
	p.news = append(p.news[max(len(p.news)+1-maxNews, 0):], item)
	p.changed()
}

// changed may be called with or without the lock.
func (p *Peers) changed() {
	if p.sharing != nil {
		p.sharing.BulletinChanged()
	}
}

// ownApp is an app of a cluster that a bulletin lists.
type ownApp struct {
	name Name
	sighting
}

// beginBulletin fills in what the rest of a bulletin will take into account. It appends the replica's apps to own.
func (p *Peers) beginBulletin(own []ownApp) (bulletin, []ownApp) {
	clusters := marksOf(p.share.opened())
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.bulletins) == 0 {
		return bulletin{}, own
	}
	b := bulletin{Heard: map[string]uint64{}, Outlook: p.outlook, Clusters: clusters, makers: makers{Leads: p.leads}}
	for identity, theirs := range p.bulletins {
		b.Heard[identity] = theirs.Announced
	}
	for name, app := range p.apps {
		b.Handled = max(b.Handled, app.version)
		if clusters.has(app.cluster.mark) {
			own = append(own, ownApp{name, app})
		}
	}
	return b, own
}

// finishBulletin adds what a reader must know before it believes the rest.
func (p *Peers) finishBulletin(b *bulletin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var unheard uint64
	for _, theirs := range p.bulletins {
		unheard = max(unheard, p.announced-min(theirs.Heard[p.sharing.Identity], p.announced))
	}
	p.news = p.news[uint64(len(p.news))-min(unheard, uint64(len(p.news))):]
	b.Announced = p.announced
	b.News = slices.Clone(p.news)
	if len(b.Heard) == 0 {
		return
	}

	// Only the versions of apps that exist count, because a replica that starts later is never shown the others.
	for _, app := range p.apps {
		b.Needs = max(b.Needs, app.version)
	}
	if p.written > p.seen && time.Since(p.writtenAt) < expectationLife {
		b.Needs = p.written
	}
}

// unheardNews picks the news that has not been heard from a bulletin.
func (p *Peers) unheardNews(identity string, b *bulletin) (unheard []news, hasMissedSome bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := b.Announced
	if before := p.bulletins[identity]; before != nil {
		count -= min(before.Announced, count)
	}
	kept := uint64(len(b.News))
	return b.News[kept-min(count, kept):], count > kept
}

// store takes nil for a replica that has left.
func (p *Peers) store(identity string, b *bulletin) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.bulletins[identity]
	if reflect.DeepEqual(before, b) {
		return
	}
	if b == nil {
		delete(p.bulletins, identity)
	} else {
		p.bulletins[identity] = b
	}
	if before == nil || b == nil || !reflect.DeepEqual(before.makers, b.makers) {
		p.waiters.notify(makersChanged)
	}
	p.recheck()
}

// recheck wakes those who can now be told more.
func (p *Peers) recheck() {
	if p.sharing == nil {
		return
	}
	handled := p.leastHandled(func(*bulletin) bool { return true })
	maps.DeleteFunc(p.edits, func(_ Name, version uint64) bool { return version <= handled })
	p.notifyIfLevel()

	witnesses := p.witnesses()
	for name, believed := range p.asked {
		app := p.apps[name]
		switch {
		case app.cluster == nil || p.share.Has(app.cluster.name):
			p.answer(name)
		case app.version != believed && witnesses.vouchFor(app):
			p.answer(name)
		}
	}
	p.changed()
}

func (p *Peers) notifyIfLevel() {
	if p.waiters.awaits(allLevel) && p.notLevel() == "" {
		p.waiters.notify(allLevel)
	}
}

func (p *Peers) answer(name Name) {
	delete(p.asked, name)
	p.waiters.notify(renderOf(name))
	p.waiters.notify(progressOf(name))
	p.waiters.notify(proofOf(name))
}

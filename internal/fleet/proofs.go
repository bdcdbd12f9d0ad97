package fleet

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Proofs knows which version each app of an environment runs, and since when it has been Synced and Healthy on that.
// The apps that follow it ask. A stored status would not do: it says nothing of the commits that left the app alone.
type Proofs struct {
	waiters *waiters
	renders *Renders

	mu   sync.Mutex
	apps map[Name]*appProof
	// outdated holds the children whose specs are not yet what their parent generates.
	outdated map[Parent]sets.Set[Name]
}

// Proof is where a reconcile has left an app.
type Proof struct {
	promotion.Standing
	// Ref is what it reads in git.
	Ref source.Ref
	// Ready is true if it is Synced and Healthy, and HealthySince is what its status says about the latter.
	Ready        bool
	HealthySince time.Time
}

type appProof struct {
	ticket  Ticket
	proof   Proof
	healthy promotion.Period
}

// Leader is an app that is followed, and what it reads in git.
type Leader struct {
	promotion.Leader
	Ref source.Ref
}

func newProofs(waiters *waiters, renders *Renders) *Proofs {
	return &Proofs{waiters: waiters, renders: renders, apps: map[Name]*appProof{}, outdated: map[Parent]sets.Set[Name]{}}
}

// Report notes an app's proof. Call it once the status is stored.
func (p *Proofs) Report(ticket Ticket, proof Proof, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.renders.knows(ticket.name) {
		return
	}
	app := p.apps[ticket.name]
	isFirst := app == nil
	if isFirst {
		app = &appProof{}
		p.apps[ticket.name] = app
	} else if app.ticket.inputs == ticket.inputs && reflect.DeepEqual(app.proof, proof) {
		return
	}

	wasReady := app.proof.Ready
	switch {
	case proof.Ready && isFirst:
		// A restart must not begin every soak again.
		app.healthy = promotion.Period{Digest: proof.Runs, From: proof.HealthySince}
	case proof.Ready && (!wasReady || proof.Runs != app.healthy.Digest):
		app.healthy = promotion.Period{Digest: proof.Runs, From: now}
	case !proof.Ready && proof.Disproves(app.healthy.Digest):
		app.healthy = promotion.Period{}
	case !proof.Ready && wasReady:
		app.healthy.To = now
	}
	app.ticket = ticket
	app.proof = proof
	p.waiters.notify(proofOf(ticket.name))
}

// Leaders lists the app that a follower follows, then the one that that one follows, and so on.
// None is Known until the follower, their parent and that leader have all caught up with the same commits.
// The follower is woken when the answer may have changed.
func (p *Proofs) Leaders(follower Ticket, parent Parent, first string, isLeaving bool) []Leader {
	p.mu.Lock()
	defer p.mu.Unlock()
	asker := appReader(follower.name)
	outdated := p.outdated[parent]
	isOutdated := outdated.Has(follower.name) && !isLeaving
	isSettled := !p.renders.awaitParent(parent, asker) && !isOutdated && p.renders.isCurrent(follower)

	var leaders []Leader
	isListed := func(name string) bool {
		return name == follower.name.Name || slices.ContainsFunc(leaders, func(leader Leader) bool { return leader.Name == name })
	}
	for next := first; next != "" && !isListed(next); {
		name := Name{Namespace: follower.name.Namespace, Name: next}
		p.waiters.add(proofOf(name), asker)
		if isOutdated || outdated.Has(name) {
			p.waiters.add(generationOf(parent), asker)
		}

		leader := Leader{Leader: promotion.Leader{Name: next, Absent: !p.renders.knows(name)}}
		if app := p.apps[name]; app != nil {
			leader.Known = isSettled && !outdated.Has(name) && p.renders.isCurrent(app.ticket)
			leader.Standing = app.proof.Standing
			leader.Healthy = app.healthy
			leader.Ref = app.proof.Ref
		}
		leaders = append(leaders, leader)
		next = leader.Follows
	}
	return leaders
}

// SetOutdated replaces the list of a parent's children whose specs are not what it generates.
func (p *Proofs) SetOutdated(parent Parent, children sets.Set[Name]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.outdated[parent].Equal(children) {
		return
	}
	p.outdated[parent] = children
	if len(children) == 0 {
		delete(p.outdated, parent)
	}
	p.waiters.notify(generationOf(parent))
}

func (p *Proofs) remove(name Name) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.apps, name)
	p.waiters.notify(proofOf(name))
}

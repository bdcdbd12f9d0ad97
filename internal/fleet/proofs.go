package fleet

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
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
	// IsElsewhere is true if another replica serves it. Its Ref then has only the URL and the revision.
	IsElsewhere bool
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
	if app != nil && app.ticket.inputs == ticket.inputs && reflect.DeepEqual(app.proof, proof) {
		return
	}
	p.apps[ticket.name] = &appProof{ticket: ticket, proof: proof, healthy: app.healthyAfter(proof, now)}
	p.waiters.notify(proofOf(ticket.name))
}

// Foresee gives the period of health that Report will note. stored is the one in the app's Report, from which a first proof goes on.
func (p *Proofs) Foresee(name Name, stored promotion.Period, proof Proof, now time.Time) promotion.Period {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.apps[name] == nil && stored.Digest != "" && p.renders.knows(name) {
		p.apps[name] = &appProof{proof: Proof{Ready: stored.To.IsZero()}, healthy: stored}
	}
	return p.apps[name].healthyAfter(proof, now)
}

// healthyAfter takes nil for an app that has reported nothing yet.
func (a *appProof) healthyAfter(proof Proof, now time.Time) promotion.Period {
	switch {
	case a == nil && proof.Ready:
		// A restart must not begin every soak again.
		return promotion.Period{Digest: proof.Runs, From: proof.HealthySince}
	case a == nil:
		return promotion.Period{}
	case proof.Ready && (!a.proof.Ready || proof.Runs != a.healthy.Digest):
		return promotion.Period{Digest: proof.Runs, From: now}
	case !proof.Ready && proof.Disproves(a.healthy.Digest):
		return promotion.Period{}
	case !proof.Ready && a.proof.Ready:
		return promotion.Period{Digest: a.healthy.Digest, From: a.healthy.From, To: now}
	}
	return a.healthy
}

// Leaders lists the app that a follower follows, then the one that that one follows, and so on.
// None is Known until the follower, their parent and that leader have all caught up with the same commits.
// The follower is woken when the answer may have changed.
func (p *Proofs) Leaders(follower Ticket, parent Parent, first string, isLeaving bool) []Leader {
	p.mu.Lock()
	defer p.mu.Unlock()
	asker := appReader(follower.name)
	peers := p.renders.peers
	elsewhere := peers.parentElsewhere(parent, follower.name)
	hasOldSpec := func(name Name) bool {
		return p.outdated[parent].Has(name) || elsewhere.Outdated.has(markOf(name.String()))
	}
	isOutdated := hasOldSpec(follower.name) && !isLeaving
	isSettled := !elsewhere.IsPending && p.renders.isCurrentFor(follower, asker) && !p.renders.awaitParent(parent, asker) && !isOutdated

	var leaders []Leader
	isListed := func(name string) bool {
		return name == follower.name.Name || slices.ContainsFunc(leaders, func(leader Leader) bool { return leader.Name == name })
	}
	for next := first; next != "" && !isListed(next); {
		name := Name{Namespace: follower.name.Namespace, Name: next}
		p.waiters.add(proofOf(name), asker)
		if isOutdated || hasOldSpec(name) {
			p.waiters.add(generationOf(parent), asker)
		}

		leader := Leader{Leader: promotion.Leader{Name: next, Absent: !p.renders.knows(name) && !peers.exists(name)}}
		if app := p.apps[name]; app != nil {
			leader.Known = p.renders.isCurrentFor(app.ticket, asker)
			leader.Standing = app.proof.Standing
			leader.Healthy = app.healthy
			leader.Ref = app.proof.Ref
		} else if !p.renders.knows(name) && !leader.Absent {
			leader = leaderElsewhere(next, peers.settled(name))
		}
		leader.Known = leader.Known && isSettled && !hasOldSpec(name)
		leaders = append(leaders, leader)
		next = leader.Follows
	}
	return leaders
}

// leaderElsewhere takes nil for an app whose status cannot be believed now.
func leaderElsewhere(name string, app *v1alpha1.Application) Leader {
	leader := Leader{Leader: promotion.Leader{Name: name}, IsElsewhere: true}
	if app == nil || len(app.Spec.AllSources()) == 0 {
		return leader
	}
	var report Report
	report, leader.Known = ReadReport(app)
	leader.Standing = report.Standing
	leader.Healthy = report.Healthy
	spec := app.Spec.DeepCopy()
	spec.Normalize()
	leader.Ref = source.Ref{URL: spec.AllSources()[0].RepoURL, Revision: spec.AllSources()[0].TargetRevision}
	return leader
}

func (p *Proofs) outdatedMarks() map[Parent]marks {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := map[Parent]marks{}
	for parent, children := range p.outdated {
		all[parent] = marks{}
		for name := range children {
			all[parent].insert(markOf(name.String()))
		}
	}
	return all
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

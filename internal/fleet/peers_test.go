package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

// replica is a world that shares. Nothing reaches it until a test says so.
type replica struct {
	*world
	identity, cluster string
	// isDoubting is true from a piece of news until the test has the repository listed.
	isDoubting bool
	webhooks   []webhook.Event
}

// pair is a leader that serves the app db, and another replica that serves web. They are level.
type pair struct {
	leader, other *replica
	version       int
}

func newReplica(t *testing.T, identity, own string) *replica {
	r := &replica{world: newWorld(t), identity: identity, cluster: own}
	current := settings.New("argocd", nil, []corev1.Secret{{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelSecretType: "cluster"}},
		Data:       map[string][]byte{"server": []byte(otherCluster)},
	}})
	options := r.options
	options.Settings = func() *settings.Settings { return current }
	options.Doubts = r
	options.Sharing = &Sharing{
		Identity:        identity,
		App:             func(name Name) *v1alpha1.Application { return r.apps[name.Name] },
		Webhook:         func(event webhook.Event) { r.webhooks = append(r.webhooks, event) },
		BulletinChanged: func() {},
		ClustersChanged: func() {},
	}
	r.Fleet = New(options)
	r.Gain([]string{own}, nil)
	r.isDoubting = false
	return r
}

func (r *replica) HeadOf(source.Ref) (source.Head, bool) {
	return source.Head{Position: strconv.Itoa(r.commits)}, true
}

func (r *replica) Doubt(source.Head)                { r.isDoubting = true }
func (r *replica) DoubtAll()                        { r.isDoubting = true }
func (r *replica) TwinLags(...string) bool          { return false }
func (r *replica) HasDoubts() bool                  { return r.isDoubting }
func (r *replica) DoubtedSince(...string) time.Time { return time.Now() }

func (r *replica) endDoubts() {
	r.isDoubting = false
	r.Peers.DoubtsEnded()
}

func (r *replica) hear(from *replica) { r.Heard(from.identity, from.Bulletin()) }

// see is the watch's event for a version of an app.
func (r *replica) see(app *v1alpha1.Application) {
	before := r.apps[app.Name]
	r.apps[app.Name] = app
	if before == nil || before.Generation != app.Generation {
		r.Observe(app)
	}
	r.Peers.Handled(app)
	r.Peers.Saw(app)
}

// reconcile finds an app Synced and Healthy, as its status says already.
func (r *replica) reconcile(name string) {
	progress := ready
	progress.Version = r.apps[name].ResourceVersion
	r.Readiness.Report(r.renderTo(name, Declared{Cluster: r.cluster}), progress)
}

func (r *replica) blockerOfWeb() string {
	return r.Readiness.Blocker(named("web"), []Name{named("db")})
}

func newPair(t *testing.T) *pair {
	p := &pair{leader: newReplica(t, "leader", cluster), other: newReplica(t, "other", otherCluster)}
	p.leader.Peers.BeginLeading()
	p.leader.generate()
	for _, app := range []*v1alpha1.Application{p.store("db", cluster), p.store("web", otherCluster)} {
		p.leader.see(app)
		p.other.see(app)
	}
	p.leader.reconcile("db")
	p.other.reconcile("web")
	p.exchange()
	require.Empty(t, p.other.blockerOfWeb())
	require.Empty(t, p.other.awaitedBy("web"))
	p.other.takeWoken()
	return p
}

// store makes a version of an app, Synced and Healthy, that no watch has shown yet.
func (p *pair) store(name, server string) *v1alpha1.Application {
	p.version++
	app := (&world{apps: map[string]*v1alpha1.Application{}}).define(name, repository)
	app.Spec.Destination.Server = server
	app.ResourceVersion = strconv.Itoa(p.version)
	app.Generation = int64(p.version)
	app.Status.Sync.Status = v1alpha1.SyncStatusSynced
	app.Status.Health.Status = v1alpha1.HealthHealthy
	return app
}

func (p *pair) exchange() {
	for range 2 {
		p.other.hear(p.leader)
		p.leader.hear(p.other)
	}
}

func TestAnotherReplicasStatusIsBelievedOnlyOnItsWord(t *testing.T) {
	cases := map[string]struct{ doubt, end func(*pair) }{
		"not before it has heard of a commit": {
			doubt: func(p *pair) {
				p.other.commit("web")
				p.other.reconcile("web")
			},
			end: func(p *pair) {
				p.leader.hear(p.other)
				p.leader.endDoubts()
			},
		},
		"nor while it lists the repository": {
			doubt: func(p *pair) {
				p.other.commit("README.md")
				p.exchange()
			},
			end: func(p *pair) { p.leader.endDoubts() },
		},
		"nor while the app has yet to render the commit": {
			doubt: func(p *pair) {
				p.leader.commit("db")
				p.exchange()
				p.other.endDoubts()
			},
			end: func(p *pair) { p.leader.reconcile("db") },
		},
		"nor a version that it has not seen, which anyone may have forged": {
			doubt: func(p *pair) { p.other.see(p.store("db", cluster)) },
			end: func(p *pair) {
				p.leader.see(p.other.apps["db"])
				p.leader.reconcile("db")
			},
		},
		"nor one that it has seen, and not reconciled": {
			doubt: func(p *pair) {
				forged := p.store("db", cluster)
				forged.Generation = p.leader.apps["db"].Generation
				p.leader.see(forged)
				p.other.see(forged)
				p.exchange()
			},
			end: func(p *pair) { p.leader.reconcile("db") },
		},
		"nor an older version than it has": {
			doubt: func(p *pair) {
				p.leader.see(p.store("db", cluster))
				p.leader.reconcile("db")
				p.exchange()
			},
			end: func(p *pair) { p.other.see(p.leader.apps["db"]) },
		},
		"nor under other settings": {
			doubt: func(p *pair) { p.other.Peers.SetOutlook("new") },
			end:   func(p *pair) { p.leader.Peers.SetOutlook("new") },
		},
		"nor if its bulletin is garbled": {
			doubt: func(p *pair) { p.other.Heard("leader", "{") },
			end:   func(*pair) {},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			c.doubt(p)
			assert.Contains(t, p.other.blockerOfWeb(), "not yet Synced and Healthy")
			p.other.takeWoken()

			c.end(p)
			p.exchange()

			assert.Contains(t, p.other.takeWoken(), "web")
			assert.Empty(t, p.other.blockerOfWeb())
		})
	}
}

func TestPruneWaitsForWhatAnotherReplicaMayYetMake(t *testing.T) {
	cases := map[string]struct {
		doubt, end func(*pair)
		want       string
	}{
		"a leader that has not heard of the commit": {
			doubt: func(p *pair) { p.other.commit("README.md") },
			end: func(p *pair) {
				p.exchange()
				p.leader.endDoubts()
			},
			want: "the replica leader",
		},
		"a parent whose repository is being listed": {
			doubt: func(p *pair) {
				p.other.commit("README.md")
				p.exchange()
			},
			end:  func(p *pair) { p.leader.endDoubts() },
			want: "ApplicationSet argocd/set",
		},
		"a set that the leader's watch has yet to show": {
			doubt: func(p *pair) {
				p.other.Peers.SawParent(set, 2)
				p.exchange()
			},
			end:  func(p *pair) { p.leader.Renders.ParentDone(p.leader.Renders.BeginParent(set), 2) },
			want: "ApplicationSet argocd/set",
		},
		"a child that this watch has yet to show": {
			doubt: func(p *pair) {
				p.leader.Expect(p.store("new", otherCluster))
				p.exchange()
			},
			end: func(p *pair) {
				child := p.store("new", otherCluster)
				p.leader.see(child)
				p.other.see(child)
				p.other.reconcile("new")
			},
			want: "the replica leader",
		},
		"the commit from which a spec was changed": {
			doubt: func(p *pair) {
				p.other.see(p.store("web", otherCluster))
				p.other.reconcile("web")
			},
			end:  func(p *pair) { p.leader.see(p.other.apps["web"]) },
			want: "the replica leader",
		},
		"a commit that only the leader has": {
			doubt: func(p *pair) {
				p.leader.commit("README.md")
				p.exchange()
			},
			end:  func(p *pair) { p.other.endDoubts() },
			want: "the newest commit",
		},
		"a cluster between two replicas, which may have an app-of-apps": {
			doubt: func(p *pair) {
				p.leader.Share.Close([]string{cluster})
				p.leader.Lose([]string{cluster})
				p.exchange()
			},
			end: func(p *pair) {
				p.leader.Gain([]string{cluster}, nil)
				p.leader.endDoubts()
			},
			want: "every cluster's replica",
		},
		"a leader that has gone": {
			doubt: func(p *pair) { p.other.Left("leader") },
			end:   func(p *pair) { p.other.endDoubts() },
			want:  "a new leader",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			c.doubt(p)
			assert.Equal(t, c.want, p.other.awaitedBy("web"))
			p.other.takeWoken()

			c.end(p)
			p.exchange()

			assert.Contains(t, p.other.takeWoken(), "web")
			assert.Empty(t, p.other.awaitedBy("web"))
		})
	}
}

func TestAppIsWokenWhenItsDependencyAppearsInAnotherReplica(t *testing.T) {
	p := newPair(t)
	assert.Contains(t, p.other.Readiness.Blocker(named("web"), []Name{named("cache")}), "does not exist")

	p.other.see(p.store("cache", cluster))

	assert.Equal(t, []string{"web"}, p.other.takeWoken())
}

func TestAnotherReplicasAppKeepsItsObjectsAndIsNotAbsent(t *testing.T) {
	p := newPair(t)

	assert.True(t, p.other.Ownership.Exists("db"))
	assert.Equal(t, named("db"), p.other.Ownership.Standing(named("web"), otherCluster, login, "db").Owner)
	assert.False(t, p.other.Proofs.Leaders(p.other.Begin(p.other.apps["web"]), set, "db", true)[0].Absent)

	p.other.Gone(p.other.apps["db"])
	assert.Equal(t, []string{"web"}, p.other.takeWoken())
	assert.False(t, p.other.Ownership.Standing(named("web"), otherCluster, login, "db").Shared())
}

func TestNewsIsHeardOnceAndAReplicaThatMissesSomeDoubtsAll(t *testing.T) {
	p := newPair(t)
	pushed := webhook.Event{URLs: []string{repository}}
	p.leader.PassOn(pushed)
	p.other.hear(p.leader)
	p.exchange()
	assert.Equal(t, []webhook.Event{pushed}, p.other.webhooks)
	assert.False(t, p.other.isDoubting)
	assert.NotContains(t, p.leader.Bulletin(), repository, "it is dropped once it has been heard")

	for range maxNews + 1 {
		p.leader.PassOn(pushed)
	}
	p.exchange()
	assert.True(t, p.other.isDoubting)
}

func TestBulletinThatIsTooLongVouchesForNothing(t *testing.T) {
	p := newPair(t)
	for i := range maxBulletinBytes / markBytes {
		p.leader.Peers.place(named(fmt.Sprint("pending-", i)), cluster, cluster)
	}
	p.exchange()

	assert.Less(t, len(p.leader.Bulletin()), maxBulletinBytes)
	assert.NotEmpty(t, p.other.blockerOfWeb())
	assert.NotEmpty(t, p.other.awaitedBy("web"))
}

func TestClosingAClusterWaitsForItsReconcilesAndThenCutsThemShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := &Share{clusters: map[string]*sharedCluster{}}
		clusters := []string{cluster}
		share.add(clusters)
		_, _, isOpen := share.Enter(t.Context(), cluster)
		assert.False(t, isOpen, "its apps have yet to join")

		share.open(clusters)
		ctx, leave, _ := share.Enter(t.Context(), cluster)
		go func() {
			<-ctx.Done()
			leave()
		}()
		start := time.Now()
		share.Close(clusters)

		assert.Equal(t, drainTime, time.Since(start))
		assert.False(t, slices.Contains(share.opened(), cluster))
		assert.True(t, share.Has(cluster), "its apps still count")
	})
}

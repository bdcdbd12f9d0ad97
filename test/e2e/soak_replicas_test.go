package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

const (
	soakReplicas = 3
	// The soak's clusters are addresses of one API server, and share its namespaces.
	soakClusters = 5
)

// sharingSoak is what a soak with several replicas knows besides.
type sharingSoak struct {
	// shift is added to an app's number to give its cluster.
	shift int
	// frozen is nil unless a replica is frozen, and thaw then wakes it.
	frozen *harness.Controller
	thaw   func()
	// firstSinceStart is the position of the first replica that was started since all were last killed.
	firstSinceStart int
	seenEnded       sets.Set[*harness.Controller]
	// buried holds the identities of the dead replicas whose Leases the soak has freed. Their last requests may still be on their way.
	buried sync.Map

	// lost holds the identities of the replicas whose Leases have been taken away or given up.
	lost   sync.Map
	writes atomic.Int64
	// stall is nil but during one step.
	stall atomic.Pointer[stall]
}

var replicaSoakSteps = []soakStep{
	{"kill a replica", 2, func(s *soak) { s.endReplica(os.Kill) }},
	{"stop a replica", 2, func(s *soak) { s.endReplica(syscall.SIGTERM) }},
	{"add a replica", 2, (*soak).addReplica},
	{"freeze or thaw a replica", 2, (*soak).freezeOrThaw},
	{"move the apps to other clusters", 1, (*soak).shiftClusters},
}

func TestSoakWithReplicas(t *testing.T) {
	sharing := &sharingSoak{seenEnded: sets.New[*harness.Controller]()}
	var s *soak
	observe := func(api http.Handler) http.Handler {
		return sharing.refuseLateWrites(api, func(fault string) { s.witness.note(fault) })
	}
	s = newSoak(t, observe)
	s.sharing = sharing
	s.steps = slices.Concat(commonSoakSteps, replicaSoakSteps, stagedSoakSteps)
	s.firstSteps = stagedSoakSteps
	// No prune is made until a dead replica's Lease has run out, so more of the steps must follow a convergence.
	s.convergeEvery = stepsBetweenConvergences / 2
	for number := range soakClusters {
		s.addCluster(fmt.Sprint("cluster-", number), observe(localcluster.Proxy(t, s.installation.User.Config)))
	}
	s.watchLeases()
	s.startAll()

	s.run(s.clusterPatch())

	lost := 0
	for range sharing.lost.Range {
		lost++
	}
	assert.Positive(t, sharing.writes.Load(), "no write named its replica")
	t.Logf("%d replicas ran, %d lost or gave up their Leases, and they made %d writes", len(s.replicas), lost, sharing.writes.Load())
}

func clusterNumberOf(app string) int {
	return must(strconv.Atoi(strings.TrimPrefix(app, "app-"))) % soakClusters
}

func (s *soak) clusterPatch() string {
	number := fmt.Sprintf(`mod (.path.basename | trimPrefix "app-" | atoi | add %d) %d`, s.sharing.shift, soakClusters)
	return "spec: {template: {spec: {destination: {server: null, name: 'cluster-{{ " + number + " }}'}}}}"
}

// refuseLateWrites reports each whole write from a replica that has lost its Lease. The Leases have optimistic locks of their own.
func (sharing *sharingSoak) refuseLateWrites(api http.Handler, report func(fault string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		identity, isReplica := strings.CutPrefix(r.UserAgent(), "flotilla/")
		if !isReplica || r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/leases") {
			api.ServeHTTP(w, r)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		sharing.writes.Add(1)
		_, hasLost := sharing.lost.Load(identity)
		_, isBuried := sharing.buried.Load(identity)
		if hasLost && !isBuried {
			report(fmt.Sprintf("%s sent %s %s after it had lost its Lease", identity, r.Method, r.URL))
		}
		if sharing.stall.Load().refuses(w, r, identity) {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		api.ServeHTTP(w, r)
	})
}

func (s *soak) watchLeases() {
	leases := must(kubernetes.NewForConfig(s.cluster.Config)).CoordinationV1().Leases(s.plane.namespace)
	holders := map[string]string{}
	watchEveryWrite(s.world, leases, func(event watch.Event) {
		lease, isLease := event.Object.(*coordinationv1.Lease)
		if !isLease || !strings.HasPrefix(lease.Name, "flotilla-replica-") {
			return
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		if before := holders[lease.Name]; before != "" && before != holder {
			s.sharing.lost.Store(before, true)
		}
		holders[lease.Name] = holder
	})
}

// keepReplicas does what a Deployment would. A replica ends by itself once it has lost its Lease.
func (s *soak) keepReplicas() {
	if s.sharing == nil {
		return
	}
	s.buryEnded()
	for len(s.running()) < soakReplicas {
		s.apiDown.Store(false)
		s.join(1)
	}
	s.controller = s.anyAwakeReplica()
}

// buryEnded frees the Leases of most replicas that have ended, since the soak would otherwise mostly wait for those to run out.
func (s *soak) buryEnded() {
	const oneLeftIn = 8
	for i, replica := range s.replicas {
		if !replica.Ended() || s.sharing.seenEnded.Has(replica) {
			continue
		}
		s.sharing.seenEnded.Insert(replica)
		if i%oneLeftIn == 0 {
			continue
		}
		var leases coordinationv1.LeaseList
		require.NoError(s, s.cluster.Client.List(s.Context(), &leases, client.InNamespace(s.plane.namespace)))
		for _, lease := range leases.Items {
			if ptr.Deref(lease.Spec.HolderIdentity, "") == identityOf(replica) {
				s.sharing.buried.Store(identityOf(replica), true)
				lease.Spec.HolderIdentity = nil
				_ = s.cluster.Client.Update(s.Context(), &lease) // Another replica may have been quicker.
			}
		}
	}
}

// anyAwakeReplica does not draw from the seed, since how often it is called depends on timing.
func (s *soak) anyAwakeReplica() *harness.Controller {
	awake := slices.DeleteFunc(s.running(), func(replica *harness.Controller) bool { return replica == s.sharing.frozen })
	require.NotEmpty(s, awake)
	return awake[s.serial%len(awake)]
}

// announcePush tries other replicas, because the first may be about to end.
func (s *soak) announcePush() {
	s.await(func() error {
		s.keepReplicas()
		return s.controller.Post(harness.PushPayload(s.repo.URL), "X-GitHub-Event", "push")
	})
}

func (s *soak) killAll() {
	if s.sharing == nil {
		s.kill()
		return
	}
	for _, replica := range s.running() {
		_ = replica.Stop(os.Kill)
	}
	s.thaw()
	s.sharing.firstSinceStart = len(s.replicas)
}

func (s *soak) startAll() {
	if s.sharing == nil {
		s.start()
	}
	s.keepReplicas()
}

func (s *soak) logsSinceStart() string {
	if s.sharing == nil {
		return s.controller.Log()
	}
	return logsOf(s.replicas[s.sharing.firstSinceStart:])
}

func (s *soak) endReplica(signal os.Signal) {
	s.beginWork()
	_ = s.stop(s.anyAwakeReplica(), signal)
}

func (s *soak) addReplica() {
	s.beginWork()
	if len(s.running()) > soakReplicas {
		_ = s.stop(s.anyAwakeReplica(), syscall.SIGTERM)
	}
	s.join(1)
}

func (s *soak) freezeOrThaw() {
	if s.sharing.frozen != nil {
		s.thaw()
		return
	}
	s.beginWork()
	s.freezeReplica(s.anyAwakeReplica())
}

func (s *soak) freezeReplica(replica *harness.Controller) {
	s.sharing.frozen = replica
	s.sharing.thaw = s.freeze(replica)
}

func (s *soak) thaw() {
	if s.sharing != nil && s.sharing.frozen != nil {
		s.sharing.thaw()
		s.sharing.frozen = nil
	}
}

// shiftClusters happens at rest. Two apps between which an object moved would otherwise be in different clusters for a moment.
func (s *soak) shiftClusters() {
	s.converge()
	s.sharing.shift++
	s.plane.edit("applicationsets/fleet", s.clusterPatch())
	if s.oneIn(2) {
		_ = s.stop(s.anyAwakeReplica(), os.Kill)
	}
	s.converge()
}

func (s *soak) clusterOf(app string) string {
	return fmt.Sprint("cluster-", (clusterNumberOf(app)+s.sharing.shift)%soakClusters)
}

// isInItsCluster is true in a soak of one process.
func (s *soak) isInItsCluster(app, cluster string) bool {
	return s.sharing == nil || cluster == s.clusterOf(app)
}

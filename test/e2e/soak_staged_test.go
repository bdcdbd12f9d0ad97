package e2e_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/harness"
)

// These steps stage the races that replicas must win, and that chance would hardly ever bring about. Each begins at rest.
var stagedSoakSteps = []soakStep{
	{"freeze a replica past its Lease", 1, (*soak).freezePastItsLease},
	{"move an object while the leader is frozen", 1, (*soak).moveWhileTheLeaderIsFrozen},
	{"kill a replica during a hook", 1, (*soak).killDuringAHook},
}

// stall picks the next replica that writes a workload, and has it repeat such writes for as long as the stall lasts.
type stall struct{ identity atomic.Pointer[string] }

// refuses reports whether it has answered a write. A nil stall answers none.
func (st *stall) refuses(w http.ResponseWriter, r *http.Request, identity string) bool {
	if st == nil || !strings.Contains(r.URL.Path, "/configmaps/") || r.URL.Query().Has("dryRun") {
		return false
	}
	st.identity.CompareAndSwap(nil, &identity)
	if *st.identity.Load() != identity {
		return false
	}
	// The client then sends it again by itself, with no new look at anything.
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusTooManyRequests)
	return true
}

// freezePastItsLease wakes a replica that is about to repeat a write, once another has its clusters.
func (s *soak) freezePastItsLease() {
	s.converge()
	stalled := &stall{}
	s.sharing.stall.Store(stalled)
	s.editObject()
	s.publish()
	s.await(func() error { return expect(stalled.identity.Load() != nil, true) })

	identity := *stalled.identity.Load()
	position := slices.IndexFunc(s.replicas, func(replica *harness.Controller) bool { return identityOf(replica) == identity })
	frozen := s.replicas[position]
	s.freezeReplica(frozen)
	s.sharing.stall.Store(nil)
	s.beginWork()
	s.drift()
	s.await(func() error {
		s.keepReplicas()
		_, hasLost := s.sharing.lost.Load(identity)
		return expect(hasLost, true)
	})

	s.thaw()
	s.await(func() error { return expect(frozen.Ended(), true) })
}

// moveWhileTheLeaderIsFrozen has an app find that an object has left it, before the leader can make the app that it has gone to.
func (s *soak) moveWhileTheLeaderIsFrozen() {
	name := s.anyObject()
	old := s.objects[name].app
	// Another guard would keep an app from pruning its last object.
	s.objects[s.newName("object-")] = soakObject{app: old, value: "new"}
	s.converge()

	s.freezeReplica(s.leader())
	successor := s.besides(old, func() string { return s.newName("app-") })
	s.objects[name] = soakObject{app: successor, value: s.objects[name].value}
	s.app(old, at(s.publish()))
	s.thaw()
}

// killDuringAHook has another replica finish a sync whose hook is running. To begin that sync anew would replace the hook.
func (s *soak) killDuringAHook() {
	s.converge()
	name := s.anyObject()
	app := s.objects[name].app
	hook := s.newName("migrate-")
	s.otherFiles = files{"apps/" + app + "/job.yaml": job(hook, argo("hook", "PreSync"))}
	s.objects[name] = soakObject{app: app, value: s.newName("value-")}
	s.publish()
	s.destination.awaitPresent("jobs/" + hook)
	uid := s.destination.uid("jobs/" + hook)

	// A cluster that is just being handed over has no replica.
	for _, replica := range s.serversOf(s.clusterOf(app)) {
		_ = s.stop(replica, os.Kill)
	}
	s.await(func() error {
		s.keepReplicas()
		return expect(len(s.serversOf(s.clusterOf(app))), 1)
	})
	s.destination.finishJob(hook, true)
	s.converge()

	require.Equal(s, uid, s.destination.uid("jobs/"+hook), "the hook %s has run twice", hook)
	s.otherFiles = nil
}

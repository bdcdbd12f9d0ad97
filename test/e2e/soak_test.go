package e2e_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

var (
	soakSteps = flag.Int("soak.steps", 90, "the number of steps of the soak test")
	soakSeed  = flag.Uint64("soak.seed", 1, "the seed of the soak test")
)

const (
	stepsBetweenConvergences = 30
	// gatedValue is what git says for the objects of an app whose PreSync hook fails. It must never be deployed.
	gatedValue = "gated"
	hookPrefix = "hook-"
)

// soakObject is one ConfigMap in git.
type soakObject struct{ app, value string }

// soak draws commits, edits and outages at random, and has a witness watch what is deleted.
// No name is ever used twice, so every commit from an object's first to its last declares it.
type soak struct {
	*crew
	steps []soakStep
	// firstSteps are taken in order before any is drawn, so that even a short run has them.
	firstSteps []soakStep
	// convergeEvery is a number of steps.
	convergeEvery int
	random        *rand.Rand
	witness       *witness
	serial        int

	objects map[string]soakObject
	// These are keyed by app. A broken one fails to render, and a gated one has a PreSync hook that fails.
	broken, hooked, gated, paused map[string]bool
	// otherFiles are committed with the model, during one step.
	otherFiles files
	// destination is the namespace that the set deploys to, and spare the one that it moves to next.
	destination, spare place
	rolling            bool
	// holds are all that were ever approved.
	holds []*guard.HeldDeletion

	apiDown atomic.Bool
	cutAPI  func()
	// sharing is nil in a soak of one process.
	sharing *sharingSoak
}

func TestSoak(t *testing.T) {
	s := newSoak(t, func(api http.Handler) http.Handler { return api })
	s.steps = slices.Concat(commonSoakSteps, []soakStep{{"kill", 7, (*soak).killAmidWork}})
	s.convergeEvery = stepsBetweenConvergences
	s.start()
	s.run()
}

func (s *soak) run(setPatches ...string) {
	t := s.T
	s.addApp()
	s.publish()
	s.plane.apply(folderSet(slices.Concat(setPatches, []string{
		"metadata: {annotations: {flotilla.dev/max-deletions: '2'}}",
		`spec: {template: {metadata: {labels: {parity: '{{ mod (.path.basename | trimPrefix "app-" | atoi) 2 }}'}}}}`,
	})...))

	t.Logf("seed %d", *soakSeed)
	drawn := map[string]int{}
	for number := 1; number <= *soakSteps; number++ {
		step := s.draw()
		if number <= len(s.firstSteps) {
			step = s.firstSteps[number-1]
		}
		s.Logf("step %d: %s", number, step.name)
		drawn[step.name]++
		step.take(s)
		s.publish()
		if number%s.convergeEvery == 0 || number == *soakSteps {
			s.converge()
		}
		require.Empty(t, s.witness.faults(), "at step %d of seed %d", number, *soakSeed)
	}
	t.Logf("seed %d: %d steps, in which %d objects were rightly deleted and %d hooks ran: %v",
		*soakSeed, *soakSteps, s.witness.deletions(), s.witness.hooksRun(), drawn)
}

// newSoak puts the API server behind a proxy that can fail, which observe wraps.
func newSoak(t *testing.T, observe func(http.Handler) http.Handler) *soak {
	s := &soak{
		crew:    newCrew(t),
		random:  rand.New(rand.NewPCG(*soakSeed, 0)),
		objects: map[string]soakObject{},
		broken:  map[string]bool{},
		hooked:  map[string]bool{},
		gated:   map[string]bool{},
		paused:  map[string]bool{},
	}
	s.destination = s.place
	s.spare = s.in("$NS-spare").create()
	s.witness = startWitness(s.world, s.destination.namespace, s.spare.namespace)

	proxy := observe(localcluster.Proxy(t, s.installation.User.Config))
	front := localcluster.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.apiDown.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	s.installation.User.Kubeconfig = localcluster.Kubeconfig(t, front.URL)
	s.cutAPI = front.CloseClientConnections
	return s
}

// publish commits the model, and announces the push.
func (s *soak) publish() (revision string) {
	content := files{"apps": removed}
	maps.Copy(content, s.otherFiles)
	for name, object := range s.objects {
		folder := "apps/" + object.app + "/"
		value := object.value
		hook := configMap(hookPrefix+object.app, "1", argo("hook", "PreSync"))
		if s.hooked[object.app] {
			content[folder+"hook.yaml"] = hook
		}
		if s.gated[object.app] {
			value = gatedValue
			content[folder+"hook.yaml"] = with(hook, "data: {'not a valid key': x}")
		}
		if s.broken[object.app] {
			content[folder+"broken.json"] = "{"
		}
		file, text := soakFile(name, value)
		content[folder+file] = text
	}
	revision = s.commit(content)
	s.Logf("%.7s declares %v, breaks %v and gates %v", revision, s.objects, s.broken, s.gated)
	s.announcePush()
	return revision
}

// soakFile builds every other name in Jsonnet. A search of a broken app's files finds a name
// that is spelled out, and so would hide a fault of the guards that go by commits.
func soakFile(name, value string) (file, text string) {
	prefix, serial, _ := strings.Cut(name, "-")
	if must(strconv.Atoi(serial))%2 == 0 {
		return name + ".yaml", configMap(name, value)
	}
	const format = "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: %q + '-' + %q}, data: {value: %q}}"
	return name + ".jsonnet", fmt.Sprintf(format, prefix, serial, value)
}

// converge ends all faults, and waits until the cluster equals git.
func (s *soak) converge() {
	s.Helper()
	clear(s.broken)
	clear(s.gated)
	s.git.SetDown(false)
	s.apiDown.Store(false)
	s.thaw()
	s.publish()
	for _, app := range slices.Sorted(maps.Keys(s.paused)) {
		s.unpause(app)
	}
	// A rollout does not undo edits in the cluster.
	s.setRolling(false)

	s.await(func() error {
		s.keepReplicas()
		s.approveCurrentHold()
		require.Empty(s, s.witness.faults(), "seed %d", *soakSeed)
		if err := s.checkApps(); err != nil {
			return err
		}
		if left := s.liveObjects(s.spare); len(left) > 0 {
			return fmt.Errorf("the old destination still has %v", left)
		}
		if live := s.liveObjects(s.destination); !maps.Equal(live, s.objects) {
			return fmt.Errorf("the cluster has\n%v\nand git\n%v", live, s.objects)
		}
		return nil
	})
}

func (s *soak) liveObjects(in place) map[string]soakObject {
	var list corev1.ConfigMapList
	require.NoError(s, s.cluster.Client.List(s.Context(), &list, client.InNamespace(in.namespace)))
	objects := map[string]soakObject{}
	for _, live := range list.Items {
		owner, _, _ := strings.Cut(live.Annotations[v1alpha1.AnnotationTrackingID], ":")
		if !strings.HasPrefix(live.Name, hookPrefix) {
			objects[live.Name] = soakObject{app: owner, value: live.Data["value"]}
		}
	}
	return objects
}

// checkApps wants one Synced app at rest for each folder, and no other.
func (s *soak) checkApps() error {
	missing := map[string]bool{}
	for _, object := range s.objects {
		missing[object.app] = true
	}
	var list v1alpha1.ApplicationList
	require.NoError(s, s.cluster.Client.List(s.Context(), &list, client.InNamespace(s.plane.namespace)))
	var troubles []string
	for _, app := range list.Items {
		compared := app.Status.Sync.ComparedTo.Destination
		isCurrent := compared.Namespace == s.destination.namespace && s.isInItsCluster(app.Name, compared.Name) && app.DeletionTimestamp == nil
		if !missing[app.Name] || !isCurrent || synced(&app) != nil {
			app.ManagedFields = nil
			troubles = append(troubles, string(must(yaml.Marshal(app))))
		}
		delete(missing, app.Name)
	}
	if len(troubles) > 0 || len(missing) > 0 {
		return fmt.Errorf("the apps %v are missing, and these are not as git says:\n%s", missing, join(troubles...))
	}
	return nil
}

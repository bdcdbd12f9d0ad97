package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

const maxReleaseObjects = 12

var releaseEnvironments = []string{"staging", "canary", "prod"}

// releaseSoak draws commits, rollbacks, freezes and promotions in three environments, of which the last is manual.
// All objects of an app have its version as their value, so each write shows which version an environment runs.
type releaseSoak struct {
	*pipeline
	random   *rand.Rand
	witness  *releaseWitness
	operator *operate.Client
	serial   int

	// appOf is keyed by object, and the rest by app.
	appOf    map[string]string
	versions map[string]string
	released map[string][]string
	broken   map[string]bool
	isFrozen bool
}

var releaseSteps = []struct {
	name   string
	weight int
	take   func(*releaseSoak)
}{
	{"add an app", 3, func(s *releaseSoak) { s.addTo(s.newName("app-")) }},
	{"add an object", 3, func(s *releaseSoak) { s.addTo(s.anyApp()) }},
	{"release", 8, func(s *releaseSoak) { s.release(s.anyApp()) }},
	{"release a bad version", 3, func(s *releaseSoak) { s.versions[s.anyApp()] = s.newName("bad-") }},
	{"move an object", 4, func(s *releaseSoak) { s.moveTo(s.anyApp(), s.anyObject()) }},
	{"rename an app", 2, func(s *releaseSoak) { s.moveTo(s.newName("app-"), s.objectsOf(s.anyApp())...) }},
	{"drop an object", 2, func(s *releaseSoak) { s.drop(s.anyObject()) }},
	{"drop an app", 1, func(s *releaseSoak) { s.drop(s.objectsOf(s.anyApp())...) }},
	{"break or mend an app", 2, func(s *releaseSoak) { toggle(s.broken, s.anyApp()) }},
	{"promote", 8, func(s *releaseSoak) { s.promote(s.anyApp()) }},
	{"roll back", 2, (*releaseSoak).rollBack},
	{"unpin", 1, (*releaseSoak).unpinAll},
	{"freeze or thaw", 2, func(s *releaseSoak) { s.setFrozen(!s.isFrozen) }},
	{"let the apps catch up", 8, (*releaseSoak).refreshAll},
	{"git fails or recovers", 1, func(s *releaseSoak) { s.git.SetDown(s.random.IntN(3) == 0) }},
	{"kill", 3, func(s *releaseSoak) { s.restart() }},
}

func TestSoakOfReleases(t *testing.T) {
	s := newReleaseSoak(t)
	t.Logf("seed %d", *soakSeed)
	var deck []int
	for i, step := range releaseSteps {
		deck = append(deck, slices.Repeat([]int{i}, step.weight)...)
	}
	drawn := map[string]int{}
	for number := 1; number <= *soakSteps; number++ {
		step := releaseSteps[deck[s.random.IntN(len(deck))]]
		s.Logf("step %d: %s", number, step.name)
		drawn[step.name]++
		step.take(s)
		s.publish()
		if number%stepsBetweenConvergences == 0 || number == *soakSteps {
			s.converge()
		}
		require.Empty(t, s.witness.faults(), "at step %d of seed %d", number, *soakSeed)
	}
	t.Logf("seed %d: %d steps, with %d writes in followers: %v", *soakSeed, *soakSteps, s.witness.followerWrites(), drawn)
}

func newReleaseSoak(t *testing.T) *releaseSoak {
	s := &releaseSoak{
		pipeline: newPipeline(t),
		random:   rand.New(rand.NewPCG(*soakSeed, 1)),
		appOf:    map[string]string{},
		versions: map[string]string{},
		released: map[string][]string{},
		broken:   map[string]bool{},
	}
	s.operator = must(operate.Connect(s.cluster.Config))
	s.witness = startReleaseWitness(s.world)
	s.deploy("sentinel", files{"sentinel/c.yaml": configMap("sentinel", "1"), "sentinel/.argocd-app": "ignore: true"})
	s.addTo(s.newName("app-"))
	s.publish()
	s.setEnvironments(
		environment("staging", ""),
		environment("canary", "follows: staging, promotion: {soak: 100ms}"),
		environment("prod", "follows: canary, promotion: {manual: true}"),
	)
	return s
}

func (s *releaseSoak) newName(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

func (s *releaseSoak) anyObject() string {
	names := slices.Sorted(maps.Keys(s.appOf))
	return names[s.random.IntN(len(names))]
}

func (s *releaseSoak) anyApp() string { return s.appOf[s.anyObject()] }

func (s *releaseSoak) objectsOf(app string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.appOf)), func(name string) bool { return s.appOf[name] != app })
}

func (s *releaseSoak) release(app string) {
	s.versions[app] = s.newName("version-")
	s.released[app] = append(s.released[app], s.versions[app])
}

func (s *releaseSoak) addTo(app string) {
	if len(s.appOf) < maxReleaseObjects {
		s.moveTo(app, s.newName("object-"))
	}
}

func (s *releaseSoak) moveTo(app string, names ...string) {
	for _, name := range names {
		s.appOf[name] = app
	}
	s.release(app)
}

func (s *releaseSoak) drop(names ...string) {
	if len(names) == len(s.appOf) {
		return
	}
	for _, name := range names {
		s.witness.mayGo(name, releaseEnvironments...)
		delete(s.appOf, name)
	}
}

func (s *releaseSoak) publish() {
	content := files{"apps": removed}
	for name, app := range s.appOf {
		content["apps/"+app+"/.argocd-app"] = "{}"
		content["apps/"+app+"/"+name+".yaml"] = configMap(name, s.versions[app])
		if s.broken[app] {
			content["apps/"+app+"/broken.yaml"] = unfinishedManifest
		}
	}
	s.Logf("%.7s declares %v, and breaks %v", s.push(content), s.appOf, s.broken)
}

func (s *releaseSoak) apps() []v1alpha1.Application {
	var list v1alpha1.ApplicationList
	require.NoError(s, s.cluster.Client.List(s.Context(), &list, client.InNamespace(s.plane.namespace), client.HasLabels{flotilla.LabelEnvironment}))
	return list.Items
}

// patchIfLive is for an app that its parent may have deleted meanwhile.
func (s *releaseSoak) patchIfLive(name, patch string) {
	require.NoError(s, client.IgnoreNotFound(s.cluster.Client.Patch(s.Context(), s.plane.named("applications/"+name), s.mergePatch(patch))))
}

// promote asks for what is ready in prod, and lets the witness accept any version of the app so far.
func (s *releaseSoak) promote(app string) {
	for _, follower := range s.apps() {
		candidate := promotion.Read(&follower).Promotable()
		if follower.Name != app+"-prod" || candidate == nil {
			continue
		}
		s.witness.approve(s.released[app])
		request := must(json.Marshal(promotion.Request{Candidate: candidate.ID()}))
		s.patchIfLive(follower.Name, fmt.Sprintf("metadata: {annotations: {%s: %q}}", flotilla.AnnotationPromote, request))
	}
}

func (s *releaseSoak) rollBack() {
	app := s.anyApp()
	environment := releaseEnvironments[s.random.IntN(len(releaseEnvironments))]
	// A rollback rightly prunes what came after the version that it returns to.
	s.witness.mayRollBack(app, environment)
	_, err := s.operator.Rollback(s.Context(), client.ObjectKey{Namespace: s.plane.namespace, Name: app + "-" + environment}, nil, operate.SyncRequest{})
	s.Logf("the rollback of %s in %s gave the error %v", app, environment, err)
}

func (s *releaseSoak) unpinAll() {
	for _, app := range s.apps() {
		if v1alpha1.IsPinned(&app) {
			s.patchIfLive(app.Name, "metadata: {annotations: {flotilla.dev/pin: null}}")
		}
	}
}

// refreshAll returns once every reconcile that was under way has ended.
func (s *releaseSoak) refreshAll() {
	for _, app := range s.apps() {
		s.patchIfLive(app.Name, argo("refresh", "normal"))
	}
	s.await(func() error {
		for _, app := range s.apps() {
			if app.Annotations[v1alpha1.AnnotationRefresh] != "" && app.DeletionTimestamp == nil {
				return fmt.Errorf("%s is yet to be refreshed", app.Name)
			}
		}
		return nil
	})
}

func (s *releaseSoak) setFrozen(isFrozen bool) {
	s.isFrozen = isFrozen
	if !isFrozen {
		s.witness.markFreeze(false)
		s.plane.edit("appprojects/default", "metadata: {annotations: {flotilla.dev/freeze: null}}")
		return
	}
	s.flotilla(0, "freeze", "default", "--reason", "the soak")
	s.await(func() error { return says(s.sync("sentinel", "{}").Message, []string{"frozen"}) })
	s.refreshAll()
	s.witness.markFreeze(true)
}

// converge ends all faults, promotes everything, and waits until each environment equals git.
func (s *releaseSoak) converge() {
	s.Helper()
	clear(s.broken)
	for _, app := range slices.Sorted(maps.Keys(s.versions)) {
		if strings.HasPrefix(s.versions[app], "bad") {
			s.release(app)
		}
	}
	s.git.SetDown(false)
	s.setFrozen(false)
	s.publish()

	s.await(func() error {
		require.Empty(s, s.witness.faults(), "seed %d", *soakSeed)
		s.unpinAll()
		var troubles []string
		for _, app := range s.apps() {
			stem := promotion.Stem(app.Name, app.Labels[flotilla.LabelEnvironment])
			if promotion.Read(&app).Promotable() != nil && app.Annotations[flotilla.AnnotationManual] != "" {
				s.promote(stem)
			}
			if len(s.objectsOf(stem)) == 0 || synced(&app) != nil || noConditions(&app) != nil {
				app.ManagedFields = nil
				troubles = append(troubles, string(must(yaml.Marshal(app))))
			}
		}
		if len(troubles) > 0 {
			return fmt.Errorf("these are not as git says:\n%s", join(troubles...))
		}
		want := map[string]string{}
		for name, app := range s.appOf {
			want[name] = s.versions[app]
		}
		return s.witness.allHave(want)
	})
	s.witness.endRollbacks()
}

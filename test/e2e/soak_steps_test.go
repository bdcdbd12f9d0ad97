package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

const maxSoakObjects = 40

// soakStep is one thing that can happen. A commit of the model follows each.
type soakStep struct {
	name   string
	weight int
	take   func(*soak)
}

var commonSoakSteps = []soakStep{
	{"add an app", 6, (*soak).addApp},
	{"add an object", 5, (*soak).addObject},
	{"edit an object", 4, (*soak).editObject},
	{"rename an app", 5, (*soak).renameApp},
	{"move an object", 7, (*soak).moveObject},
	{"drop an object", 2, (*soak).dropObject},
	{"drop an app", 2, (*soak).dropApp},
	{"break or mend an app", 2, func(s *soak) { toggle(s.broken, s.anyApp()) }},
	{"add or remove a hook", 2, func(s *soak) { toggle(s.hooked, s.anyApp()) }},
	{"break or mend a hook", 2, func(s *soak) { toggle(s.gated, s.anyApp()) }},
	{"drift", 2, (*soak).drift},
	{"dry run", 3, (*soak).dryRun},
	{"pause or resume", 2, (*soak).pauseOrResume},
	{"approve", 2, (*soak).approve},
	{"start or stop rolling", 2, func(s *soak) { s.setRolling(!s.rolling) }},
	{"change the destination", 1, (*soak).changeDestination},
	{"restore from a backup", 1, (*soak).restore},
	{"git fails or recovers", 2, func(s *soak) { s.git.SetDown(s.oneIn(2)) }},
	{"the API server fails or recovers", 2, (*soak).failAPI},
}

func (s *soak) draw() soakStep {
	var deck []soakStep
	for _, step := range s.steps {
		deck = append(deck, slices.Repeat([]soakStep{step}, step.weight)...)
	}
	return deck[s.random.IntN(len(deck))]
}

func toggle(apps map[string]bool, app string) { apps[app] = !apps[app] }

func (s *soak) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *soak) newName(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

func (s *soak) anyObject() string {
	names := slices.Sorted(maps.Keys(s.objects))
	return names[s.random.IntN(len(names))]
}

func (s *soak) anyApp() string { return s.objects[s.anyObject()].app }

func (s *soak) objectsOf(app string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.objects)), func(name string) bool { return s.objects[name].app != app })
}

func (s *soak) addTo(app string) {
	if len(s.objects) < maxSoakObjects {
		s.objects[s.newName("object-")] = soakObject{app: app, value: "new"}
	}
}

func (s *soak) addApp()    { s.addTo(s.newName("app-")) }
func (s *soak) addObject() { s.addTo(s.anyApp()) }

func (s *soak) editObject() {
	name := s.anyObject()
	s.objects[name] = soakObject{app: s.objects[name].app, value: s.newName("value-")}
}

func (s *soak) moveTo(app string, names ...string) {
	for _, name := range names {
		s.objects[name] = soakObject{app: app, value: s.objects[name].value}
	}
	if s.oneIn(4) {
		s.broken[app] = true
	}
}

func (s *soak) renameApp() {
	old := s.anyApp()
	s.moveTo(s.besides(old, func() string { return s.newName("app-") }), s.objectsOf(old)...)
}

func (s *soak) moveObject() {
	name := s.anyObject()
	s.moveTo(s.besides(s.objects[name].app, s.anyApp), name)
}

// besides draws until it has an app in the same cluster as another, since no object can move between two clusters.
func (s *soak) besides(app string, draw func() string) string {
	drawn := draw()
	for s.sharing != nil && clusterNumberOf(drawn) != clusterNumberOf(app) {
		drawn = draw()
	}
	return drawn
}

// drop always leaves one object, for later steps to start from.
func (s *soak) drop(names ...string) {
	if len(names) == len(s.objects) {
		return
	}
	for _, name := range names {
		s.witness.mayGo(name)
		delete(s.objects, name)
	}
}

func (s *soak) dropObject() { s.drop(s.anyObject()) }
func (s *soak) dropApp()    { s.drop(s.objectsOf(s.anyApp())...) }

func (s *soak) drift() {
	object := s.destination.named("configmaps/" + s.anyObject())
	require.NoError(s, client.IgnoreNotFound(s.cluster.Client.Patch(s.Context(), object, s.mergePatch("data: {value: drifted}"))))
}

// editIfLive changes an app that exists and passes a check, unless the controller writes it first.
func (s *soak) editIfLive(name, patch string, check appCheck) bool {
	app := &v1alpha1.Application{}
	err := s.cluster.Client.Get(s.Context(), client.ObjectKey{Namespace: s.plane.namespace, Name: name}, app)
	if err != nil || app.DeletionTimestamp != nil || check(app) != nil {
		return false
	}
	locked := with(patch, fmt.Sprintf("metadata: {resourceVersion: %q}", app.ResourceVersion))
	return s.cluster.Client.Patch(s.Context(), app, s.mergePatch(locked)) == nil
}

func (s *soak) dryRun() {
	s.editIfLive(s.anyApp(), "operation: {initiatedBy: {username: soak}, sync: {dryRun: true, prune: true}}", idle)
}

func (s *soak) pauseOrResume() {
	app := s.anyApp()
	if s.paused[app] {
		s.unpause(app)
	} else if s.editIfLive(app, paused, func(*v1alpha1.Application) error { return nil }) {
		s.paused[app] = true
	}
}

// unpause first checks that the app has outlasted whatever happened to its folder.
func (s *soak) unpause(name string) {
	s.Helper()
	// After a restore the app has to be made again, which takes the API server.
	s.apiDown.Store(false)
	isPaused := func(app *v1alpha1.Application) error { return expect(v1alpha1.IsPaused(app), true) }
	s.await(func() error {
		s.keepReplicas()
		if !s.editIfLive(name, "metadata: {annotations: {flotilla.dev/paused: null}}", isPaused) {
			return fmt.Errorf("the paused app %s has gone, or is no longer paused", name)
		}
		return nil
	})
	delete(s.paused, name)
}

func (s *soak) approve() {
	if len(s.holds) > 0 && s.oneIn(3) {
		s.plane.edit("applicationsets/fleet", approve(s.holds[s.random.IntN(len(s.holds))]))
		return
	}
	s.approveCurrentHold()
}

func (s *soak) approveCurrentHold() {
	annotations := s.plane.set("fleet").Annotations
	hold := guard.ReadHold(annotations)
	if hold != nil && !hold.Approved && annotations[v1alpha1.AnnotationApproveDeletion] != hold.Digest {
		s.plane.edit("applicationsets/fleet", approve(hold))
		s.holds = append(s.holds, hold)
	}
}

func (s *soak) setRolling(rolling bool) {
	s.rolling = rolling
	strategy := "null"
	if rolling {
		strategy = `{type: RollingSync, rollingSync: {steps: [
  {matchExpressions: [{key: parity, operator: In, values: ["0"]}]}, {matchExpressions: [{key: parity, operator: In, values: ["1"]}]}]}}`
	}
	s.plane.edit("applicationsets/fleet", "spec: {strategy: "+strategy+"}")
}

// changeDestination happens at rest. If an object also changed its app meanwhile, nothing would tie the old one to the new.
func (s *soak) changeDestination() {
	s.converge()
	s.destination, s.spare = s.spare, s.destination
	s.witness.expectMoveTo(s.destination.namespace)
	s.plane.edit("applicationsets/fleet", "spec: {template: {spec: {destination: {namespace: "+s.destination.namespace+"}}}}")
	if s.oneIn(2) {
		s.killAll()
		s.startAll()
	}
	s.converge()
	s.witness.endMove()
}

func (s *soak) restore() {
	s.killAll()
	s.apiDown.Store(false)
	backup := s.kubectl("", "get", "applications,applicationsets", "-o", "yaml")
	withFinalizers := s.kubectl("", "get", "applications", "-o", "jsonpath={.items[?(@.metadata.finalizers)].metadata.name}")
	// An app that still awaits its parent from an earlier restore has no owner, so the garbage collector leaves it alone.
	withOwners := strings.Fields(s.kubectl("", "get", "applications", "-o", "jsonpath={.items[?(@.metadata.ownerReferences)].metadata.name}"))
	s.loseControlPlane()
	if s.oneIn(2) {
		s.startAll()
		s.kubectl(backup, "create", "-f", "-")
	} else {
		s.kubectl(backup, "create", "-f", "-")
		s.startAll()
	}
	// Between its deletion and its return, an app is only in the controller's memory. The manual says that a kill then loses it.
	for app := range strings.FieldsSeq(withFinalizers) {
		if !slices.Contains(withOwners, app) {
			continue
		}
		name := s.plane.namespace + "/" + app
		s.await(func() error {
			logs := s.logsSinceStart()
			// The set may be quicker than the garbage collector to delete an app whose folder has gone.
			if strings.Contains(logs, `object="Application `+name+`" cause="it is no longer generated"`) {
				return nil
			}
			return says(logs, []string{`msg="Made the app again, and kept its objects" app=` + name + " "})
		})
	}
	for app := range s.paused {
		s.plane.awaitField("applications/"+app, ".metadata.ownerReferences[*].uid", string(s.plane.uid("applicationsets/fleet")))
	}
}

func (s *soak) failAPI() {
	s.apiDown.Store(s.oneIn(2))
	s.cutAPI()
}

// beginWork gives the controller something to be in the middle of.
func (s *soak) beginWork() {
	name := s.anyObject()
	s.objects[name] = soakObject{app: s.besides(s.objects[name].app, s.anyApp), value: s.newName("value-")}
	s.publish()
	s.apiDown.Store(false)
}

func (s *soak) killAmidWork() {
	s.beginWork()
	s.restart()
}

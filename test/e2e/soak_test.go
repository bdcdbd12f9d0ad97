package e2e_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

var (
	soakSteps = flag.Int("soak.steps", 60, "the number of steps of the soak test")
	soakSeed  = flag.Uint64("soak.seed", 1, "the seed of the soak test")
)

// soak is a model of a repository. No name is ever used twice, so every commit
// from an object's first to its last declares it.
type soak struct {
	*world
	random *rand.Rand
	// objects holds each ConfigMap's app and value, and broken the apps that fail to render.
	objects map[string][2]string
	broken  map[string]bool
	serial  int
	kills   int

	apiDown atomic.Bool
	cutAPI  func()
	// mayGo holds the objects that git has dropped, and lost those that were deleted although it had not.
	mayGo, lost sync.Map
}

func TestSoak(t *testing.T) {
	s := &soak{world: newIdleWorld(t), random: rand.New(rand.NewPCG(*soakSeed, 0)), objects: map[string][2]string{}, broken: map[string]bool{}}
	proxy := localcluster.Proxy(t, s.installation.User.Config)
	front := localcluster.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.apiDown.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	s.installation.User.Kubeconfig, s.cutAPI = localcluster.Kubeconfig(t, front.URL), front.CloseClientConnections
	s.watchDeletions()
	s.start()
	s.add("")
	s.publish()
	s.plane.apply(folderSet("metadata: {annotations: {flotilla.dev/max-deletions: 100%}}", "spec: {template: {spec: {syncPolicy: {automated: {allowEmpty: true}}}}}"))
	for step := 1; step <= *soakSteps; step++ {
		s.step()
		if step%30 == 0 || step == *soakSteps {
			s.converge()
		}
		s.lost.Range(func(name, _ any) bool {
			t.Fatalf("at step %d, %s was deleted although every commit since its first declares it", step, name)
			return false
		})
	}
	assert.GreaterOrEqual(t, s.kills, *soakSteps/10)
	t.Logf("%d steps with %d kills, seed %d", *soakSteps, s.kills, *soakSeed)
}

func (s *soak) watchDeletions() {
	watcher := must(must(client.NewWithWatch(s.cluster.Config, client.Options{})).Watch(s.Context(), &corev1.ConfigMapList{}, client.InNamespace(s.namespace)))
	ended := make(chan struct{})
	s.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for event := range watcher.ResultChan() {
			if object, isObject := event.Object.(*corev1.ConfigMap); isObject && (event.Type == watch.Deleted || object.DeletionTimestamp != nil) {
				if _, dropped := s.mayGo.Load(object.Name); !dropped {
					s.lost.Store(object.Name, true)
				}
			}
		}
		assert.Error(s, s.Context().Err(), "the watch for deletions has ended early")
	}()
}

func (s *soak) name(prefix string) string {
	s.serial++
	return fmt.Sprint(prefix, s.serial)
}

func (s *soak) add(app string) {
	s.objects[s.name("object-")] = [2]string{cmp.Or(app, s.name("app-")), "new"}
}

func (s *soak) drop(name string) {
	s.mayGo.Store(name, true)
	delete(s.objects, name)
}

func (s *soak) step() {
	names := slices.Sorted(maps.Keys(s.objects))
	object, other := names[s.random.IntN(len(names))], s.objects[names[s.random.IntN(len(names))]][0]
	app, value := s.objects[object][0], s.objects[object][1]
	siblings := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.objects[name][0] != app })
	switch choice := s.random.IntN(20); {
	case choice < 2 && len(names) < 40:
		s.add("")
	case choice < 4 && len(names) < 40:
		s.add(app)
	case choice < 6:
		s.objects[object] = [2]string{app, s.name("value-")}
	case choice < 8:
		renamed := s.name("app-")
		for _, name := range siblings {
			s.objects[name] = [2]string{renamed, s.objects[name][1]}
		}
		s.broken[renamed] = s.random.IntN(4) == 0
	case choice < 11:
		s.objects[object], s.broken[other] = [2]string{other, value}, s.broken[other] || s.random.IntN(4) == 0
	case choice < 12:
		s.broken[app] = !s.broken[app]
	case choice < 13 && len(names) > 1:
		s.drop(object)
	case choice < 14 && len(names) > len(siblings):
		for _, name := range siblings {
			s.drop(name)
		}
	case choice < 15:
		// The object may not exist yet.
		_ = s.cluster.Client.Patch(s.Context(), s.named("configmaps/"+object), s.mergePatch("data: {value: drifted}"))
	case choice < 16:
		s.git.SetDown(s.random.IntN(2) == 0)
	case choice < 17:
		s.apiDown.Store(s.random.IntN(2) == 0)
		s.cutAPI()
	default:
		// The kill follows a commit, so that it lands in the middle of work.
		s.objects[object] = [2]string{other, s.name("value-")}
		s.publish()
		s.kill()
		s.Log("killed")
		s.apiDown.Store(false)
		s.start()
		s.kills++
	}
	s.publish()
}

func (s *soak) publish() {
	content := files{"apps": removed}
	for name, object := range s.objects {
		content["apps/"+object[0]+"/"+name+".yaml"] = configMap(name, object[1])
		if s.broken[object[0]] {
			content["apps/"+object[0]+"/broken.json"] = "{"
		}
	}
	s.Logf("%.7s declares %v, and breaks %v", s.push(content), s.objects, s.broken)
}

// converge ends all faults, and waits until the cluster equals git.
func (s *soak) converge() {
	s.Helper()
	clear(s.broken)
	s.git.SetDown(false)
	s.apiDown.Store(false)
	s.publish()
	wantedApps := map[string]v1alpha1.SyncStatusCode{}
	for _, object := range s.objects {
		wantedApps[object[0]] = v1alpha1.SyncStatusSynced
	}
	s.await(func() error {
		var configMaps corev1.ConfigMapList
		var applications v1alpha1.ApplicationList
		require.NoError(s, s.cluster.Client.List(s.Context(), &configMaps, client.InNamespace(s.namespace)))
		require.NoError(s, s.cluster.Client.List(s.Context(), &applications, client.InNamespace(s.plane.namespace)))
		objects, apps, troubles := map[string][2]string{}, map[string]v1alpha1.SyncStatusCode{}, ""
		for _, c := range configMaps.Items {
			owner, _, _ := strings.Cut(c.Annotations[v1alpha1.AnnotationTrackingID], ":")
			objects[c.Name] = [2]string{owner, c.Data["value"]}
		}
		for _, app := range applications.Items {
			if apps[app.Name] = app.Status.Sync.Status; apps[app.Name] != wantedApps[app.Name] {
				troubles += fmt.Sprintf("\n%s, deleted at %v:\n%s", app.Name, app.DeletionTimestamp, must(yaml.Marshal(app.Status)))
			}
		}
		if !maps.Equal(objects, s.objects) || !maps.Equal(apps, wantedApps) {
			return fmt.Errorf("the cluster has\n%v\nand git\n%v%s", objects, s.objects, troubles)
		}
		return nil
	})
}

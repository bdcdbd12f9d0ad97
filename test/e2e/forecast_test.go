package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// deployed gives each ConfigMap's value and owner, and has an entry for each Application.
func (w *world) deployed() map[string]string {
	var configMaps corev1.ConfigMapList
	var apps v1alpha1.ApplicationList
	require.NoError(w, w.cluster.Client.List(w.Context(), &configMaps, client.InNamespace(w.namespace)))
	require.NoError(w, w.cluster.Client.List(w.Context(), &apps, client.InNamespace(w.plane.namespace)))
	state := map[string]string{}
	for _, c := range configMaps.Items {
		owner, _, marked := strings.Cut(c.Annotations[v1alpha1.AnnotationTrackingID], ":")
		if marked {
			state["value of "+c.Name] = c.Data["value"]
			state["owner of "+c.Name] = owner
		}
	}
	for _, app := range apps.Items {
		state["app "+app.Name] = "present"
	}
	return state
}

var addedValue = regexp.MustCompile(`\n\+  value: (\w+)`)

// predict applies what flotilla diff says to a state.
func predict(state map[string]string, items []change.Item) {
	for _, app := range items {
		if app.Kind == v1alpha1.KindApplication && app.Action == change.Added {
			state["app "+app.Name] = "present"
		} else if app.Action == change.Deleted {
			delete(state, "app "+app.Name)
		}
		for _, object := range app.Objects {
			switch {
			case object.Kind != "ConfigMap" || object.Action == change.Held || object.Action == change.Kept:
			case object.Action == change.Deleted:
				delete(state, "value of "+object.Name)
				delete(state, "owner of "+object.Name)
			default:
				state["owner of "+object.Name] = app.Name
				if value := addedValue.FindStringSubmatch(object.Diff); value != nil {
					state["value of "+object.Name] = value[1]
				}
			}
		}
	}
}

// pushAsForecast commits the working tree, and waits until the cluster is as flotilla diff said it would be.
func (w *world) pushAsForecast() []change.Item {
	w.Helper()
	output := harness.Run(w, binary, w.repo.Dir,
		"diff", "root.yaml", "--base", "main", "--repo", w.repo.URL+"=.", "--namespace", w.plane.namespace, "-o", "json")
	require.Zero(w, output.ExitCode, output.Stderr)
	var items []change.Item
	require.NoError(w, json.Unmarshal([]byte(output.Stdout), &items))
	want := w.deployed()
	predict(want, items)

	w.push(nil)
	w.await(func() error {
		if got := w.deployed(); !maps.Equal(got, want) {
			return fmt.Errorf("the cluster has\n%v, and the forecast was\n%v\n%s", got, want, output.Stdout)
		}
		return nil
	})
	return items
}

// mutateWorkingTree makes one change at random. Each folder keeps its config.yaml, so that no app is left empty.
func mutateWorkingTree(w *world, random *rand.Rand, name string) {
	all := must(filepath.Glob(filepath.Join(w.repo.Dir, "apps", "*", "*.yaml")))
	file := all[random.IntN(len(all))]
	otherFolder := filepath.Dir(all[random.IntN(len(all))])
	folder := filepath.Dir(file)
	folderCount := len(must(os.ReadDir(filepath.Dir(folder))))
	mayLeave := filepath.Base(file) != "config.yaml"

	choice := random.IntN(8)
	switch {
	case choice == 0:
		scope.WriteFile(w, w.repo.Dir, "apps/"+name+"/config.yaml", configMap(name, name))
	case choice == 1:
		require.NoError(w, os.Rename(folder, filepath.Join(filepath.Dir(folder), name)))
	case choice == 2 && folderCount > 3:
		require.NoError(w, os.RemoveAll(folder))
	case choice == 3 && mayLeave:
		require.NoError(w, os.Rename(file, filepath.Join(otherFolder, name+".yaml")))
	case choice == 4 && mayLeave:
		require.NoError(w, os.Remove(file))
	case choice == 5:
		scope.WriteFile(w, folder, filepath.Base(file), with(scope.ReadFile(w, file), "data: {value: "+name+"}"))
	default:
		options := []string{"Prune=false", "PruneLast=true", "PruneLast=true"}
		scope.WriteFile(w, folder, name+".yaml", configMap(name, name, argo("sync-options", options[random.IntN(len(options))])))
	}
}

func TestDiffPredictsTheController(t *testing.T) {
	w := newWorld(t)
	content := folders("a", "b", "c", "d", "e")
	content["root/set.yaml"] = folderSet(
		"metadata: {namespace: $PLANE, annotations: {flotilla.dev/max-deletions: '3'}}",
		"spec: {template: {"+cascading+"}}",
	)
	content["root.yaml"] = application("root")
	w.deploy("root", content)
	w.await(func() error { return expect(len(w.deployed()), 16) })

	var seen []change.Action
	compare := func() {
		for _, item := range w.pushAsForecast() {
			seen = append(seen, item.Action)
			for _, object := range item.Objects {
				seen = append(seen, object.Action)
			}
		}
		reached := w.deployed()
		w.plane.refreshSet()
		require.Equal(t, reached, w.deployed())
	}
	random := rand.New(rand.NewPCG(9, 0))
	names := 0
	freshName := func() string {
		names++
		return fmt.Sprint("v", names)
	}
	for range 14 {
		for range 3 {
			mutateWorkingTree(w, random, freshName())
		}
		compare()
	}

	for _, folder := range must(filepath.Glob(filepath.Join(w.repo.Dir, "apps", "*"))) {
		require.NoError(t, os.Rename(folder, filepath.Join(w.repo.Dir, freshName())))
	}
	edited := with(scope.ReadFile(t, w.repo.Dir, "root/set.yaml"), "metadata: {labels: {edited: 'yes'}}")
	scope.WriteFile(t, w.repo.Dir, "root/set.yaml", edited)
	require.Greater(t, len(w.plane.set("fleet").Status.Resources), 3)
	compare()
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld)
	assert.Subset(t, seen, []change.Action{change.Added, change.Changed, change.Moved, change.Deleted, change.Held})
}

func TestDiffPredictsWhatGoesWithAnAppOfApps(t *testing.T) {
	w := newWorld(t)
	const (
		inPlane  = "metadata: {namespace: $PLANE}"
		isPaused = "metadata: {annotations: {flotilla.dev/paused: 'true'}}"
	)
	content := folders("a", "b")
	for _, name := range []string{"plain", "resting", "protected", "orphan"} {
		content[name+"/c.yaml"] = configMap(name, "1")
	}
	content["root.yaml"] = application("root", "metadata: {annotations: {flotilla.dev/max-deletions: '3'}}")
	content["root/small.yaml"] = application("small", inPlane, cascading)
	content["small/plain.yaml"] = application("plain", inPlane, cascading)
	content["small/resting.yaml"] = application("resting", inPlane, cascading, isPaused)
	content["small/protected.yaml"] = application("protected", inPlane, cascading, argo("sync-options", "Delete=false"))
	content["small/orphan.yaml"] = application("orphan", inPlane)
	content["root/large.yaml"] = application("large", inPlane, cascading)
	content["large/set.yaml"] = folderSet(inPlane)
	content["root/c.yaml"] = configMap("root", "1")
	w.commit(content)
	w.plane.apply(content["root.yaml"])
	// There are nine apps, and each of six ConfigMaps has two entries.
	w.await(func() error { return expect(len(w.deployed()), 9+2*6) })

	require.NoError(t, os.Remove(filepath.Join(w.repo.Dir, "root/small.yaml")))
	w.pushAsForecast()
	assert.Nil(t, w.plane.get("applications/small"))

	require.NoError(t, os.Remove(filepath.Join(w.repo.Dir, "root/large.yaml")))
	var forecastAsHeld, held []string
	for _, item := range w.pushAsForecast() {
		if item.Action == change.Held {
			forecastAsHeld = append(forecastAsHeld, item.Kind+" "+item.Name)
		}
	}
	root := w.app("root", condition(v1alpha1.ConditionDeletionHeld, "large"))
	for _, item := range guard.ReadHold(root.Annotations).Items {
		held = append(held, item.Kind+" "+item.Name)
	}
	assert.Len(t, held, 4)
	assert.ElementsMatch(t, held, forecastAsHeld)
}

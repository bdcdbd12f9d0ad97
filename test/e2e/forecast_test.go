package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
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
		if owner, _, marked := strings.Cut(c.Annotations[v1alpha1.AnnotationTrackingID], ":"); marked {
			state["value of "+c.Name], state["owner of "+c.Name] = c.Data["value"], owner
		}
	}
	for _, app := range apps.Items {
		state["app "+app.Name] = "present"
	}
	return state
}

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
				if value := regexp.MustCompile(`\n\+  value: (\w+)`).FindStringSubmatch(object.Diff); value != nil {
					state["value of "+object.Name] = value[1]
				}
			}
		}
	}
}

// mutate changes the working tree at random. Each folder keeps a file of its own, so that no app is left empty.
func mutate(w *world, random *rand.Rand, fresh func() string) {
	all := must(filepath.Glob(filepath.Join(w.repo.Dir, "apps", "*", "*.yaml")))
	file, other := all[random.IntN(len(all))], filepath.Dir(all[random.IntN(len(all))])
	folder, name, loose := filepath.Dir(file), fresh(), path.Base(file) != "config.yaml"
	switch choice := random.IntN(8); {
	case choice == 0:
		scope.WriteFile(w, w.repo.Dir, "apps/"+name+"/config.yaml", configMap(name, name))
	case choice == 1:
		require.NoError(w, os.Rename(folder, filepath.Join(filepath.Dir(folder), name)))
	case choice == 2 && len(must(os.ReadDir(filepath.Dir(folder)))) > 3:
		require.NoError(w, os.RemoveAll(folder))
	case choice == 3 && loose:
		require.NoError(w, os.Rename(file, filepath.Join(other, name+".yaml")))
	case choice == 4 && loose:
		require.NoError(w, os.Remove(file))
	case choice == 5:
		scope.WriteFile(w, folder, path.Base(file), with(scope.ReadFile(w, file), "data: {value: "+name+"}"))
	default:
		scope.WriteFile(w, folder, name+".yaml", configMap(name, name, argo("sync-options", []string{"Prune=false", "PruneLast=true", "PruneLast=true"}[random.IntN(3)])))
	}
}

func TestDiffPredictsTheController(t *testing.T) {
	w, random, count := newWorld(t), rand.New(rand.NewPCG(9, 0)), 0
	fresh := func() string { count++; return fmt.Sprint("v", count) }
	content := folders("a", "b", "c", "d", "e")
	content["root/set.yaml"] = folderSet("metadata: {namespace: $PLANE, annotations: {flotilla.dev/max-deletions: '3'}}", "spec: {template: {"+cascading+"}}")
	content["root.yaml"] = application("root")
	w.deploy("root", content)
	w.await(func() error { return expect(len(w.deployed()), 16) })
	seen := map[change.Action]bool{}
	compare := func() {
		output := harness.Run(t, binary, w.repo.Dir, "diff", "root.yaml", "--base", "HEAD", "--repo", w.repo.URL+"=.", "--namespace", w.plane.namespace, "-o", "json")
		require.Zero(t, output.ExitCode, output.Stderr)
		var items []change.Item
		require.NoError(t, json.Unmarshal([]byte(output.Stdout), &items))
		want := w.deployed()
		predict(want, items)
		for _, item := range items {
			for _, each := range append(item.Objects, item) {
				seen[each.Action] = true
			}
		}
		w.push(nil)
		w.await(func() error {
			if got := w.deployed(); !maps.Equal(got, want) {
				return fmt.Errorf("the cluster has\n%v, and the forecast was\n%v\n%s", got, want, output.Stdout)
			}
			return nil
		})
		w.plane.refreshSet()
		require.Equal(t, want, w.deployed())
	}
	for range 14 {
		for range 3 {
			mutate(w, random, fresh)
		}
		compare()
	}
	for _, folder := range must(filepath.Glob(filepath.Join(w.repo.Dir, "apps", "*"))) {
		require.NoError(t, os.Rename(folder, filepath.Join(w.repo.Dir, fresh())))
	}
	scope.WriteFile(t, w.repo.Dir, "root/set.yaml", with(scope.ReadFile(t, w.repo.Dir, "root/set.yaml"), "metadata: {labels: {edited: 'yes'}}"))
	require.Greater(t, len(w.plane.set("fleet").Status.Resources), 3)
	compare()
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld)
	assert.Subset(t, slices.Collect(maps.Keys(seen)), []change.Action{change.Added, change.Changed, change.Moved, change.Deleted, change.Held})
}

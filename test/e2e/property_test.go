package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

func TestSecondSyncDoesNothingAndNothingUnownedIsPruned(t *testing.T) {
	w := newWorld(t)
	random := rand.New(rand.NewPCG(1, 0))
	w.apply(configMap("parent", "1"))
	parent := w.uid("configmaps/parent")
	child := fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: %s}]}", parent)

	for round := range 8 {
		app := fmt.Sprint("round-", round)
		content := files{}
		spared := map[string]types.UID{}
		pruned := []string{}
		for n := range 14 {
			name := fmt.Sprint(app, "-", n)
			mark := func(owner, object, installation string) string {
				return argo("tracking-id", owner+":/ConfigMap:$NS/"+object, "installation-id", installation)
			}
			wave := argo("sync-wave", fmt.Sprint(random.IntN(3)))
			// Only the first state makes the object the app's own.
			states := [][]string{
				{mark(app, name, "$NS")},
				{},
				{mark("other", name, "$NS")},
				{mark(app, "original", "$NS")},
				{mark(app, name, "other")},
				{mark(app, name, "$NS"), child},
			}
			state := random.IntN(len(states))
			exists := random.IntN(5) > 0
			declared := n == 0 || random.IntN(3) == 0
			if exists {
				w.apply(configMap(name, fmt.Sprint(random.IntN(2)), append(states[state], wave)...))
			}
			switch {
			case declared:
				content[app+"/"+name+".yaml"] = configMap(name, "1", wave)
			case exists && state == 0:
				pruned = append(pruned, "configmaps/"+name)
			case exists:
				spared["configmaps/"+name] = w.uid("configmaps/" + name)
			}
		}

		w.deploy(app, content)
		w.awaitGone(pruned...)
		w.app(app, synced)
		for _, result := range w.sync(app, "{prune: true}").SyncResult.Resources {
			assert.Equal(t, "unchanged", result.Message, result.Name)
		}
		for ref, uid := range spared {
			assert.Equal(t, uid, w.uid(ref))
		}
	}
}

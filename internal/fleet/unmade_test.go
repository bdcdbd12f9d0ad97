package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/unmade"
)

func TestOneTenantCannotWidenTheListsOfOthersInABulletin(t *testing.T) {
	short := []unmade.Folder{{Repository: "r", Path: "apps/b"}}
	others := []unmade.List{{Parent: "y", Folders: short}, {Parent: "z", Tenant: "blue", Folders: short}}
	lists := &Unmade{lists: map[Parent]unmade.List{{Kind: "y"}: others[0], {Kind: "z"}: others[1]}}
	for i := range 2000 {
		name := fmt.Sprint("greedy-", i)
		long := []unmade.Folder{{Repository: "r", Path: strings.Repeat("x", 1000)}}
		lists.lists[Parent{Kind: name}] = unmade.List{Parent: name, Tenant: "red", Folders: long}
	}

	published := lists.forBulletin()

	assert.Equal(t, others, published[len(published)-2:])
	assert.Equal(t, []unmade.Folder{{Path: "."}}, published[len(published)-3].Folders)
}

func TestOneTenantCannotOverloadABulletinWithBrokenParents(t *testing.T) {
	lists := &Unmade{lists: map[Parent]unmade.List{}}
	for i := range 1000 {
		name := fmt.Sprint(strings.Repeat("x", 240), i)
		lists.lists[Parent{Kind: name}] = unmade.List{Parent: name, Tenant: "red", Folders: []unmade.Folder{{Repository: "r", Path: "a"}}}
	}

	encoded, err := json.Marshal(lists.forBulletin())

	require.NoError(t, err)
	assert.Less(t, len(encoded), maxUnmadeBytes)
}

func TestEditsOutliveAFullBulletin(t *testing.T) {
	full := &Unmade{lists: map[Parent]unmade.List{}}
	for i := range 1000 {
		name := fmt.Sprint("Application argocd/early-", i)
		full.lists[Parent{Kind: name}] = unmade.List{Parent: name}.WithEdits([]string{"another"})
	}
	root := Parent{Kind: "Application", Name: named("root")}
	full.lists[root] = unmade.List{Parent: root.String()}.WithEdits([]string{set.String()})
	unnamed := Parent{Kind: "ApplicationSet", Name: named("zebra")}
	full.lists[unnamed] = unmade.List{Parent: unnamed.String(), Folders: []unmade.Folder{{Repository: "r", Path: "apps/b"}}}

	published := full.forBulletin()

	w := newWorld(t)
	w.Peers.bulletins["other"] = &bulletin{makers: makers{Unmade: published}}
	assert.True(t, w.Unmade.AwaitsEdit(set, Edit{By: root, Of: set}))
	assert.False(t, w.Unmade.AwaitsEdit(set, Edit{By: root, Of: set, Tenant: "red"}))
	assert.Equal(t, []unmade.Folder{{Path: "."}}, published[len(published)-2].Folders, "the folders that did not fit are covered")
}

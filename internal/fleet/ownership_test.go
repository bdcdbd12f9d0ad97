package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestStandingOnAnObjectWithAMarker(t *testing.T) {
	free := Standing{}
	owned := Standing{Owner: named("other")}
	nothing := func(*world) {}
	cases := map[string]struct {
		marked  string
		prepare func(*world)
		want    Standing
	}{
		"its own marker":                                     {"web", func(w *world) { w.render("other", login) }, free},
		"the marked app is gone":                             {"deleted", nothing, free},
		"the marked app wants it":                            {"other", func(w *world) { w.render("other", login) }, owned},
		"the marked app let it go":                           {"other", func(w *world) { w.render("other") }, free},
		"the marked app has yet to render":                   {"other", nothing, Standing{Owner: named("other"), Undecided: true}},
		"the marked app has never rendered without an error": {"other", func(w *world) { w.failToRender("other") }, owned},
		"the marked app wanted it before it broke": {
			"other",
			func(w *world) {
				w.render("other", login)
				w.failToRender("other")
			},
			owned,
		},
		"the marked app may know this cluster by another address": {
			"other",
			func(w *world) { w.renderTo("other", Declared{Cluster: otherCluster}) },
			owned,
		},
		"the marked app is being deleted": {
			"other",
			func(w *world) {
				w.render("other", login)
				w.Deleting(w.apps["other"])
			},
			free,
		},
		"the marked app is in a namespace that is not served": {"team_app", nothing, Standing{Owner: Name{Namespace: "team", Name: "app"}}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web")
			w.render("web", login)
			w.create("other", repository)
			c.prepare(w)
			assert.Equal(t, c.want, w.Ownership.Standing(named("web"), cluster, login, c.marked))
		})
	}
}

// rivals are two apps that both declare the Secret login.
func rivals(t *testing.T) *world {
	w := settledWorld(t, "first", "second")
	w.render("first", login)
	w.render("second", login)
	return w
}

func TestFirstClaimOnANewObjectWins(t *testing.T) {
	w := rivals(t)
	assert.False(t, w.Ownership.Standing(named("second"), cluster, login, "").Shared(), "asking claims nothing")

	assert.False(t, w.Ownership.Claim(named("first"), cluster, login, "").Shared())

	assert.Equal(t, named("first"), w.Ownership.Claim(named("second"), cluster, login, "").Owner)
	assert.False(t, w.Ownership.Claim(named("second"), otherCluster, login, "").Shared(), "that is another object")
}

func TestDeletedObjectIsLeftForItsOwnerToRestore(t *testing.T) {
	w := rivals(t)
	w.Ownership.Standing(named("first"), cluster, login, "second")

	assert.Equal(t, named("second"), w.Ownership.Claim(named("first"), cluster, login, "").Owner)
}

func TestOwnerThatLetsGoWakesTheOtherDeclarer(t *testing.T) {
	cases := map[string]func(*world){
		"it drops the object": func(w *world) { w.render("first", token) },
		"it is being deleted": func(w *world) { w.Deleting(w.apps["first"]) },
		"it is gone":          func(w *world) { w.remove("first") },
	}
	for name, letGo := range cases {
		t.Run(name, func(t *testing.T) {
			w := rivals(t)
			w.Ownership.Claim(named("first"), cluster, login, "")

			letGo(w)

			assert.Contains(t, w.takeWoken(), "second")
			assert.False(t, w.Ownership.Claim(named("second"), cluster, login, "first").Shared())
		})
	}
}

func TestWhoeverSparesAnObjectForAnotherAppIsWokenWhenThatLetsGo(t *testing.T) {
	inShop := func(key resource.Key) bool { return key.Namespace == "shop" }
	questions := map[string]func(*world, Name) (Name, bool){
		"NewOwner": func(w *world, asker Name) (Name, bool) { return w.Ownership.NewOwner(asker, cluster, login) },
		"Occupant": func(w *world, asker Name) (Name, bool) { return w.Ownership.Occupant(asker, cluster, inShop) },
	}
	for name, ask := range questions {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other", "remote")
			w.renderTo("remote", Declared{Cluster: otherCluster, Keys: []resource.Key{login}})
			w.render("other", login)
			_, found := ask(w, named("other"))
			assert.False(t, found, "neither the asker nor another cluster counts")
			answer, _ := ask(w, named("web"))
			assert.Equal(t, named("other"), answer)

			w.render("other")

			assert.Equal(t, []string{"web"}, w.takeWoken())
			_, found = ask(w, named("web"))
			assert.False(t, found)
		})
	}
}

func TestClash(t *testing.T) {
	declaring := func(source types.UID, content string) Declared {
		return Declared{Cluster: cluster, Keys: []resource.Key{login}, Source: source, Contents: []diff.Digest{diff.Sum(content)}}
	}
	cases := map[string]struct {
		other Declared
		want  bool
	}{
		"a sibling with other content":    {declaring("source", "theirs"), true},
		"a sibling with the same content": {declaring("source", "ours"), false},
		"an app of another source":        {declaring("another", "theirs"), false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			w.renderTo("web", declaring("source", "ours"))
			w.renderTo("other", c.other)

			_, _, clashes := w.Ownership.Clash(named("web"))

			assert.Equal(t, c.want, clashes)
		})
	}
}

func TestOwnershipKeepsNothingOfRemovedApps(t *testing.T) {
	w := rivals(t)

	w.remove("first")
	w.remove("second")

	require.Empty(t, w.Ownership.apps)
	require.Empty(t, w.Ownership.objects)
}

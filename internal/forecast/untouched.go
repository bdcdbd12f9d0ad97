package forecast

import (
	"context"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// isUntouched reports whether an app need not be rendered: it is the same on both sides, and makes no apps.
func (t *tree) isUntouched(ctx context.Context, n *node) bool {
	if t.before == nil {
		reads := surveyReads(ctx, t.World.Sources, &n.request, v1alpha1.GroupVersion.String(), flotilla.GroupVersion.String())
		return reads.Holds(ctx, t.later)
	}
	earlier := t.earlier(n.key)
	return earlier != nil && earlier.spared && earlier.server == n.server && reflect.DeepEqual(earlier.app().Spec, n.app().Spec) &&
		reflect.DeepEqual(earlier.project, n.project) && reflect.DeepEqual(t.before.World.Settings.Config, t.World.Settings.Config)
}

// renderSpared renders, after all, the spared apps that the change removes or blocks.
// Then it does the same for those that may share an object that comes or goes, since that decides its fate.
func (c *comparison) renderSpared(ctx context.Context) {
	parallel.Each(rendersAtOnce, c.before.sorted(), func(n *node) {
		if later := c.after.nodes[n.key]; later == nil || !later.spared {
			c.before.renderLate(ctx, n)
		}
	})
	contested := c.contested()
	parallel.Each(rendersAtOnce, c.after.sorted(), func(n *node) {
		if words := contested[n.server]; n.spared && len(words) > 0 && surveyReads(ctx, c.after.World.Sources, &n.request, words.UnsortedList()...) == nil {
			c.before.renderLate(ctx, c.before.nodes[n.key])
			c.after.renderLate(ctx, n)
		}
	})
}

func (t *tree) renderLate(ctx context.Context, n *node) {
	if n.spared {
		n.spared = false
		t.render(ctx, n)
	}
}

// contested gives, by cluster, words of which an app has one if it declares or occupies an object that comes or goes.
func (c *comparison) contested() map[string]sets.Set[string] {
	words := map[string]sets.Set[string]{}
	note := func(n, other *node) {
		for key := range keysOf(n).Difference(keysOf(other)) {
			if words[key.server] == nil {
				// A template may build any name.
				words[key.server] = sets.New("{{")
			}
			words[key.server].Insert(telltale(key.Key))
		}
	}
	for key, n := range c.before.nodes {
		if later := c.after.nodes[key]; later == nil || later.target != nil {
			note(n, later)
		}
	}
	for key, n := range c.after.nodes {
		note(n, c.before.nodes[key])
	}
	return words
}

func keysOf(n *node) sets.Set[place] {
	keys := sets.New[place]()
	for _, o := range n.objects() {
		keys.Insert(place{n.server, o.Key})
	}
	return keys
}

func telltale(key resource.Key) string {
	switch {
	case key.Namespace != "":
		return key.Namespace
	case key.Kind == "Namespace":
		return key.Name
	case key.Kind == "CustomResourceDefinition":
		_, group, _ := strings.Cut(key.Name, ".")
		return group
	}
	return key.Kind
}

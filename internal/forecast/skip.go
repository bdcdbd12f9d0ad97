package forecast

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// maySkipRender reports whether an app is the same on both sides, and makes no apps.
// The older side compares the files, and the newer side then compares all else.
func (t *tree) maySkipRender(n *node) bool {
	// A plugin may read any file.
	if t.Renderer.HasPlugins() || slices.ContainsFunc(n.request.Sources, func(s v1alpha1.ApplicationSource) bool { return s.Plugin != nil }) {
		return false
	}
	if t.older == nil {
		return t.untouched.clears(&n.request)
	}

	older := t.olderNode(n.key)
	if older == nil || !older.renderSkipped || older.server != n.server {
		return false
	}
	return reflect.DeepEqual(older.app().Spec, n.app().Spec) &&
		older.app().Annotations[v1alpha1.AnnotationPin] == n.app().Annotations[v1alpha1.AnnotationPin] &&
		reflect.DeepEqual(older.project, n.project) &&
		reflect.DeepEqual(t.older.World.Settings.Config, t.World.Settings.Config)
}

// renderSkippedIfNeeded renders the untouched apps that turn out to matter.
func (c *comparison) renderSkippedIfNeeded(ctx context.Context) {
	// The change may remove an untouched app, or block it.
	parallel.Each(rendersAtOnce, c.before.sorted(), func(older *node) {
		newer := c.after.nodes[older.key]
		if newer == nil || !newer.renderSkipped {
			c.before.renderIfSkipped(ctx, older)
		}
	})

	// An untouched app may also declare an object that comes or goes, and that decides what becomes of it.
	searches := map[string]*search{}
	for server, words := range c.wordsOfChangedObjects() {
		searches[server] = c.after.newSearch(ctx, nil, words.UnsortedList()...)
	}
	parallel.Each(rendersAtOnce, c.after.sorted(), func(newer *node) {
		if !newer.renderSkipped || searches[newer.server] == nil {
			return
		}
		mayMentionOne := !searches[newer.server].clears(&newer.request)
		if mayMentionOne {
			c.before.renderIfSkipped(ctx, c.before.nodes[newer.key])
			c.after.renderIfSkipped(ctx, newer)
		}
	})
}

func (t *tree) newSearch(ctx context.Context, sameIn source.Provider, stopWords ...string) *search {
	return &search{ctx: ctx, sources: t.World.Sources, sameIn: sameIn, stopWords: stopWords, parsed: &t.parsed}
}

func (t *tree) renderIfSkipped(ctx context.Context, n *node) {
	if n.renderSkipped {
		n.renderSkipped = false
		t.render(ctx, n)
	}
}

// wordsOfChangedObjects returns words for each cluster. An app has one of them in
// its files if it declares an object that comes or goes, or has objects inside one.
func (c *comparison) wordsOfChangedObjects() map[string]sets.Set[string] {
	changed := sets.New[objectID]()
	for key, older := range c.before.nodes {
		// An app that fails drops nothing.
		newer := c.after.nodes[key]
		if newer == nil || newer.target != nil {
			changed.Insert(idsOf(older).Difference(idsOf(newer)).UnsortedList()...)
		}
	}
	for key, newer := range c.after.nodes {
		changed.Insert(idsOf(newer).Difference(idsOf(c.before.nodes[key])).UnsortedList()...)
	}

	words := map[string]sets.Set[string]{}
	for id := range changed {
		if words[id.server] == nil {
			// A template may build any name.
			words[id.server] = sets.New("{{")
		}
		words[id.server].Insert(searchWord(id.key))
	}
	return words
}

func idsOf(n *node) sets.Set[objectID] {
	ids := sets.New[objectID]()
	for _, o := range n.objects() {
		ids.Insert(objectID{n.server, o.Key})
	}
	return ids
}

// searchWord is a word that an app must spell out to declare an object, or anything inside it.
func searchWord(key resource.Key) string {
	switch {
	case key.Namespace != "":
		return key.Namespace
	case key.Kind == resource.Namespace.Kind:
		return key.Name
	case key.Kind == resource.CRD.Kind:
		_, group, _ := strings.Cut(key.Name, ".")
		return group
	}
	return key.Kind
}

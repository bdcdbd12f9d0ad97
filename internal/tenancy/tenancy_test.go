package tenancy

import (
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func init() { _ = flag.Set("rapid.seed", "1") }

type projects map[string]*v1alpha1.AppProject

func (p projects) Project(name string) (*v1alpha1.AppProject, bool) { return p[name], p[name] != nil }
func (p projects) ProjectNames() []string                           { return slices.Collect(maps.Keys(p)) }

var (
	defaults = settings.New("argocd", nil, nil)
	edge     = settings.Cluster{Name: "edge", Server: "https://edge.example.com"}
)

func project(t *testing.T, spec string) *Project {
	stored := &v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &stored.Spec))
	resolved, err := Resolve("team", projects{"team": stored}, defaults)
	require.NoError(t, err)
	return resolved
}

func TestSourceRepos(t *testing.T) {
	for list, urls := range map[string]map[string]bool{
		"[]": {"https://git.test/a": false},
		"['https://git.test/shop/*']": {
			"https://GIT.test/shop/cart.git": true,
			"https://git.test/shop/eu/cart":  false,
			"git@git.test:shop/cart":         false,
		},
		"['https://git.test/shop/**', '!https://git.test/shop/vault']": {
			"https://git.test/shop/eu/cart":    true,
			"https://git.test/other":           false,
			"https://git.test/shop/../other":   false,
			"https://git.test/shop/vault":      false,
			"https://git.test/shop/vault.git/": false,
			"https://git.test/shop/%76ault":    false,
		},
		"['!https://git.test/vault']": {"https://git.test/other": true, "https://git.test/vault": false},
		"['git@git.test:shop/*']":     {"ssh://git@git.test/shop/cart.git": true},
	} {
		for url, permitted := range urls {
			assert.Equal(t, permitted, project(t, "sourceRepos: "+list).CheckRepository(url) == nil, "%s in %s", url, list)
		}
	}
}

func TestDestinations(t *testing.T) {
	for list, permitted := range map[string]bool{
		"[]":                                   false,
		"[{server: '*', namespace: 'sh*'}]":    true,
		"[{name: edge, namespace: shop}]":      true,
		"[{server: '*'}]":                      false,
		"[{server: '*', namespace: '!vault'}]": true,
		"[{server: '*', namespace: '*'}, {server: '*', namespace: '!shop'}]":    false,
		"[{server: '*', namespace: '*'}, {name: edge, namespace: '!shop'}]":     false,
		"[{server: '*', namespace: mine}, {server: '*', namespace: '!vault'}]":  false,
		"[{server: '*', name: '!edge', namespace: '*'}]":                        false,
		"[{server: '*', namespace: '*'}, {server: '!*edge*', namespace: mine}]": true,
	} {
		err := project(t, "destinations: "+list).CheckObject(edge, resource.Key{Kind: "ConfigMap", Namespace: "shop"})
		assert.Equal(t, permitted, err == nil, list)
	}
}

func TestNamesInResourceLists(t *testing.T) {
	p := project(t, "{clusterResourceWhitelist: [{group: '', kind: Namespace, name: 'shop-*'}], "+
		"clusterResourceBlacklist: [{group: '*', kind: '*', name: '*-vault'}]}")
	for name, permitted := range map[string]bool{"shop-cart": true, "other": false, "shop-vault": false} {
		assert.Equal(t, permitted, p.CheckObject(edge, resource.NewKey(resource.Namespace, "", name)) == nil, name)
	}
}

func TestSyncWindows(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	const (
		open   = "schedule: '30 11 * * *', duration: 1h, applications: ['*']"
		closed = "schedule: '0 22 * * *', duration: 1h, applications: ['*']"
	)
	for name, c := range map[string]struct {
		windows string
		manual  bool
		started time.Duration
		// wait is how long until it is worth asking again: zero if the sync may go on, and -1 for never.
		wait time.Duration
	}{
		"open deny": {
			windows: "{kind: deny, " + open + "}",
			wait:    30 * time.Minute,
		},
		"closed deny": {
			windows: "{kind: deny, " + closed + "}",
		},
		"closed allow": {
			windows: "{kind: allow, " + closed + "}",
			wait:    10 * time.Hour,
		},
		"one open allow is enough": {
			windows: "{kind: allow, " + closed + "}, {kind: allow, " + open + "}",
		},
		"deny beats allow": {
			windows: "{kind: allow, " + open + "}, {kind: deny, " + open + "}",
			wait:    30 * time.Minute,
		},
		"manual sync is let through": {
			windows: "{kind: deny, manualSync: true, " + open + "}",
			manual:  true,
		},
		"every deny must let a manual sync through": {
			windows: "{kind: deny, manualSync: true, " + open + "}, {kind: deny, " + open + "}",
			manual:  true,
			wait:    30 * time.Minute,
		},
		"sync from before the window overruns": {
			windows: "{kind: deny, syncOverrun: true, " + open + "}",
			started: time.Hour,
		},
		"sync from within the window does not overrun": {
			windows: "{kind: deny, syncOverrun: true, " + open + "}",
			started: time.Minute,
			wait:    30 * time.Minute,
		},
		"another time zone": {
			windows: "{kind: deny, timeZone: Asia/Tokyo, " + open + "}",
		},
		"andOperator with another cluster": {
			windows: "{kind: deny, andOperator: true, clusters: [other], " + open + "}",
		},
		"andOperator with this cluster": {
			windows: "{kind: deny, andOperator: true, clusters: [edge], " + open + "}",
			wait:    30 * time.Minute,
		},
		"window that selects nothing": {
			windows: "{kind: deny, schedule: '* * * * *', duration: 1h}",
		},
		"allow that never opens": {
			windows: "{kind: allow, schedule: '0 0 30 2 *', duration: 1h, applications: ['*']}",
			wait:    -1,
		},
		"schedule that is only a time zone": {
			windows: "{kind: allow, schedule: 'TZ=UTC', duration: 1h, applications: ['*']}",
			wait:    -1,
		},
	} {
		request := SyncRequest{App: &v1alpha1.Application{}, Cluster: edge, Manual: c.manual}
		if c.started > 0 {
			request.StartedAt = noon.Add(-c.started)
		}
		again, err := project(t, "syncWindows: ["+c.windows+"]").CheckWindows(request, noon)
		assert.Equal(t, c.wait != 0, err != nil, name)
		assert.Equal(t, max(c.wait, 0), max(again.Sub(noon), 0), name)
	}
}

func TestChildNeverAdmitsWhatAnAncestorDenies(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b"})
	pattern := rapid.SampledFrom([]string{"*", "*", "*", "a", "b", "!a", "!b"})
	kind := rapid.Custom(func(t *rapid.T) metav1.GroupKind { return metav1.GroupKind{Kind: pattern.Draw(t, "kind")} })
	spec := rapid.Custom(func(t *rapid.T) v1alpha1.AppProjectSpec {
		s := v1alpha1.AppProjectSpec{
			SourceRepos:                rapid.SliceOfN(pattern, 1, 2).Draw(t, "repos"),
			SourceNamespaces:           rapid.SliceOfN(pattern, 0, 2).Draw(t, "tenants"),
			ClusterResourceWhitelist:   []v1alpha1.ClusterResourceRule{{Kind: pattern.Draw(t, "cluster kind")}},
			NamespaceResourceBlacklist: rapid.SliceOfN(kind, 0, 1).Draw(t, "denied"),
		}
		for _, namespace := range rapid.SliceOfN(pattern, 1, 2).Draw(t, "destinations") {
			s.Destinations = append(s.Destinations, v1alpha1.ApplicationDestination{Server: "*", Namespace: namespace})
		}
		return s
	})
	outcomes := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		family := projects{}
		parent := ""
		var alone []*Project
		for _, name := range []string{"top", "middle", "child"}[:rapid.IntRange(2, 3).Draw(t, "depth")] {
			stored := v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec.Draw(t, name)}
			single, err := Resolve(name, projects{name: stored.DeepCopy()}, defaults)
			require.NoError(t, err)
			stored.Annotations = map[string]string{v1alpha1.AnnotationParent: parent}
			alone = append(alone, single)
			family[name] = &stored
			parent = name
		}
		child, err := Resolve(parent, family, defaults)
		require.NoError(t, err)
		app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: word.Draw(t, "tenant")}, Spec: v1alpha1.ApplicationSpec{
			Source:      &v1alpha1.ApplicationSource{RepoURL: word.Draw(t, "repo")},
			Destination: v1alpha1.ApplicationDestination{Namespace: word.Draw(t, "destination")},
		}}
		key := resource.Key{Kind: word.Draw(t, "kind"), Namespace: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "namespace")}
		for _, check := range []func(*Project) error{
			func(p *Project) error { return p.CheckApplication(app, edge) },
			func(p *Project) error { return p.CheckObject(edge, key) },
		} {
			denied := slices.ContainsFunc(alone, func(p *Project) bool { return check(p) != nil })
			require.Equal(t, denied, check(child) != nil)
			outcomes[denied]++
		}
	})
	assert.Greater(t, min(outcomes[true], outcomes[false]), 10, "both outcomes were tried")
}

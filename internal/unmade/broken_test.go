package unmade

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const cart = "kind: ConfigMap\nmetadata:\n  name: prod-cart\n"

// appOf deploys the folder of its own name.
func appOf(name, namespace string) *v1alpha1.Application {
	app := &v1alpha1.Application{}
	app.Name = name
	app.UID = types.UID(name)
	app.Spec.Source = &v1alpha1.ApplicationSource{RepoURL: repoURL, Path: name}
	app.Spec.Destination.Namespace = namespace
	return app
}

// searchAs searches on behalf of an app named own, which deploys to the namespace of configMap.
func searchAs(t *testing.T, files map[string]string, apps ...*v1alpha1.Application) BrokenFiles {
	dir := t.TempDir()
	for name, text := range files {
		scope.WriteFile(t, dir, name, text)
	}
	snapshot, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)
	return searchIn(t, source.WithFolders(map[string]*source.Snapshot{repoURL: snapshot}, nil), apps...)
}

func searchIn(t *testing.T, sources source.Provider, apps ...*v1alpha1.Application) BrokenFiles {
	var broken []*Broken
	for _, app := range apps {
		broken = append(broken, NewBroken(app))
	}
	asker := appOf("own", configMap.Namespace)
	request := manifests.Request{
		Sources:          asker.Spec.AllSources(),
		Settings:         settings.New("argocd", nil, nil),
		PermitRepository: func(string) error { return nil },
	}
	return SearchBroken(t.Context(), broken, asker, request, sources)
}

func TestWhatSpellsOutAnObject(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want bool
	}{
		"block YAML":                     {cart, true},
		"flow YAML":                      {"{kind: ConfigMap, metadata: {name: 'prod-cart'}}", true},
		"JSON":                           {"{\n  \"kind\": \"ConfigMap\",\n  \"metadata\": {\"name\": \"prod-cart\"}", true},
		"Windows line ends":              {"kind: ConfigMap\r\nmetadata:\r\n  name: prod-cart\r\n  namespace: shop\r\n", true},
		"a typo":                         {"kind: ConfigMap\nmetadata\n\tname prod-cart\n - [", true},
		"a kind with no colon":           {"apiVersion: v1\nkind ConfigMap\nmetadata:\n  name: prod-cart", true},
		"an indented kind":               {"apiVersion: v1\n kind: ConfigMap\nmetadata:\n  name: prod-cart", true},
		"capitals":                       {"apiVersion: v1\nKind: Configmap\nMetadata:\n  name: prod-cart", true},
		"a name with no indentation":     {"kind: ConfigMap\nmetadata:\nname: prod-cart", true},
		"the namespace of another item":  {"items:\n- {kind: ConfigMap, name: prod-cart}\n- {kind: Secret, name: x, namespace: office}", true},
		"misspelt metadata":              {"apiVersion: v1\nkind: ConfigMap\nmetdata:\n  name: prod-cart", true},
		"commented out":                  {"# kind: ConfigMap\n# metadata:\n  #   name: prod-cart", false},
		"a chart's values":               {"kind: ConfigMap\nsidecar:\n  name: prod-cart", false},
		"another namespace, and a label": {cart + "  namespace: office\n  labels: {name: cart}", false},
		"a List":                         {"kind: List\nitems:\n- kind: ConfigMap\n  metadata:\n    name: prod-cart\n", true},
		"a Kustomize generator":          {"configMapGenerator:\n- name: prod-cart", true},
		"a templated namespace":          {cart + "  namespace: {{ .Release.Namespace }}", true},
		"a namespace in data":            {cart + "data:\n  namespace: office", true},
		"another namespace":              {cart + "  namespace: office", false},
		"a part of the name":             {"kind: ConfigMap\nmetadata:\n  name: cart", false},
		"a templated name":               {"kind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}", false},
		"a templated kind":               {"kind: {{ .Values.kind }}\nmetadata:\n  name: prod-cart", false},
		"the name in its data":           {"kind: ConfigMap\nmetadata:\n  name: login\ndata:\n  name: prod-cart", false},
		"a reference":                    {"kind: Route\nmetadata:\n  name: web\nspec:\n  from:\n    kind: ConfigMap\n    name: prod-cart", false},
		"a patch's target":               {"apiVersion: v1\nkind: Kustomization\npatches:\n- target:\n    kind: ConfigMap\n    name: prod-cart", false},
	} {
		t.Run(name, func(t *testing.T) {
			_, found := searchAs(t, map[string]string{"b/x.yaml": c.text}, appOf("b", "shop")).For(configMap, nil)
			assert.Equal(t, c.want, found)
		})
	}
}

func TestWhichNamespaceAFileOfABrokenAppMeans(t *testing.T) {
	for name, c := range map[string]struct {
		own, inSpec, inTop, inBelow, inSibling, want string
	}{
		"the destination":                   {want: "destination"},
		"its own":                           {own: "own", want: "own"},
		"the kustomization's, over its own": {own: "own", inBelow: "below", want: "below"},
		"the highest kustomization's":       {inTop: "top", inBelow: "below", want: "top"},
		"the spec's, over all":              {inSpec: "spec", inTop: "top", want: "spec"},
		"not that of a folder beside it":    {inSibling: "sibling", want: "destination"},
	} {
		t.Run(name, func(t *testing.T) {
			app := appOf("b", "destination")
			app.Spec.Source.Kustomize = &v1alpha1.ApplicationSourceKustomize{Namespace: c.inSpec}
			files := searchAs(t, map[string]string{
				"b/kustomization.yaml":         "namespace: " + c.inTop,
				"b/below/kustomization.yml":    "namespace: " + c.inBelow,
				"b/below/x.yaml":               cart + "  namespace: " + c.own,
				"b/sibling/kustomization.yaml": "namespace: " + c.inSibling,
			}, app)

			var found []string
			for _, namespace := range []string{"destination", "own", "spec", "top", "below", "sibling"} {
				_, isThere := files.For(resource.Key{Kind: "ConfigMap", Namespace: namespace, Name: "prod-cart"}, nil)
				if isThere {
					found = append(found, namespace)
				}
			}
			assert.Equal(t, []string{c.want}, found)
		})
	}
}

func TestObjectWithoutANamespaceIsFoundInAnyBrokenApp(t *testing.T) {
	files := searchAs(t, map[string]string{"b/x.yaml": "kind: Namespace\nmetadata:\n  name: shop"}, appOf("b", "office"))
	namespace := resource.NewKey(resource.Namespace, "", "shop")

	lead, _ := files.For(namespace, nil)
	assert.Equal(t, "b/x.yaml", lead.Path)
	_, found := files.For(namespace, sets.New[types.UID]("b"))
	assert.False(t, found, "that app is ignored")
}

func TestLargeBrokenAppsNeitherHoldNorHide(t *testing.T) {
	files := map[string]string{"small/x.yaml": cart}
	for i := range maxEntries {
		files[fmt.Sprint("large/", i, ".txt")] = ""
	}
	apps := []*v1alpha1.Application{appOf("small", "shop")}
	for range 2 * appsAtTheirBounds {
		apps = append(apps, appOf("large", "office"))
	}
	apps = append(apps, appOf("large", "shop"))
	found := searchAs(t, files, apps...)

	lead, _ := found.For(configMap, nil)
	assert.Equal(t, "small/x.yaml", lead.Path)
	_, isHeld := found.For(resource.Key{Kind: "Secret", Namespace: "shop", Name: "login"}, nil)
	assert.False(t, isHeld)
}

func TestBrokenAppCountsOnlyAtTheSameRevision(t *testing.T) {
	for revision, want := range map[string]bool{"": true, "HEAD": true, "release": false} {
		app := appOf("b", "shop")
		app.Spec.Source.TargetRevision = revision
		_, found := searchAs(t, map[string]string{"b/x.yaml": cart}, app).For(configMap, nil)
		assert.Equal(t, want, found, revision)
	}
}

func TestOnlyAGeneratorAddsAHashToAName(t *testing.T) {
	hashed := resource.Key{Kind: "ConfigMap", Namespace: "shop", Name: "prod-cart-5h2k8m9t4d"}
	for text, want := range map[string]bool{"configMapGenerator:\n- name: prod-cart": true, cart: false} {
		_, found := searchAs(t, map[string]string{"b/kustomization.yaml": text}, appOf("b", "shop")).For(hashed, nil)
		assert.Equal(t, want, found, text)
	}
}

func TestWhenTheSubfoldersOfABrokenAppCount(t *testing.T) {
	for name, c := range map[string]struct {
		topFile        string
		recurses, want bool
	}{
		"not in a plain directory":       {topFile: "y.yaml"},
		"with recurse":                   {topFile: "y.yaml", recurses: true, want: true},
		"under a misspelt kustomization": {topFile: "kustomisation.yaml", want: true},
		"in a chart":                     {topFile: "Chart.yaml", want: true},
		"under a kustomization":          {topFile: "kustomization.yml", want: true},
	} {
		app := appOf("b", "shop")
		app.Spec.Source.Directory = &v1alpha1.ApplicationSourceDirectory{Recurse: c.recurses}
		_, found := searchAs(t, map[string]string{"b/" + c.topFile: "", "b/below/x.yaml": cart}, app).For(configMap, nil)
		assert.Equal(t, c.want, found, name)
	}
}

// stillFetching is a repository whose first fetch has not ended.
type stillFetching struct{}

func (stillFetching) Snapshot(context.Context, source.Ref) (*source.Snapshot, error) {
	return nil, source.ErrPending
}

func TestSourceThatDoesNotAnswerIsNoEmptyFolder(t *testing.T) {
	lead, found := searchIn(t, stillFetching{}, appOf("b", "office")).For(configMap, nil)
	assert.True(t, found)
	assert.ErrorIs(t, lead.Err, source.ErrPending)
}

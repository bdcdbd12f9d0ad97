package forecast_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/forecast"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestMain(m *testing.M) {
	worker.RunIfAsked()
	m.Run()
}

const (
	repoURL = "https://git.example.com/org/repo.git"
	// removed takes the place of a file's content, to delete it or the folder of that name.
	removed = "\x00"

	// These are merge patches.
	cascading = "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}"
	paused    = "metadata: {annotations: {flotilla.dev/paused: 'true'}}"
	refused   = "spec: {sourceHydrator: {}}"
	rolling   = "spec: {strategy: {type: RollingSync, rollingSync: {steps: [{matchExpressions: []}]}}}"
)

type files map[string]string

func with(document string, patches ...string) string {
	merged := must(yaml.YAMLToJSON([]byte(document)))
	for _, patch := range patches {
		merged = must(jsonpatch.MergePatch(merged, must(yaml.YAMLToJSON([]byte(patch)))))
	}
	return string(merged)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func limit(count int) string {
	return fmt.Sprintf("metadata: {annotations: {flotilla.dev/max-deletions: '%d'}}", count)
}

func option(value string) string {
	return "metadata: {annotations: {argocd.argoproj.io/sync-options: " + value + "}}"
}

func template(patch string) string { return "spec: {template: {" + patch + "}}" }

func configMap(name, value string, patches ...string) string {
	return with(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}", name, value), patches...)
}

func secret(value string) string {
	return with("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + value + "}}")
}

const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: web}}"

func appSpec(path string) string {
	return fmt.Sprintf(`{source: {repoURL: %q, path: %q}, destination: {name: in-cluster, namespace: web},
  syncPolicy: {automated: {prune: true}}}`, repoURL, path)
}

// app deploys the folder of its own name.
func app(name string, patches ...string) string {
	const format = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %s, namespace: argocd}, spec: %s}"
	return with(fmt.Sprintf(format, name, appSpec(name)), patches...)
}

// set is named fleet, and makes an app of each folder under apps/.
func set(patches ...string) string {
	const format = `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: fleet, namespace: argocd}, spec: {
  generators: [{git: {repoURL: %q, revision: HEAD, directories: [{path: apps/*}]}}],
  template: {metadata: {name: "{{path.basename}}"}, spec: %s}}}`
	return with(fmt.Sprintf(format, repoURL, appSpec("{{path}}")), patches...)
}

// side writes the files to a folder. Its one root is the app named root.
func side(t *testing.T, content files) forecast.Side {
	dir := t.TempDir()
	scope.WriteFile(t, dir, "root/other.yaml", app("other"))
	scope.WriteFile(t, dir, "other/README.md", "")
	for name, text := range content {
		scope.WriteFile(t, dir, name, text)
	}
	folder, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)
	sources := source.WithFolders(map[string]*source.Snapshot{repoURL: folder}, nil)
	renderer := manifests.NewRenderer(sources, manifests.DefaultLimits())
	t.Cleanup(renderer.Close)

	root := &v1alpha1.Application{}
	require.NoError(t, json.Unmarshal([]byte(app("root", limit(2))), root))
	return forecast.Side{
		Roots:    []metav1.Object{root},
		World:    desired.World{Settings: settings.New("argocd", nil, nil), Sources: sources},
		Renderer: renderer,
		Cluster:  manifests.NewOfflineCluster(),
		// The world checks no projects, so it need not hear of any.
		AddProject: func(*v1alpha1.AppProject) {},
	}
}

func compare(t *testing.T, before, changes files) forecast.Forecast {
	after := maps.Clone(before)
	for changed, text := range changes {
		if text != removed {
			after[changed] = text
			continue
		}
		maps.DeleteFunc(after, func(name, _ string) bool { return name == changed || strings.HasPrefix(name, changed+"/") })
	}
	return forecast.Compare(t.Context(), side(t, before), side(t, after))
}

// actions has a line such as "a deleted" for each app that is not merely changed, and "a/c kept" for each object.
func actions(items []change.Item) []string {
	var lines []string
	for _, item := range items {
		if item.Action != change.Changed {
			lines = append(lines, fmt.Sprintf("%s %s", item.Name, item.Action))
		}
		for _, object := range item.Objects {
			lines = append(lines, fmt.Sprintf("%s/%s %s", item.Name, object.Name, object.Action))
		}
	}
	return lines
}

type testCase struct {
	before, changes files
	want            []string
	// says is a part of the text, or of a warning.
	says     string
	failures int
}

func run(t *testing.T, cases map[string]testCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := compare(t, c.before, c.changes)
			text := change.Text(result.Items, false) + fmt.Sprint(result.Warnings)
			assert.ElementsMatch(t, c.want, actions(result.Items), text)
			assert.Contains(t, text, c.says)
			assert.Len(t, result.Failures, c.failures)
			assert.NotContains(t, text, "zebra", "that word is only ever in a Secret's value")
		})
	}
}

func TestOnlyTheWarningsThatAChangeBringsAreGiven(t *testing.T) {
	before := files{"root/a.yaml": app("a"), "a/c.yaml": configMap("c", "1", option("Old=true")), "a/d.yaml": configMap("d", "1")}
	result := compare(t, before, files{"a/d.yaml": "data: ["})

	assert.Equal(t, []string{"a/d deleted"}, actions(result.Items))
	require.Len(t, result.Warnings, 1)
	assert.ErrorContains(t, result.Warnings[0], "a/d.yaml")
}

func TestObjects(t *testing.T) {
	c := configMap("c", "1")
	d := configMap("d", "1")
	run(t, map[string]testCase{
		"nothing changes": {
			before: files{"root/a.yaml": app("a"), "a/c.yaml": c},
		},
		"added, changed and pruned": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d},
			changes: files{"a/c.yaml": configMap("c", "2"), "a/d.yaml": removed, "a/e.yaml": configMap("e", "1")},
			want:    []string{"a/c changed", "a/d deleted", "a/e added"},
		},
		"moved to another app": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d},
			changes: files{"a/d.yaml": removed, "other/d.yaml": d},
			want:    []string{"other/d moved"},
		},
		"Prune=false": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": with(d, option("Prune=false"))},
			changes: files{"a/d.yaml": removed},
			want:    []string{"a/d kept"},
		},
		"now skipped, and so still wanted": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d},
			changes: files{"a/d.yaml": with(d, "metadata: {annotations: {argocd.argoproj.io/hook: Skip}}")},
		},
		"owned by another object": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": with(d, "metadata: {ownerReferences: [{name: c}]}")},
			changes: files{"a/d.yaml": removed},
			want:    []string{"a/d kept"},
		},
		"an app that breaks holds the prunes beside it": {
			before:   files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d},
			changes:  files{"a/d.yaml": removed, "other/d.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: ["},
			want:     []string{"a/d held"},
			failures: 1,
		},
		"an old failure holds what moves into a file that it did not come to": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "other/broken.json": "{", "other/z.yaml": ""},
			changes: files{"a/d.yaml": removed, "other/z.yaml": d},
			want:    []string{"a/d held"},
		},
		"an old failure of an app-of-apps hides its children": {
			before:   files{"root/a.yaml": app("a"), "root/broken.json": "{", "a/c.yaml": c, "a/d.yaml": d},
			changes:  files{"a/d.yaml": removed},
			failures: 1,
		},
		"an old failure holds no other prune": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "other/broken.json": "{"},
			changes: files{"a/d.yaml": removed},
			want:    []string{"a/d deleted"},
		},
		"a refused app holds what moves into it": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "root/b.yaml": app("b", refused), "b/z.yaml": ""},
			changes: files{"a/d.yaml": removed, "b/z.yaml": d},
			want:    []string{"a/d held"},
		},
		"a refused app holds no other prune": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "root/b.yaml": app("b", refused), "b/z.yaml": ""},
			changes: files{"a/d.yaml": removed},
			want:    []string{"a/d deleted"},
		},
		"a refused app holds nothing for a branch that nobody else reads": {
			before: files{
				"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d,
				"root/b.yaml": app("b", refused, "spec: {source: {targetRevision: release}}"), "b/z.yaml": "",
			},
			changes: files{"a/d.yaml": removed, "b/z.yaml": d},
			want:    []string{"a/d deleted"},
		},
		"a refused app whose folder has gone holds nothing": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "root/b.yaml": app("b", refused), "b/z.yaml": ""},
			changes: files{"a/d.yaml": removed, "b": removed},
			want:    []string{"a/d deleted"},
		},
		"a refused app holds a prune when it gets another folder": {
			before: files{
				"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d,
				"root/b.yaml": app("b", refused), "b/z.yaml": "", "copy/d.yaml": d,
			},
			changes: files{"a/d.yaml": removed, "root/b.yaml": app("b", refused, "spec: {source: {path: copy}}")},
			want:    []string{"a/d held", "root/b changed"},
		},
		"a refused child goes with its folder, and holds no sibling": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "root/b.yaml": app("b", refused), "b/z.yaml": ""},
			changes: files{"a/d.yaml": removed, "root/b.yaml": removed, "b": removed},
			want:    []string{"a/d deleted", "root/b deleted", "b deleted"},
		},
		"a child of two sources goes with one of its folders, and holds no sibling": {
			before: files{
				"root/a.yaml": app("a"), "a/c.yaml": c, "a/d.yaml": d, "b/z.yaml": "",
				"root/b.yaml": app("b", "spec: {source: null, sources: [{repoURL: "+repoURL+", path: b}, {repoURL: "+repoURL+", path: other}]}"),
			},
			changes: files{"a/d.yaml": removed, "root/b.yaml": removed, "b": removed},
			want:    []string{"a/d deleted", "root/b deleted", "b deleted"},
		},
		"a rollout does not empty its child": {
			before:  files{"root/set.yaml": set(rolling), "apps/a/c.yaml": c},
			changes: files{"apps/a/c.yaml": ""},
			want:    []string{"a/c held"},
			says:    "allowEmpty",
		},
		"a rollout empties a child with allowEmpty": {
			before: files{
				"root/set.yaml": set(rolling, template("spec: {syncPolicy: {automated: {allowEmpty: true}}}")),
				"apps/a/c.yaml": c,
			},
			changes: files{"apps/a/c.yaml": ""},
			want:    []string{"a/c deleted"},
		},
		"a rollout does not prune a child with no automation": {
			before:  files{"root/set.yaml": set(rolling, template("spec: {syncPolicy: null}")), "apps/a/c.yaml": c, "apps/a/d.yaml": d},
			changes: files{"apps/a/d.yaml": removed},
			want:    []string{"a/d kept"},
			says:    "prune is off",
		},
	})
}

func TestNamespaces(t *testing.T) {
	c := configMap("c", "1")
	createsNamespace := "spec: {syncPolicy: {syncOptions: [CreateNamespace=true]}}"
	run(t, map[string]testCase{
		"its own app lives in it": {
			before:  files{"root/a.yaml": app("a"), "a/c.yaml": c, "a/ns.yaml": namespace},
			changes: files{"a/ns.yaml": removed},
			want:    []string{"a/web held"},
		},
		"CreateNamespace=true disowns it": {
			before:  files{"root/a.yaml": app("a", createsNamespace), "a/c.yaml": c, "a/ns.yaml": namespace},
			changes: files{"a/ns.yaml": removed},
			want:    []string{"a/web kept"},
			says:    "CreateNamespace=true",
		},
		"it goes with its app": {
			before:  files{"root/a.yaml": app("a", cascading), "a/c.yaml": c, "a/ns.yaml": namespace},
			changes: files{"root/a.yaml": removed},
			want:    []string{"root/a deleted", "a deleted", "a/c deleted", "a/web deleted"},
		},
		"it outlives its app if an untouched one lives in it": {
			before:  files{"root/a.yaml": app("a", cascading), "a/ns.yaml": namespace, "other/c.yaml": c},
			changes: files{"root/a.yaml": removed},
			want:    []string{"root/a deleted", "a deleted", "a/web kept"},
		},
		"an app that leaves git and stays still lives in it": {
			before:  files{"root/a.yaml": app("a", cascading), "a/ns.yaml": namespace, "root/b.yaml": app("b", paused), "b/c.yaml": c},
			changes: files{"root/a.yaml": removed, "root/b.yaml": removed},
			want:    []string{"root/a deleted", "root/b held", "a deleted", "a/web kept", "b held"},
		},
	})
}

// family has the app a, with the children b and c. Deleting all three is more than the root allows.
func family(a, c string) files {
	return files{"root/a.yaml": a, "a/b.yaml": app("b"), "a/c.yaml": c, "b/README.md": "", "c/README.md": ""}
}

func TestTheBrakeCountsOnlyWhatGoes(t *testing.T) {
	dropA := files{"root/a.yaml": removed}
	onlyCStays := []string{"root/a deleted", "a deleted", "a/b deleted", "a/c kept", "b deleted", "c kept"}
	run(t, map[string]testCase{
		"all descendants are in the held list": {
			before:  family(app("a", cascading), app("c")),
			changes: dropA,
			want:    []string{"root/a held", "a held", "b held", "c held"},
			says:    "3 Applications are more",
		},
		"no finalizer": {
			before:  family(app("a"), app("c")),
			changes: dropA,
			want:    []string{"root/a deleted", "a deleted", "a/b kept", "a/c kept", "b kept", "c kept"},
		},
		"a paused child": {
			before:  family(app("a", cascading), app("c", paused)),
			changes: dropA,
			want:    onlyCStays,
		},
		"Delete=false": {
			before:  family(app("a", cascading), app("c", option("Delete=false"))),
			changes: dropA,
			want:    onlyCStays,
		},
		"a child that moves to another parent": {
			before:  family(app("a"), app("c")),
			changes: files{"a/c.yaml": removed, "other/c.yaml": app("c")},
			want:    []string{"other/c moved"},
		},
	})
}

func TestSets(t *testing.T) {
	fleet := func(patches ...string) files {
		return files{"root/set.yaml": set(patches...), "apps/a/c.yaml": configMap("c", "1"), "apps/b/README.md": ""}
	}
	dropSet := files{"root/set.yaml": removed}
	childrenStay := []string{"root/fleet deleted", "fleet deleted", "a kept", "b kept"}
	run(t, map[string]testCase{
		"a child goes with its folder": {
			before:  fleet(),
			changes: files{"apps/a": removed},
			want:    []string{"a deleted", "a/c deleted"},
		},
		"a renamed child hands its objects over": {
			before:  fleet(),
			changes: files{"apps/a": removed, "apps/new/c.yaml": configMap("c", "1")},
			want:    []string{"a deleted", "new added", "new/c moved"},
		},
		"a held child keeps its objects": {
			before:  fleet(limit(0)),
			changes: files{"apps/a": removed, "apps/new/c.yaml": configMap("c", "1")},
			want:    []string{"a held", "new added", "new/c kept"},
		},
		"one object holds up a whole cascade": {
			before: files{
				"root/set.yaml":    set(),
				"apps/a/c.yaml":    configMap("c", "1"),
				"apps/a/d.yaml":    configMap("d", "1", option("Delete=confirm")),
				"apps/b/README.md": "",
			},
			changes: files{"apps/a": removed},
			want:    []string{"a deleted", "a/c held", "a/d held"},
		},
		"a set is held with its children": {
			before:  fleet(),
			changes: dropSet,
			want:    []string{"root/fleet held", "fleet held", "a held", "b held"},
		},
		"paused children outlive their set": {
			before:  fleet(template(paused)),
			changes: dropSet,
			want:    childrenStay,
			says:    "it is paused",
		},
		"children outlive a set that may not delete": {
			before:  fleet("spec: {syncPolicy: {applicationsSync: create-update}}"),
			changes: dropSet,
			want:    childrenStay,
		},
		"a renamed set warns of its children": {
			before:  files{"root/set.yaml": set(), "apps/a/README.md": ""},
			changes: files{"root/set.yaml": set("metadata: {name: new}")},
			want:    []string{"root/fleet deleted", "root/new added", "fleet deleted", "new added"},
			says:    "deleted before it is made again",
		},
	})
}

func TestSecretValuesOfEitherSideAreMasked(t *testing.T) {
	base := files{"root/a.yaml": app("a"), "a/s.yaml": secret("old-zebra"), "a/c.yaml": configMap("c", "new-zebra")}
	run(t, map[string]testCase{
		"an old value in an added object, and a new one in a pruned object": {
			before:  base,
			changes: files{"a/s.yaml": secret("new-zebra"), "a/c.yaml": removed, "a/d.yaml": configMap("d", "old-zebra")},
			want:    []string{"a/login changed", "a/c deleted", "a/d added"},
		},
		"in another app": {
			before:  base,
			changes: files{"a/s.yaml": secret("new-zebra"), "other/d.yaml": configMap("d", "old-zebra and new-zebra")},
			want:    []string{"a/login changed", "other/d added"},
		},
		"in a generated Application": {
			before:  files{"root/set.yaml": set(), "apps/a/s.yaml": secret("old-zebra")},
			changes: files{"root/set.yaml": set(template("spec: {info: [{name: login, value: old-zebra}]}"))},
			want:    []string{"root/fleet changed"},
			says:    "value: ***",
		},
	})
}

func TestTenantThatMayNotReadItsRepositoryHoldsOnlyIfThatChanges(t *testing.T) {
	const (
		confined   = "metadata: {annotations: {" + v1alpha1.AnnotationConfinedTo + ": red}}"
		steadyURL  = "https://git.example.com/org/steady.git"
		fromSteady = "spec: {source: {repoURL: " + steadyURL + "}}"
	)
	steadyDir := t.TempDir()
	scope.WriteFile(t, steadyDir, "reader/README.md", "")
	steady := must(source.OpenFolder(steadyDir, source.DefaultLimits()))
	sideWithSteady := func(content files) forecast.Side {
		s := side(t, content)
		s.World.Sources = source.WithFolders(map[string]*source.Snapshot{steadyURL: steady}, s.World.Sources)
		s.Renderer = manifests.NewRenderer(s.World.Sources, manifests.DefaultLimits())
		t.Cleanup(s.Renderer.Close)
		return s
	}

	for repository, want := range map[string]string{"spec: {}": "a/d held", fromSteady: "a/d deleted"} {
		after := files{
			"root/a.yaml":      app("a", confined),
			"root/b.yaml":      app("b", confined, refused, repository),
			"root/reader.yaml": app("reader", fromSteady),
			"a/c.yaml":         configMap("c", "1"),
		}
		before := maps.Clone(after)
		before["a/d.yaml"] = configMap("d", "1")

		result := forecast.Compare(t.Context(), sideWithSteady(before), sideWithSteady(after))

		assert.Equal(t, []string{want}, actions(result.Items), result.Warnings)
	}
}

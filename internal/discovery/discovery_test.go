package discovery

import (
	"errors"
	"flag"
	"maps"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

type files = map[string]string

const (
	url      = "https://git.example.com/org/repo.git"
	manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}"
	chart    = "name: chart"
)

func applicationFile(name, source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + "}\n" +
		"spec: {destination: {name: in-cluster}, source: {" + source + "}}\n"
}

func discoverAmong(t require.TestingT, spec string, content files, existing func(string) *argo.Application) *Result {
	source := &v1alpha1.AppsSource{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: shop, namespace: argocd}, spec: {"+spec+"}}"), source))
	tree := fstest.MapFS{}
	for name, text := range content {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	open := func(string) (Tree, error) { return Tree{FS: tree, DefaultBranches: []string{"main"}}, nil }
	return Discover(source, []Repository{{URL: url, Open: open}}, Inputs{Existing: Existing{Named: existing}})
}

func discover(t require.TestingT, spec string, content files) *Result {
	return discoverAmong(t, spec, content, nil)
}

// each gives one fact about every app, by name.
func (r *Result) each(fact func(*App) string) files {
	facts := files{}
	for _, app := range r.Apps {
		facts[app.Name] = fact(app)
	}
	return facts
}

func (r *Result) paths() files { return r.each(func(app *App) string { return app.Spec.Source.Path }) }

func TestWhatIsAnApp(t *testing.T) {
	for name, c := range map[string]struct {
		spec        string
		files, want files
	}{
		"mixed": {"", files{
			"apps/web/base/kustomization.yaml": "",
			"apps/web/overlays/prod/kustomization.yaml": "resources: [../../base, ../../../common, ../../../shared/c.yaml]\n" +
				"components: [../../../tls]",
			"apps/web/overlays/prod/patches/p.yaml": manifest,
			"apps/common/kustomization.yaml":        "",
			"apps/shared/c.yaml":                    manifest,
			"apps/tls/kustomization.yaml":           "kind: Component",
			"apps/unused/kustomization.yaml":        "kind: Component",
			"charts/db/Chart.yaml":                  "dependencies: [{repository: file://../dep}]",
			"charts/db/charts/sub/Chart.yaml":       chart,
			"charts/db/crds/c.yaml":                 manifest,
			"charts/dep/Chart.yaml":                 chart,
			"charts/lib/Chart.yaml":                 "type: library",
			"k8s/Plain_One/c.yaml":                  manifest,
			"k8s/Plain_One/deeper/c.json":           `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}}`,
		}, files{
			"web-prod":         "apps/web/overlays/prod",
			"db":               "charts/db",
			"plain-one":        "k8s/Plain_One",
			"plain-one-deeper": "k8s/Plain_One/deeper",
		}},
		"not manifests": {"", files{
			".github/workflows/c.yaml": manifest,
			"a/.hidden.yaml":           manifest,
			"b/values.yaml":            "kind: big",
			"c/package.json":           "{}",
			"d/main.jsonnet":           "{}",
			"e/notes.md":               manifest,
			"f/catalog-info.yaml":      "apiVersion: backstage.io/v1alpha1\nkind: Component\nmetadata: {name: a}",
			"g/skaffold.yaml":          "apiVersion: skaffold/v4\nkind: Config\nmetadata: {name: a}",
			"h/c.yaml":                 "apiVersion: kubelet.config.k8s.io/v1\nkind: K\nmetadata: {name: a}",
			"docs/c.yaml":              manifest,
			"x/tests/c.yaml":           manifest,
			"base/c.yaml":              manifest,
		}, files{}},
		"broken files keep their apps, and their bases": {"", files{
			"a/c.yaml":                  manifest + "\n\t:",
			"b/kustomization.yaml":      "resources:\n\t- ../common",
			"common/kustomization.yaml": "",
			"c/Chart.yaml":              "\t",
		}, files{"a": "a", "b": "b", "c": "c"}},
		"an example makes no base": {
			"",
			files{"web/kustomization.yaml": "", "examples/kustomization.yaml": "resources: [../web]"},
			files{"web": "web"},
		},
		"include and exclude": {"include: [apps, ./tests/*/, .hidden], exclude: ['**/experimental']", files{
			"apps/a/c.yaml":              manifest,
			"apps/experimental/b/c.yaml": manifest,
			"apps/tests/c.yaml":          manifest,
			"tests/d/c.yaml":             manifest,
			".hidden/e/c.yaml":           manifest,
			"other/c.yaml":               manifest,
		}, files{"a": "apps/a", "tests-d": "tests/d", "hidden-e": ".hidden/e"}},
		"explicit": {"include: [web, web/core, code]", files{
			"web/kustomization.yaml":      "resources: [core]",
			"web/core/kustomization.yaml": "",
			"code/main.jsonnet":           "{}",
			"web/examples/.argocd-app":    "name: demo",
		}, files{"web": "web", "web-core": "web/core", "code": "code", "demo": "web/examples"}},
		"the source's name leads": {"path: deploy/, namePrefix: x-", files{
			"deploy/c.yaml": manifest,
			"deploy/overlays/prod/kustomization.yaml": "",
			"deploy/apps/envs/dev/web/c.yaml":         manifest,
			"other/c.yaml":                            manifest,
		}, files{"x-shop": "deploy", "x-shop-prod": "deploy/overlays/prod", "x-shop-dev-web": "deploy/apps/envs/dev/web"}},
		"ignore": {
			"",
			files{
				"a/.argocd-app":   "ignore: true",
				"a/b/c.yaml":      manifest,
				"a/c/c.yaml":      manifest,
				"a/c/.argocd-app": "ignore: false",
			},
			files{"a-c": "a/c"},
		},
		"application files": {"", files{
			"a/argoapp.yaml": applicationFile("given", "repoURL: "+url+", path: ./b/, targetRevision: main"),
			"a/c.yaml":       manifest,
			"b/c.yaml":       manifest,
			"c/argoapp.yaml": applicationFile("stale", "repoURL: "+url+", path: d, targetRevision: stable"),
			"d/c.yaml":       manifest,
			"e/argoapp.yaml": applicationFile("far", "repoURL: https://git.example.com/other.git, path: f, targetRevision: v1"),
			"f/c.yaml":       manifest,
		}, files{"given": "./b/", "far": "f", "f": "f"}},
		"application files only": {
			"applicationFilesOnly: true",
			files{"a/c.yaml": manifest, "b/c.yaml": manifest, "b/.argocd-app": ""},
			files{"b": "b"},
		},
		"environments": {"environments: [{name: staging}, {name: prod, exclude: [debug]}, {name: test, include: [web]}]", files{
			"web/overlays/prod/kustomization.yaml": "",
			"web/overlays/test/kustomization.yaml": "",
			"old/overlays/qa/kustomization.yaml":   "",
			"api/staging/c.yaml":                   manifest,
			"api/dev/c.yaml":                       manifest,
			"debug/c.yaml":                         manifest,
			"db/Chart.yaml":                        chart,
			"once/argoapp.yaml":                    applicationFile("once", "repoURL: "+url+", path: once"),
		}, files{
			"web-prod":      "web/overlays/prod",
			"web-test":      "web/overlays/test",
			"api-staging":   "api/staging",
			"debug-staging": "debug",
			"db-staging":    "db",
			"db-prod":       "db",
			"once":          "once",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			result := discover(t, c.spec, c.files)
			assert.Empty(t, result.Failures)
			assert.Equal(t, c.want, result.paths())
		})
	}
}

func TestSettingsMerge(t *testing.T) {
	result := discover(t, `defaults: {labels: {a: source, b: source}, destination: {name: main}, kustomize: {namePrefix: unused-}},
  environments: [{name: prod, revision: stable, defaults: {labels: {b: env}, helm: {valueFiles: [env.yaml]}}}]`, files{
		".argocd-app": "labels: {c: root, d: root}\nsyncPolicy: {automated: {prune: false}}\n" +
			"environments: {prod: {labels: {c: root-prod}}, other: {ignore: true}}",
		"db/Chart.yaml":       chart,
		"db/values-prod.yaml": "",
		"db/.argocd-app": "labels: {d: own}\nhelm: {valueFiles: [own.yaml]}\n" +
			"destination: {server: https://edge}\nannotations: {note: hello}",
	})
	require.Len(t, result.Apps, 1)
	var want argo.Application
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: db-prod
  namespace: argocd
  labels: {a: source, b: env, c: root-prod, d: own, flotilla.dev/environment: prod}
  annotations: {note: hello, flotilla.dev/guessed: "true"}
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source: {repoURL: `+url+`, path: db, targetRevision: stable, helm: {valueFiles: [own.yaml, values-prod.yaml]}}
  destination: {server: https://edge, namespace: db-prod}
  syncPolicy: {automated: {selfHeal: true}, syncOptions: [CreateNamespace=true]}`), &want))
	assert.Equal(t, &want, result.Apps[0].Application)
}

func TestDefaultNamespaces(t *testing.T) {
	child := applicationFile("child", "")
	assert.Equal(t, files{
		"plain":   "plain",
		"own":     "chosen",
		"root":    "argocd",
		"overlay": "argocd",
		"chart":   "argocd",
	}, discover(t, "", files{
		"plain/c.yaml":               manifest,
		"own/kustomization.yaml":     "namespace: chosen",
		"root/a.yaml":                child,
		"chart/Chart.yaml":           chart,
		"chart/templates/a.yaml":     "{{range .x}}\n" + child,
		"overlay/kustomization.yaml": "resources: [../base]",
		"base/kustomization.yaml":    "resources: [a.yaml]",
		"base/a.yaml":                child,
	}).each(func(app *App) string { return app.Spec.Destination.Namespace }))
}

func TestProjects(t *testing.T) {
	result := discover(t, "project: shop, projects: [{path: infra, project: platform}], allowedProjects: ['shop-*']", files{
		"a/c.yaml":          manifest,
		"b/c.yaml":          manifest,
		"b/.argocd-app":     "project: shop-b",
		"infra/c.yaml":      manifest,
		"infra/.argocd-app": "project: shop-b",
	})
	assert.Equal(t, files{
		"a":     "shop",
		"b":     "shop-b",
		"infra": "platform",
	}, result.each(func(app *App) string { return app.Spec.Project }))
}

func TestBadFileFailsOnlyItsApps(t *testing.T) {
	for text, want := range map[string]string{
		"labels: {}\nhelm:\n  valuesFiles: []":        "bad/.argocd-app: line 3: the key helm.valuesFiles is unknown",
		"\n\nproject: admin":                          `bad/.argocd-app: line 3: the project "admin" is not allowed`,
		"environments:\n  prod:\n    project: admin":  `line 3: the project "admin" is not allowed`,
		"labels:\n\ta: b":                             "bad/.argocd-app: yaml: line 2",
		"name: a\nignore: [yes]":                      "line 2: ignore cannot be of type array",
		"annotations: {flotilla.dev/paused: 'true'}":  "cannot set the annotation flotilla.dev/paused",
		"destination: {server: https://edge.example}": "no file can change it",
	} {
		result := discover(t, "environments: [{name: prod, defaults: {destination: {name: prod}}}]", files{
			"good/c.yaml":     manifest,
			"bad/.argocd-app": text,
			"bad/a/c.yaml":    manifest,
			"bad/b/c.yaml":    manifest,
		})
		assert.Equal(t, files{"good-prod": "good"}, result.paths(), text)
		assert.Len(t, result.Failures, 1, text)
		assert.ErrorContains(t, errors.Join(result.Failures...), want)
	}
	given := strings.Replace(applicationFile("a", "repoURL: "+url+", path: a"), "spec: {", "spec: {project: admin, ", 1)
	result := discover(t, "", files{"a/argoapp.yaml": given})
	assert.ErrorContains(t, errors.Join(result.Failures...), `a/argoapp.yaml: line 4: the project "admin" is not allowed`)
}

func TestOneNameForTwoApps(t *testing.T) {
	content := files{"apps/web/c.yaml": manifest, "charts/web/Chart.yaml": chart}
	result := discover(t, "", content)
	assert.Equal(t, files{"web": "apps/web"}, result.paths())
	assert.ErrorContains(t, errors.Join(result.Failures...), "apps/web and charts/web")
	existing := func(string) *argo.Application {
		return &argo.Application{Spec: argo.ApplicationSpec{Source: &argo.ApplicationSource{RepoURL: url, Path: "charts/web"}}}
	}
	assert.Equal(t, files{"web": "charts/web"}, discoverAmong(t, "", content, existing).paths())
}

func TestOrder(t *testing.T) {
	result := discover(t, "order: [infra/crds, empty, infra, apps], environments: [{name: a}, {name: b, include: [apps]}]", files{
		"infra/crds/c.yaml": manifest,
		"infra/dns/c.yaml":  manifest,
		"infra/mesh/c.yaml": manifest,
		"apps/web/c.yaml":   manifest,
		"free/c.yaml":       manifest,
		"free/.argocd-app":  "dependsOn: [web, free, other/app]",
	})
	assert.Equal(t, files{
		"infra-crds-a": "",
		"infra-dns-a":  "infra-crds-a",
		"infra-mesh-a": "infra-crds-a",
		"web-a":        "infra-dns-a,infra-mesh-a",
		"web-b":        "",
		"free-a":       "other/app,web-a",
	}, result.each(func(app *App) string { return app.Annotations[argo.AnnotationDependsOn] }))
}

func TestAddingOrRemovingAnAppRenamesNoOther(t *testing.T) {
	segment := rapid.SampledFrom([]string{
		"apps",
		"charts",
		"overlays",
		"envs",
		"web",
		"Web",
		"db",
		"prod",
		"é",
		strings.Repeat("long", 20),
	})
	folder := rapid.Custom(func(t *rapid.T) string {
		dir := path.Join(rapid.SliceOfN(segment, 0, 3).Draw(t, "segments")...)
		return path.Join(dir, rapid.SampledFrom([]string{"c.yaml", "Chart.yaml", "kustomization.yaml"}).Draw(t, "file"))
	})
	rapid.Check(t, func(t *rapid.T) {
		spec := rapid.SampledFrom([]string{"", "environments: [{name: prod}, {name: dev}]"}).Draw(t, "spec")
		fewer := files{}
		for _, name := range rapid.SliceOfN(folder, 1, 8).Draw(t, "folders") {
			fewer[name] = manifest
		}
		more := maps.Clone(fewer)
		more[folder.Draw(t, "added")] = manifest
		names := files{}
		for _, app := range append(discover(t, spec, fewer).Apps, discover(t, spec, more).Apps...) {
			require.Empty(t, validation.IsDNS1123Label(app.Name))
			if key := app.Environment + " " + app.Origin; names[key] == "" {
				names[key] = app.Name
			} else {
				require.Equal(t, names[key], app.Name)
			}
		}
	})
}

func FuzzSettingsAndMarkers(f *testing.F) {
	f.Add("environments: {prod: {name: x, helm: {parameters: [{nam: 1}]}}}", "resources:\n\t- ../a")
	f.Fuzz(func(t *testing.T, settings, marker string) {
		result := discover(t, "environments: [{name: prod}]", files{
			"good/.argocd-app":     "name: good-one",
			"a/.argocd-app":        settings,
			"a/kustomization.yaml": marker,
			"b/argoapp.yaml":       settings,
			"c/Chart.yaml":         marker,
			"d/c.yaml":             marker,
		})
		require.True(t, len(result.Failures) > 0 || result.paths()["good-one-prod"] == "good")
	})
}

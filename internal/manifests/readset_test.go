package manifests_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

type files = gitserver.Files

func TestMain(m *testing.M) {
	worker.RunIfAsked()
	m.Run()
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

var (
	monorepo = files{
		"README.md":    "Hello",
		"plain/a.yaml": configMap("a"), "plain/notes.txt": "Notes", "plain/sub/b.yaml": configMap("b"),
		"jsonnet/main.jsonnet": "import 'name.libsonnet'", "jsonnet/unused.libsonnet": "{}",
		"lib/name.libsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'lib'}}", "lib/other.libsonnet": "{}",
		"overlay/kustomization.yaml": "resources: [../base]\nconfigMapGenerator: [{name: env, envs: [app.env]}]",
		"overlay/app.env":            "A=1",
		"overlay/unused.yaml":        configMap("unused"),
		"base/kustomization.yaml":    "resources: [c.yaml]",
		"base/c.yaml":                configMap("base"),
		"base/unused.yaml":           configMap("unused"),
		"chart/Chart.yaml":           "apiVersion: v2\nname: chart\nversion: 1.0.0",
		"chart/values.yaml":          "name: default",
		"chart/README.md":            "Hello",
		"chart/templates/c.yaml":     "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Values.name }}}",
		"chart/values-prod.yaml":     "name: prod", "chart/values-dev.yaml": "name: dev",
	}
	sources = map[string]string{
		"plain":   "{path: plain}",
		"deep":    "{path: plain, directory: {recurse: true, exclude: 'a.yaml'}}",
		"jsonnet": "{path: jsonnet, directory: {jsonnet: {libs: [lib]}}}",
		"overlay": "{path: overlay}",
		"chart":   "{path: chart, helm: {valueFiles: [values-prod.yaml, optional.yaml], ignoreMissingValueFiles: true}}",
	}
)

// fleet renders the sources from real git, and renders again only what the index says was touched.
type fleet struct {
	*testing.T
	repo     *gitserver.Repo
	hub      *source.Hub
	renderer *manifests.Renderer
	settings *settings.Settings
	index    *readset.Index[string]
	results  map[string]*manifests.Result
	touched  []string
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{
		T: t, repo: gitserver.Start(t).NewRepo("repo"), settings: settings.New("argocd", nil, nil),
		index: readset.NewIndex[string](), results: map[string]*manifests.Result{},
	}
	f.repo.Commit(monorepo)
	f.hub = source.NewHub(t.Context(), source.Options{
		Settings: func() *settings.Settings { return f.settings }, Limits: source.DefaultLimits(), Interactive: true,
		Notify: func(change source.Change) { f.touched = append(f.touched, f.index.Touched(change)...) },
	})
	f.renderer = manifests.NewRenderer(f.hub, manifests.DefaultLimits())
	t.Cleanup(f.renderer.Close)
	for name := range sources {
		f.results[name] = f.render(name, nil)
		require.NoError(t, f.results[name].Err)
		f.index.Put(name, f.results[name].Reads)
	}
	return f
}

func (f *fleet) render(name string, previous *manifests.Result) *manifests.Result {
	spec := v1alpha1.ApplicationSource{RepoURL: f.repo.URL}
	require.NoError(f, yaml.Unmarshal([]byte(sources[name]), &spec))
	result, _ := f.renderer.Render(f.Context(), manifests.Request{
		Name:     name,
		Instance: name,
		Sources:  []v1alpha1.ApplicationSource{spec},
		Settings: f.settings,
		Cluster:  manifests.NewOfflineCluster(),
	}, previous)
	return result
}

// commit gives the names of the apps that were rendered again.
func (f *fleet) commit(changes files) (rendered []string) {
	f.repo.Commit(changes)
	f.touched = nil
	done := make(chan struct{})
	require.False(f, f.hub.Refresh(time.Now(), func() { close(done) }, source.Ref{URL: f.repo.URL}))
	scope.Receive(f, done)
	for _, name := range slices.Sorted(slices.Values(f.touched)) {
		result := f.render(name, f.results[name])
		if result != f.results[name] {
			f.results[name] = result
			rendered = append(rendered, name)
			f.index.Put(name, result.Reads)
		}
	}
	assert.ElementsMatch(f, rendered, f.touched, "only those that must render are woken")
	return rendered
}

func TestReadSetsAreExact(t *testing.T) {
	f := newFleet(t)
	edit := func(name string) files { return files{name: monorepo[name] + "\n"} }
	for _, step := range []struct {
		change   files
		rendered []string
	}{
		{nil, nil},
		{edit("README.md"), nil},
		{files{"new/c.yaml": configMap("new")}, nil},

		{edit("plain/a.yaml"), []string{"plain"}},
		{edit("plain/sub/b.yaml"), []string{"deep"}},
		{edit("plain/notes.txt"), nil},
		{files{"plain/sub/new.yaml": configMap("new")}, []string{"deep"}},
		{files{"plain/new.yaml": configMap("other")}, []string{"deep", "plain"}},

		{edit("jsonnet/main.jsonnet"), []string{"jsonnet"}},
		{edit("lib/name.libsonnet"), []string{"jsonnet"}},
		{edit("lib/other.libsonnet"), nil},
		{edit("jsonnet/unused.libsonnet"), nil},
		{files{"lib/new.libsonnet": "{}"}, nil},
		{files{"jsonnet/name.libsonnet": "[]"}, []string{"jsonnet"}},
		{files{"lib/name.libsonnet": "shadowed now"}, nil},

		{edit("overlay/app.env"), []string{"overlay"}},
		{edit("base/c.yaml"), []string{"overlay"}},
		{edit("base/kustomization.yaml"), []string{"overlay"}},
		{edit("base/unused.yaml"), nil},
		{files{"overlay/unused.yaml": gitserver.Removed, "overlay/new.yaml": "x"}, nil},
		{files{"overlay/.argocd-source.yaml": "kustomize: {namePrefix: x-}"}, []string{"overlay"}},
		{files{"base/c.yaml": gitserver.Removed}, []string{"overlay"}},
		{edit("base/c.yaml"), []string{"overlay"}},

		{edit("chart/values.yaml"), []string{"chart"}},
		{edit("chart/values-prod.yaml"), []string{"chart"}},
		{edit("chart/templates/c.yaml"), []string{"chart"}},
		{edit("chart/values-dev.yaml"), nil},
		{edit("chart/README.md"), nil},
		{files{"chart/values-new.yaml": "name: new"}, nil},
		{files{"chart/optional.yaml": "name: optional"}, []string{"chart"}},
		{files{"chart/values.schema.json": "{}"}, []string{"chart"}},
		{files{"chart/templates/files.yaml": `{{ $_ := .Files.Get "README.md" }}`}, []string{"chart"}},
		{files{"chart/README.md": "Now it is read"}, []string{"chart"}},
	} {
		assert.Equal(t, step.rendered, f.commit(step.change), "after %q", step.change)
	}
}

func TestCachedRendersEqualFreshOnes(t *testing.T) {
	extra := files{
		"plain/kustomization.yaml":          "resources: [a.yaml]",
		"plain/sub/deeper/c.yaml":           configMap("c"),
		"plain/.argocd-source-deep.yaml":    "directory: {include: 'sub/*'}",
		"jsonnet/name.libsonnet":            "[]",
		"base/kustomization.yml":            "resources: [unused.yaml]",
		"chart/optional.yaml":               "name: optional",
		"chart/.helmignore":                 "c.yaml",
		"chart/crds/crd.yaml":               configMap("crd"),
		"chart/charts/sub/Chart.yaml":       "apiVersion: v2\nname: sub\nversion: 1.0.0",
		"chart/charts/sub/templates/d.yaml": configMap("sub"),
		"chart/templates/files.yaml":        configMap(`n{{ len (.Files.Glob "*") }}`),
	}
	maps.Copy(extra, monorepo)
	names := slices.Sorted(maps.Keys(extra))
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFleet(t)
			random := rand.New(rand.NewPCG(seed, 0))
			for step := range 40 {
				changes := files{}
				for range 1 + random.IntN(3) {
					name := names[random.IntN(len(names))]
					changes[name] = []string{
						extra[name], extra[name], extra[name], gitserver.Removed, configMap(fmt.Sprint("step-", step)),
					}[random.IntN(5)]
				}
				if random.IntN(8) == 0 && step > 0 {
					f.repo.Git("reset", "--quiet", "--hard", "HEAD~")
				}
				f.commit(changes)
				for name, cached := range f.results {
					fresh := f.render(name, nil)
					require.Equal(t, fresh.Err, cached.Err, "%s at step %d", name, step)
					require.Equal(t, fresh.Objects, cached.Objects, "%s at step %d", name, step)
				}
			}
		})
	}
}

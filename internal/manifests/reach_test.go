package manifests_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/manifests"
)

func TestAFailedRenderDependsOnAllThatItCouldHaveRead(t *testing.T) {
	const brokenChart = "name: ["
	cases := map[string]struct {
		sources string
		files   files
		// within are the files whose change must show, and beyond those whose change must not.
		within, beyond []string
	}{
		"a plain folder": {
			sources: "[{path: b}]",
			files:   files{"b/broken.json": "{", "b/script.yaml": "run: cd .."},
			within:  []string{"b/z.yaml"},
			beyond:  []string{"b/sub/z.yaml", "a/z.yaml"},
		},
		"a recursive folder": {
			sources: "[{path: b, directory: {recurse: true}}]",
			files:   files{"b/broken.json": "{"},
			within:  []string{"b/sub/z.yaml"},
			beyond:  []string{"a/z.yaml"},
		},
		"a later source": {
			sources: "[{path: b}, {path: c}]",
			files:   files{"b/broken.json": "{"},
			within:  []string{"c/z.yaml"},
			beyond:  []string{"a/z.yaml"},
		},
		"the bases of a kustomization that does not parse": {
			sources: "[{path: b, kustomize: {components: [../component]}}]",
			files:   files{"b/kustomization.yaml": "resources: [../base, ../my base\n\t", "base/kustomization.yaml": "resources:\n- ../deep # Why"},
			within:  []string{"base/z.yaml", "deep/z.yaml", "my base/z.yaml", "component/z.yaml"},
			beyond:  []string{"a/z.yaml"},
		},
		"a remote base in the same repository": {
			sources: "[{path: b}]",
			files:   files{"b/kustomization.yaml": "resources: ['" + localURL + "//base'\n\t"},
			within:  []string{"base/z.yaml"},
		},
		"a remote base through a subdomain": {
			sources: "[{path: b}]",
			files:   files{"b/kustomization.yaml": "resources: ['ssh://git@ssh.git.example.com:443/org/repo//base'\n\t"},
			within:  []string{"base/z.yaml"},
		},
		"an image in the repository's registry": {
			sources: "[{path: b}]",
			files:   files{"b/kustomization.yaml": "resources: [missing.yaml]\nimages: [{name: registry.git.example.com/org/repo/web}]"},
			beyond:  []string{"a/z.yaml"},
		},
		"symbolic links": {
			sources: "[{path: b, directory: {recurse: true}}]",
			files:   files{"b/broken.json": "{", "b/file.yaml": linkTo + "../shared/file.yaml", "b/folder": linkTo + "../linked"},
			within:  []string{"shared/file.yaml", "linked/z.yaml"},
			beyond:  []string{"shared/z.yaml"},
		},
		"value files and local dependencies": {
			sources: "[{path: b, helm: {valueFiles: [../values/b.yaml, /globbed/*.yaml, $lent/lent/b.yaml, 'secrets://../secret.yaml']}}, {ref: lent}]",
			files:   files{"b/Chart.yaml": "dependencies: [{repository: file://../library}]\n" + brokenChart},
			within:  []string{"values/b.yaml", "globbed/z.yaml", "lent/b.yaml", "secret.yaml", "library/templates/z.yaml"},
			beyond:  []string{"values/a.yaml", "lent/a.yaml"},
		},
		"a value file in an override": {
			sources: "[{path: b}]",
			files:   files{"b/Chart.yaml": brokenChart, "b/.argocd-source.yaml": "helm: {valueFiles: [/values/b.yaml]}"},
			within:  []string{"values/b.yaml"},
			beyond:  []string{"values/a.yaml"},
		},
		"an override that does not parse": {
			sources: "[{path: b}]",
			files:   files{"b/.argocd-source.yaml": "helm: ["},
			within:  []string{"a/z.yaml"},
		},
		"Jsonnet imports": {
			sources: "[{path: b, directory: {jsonnet: {libs: [lib]}}}]",
			files:   files{"b/broken.json": "{", "b/z.jsonnet": "import 'first.libsonnet'", "lib/first.libsonnet": `import "second.libsonnet"`},
			within:  []string{"lib/second.libsonnet"},
			beyond:  []string{"lib/unused.libsonnet"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			request := localRequest("")
			require.NoError(t, yaml.Unmarshal([]byte(c.sources), &request.Sources))
			request.Multiple = len(request.Sources) > 1
			for i := range request.Sources {
				request.Sources[i].RepoURL = localURL
			}
			repository := maps.Clone(c.files)
			for _, file := range append(c.within, c.beyond...) {
				repository[file] = configMap("before")
			}
			fingerprintWith := func(changes files) string {
				changed := maps.Clone(repository)
				maps.Copy(changed, changes)
				result, _ := localRenderer(t, changed, manifests.DefaultLimits()).Render(t.Context(), request, nil)
				require.Error(t, result.Err)
				return result.Reads.Fingerprint()
			}

			before := fingerprintWith(nil)

			for _, file := range c.within {
				assert.NotEqual(t, before, fingerprintWith(files{file: configMap("after")}), file)
			}
			for _, file := range c.beyond {
				assert.Equal(t, before, fingerprintWith(files{file: configMap("after")}), file)
			}
		})
	}
}

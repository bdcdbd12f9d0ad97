package manifests_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const localURL = "https://git.example.com/org/repo.git"

// linkTo starts the content of a file that is a symbolic link.
const linkTo = "-> "

// localRenderer reads localURL from a folder that holds the files.
func localRenderer(t testing.TB, repo files, limits manifests.Limits) *manifests.Renderer {
	dir := t.TempDir()
	for name, content := range repo {
		file := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		target, isLink := strings.CutPrefix(content, linkTo)
		if isLink {
			require.NoError(t, os.Symlink(target, file))
			continue
		}
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	}
	folder, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)

	renderer := manifests.NewRenderer(source.WithFolders(map[string]*source.Snapshot{localURL: folder}, nil), limits)
	t.Cleanup(renderer.Close)
	return renderer
}

func localRequest(path string) manifests.Request {
	return manifests.Request{
		Name:     "app",
		Instance: "app",
		Sources:  []v1alpha1.ApplicationSource{{RepoURL: localURL, Path: path}},
		Settings: settings.New("argocd", nil, nil),
		Cluster:  manifests.NewOfflineCluster(),
	}
}

func TestRenderErrorsQuoteNoSecretValue(t *testing.T) {
	const (
		kustomization = "kustomization.yaml"
		secret        = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n"
		chart         = "apiVersion: v2\nname: chart\nversion: 1.0.0"
		replacement   = "replacements: [{source: {name: login, fieldPath: %s, options: {delimiter: ':', index: 3}}," +
			" targets: [{select: {name: login}, fieldPaths: [type]}]}]\n"
	)
	tests := map[string]struct {
		files files
		says  string
	}{
		"a literal beside a broken one": {
			files{kustomization: "secretGenerator: [{name: login, literals: [password=hunter2, oops]}]"}, "expected key=value",
		},
		"a literal with no key": {
			files{kustomization: "secretGenerator: [{name: login, literals: [hunter2]}]"}, "expected key=value",
		},
		"a literal in a base": {
			files{
				kustomization:           "resources: [base]",
				"base/" + kustomization: `secretGenerator: [{name: login, literals: ['password="hunter2"', =hunter2b]}]`,
			}, "expected key=value",
		},
		"a merge into nothing": {
			files{kustomization: "secretGenerator: [{name: login, behavior: merge, literals: [password=hunter2]}]"}, "merging",
		},
		"a generator in a file of its own": {
			files{
				kustomization: "generators: [g.yaml]",
				"g.yaml":      "{apiVersion: builtin, kind: SecretGenerator, metadata: {name: login}, literals: [a=hunter2, broken]}",
			}, "expected key=value",
		},
		"an env file that is not UTF-8": {
			files{kustomization: "secretGenerator: [{name: login, envs: [a.env]}]", "a.env": "PASSWORD=hunter2\xff"}, "a.env",
		},
		"an env file with a repeated bare line": {
			files{kustomization: "secretGenerator: [{name: login, envs: [a.env]}]", "a.env": "hunter2\nhunter2\n"}, "repeats",
		},
		"a replacement from a Secret": {
			files{kustomization: fmt.Sprintf(replacement, "stringData.password") + "resources: [s.yaml]", "s.yaml": secret},
			"out of bounds",
		},
		"a replacement from a generated Secret": {
			files{
				kustomization: fmt.Sprintf(
					replacement, "data.password",
				) + "secretGenerator: [{name: login, files: [password=p.txt]}]",
				"p.txt": "hunter2",
			}, "out of bounds",
		},
		"a malformed JSON patch": {
			files{kustomization: `patches: [{patch: '[{op: add, path: /data/password, value: hunter2}]'}]`}, "unable to parse",
		},
		"a chart's password": {
			files{
				"Chart.yaml":       chart,
				"values.yaml":      "db: {password: hunter2}",
				"templates/s.yaml": "{{ range .Values.db.password }}{{ end }}",
			},
			"iterate",
		},
		"a syntax error in Jsonnet": {
			files{"s.jsonnet": "{kind: 'Secret', stringData: {password 'hunter2'}}"}, "s.jsonnet:1",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			result, _ := localRenderer(t, test.files, manifests.DefaultLimits()).Render(t.Context(), localRequest("."), nil)
			require.ErrorContains(t, result.Err, test.says)
			// The value as text, in base64, and as Go prints its bytes.
			for _, spelling := range []string{"hunter2", "aHVudGVyMg", "104 117 110"} {
				assert.NotContains(t, result.Err.Error(), spelling)
			}
		})
	}
}

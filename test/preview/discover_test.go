package preview_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestDiscover(t *testing.T) {
	_, repo := helloRepo(t)
	repo.Commit(files{
		"c.yaml":                                    "# Moved",
		"apps/web/base/kustomization.yaml":          "resources: [c.yaml]",
		"apps/web/base/c.yaml":                      configMap("web", "1"),
		"apps/web/overlays/prod/kustomization.yaml": "resources: [../../base]",
		"apps/old/c.yaml":                           configMap("old", "1"),
		"apps/plain/c.yaml":                         configMap("plain", "1"),
		"apps/plain/package.json":                   "{}",
		"apps/plain/.ci.yaml":                       configMap("hidden", "1"),
		"apps/plain/a,b.yaml":                       "apiVersion: skaffold/v4\nkind: Config\nmetadata: {name: tool}",
	})
	for _, where := range []string{repo.Dir, repo.URL} {
		table := harness.Run(t, binary, repo.Dir, "discover", where, "--exclude", "apps/old")
		assert.Empty(t, table.Stderr)
		for _, row := range []string{
			`web-prod +apps/web/overlays/prod +Kustomize +web-prod +it has a kustomization`, `plain +apps/plain +Directory`,
			`apps/old +it is excluded by apps/old`,
			`apps/web/base +folders named base`,
			`\. +none of its files is a Kubernetes manifest`,
		} {
			assert.Regexp(t, "(?m)^"+row, table.Stdout)
		}
	}
	repo.Git("remote", "add", "origin", repo.URL)
	source := harness.Run(t, binary, filepath.Join(repo.Dir, "apps"), "discover", ".", "--exclude", "old", "-o", "yaml").Stdout
	assert.Contains(t, source, "path: apps\n")
	render(t, source).gives(values{"web": "1", "plain": "1"})

	scope.WriteFile(t, repo.Dir, "apps/plain/.argocd-app", "naem: typo")
	result{t, harness.Run(t, binary, repo.Dir, "discover", ".")}.fails("apps/plain/.argocd-app: line 1", "naem")
}

func TestDiscoverSaysWhatItTakesFromTheEvidence(t *testing.T) {
	_, repo := helloRepo(t)
	repo.Git("remote", "add", "origin", repo.URL)
	repo.Commit(files{
		"c.yaml":             "# Moved",
		"argocd/Chart.yaml":  "{apiVersion: v2, name: apps, version: 1.0.0}",
		"argocd/values.yaml": "apps: [store]",
		"argocd/templates/apps.yaml": `{{- range .Values.apps }}
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ . }}-live}
spec:
  source: {repoURL: "` + repo.URL + `", path: "charts/{{ . }}", helm: {valueFiles: [big.yaml]}}
  destination: {name: in-cluster, namespace: shop}
{{- end }}`,
		"charts/store/Chart.yaml":     "{apiVersion: v2, name: store, version: 1.0.0}",
		"charts/store/big.yaml":       "size: big",
		"charts/store/.argocd-app":    "helm: {parameters: [{name: colour, value: red}]}",
		"charts/unused/Chart.yaml":    "{apiVersion: v2, name: unused, version: 1.0.0}",
		"tools/mail/Chart.yaml":       "{apiVersion: v2, name: mail, version: 1.0.0}",
		"tools/mail/templates/c.yaml": configMap("mail", "{{ required `set relay` .Values.relay }}"),
	})
	table := harness.Run(t, binary, repo.Dir, "discover", ".")
	assert.Empty(t, table.Stderr)
	for _, row := range []string{
		`store +charts/store +Helm +shop +Application store-live in argocd/Chart.yaml names it +deployed`,
		`argocd +argocd .* proposed: it is an app-of-apps`,
		`tools-mail +tools/mail .* proposed: its chart lacks a value .*set relay`,
		`charts/unused +the repository deploys other folders in charts, and nothing names this one +skipped`,
		`store +release +store-live +argocd/Chart.yaml`,
		`store +valueFiles +big.yaml +argocd/Chart.yaml`,
		`store +parameters +colour +charts/store/.argocd-app`,
	} {
		assert.Regexp(t, "(?m)^"+row, table.Stdout)
	}
}

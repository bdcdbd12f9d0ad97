package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIgnoredFieldInAListSurvivesTemplateEdits(t *testing.T) {
	const rule = `spec: {ignoreApplicationDifferences: [
  {jqPathExpressions: ['.spec.sources[] | select(.path == "apps/a") | .targetRevision']}]}`
	sources := func(list string) string { return "spec: {template: {spec: {source: null, sources: " + list + "}}}" }
	w := newWorld(t)
	w.commit(files{"extra/c.yaml": configMap("extra", "1")})
	w.launch([]string{"a"}, rule, sources("[{repoURL: $REPO, path: apps/a, targetRevision: HEAD}]"))
	w.plane.edit("applications/a", "spec: {sources: [{repoURL: $REPO, path: apps/a, targetRevision: main}]}")

	w.plane.apply(folderSet(rule,
		sources("[{repoURL: $REPO, path: extra, targetRevision: HEAD}, {repoURL: $REPO, path: apps/a, targetRevision: HEAD}]"),
		"spec: {templatePatch: 'spec: {revisonHistoryLimit: 1}'}"))
	w.awaitValue("extra", "1")
	assert.Equal(t, "HEAD main", w.plane.field("applications/a", ".spec.sources[*].targetRevision"))
	w.plane.awaitEvent("fleet", "revisonHistoryLimit")
}

func TestNullInHelmValuesReachesTheChildOfASource(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"web/Chart.yaml":       chartYAML,
		"web/values.yaml":      "size: small",
		"web/templates/c.yaml": configMap("web", "{{ .Values.size | default `unset` }}"),
		"web/.argocd-app":      "labels: {tier: front}",
	})
	w.plane.apply(appsSource())
	w.awaitValue("web", "small")

	w.push(files{"web/.argocd-app": "helm: {valuesObject: {size: null}}"})
	w.awaitValue("web", "unset")
	assert.Empty(t, w.app("web").Labels)
}

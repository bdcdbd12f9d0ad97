package forecast_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// appsSource discovers the folders under apps/.
func appsSource(name string, patches ...string) string {
	const format = `{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: %s, namespace: argocd},
  spec: {repoURL: %q, include: [apps/*]}}`
	return with(fmt.Sprintf(format, name, repoURL), patches...)
}

func TestSources(t *testing.T) {
	const (
		prod         = "spec: {environments: [{name: prod}]}"
		withProjects = "spec: {projectPerEnvironment: true}"
		labelled     = "spec: {defaults: {labels: {tier: gold}}}"
		relabelled   = "spec: {defaults: {labels: {tier: tin}}}"
	)
	before := func(patches ...string) files {
		return files{"root/shop.yaml": appsSource("shop", patches...), "apps/a/c.yaml": configMap("c", "1")}
	}
	after := func(patches ...string) files { return files{"root/shop.yaml": appsSource("shop", patches...)} }

	run(t, map[string]testCase{
		"projects are turned on": {
			before: before(prod), changes: after(prod, withProjects),
			want: []string{"shop-prod added", "root/shop changed"}, says: "+  project: shop-prod",
		},
		"projects are turned off": {
			before: before(prod, withProjects), changes: after(prod),
			want: []string{"shop-prod deleted", "root/shop changed"}, says: "-  project: shop-prod",
		},
	})

	for name, c := range map[string]struct {
		rule        string
		childChange bool
	}{
		"no rule":           {"spec: {}", true},
		"an ignored field":  {"spec: {ignoreApplicationDifferences: [{jsonPointers: [/metadata/labels/tier]}]}", false},
		"a preserved label": {"spec: {preservedFields: {labels: [tier]}}", false},
	} {
		t.Run(name, func(t *testing.T) {
			result := compare(t, before(c.rule, labelled), after(c.rule, relabelled))

			childChange := false
			for _, item := range result.Items {
				childChange = childChange || item.Name == "a"
			}
			assert.Equal(t, c.childChange, childChange)
		})
	}
}

func TestANewcomerLosesAName(t *testing.T) {
	for name, c := range map[string]struct{ first, newcomer, want string }{
		"to a source": {
			appsSource("shop"), appsSource("new"),
			`the Application "a": it belongs to AppsSource shop, and AppsSource new generates it too`,
		},
		"to a set": {
			set(), appsSource("new"),
			`the Application "a": it belongs to ApplicationSet fleet, and AppsSource new generates it too`,
		},
		"of a project": {
			appsSource("shop", "spec: {projectPerEnvironment: true, environments: [{name: eu-prod}]}"),
			appsSource("shop-eu", "spec: {projectPerEnvironment: true, environments: [{name: prod}]}"),
			`the AppProject "shop-eu-prod": it belongs to AppsSource shop, and AppsSource shop-eu generates it too`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The newcomer's file is read first.
			result := compare(t, files{"root/z.yaml": c.first, "apps/a/c.yaml": configMap("c", "1")}, files{"root/a.yaml": c.newcomer})

			require.Len(t, result.Failures, 1)
			assert.ErrorContains(t, result.Failures[0], c.want)
			for _, item := range result.Items {
				assert.NotContains(t, []string{"a", "a-prod", "a-eu-prod", "shop-eu-prod"}, item.Name, "no child is made or changed")
			}
		})
	}
}

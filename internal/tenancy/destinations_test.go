package tenancy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPermitsCluster(t *testing.T) {
	for spec, want := range map[string]bool{
		`destinations: []`: false,
		`destinations: [{name: other, namespace: "*"}]`:                               false,
		`destinations: [{name: edge, namespace: shop}]`:                               true,
		`destinations: [{name: edge}]`:                                                true,
		`destinations: [{server: "https://*.example.com", namespace: "team-*"}]`:      true,
		`destinations: [{name: edge, namespace: "{a,b}-[0-9]-[!x]?"}]`:                true,
		`destinations: [{name: edge, namespace: "!kube-system"}]`:                     true,
		`destinations: [{name: edge, namespace: "!*"}]`:                               false,
		`destinations: [{server: "*", namespace: a}, {name: "!edge"}]`:                false,
		`destinations: [{server: "*", namespace: a}, {server: "!*", namespace: "*"}]`: false,
		`destinations: [{name: edge, namespace: "*"}, {server: "!*", namespace: a}]`:  true,
		`{destinations: [{name: edge}], permitOnlyProjectScopedClusters: true}`:       false,
	} {
		assert.Equal(t, want, project(t, spec).PermitsCluster(edge), spec)
	}

	scoped := edge
	scoped.Project = "team"
	scoped.Namespaces = []string{"shop"}
	assert.True(t, project(t, `destinations: []`).PermitsCluster(scoped), "its Secret gives it to the project")
}

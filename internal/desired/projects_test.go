package desired_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const shopURL = "https://git.example.com/shop.git"

func openProject(metadata string) string {
	return `{metadata: {` + metadata + `}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`
}

// shopWorld has a repository with the app web, whose .argocd-app is given, and the projects default and admin.
func shopWorld(t *testing.T, appSettings string, others ...string) desired.World {
	dir := t.TempDir()
	scope.WriteFile(t, dir, "web/c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")
	scope.WriteFile(t, dir, "web/.argocd-app", appSettings)
	folder, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)

	world := newWorld(t, append(others, openProject("name: default"), adminProject)...)
	world.Sources = source.WithFolders(map[string]*source.Snapshot{shopURL: folder}, nil)
	return world
}

func shopSource(t *testing.T, metadata, spec string) *flotilla.AppsSource {
	const format = "{metadata: {%s}, spec: {repoURL: %q, projectPerEnvironment: true, %s}}"
	return parse[flotilla.AppsSource](t, fmt.Sprintf(format, cmp.Or(metadata, "name: shop"), shopURL, spec))
}

func TestProjectsOfEnvironments(t *testing.T) {
	const (
		prod     = "environments: [{name: prod, defaults: {destination: {name: blue}}}]"
		confined = "name: shop, annotations: {flotilla.dev/confined-to: team}"
	)
	team := openProject("name: team, annotations: {flotilla.dev/confine: 'true'}")

	for name, c := range map[string]struct {
		metadata, spec, appSettings string
		stored                      []string
		// project is the one that is made, with its parent and its cluster. appIn is the app's project, if the app is made.
		project, appIn, failure string
	}{
		"a named cluster": {spec: prod, project: "shop-prod default blue", appIn: "shop-prod"},
		"no cluster": {
			spec: "environments: [{name: prod}]", project: "shop-prod default " + v1alpha1.InClusterServer, appIn: "shop-prod",
		},
		"the source's cluster and project": {
			spec:    "project: admin, defaults: {destination: {server: 'https://red.example.com/'}}, environments: [{name: prod}]",
			project: "shop-prod admin https://red.example.com", appIn: "shop-prod",
		},
		"the environment's project": {
			spec:    "defaults: {project: default, destination: {name: red}}, environments: [{name: prod, project: admin}]",
			project: "shop-prod admin red", appIn: "shop-prod",
		},
		"a section of the defaults": {
			spec:    "defaults: {environments: {prod: {project: admin, destination: {name: red}}}}, environments: [{name: prod}]",
			project: "shop-prod admin red", appIn: "shop-prod",
		},
		"a rule chose another project": {
			spec: prod + ", projects: [{path: web, project: admin}]", project: "shop-prod default blue", appIn: "admin",
		},
		"a file chose another project": {
			spec: prod + ", allowedProjects: [admin]", appSettings: "project: admin", project: "shop-prod default blue", appIn: "admin",
		},
		"a file chose another cluster": {
			spec: "environments: [{name: prod}]", appSettings: "destination: {name: red}",
			project: "shop-prod default " + v1alpha1.InClusterServer, failure: "it goes to the cluster red",
		},
		"a file spells the cluster differently": {
			spec: "environments: [{name: prod}]", appSettings: "destination: {name: in-cluster}",
			project: "shop-prod default " + v1alpha1.InClusterServer, appIn: "shop-prod",
		},
		"a person's project": {spec: prod, stored: []string{openProject("name: shop-prod")}, failure: "AppsSource shop did not make it"},
		"a missing parent":   {spec: prod + ", project: gone", failure: `"gone", which is missing`},
		"its own parent":     {spec: prod + ", project: shop-prod", failure: "its own parent"},
		"too long a name":    {metadata: "name: " + strings.Repeat("a", 250), spec: prod, failure: "no more than 253"},
		"a team's namespace": {metadata: "name: shop, namespace: team", spec: prod, failure: "not permitted outside the namespace argocd"},
		"another source's": {
			spec: prod, stored: []string{openProject("name: shop-prod, annotations: {flotilla.dev/source: other}")},
			failure: "belongs to AppsSource other, and AppsSource shop",
		},
		"a confined source": {
			metadata: confined, spec: prod + ", project: team", stored: []string{team}, project: "shop-prod team blue", appIn: "shop-prod",
		},
		"a confined source names a parent outside": {
			metadata: confined, spec: "project: team, environments: [{name: prod, project: admin}]", stored: []string{team},
			failure: "not permitted beneath the confined project",
		},
		"a confined source has the name of an admin's": {
			metadata: confined, spec: prod + ", project: team",
			stored:  []string{team, openProject("name: shop-prod, annotations: {flotilla.dev/source: shop}")},
			failure: "flotilla.dev/confined-to differs",
		},
		"a confined team may write no projects": {
			metadata: confined, spec: prod + ", project: team",
			stored:  []string{strings.Replace(team, "spec: {", "spec: {namespaceResourceBlacklist: [{group: '*', kind: AppProject}], ", 1)},
			failure: "namespaceResourceBlacklist",
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := shopWorld(t, c.appSettings, c.stored...)

			found, _ := desired.Discover(t.Context(), shopSource(t, c.metadata, c.spec), world, discovery.Existing{})

			var made, appIn string
			for _, project := range found.Projects {
				cluster := project.Spec.Destinations[0]
				made += fmt.Sprintf("%s %s %s", project.Name, project.Annotations[v1alpha1.AnnotationParent], cluster.Name+cluster.Server)
			}
			for _, app := range found.Applications {
				appIn += app.Spec.Project
			}
			assert.Equal(t, c.project, made)
			assert.Equal(t, c.appIn, appIn)
			assert.Equal(t, c.failure == "", len(found.Failures) == 0, found.Failures)
			assert.Contains(t, fmt.Sprint(found.Failures), c.failure)
		})
	}
}

func TestOnlyAnothersProjectMakesASourceGenerateAgain(t *testing.T) {
	world := shopWorld(t, "")
	found, _ := desired.Discover(t.Context(), shopSource(t, "", "environments: [{name: prod}]"), world, discovery.Existing{})
	require.Len(t, found.Projects, 1)
	stored := world.Projects.(projects)

	stored["shop-prod"] = found.Projects[0]
	assert.True(t, found.IsCurrent(t.Context(), world))

	stored["shop-prod"] = parse[v1alpha1.AppProject](t, openProject("name: shop-prod"))
	assert.False(t, found.IsCurrent(t.Context(), world))
}

package e2e_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/test/scope"
)

var update = flag.Bool("update", false, "record the API server's built-in APIs for previews")

func TestPreviewsSeeTheAPIsThatTheControllerDoes(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/Chart.yaml": chartYAML, "a/templates/c.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {minor: "{{ .Capabilities.KubeVersion.Minor }}", value: '{{ join " " .Capabilities.APIVersions }}'}`})

	// Helm adds the versions that it was built with, which have no kind.
	seen := strings.Fields(w.value("a"))
	served := slices.DeleteFunc(slices.Clone(seen), func(api string) bool {
		hasKind := slices.ContainsFunc(seen, func(other string) bool { return strings.HasPrefix(other, api+"/") })
		isKind := api != strings.ToLower(api)
		isCustom := strings.Contains(api, "example.com") || strings.Contains(api, "argoproj.io") || strings.Contains(api, "flotilla.dev")
		return isCustom || (!isKind && !hasKind)
	})
	served = slices.Compact(slices.Sorted(slices.Values(served)))
	require.Contains(t, served, "apps/v1/Deployment")

	if *update {
		scope.WriteFile(t, scope.Root(t), "internal/manifests/apis-1.34.txt", strings.Join(served, "\n")+"\n")
		return
	}
	if minor := w.field("configmaps/a", ".data.minor"); minor != "34" {
		t.Skipf("previews stand for Kubernetes 1.34, and this server is 1.%s", minor)
	}
	assert.Equal(t, served, manifests.NewOfflineCluster().APIVersions)
}

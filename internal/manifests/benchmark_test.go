package manifests_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/manifests"
)

// BenchmarkOverlay reports what the overlays of one base cost, in the controller and in its workers.
func BenchmarkOverlay(b *testing.B) {
	const apps = 100
	repo := files{
		"base/kustomization.yaml": "resources: [deployment.yaml, service.yaml]\n",
		"base/service.yaml":       "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  clusterIP: None\n  ports:\n  - port: 80\n",
		"base/deployment.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 1\n  template:\n    spec:\n" +
			"      containers:\n      - name: web\n        image: nginx:1.28\n        ports:\n        - containerPort: 80\n",
	}
	for i := range apps {
		repo[fmt.Sprintf("apps/%d/config.yaml", i)] = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: config\ndata:\n  value: first\n"
		repo[fmt.Sprintf("apps/%d/kustomization.yaml", i)] = fmt.Sprintf(
			"resources: [../../base, config.yaml]\nnamePrefix: app-%[1]d-\nlabels:\n- pairs: {app: app-%[1]d}\n  includeSelectors: true\n", i)
	}
	renderer := localRenderer(b, repo, manifests.DefaultLimits())
	request := localRequest("")
	own, workers := cpuOf(b, syscall.RUSAGE_SELF), cpuOf(b, syscall.RUSAGE_CHILDREN)
	for i := 0; b.Loop(); i++ {
		request.Sources[0].Path = fmt.Sprintf("apps/%d", i%apps)
		result, _ := renderer.Render(b.Context(), request, nil)
		require.NoError(b, result.Err)
	}
	// A worker's time is counted when it ends.
	renderer.Close()
	b.ReportMetric(float64(cpuOf(b, syscall.RUSAGE_SELF)-own)/float64(b.N), "controller-ns/op")
	b.ReportMetric(float64(cpuOf(b, syscall.RUSAGE_CHILDREN)-workers)/float64(b.N), "worker-ns/op")
}

func cpuOf(b *testing.B, who int) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(who, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

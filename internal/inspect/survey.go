package inspect

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/takeover"
)

// readInstallation reads what an installation has besides its apps. What cannot be read is an error, since it might be lost.
func readInstallation(ctx context.Context, client *operate.Client, namespace string, config *configuration) (*takeover.Installation, error) {
	in := &takeover.Installation{Namespace: namespace, ConfigMaps: map[string]map[string]string{}}
	for _, configMap := range config.configMaps {
		in.ConfigMaps[configMap.Name] = configMap.Data
	}
	for _, name := range config.projects.ProjectNames() {
		in.Projects = append(in.Projects, config.projects[name])
	}

	isStopped := func(replicas *int32) bool { return replicas != nil && *replicas == 0 }
	deployments, err := client.Core.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, d := range deployments.Items {
		in.Workloads = append(in.Workloads, takeover.Workload{ObjectMeta: d.ObjectMeta, Pod: d.Spec.Template.Spec, IsStopped: isStopped(d.Spec.Replicas)})
	}
	statefulSets, err := client.Core.AppsV1().StatefulSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, s := range statefulSets.Items {
		in.Workloads = append(in.Workloads, takeover.Workload{ObjectMeta: s.ObjectMeta, Pod: s.Spec.Template.Spec, IsStopped: isStopped(s.Spec.Replicas)})
	}
	in.Notifications, err = readNotifications(ctx, client, namespace)
	return in, err
}

// judgeHealth gives the health that the controller would report. It waits for Lua checks, which run in the background.
func judgeHealth(ctx context.Context, app *renderedApp) (v1alpha1.AppHealthStatus, error) {
	status := &app.destination.App.Status
	err := retryWhilePending(ctx, func() error {
		app.destination.View.Begin("")
		comparison, err := engine.CompareWithCluster(ctx, app.destination, app.target, &app.dryRuns, nil)
		if err != nil {
			return err
		}
		engine.Report(app.destination, comparison, engine.Inputs{})
		if strings.Contains(status.Health.Message, health.Unchecked.Message) {
			return fmt.Errorf("a health check: %w", live.ErrPending)
		}
		return nil
	})
	judged := status.Health
	judged.Message = app.target.Redactor.Text(judged.Message)
	return judged, err
}

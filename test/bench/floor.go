package main

import (
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const floorConnections = 16

// floor times a plain client that makes each app's objects and Application, and writes its status once.
func floor(t scope.T, apps int) time.Duration {
	cluster := localcluster.Start(t)
	cluster.Apply(t, "", namespace(controlPlane)+"---\n"+namespace(destination))
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(floorConnections)

	start := time.Now()
	for i := range apps {
		group.Go(func() error {
			app := plainApplication(appName(i))
			for _, object := range append(plainObjects(app.Name), app) {
				if err := cluster.Client.Create(ctx, object); err != nil {
					return err
				}
			}
			app.Status.Sync.Status = v1alpha1.SyncStatusSynced
			app.Status.Health.Status = v1alpha1.HealthProgressing
			return cluster.Client.Update(ctx, app)
		})
	}
	scope.Check(t, group.Wait())
	return time.Since(start)
}

func plainApplication(name string) *v1alpha1.Application {
	return &v1alpha1.Application{
		ObjectMeta: metav1.ObjectMeta{Namespace: controlPlane, Name: name},
		Spec: v1alpha1.ApplicationSpec{
			Project: v1alpha1.DefaultProject,
			Source: &v1alpha1.ApplicationSource{
				RepoURL:        "https://git.example.com/bench.git",
				TargetRevision: "HEAD",
				Path:           "apps/" + name,
			},
			Destination: v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer, Namespace: destination},
			SyncPolicy:  &v1alpha1.SyncPolicy{Automated: &v1alpha1.SyncPolicyAutomated{Prune: true, SelfHeal: true}},
		},
	}
}

func plainObjects(app string) []client.Object {
	labels := map[string]string{"app": app}
	named := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: destination, Name: app + suffix, Labels: labels}
	}
	return []client.Object{
		&corev1.ConfigMap{ObjectMeta: named("-config"), Data: map[string]string{"value": "first"}},
		&corev1.Service{ObjectMeta: named("-web"), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone,
			Selector:  labels,
			Ports:     []corev1.ServicePort{{Port: 80}},
		}},
		&appsv1.Deployment{ObjectMeta: named("-web"), Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "web", Image: firstImage, Ports: []corev1.ContainerPort{{ContainerPort: 80}}}},
			}},
		}},
	}
}

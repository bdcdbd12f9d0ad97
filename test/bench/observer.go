package main

import (
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// tally keeps one fact about each object of a kind, from a watch, so that waiting costs the server nothing.
type tally struct {
	mu     sync.Mutex
	facts  map[string]string
	counts map[string]int
}

type observer struct{ apps, syncedAt, healthyAt, configMaps, services, deployments *tally }

func observe(t scope.T, cluster *localcluster.Cluster) observer {
	inDestination := cache.ByObject{Namespaces: map[string]cache.Config{destination: {}}}
	objects, err := cache.New(cluster.Config, cache.Options{
		Scheme:           cluster.Client.Scheme(),
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}:  inDestination,
			&corev1.Service{}:    inDestination,
			&appsv1.Deployment{}: inDestination,
		},
	})
	scope.Check(t, err)

	syncStatus := func(app *v1alpha1.Application) string { return string(app.Status.Sync.Status) }
	value := func(configMap *corev1.ConfigMap) string { return configMap.Data["value"] }
	uid := func(service *corev1.Service) string { return string(service.UID) }
	image := func(deployment *appsv1.Deployment) string { return deployment.Spec.Template.Spec.Containers[0].Image }
	o := observer{
		apps:        follow(t, objects, &v1alpha1.Application{}, syncStatus),
		syncedAt:    follow(t, objects, &v1alpha1.Application{}, syncedRevision),
		healthyAt:   follow(t, objects, &v1alpha1.Application{}, healthyRevision),
		configMaps:  follow(t, objects, &corev1.ConfigMap{}, value),
		services:    follow(t, objects, &corev1.Service{}, uid),
		deployments: follow(t, objects, &appsv1.Deployment{}, image),
	}
	go func() { _ = objects.Start(t.Context()) }()
	objects.WaitForCacheSync(t.Context())
	return o
}

func syncedRevision(app *v1alpha1.Application) string {
	if app.Status.Sync.Status != v1alpha1.SyncStatusSynced {
		return ""
	}
	return app.Status.Sync.Revision
}

func follow[T client.Object](t scope.T, objects cache.Cache, example T, fact func(T) string) *tally {
	informer, err := objects.GetInformer(t.Context(), example)
	scope.Check(t, err)
	result := &tally{facts: map[string]string{}, counts: map[string]int{}}
	note := func(item any, exists bool) {
		object, isObject := item.(T)
		if !isObject {
			return
		}
		result.mu.Lock()
		defer result.mu.Unlock()
		if old, known := result.facts[object.GetName()]; known {
			result.counts[old]--
		}
		delete(result.facts, object.GetName())
		if exists {
			result.facts[object.GetName()] = fact(object)
			result.counts[fact(object)]++
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { note(o, true) },
		UpdateFunc: func(_, o any) { note(o, true) },
		DeleteFunc: func(o any) { note(o, false) },
	})
	scope.Check(t, err)
	return result
}

func (t *tally) of(name string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.facts[name]
}

func (t *tally) hasSize(want int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.facts) != want {
		return fmt.Errorf("there are %d objects, and not %d", len(t.facts), want)
	}
	return nil
}

func (t *tally) has(want int, fact string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts[fact] != want {
		return fmt.Errorf("%d objects are %s, and not %d", t.counts[fact], fact, want)
	}
	return nil
}

func (t *tally) hasAtLeast(want int, fact string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts[fact] < want {
		return fmt.Errorf("only %d objects are %s", t.counts[fact], fact)
	}
	return nil
}

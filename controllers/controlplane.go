package controllers

import (
	"cmp"
	"context"
	"maps"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

const bySet = "set"

// controlPlane is the cache of Flotilla's own objects. What it hands out is shared: copy before changing.
type controlPlane struct {
	namespace  string
	apps       informer[*v1alpha1.Application]
	sets       informer[*v1alpha1.ApplicationSet]
	projects   informer[*v1alpha1.AppProject]
	configMaps informer[*corev1.ConfigMap]
	secrets    informer[*corev1.Secret]

	// versions are those of the objects that the current settings were read from.
	versions map[types.UID]string
	current  atomic.Pointer[settings.Settings]
}

func newControlPlane(from apiServer, namespace string) (*controlPlane, error) {
	c := &controlPlane{namespace: namespace}
	if err := cmp.Or(
		c.apps.open(from, namespace, &v1alpha1.Application{}), c.sets.open(from, namespace, &v1alpha1.ApplicationSet{}),
		c.projects.open(from, namespace, &v1alpha1.AppProject{}),
		c.configMaps.open(from, namespace, &corev1.ConfigMap{}), c.secrets.open(from, namespace, &corev1.Secret{}),
	); err != nil {
		return nil, err
	}
	return c, c.apps.AddIndexers(toolscache.Indexers{bySet: func(app any) ([]string, error) {
		if set, owned := setOf(app.(metav1.Object)); owned {
			return []string{set.String()}, nil
		}
		return nil, nil
	}})
}

// start reports whether all was read before the context ended.
func (c *controlPlane) start(ctx context.Context) bool {
	var synced []toolscache.InformerSynced
	for _, kind := range []toolscache.SharedIndexInformer{c.apps, c.sets, c.projects, c.configMaps, c.secrets} {
		go kind.RunWithContext(ctx)
		synced = append(synced, kind.HasSynced)
	}
	return toolscache.WaitForCacheSync(ctx.Done(), synced...)
}

// slim drops what is never read, before an object is cached.
func slim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Secret:
		if !settings.IsSetting(o) {
			o.Data, o.Annotations = nil, nil
		}
	case *corev1.ConfigMap:
		if !settings.IsSetting(o) {
			o.Data, o.BinaryData, o.Annotations = nil, nil, nil
		}
	}
	return cache.TransformStripManagedFields()(object)
}

func setOf(app metav1.Object) (types.NamespacedName, bool) {
	owner := metav1.GetControllerOfNoCopy(app)
	if owner == nil || owner.Kind != v1alpha1.KindApplicationSet {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: app.GetNamespace(), Name: owner.Name}, true
}

func (c *controlPlane) childrenOf(set types.NamespacedName) []*v1alpha1.Application {
	found, _ := c.apps.GetIndexer().ByIndex(bySet, set.String()) // It fails only for an unknown index.
	return typed[*v1alpha1.Application](found)
}

func (c *controlPlane) settings() *settings.Settings { return c.current.Load() }

// readSettings reports whether anything has changed. It is not called concurrently.
func (c *controlPlane) readSettings() bool {
	versions := map[types.UID]string{}
	var configMaps []corev1.ConfigMap
	for _, configMap := range c.configMaps.list() {
		if settings.IsSetting(configMap) {
			configMaps, versions[configMap.UID] = append(configMaps, *configMap), configMap.ResourceVersion
		}
	}
	var secrets []corev1.Secret
	for _, secret := range c.secrets.list() {
		if settings.IsSetting(secret) {
			secrets, versions[secret.UID] = append(secrets, *secret), secret.ResourceVersion
		}
	}
	if c.versions != nil && maps.Equal(c.versions, versions) {
		return false
	}
	c.versions = versions
	c.current.Store(settings.New(c.namespace, configMaps, secrets))
	return true
}

// Project implements tenancy.Projects.
func (c *controlPlane) Project(name string) (*v1alpha1.AppProject, bool) {
	project := c.projects.get(types.NamespacedName{Namespace: c.namespace, Name: name})
	return project, project != nil
}

// ensureDefaultProject acts at start-up alone: one that an admin deletes must not come straight back, permitting everything.
func (in *instance) ensureDefaultProject(ctx context.Context) {
	var failure string
	var exists wait.ConditionWithContextFunc = func(ctx context.Context) (bool, error) { //nolint:unparam // The library fixes its type.
		if _, found := in.plane.Project(v1alpha1.DefaultProject); found {
			return true, nil
		}
		if err := client.IgnoreAlreadyExists(in.client.Create(ctx, tenancy.Default(in.options.Namespace))); err != nil && err.Error() != failure {
			failure = err.Error()
			in.log.Error(err, "Cannot create the default project, and will keep trying")
		}
		return false, nil
	}
	// A short wait spares the first passes a missing project.
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Second, true, exists) != nil {
		go func() { _ = wait.PollUntilContextCancel(ctx, time.Second, false, exists) }() // It fails only at shutdown.
	}
}

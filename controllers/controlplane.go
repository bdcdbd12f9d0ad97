package controllers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/intern"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	byParent = "parent"
	byUID    = "uid"
)

// controlPlane is the cache of Flotilla's own objects. What it hands out is shared: copy before changing.
type controlPlane struct {
	namespace string
	apps      informer[*v1alpha1.Application]
	sets      informer[*v1alpha1.ApplicationSet]
	// sources is open only if its CRD is installed, which beside Argo CD's own it may not be.
	sources    informer[*flotilla.AppsSource]
	projects   informer[*v1alpha1.AppProject]
	configMaps informer[*corev1.ConfigMap]
	secrets    informer[*corev1.Secret]
	// These are open only if other namespaces are to be served.
	namespaces   informer[*corev1.Namespace]
	roles        informer[*rbacv1.Role]
	roleBindings informer[*rbacv1.RoleBinding]
	// tenants has the namespaces whose objects are seen. Each is true once the fleet knows of them all.
	tenants sync.Map

	// versions are those of the objects that the current settings were read from.
	versions map[types.UID]string
	current  atomic.Pointer[settings.Settings]
}

func newControlPlane(from apiServer, options *Options) (*controlPlane, error) {
	c, home := &controlPlane{namespace: options.Namespace}, options.Namespace
	reach := home
	if len(options.ApplicationNamespaces) > 0 {
		reach = metav1.NamespaceAll
		ours := fields.OneTermEqualSelector(metav1.ObjectNameField, roleName(home))
		if err := cmp.Or(
			c.namespaces.open(from, reach, &corev1.Namespace{}), c.roles.open(from, reach, &rbacv1.Role{}, ours), c.roleBindings.open(from, reach, &rbacv1.RoleBinding{}, ours),
		); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(
		c.apps.open(from, reach, &v1alpha1.Application{}), c.sets.open(from, reach, &v1alpha1.ApplicationSet{}), c.projects.open(from, home, &v1alpha1.AppProject{}),
		c.configMaps.open(from, home, &corev1.ConfigMap{}), c.secrets.open(from, home, &corev1.Secret{}),
	); err != nil {
		return nil, err
	}
	if err := c.sources.open(from, reach, &flotilla.AppsSource{}); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	return c, cmp.Or(
		c.apps.AddIndexers(toolscache.Indexers{byParent: func(app any) ([]string, error) { return parentKeys(app.(metav1.Object)), nil }}),
		c.sets.AddIndexers(toolscache.Indexers{byUID: func(set any) ([]string, error) { return []string{string(set.(metav1.Object).GetUID())}, nil }}),
	)
}

// start reports whether all was read before the context ended.
func (c *controlPlane) start(ctx context.Context) bool {
	var synced []toolscache.InformerSynced
	for _, kind := range []toolscache.SharedIndexInformer{
		c.apps.SharedIndexInformer, c.sets.SharedIndexInformer, c.projects.SharedIndexInformer, c.configMaps.SharedIndexInformer, c.secrets.SharedIndexInformer,
		c.sources.SharedIndexInformer, c.namespaces.SharedIndexInformer, c.roles.SharedIndexInformer, c.roleBindings.SharedIndexInformer,
	} {
		if kind != nil {
			go kind.RunWithContext(ctx)
			synced = append(synced, kind.HasSynced)
		}
	}
	return toolscache.WaitForCacheSync(ctx.Done(), synced...)
}

func (c *controlPlane) sees(namespace string) bool {
	_, isTenant := c.tenants.Load(namespace)
	return isTenant || namespace == c.namespace
}

func (c *controlPlane) serves(namespace string) bool {
	known, _ := c.tenants.Load(namespace)
	return known == true || namespace == c.namespace
}

// app gives nil for one that is absent, or in a namespace that is not served.
func (c *controlPlane) app(name types.NamespacedName) *v1alpha1.Application {
	if !c.sees(name.Namespace) {
		return nil
	}
	return c.apps.get(name)
}

func (c *controlPlane) servedApps() []*v1alpha1.Application { return c.served(c.apps.list()) }

func (c *controlPlane) served(apps []*v1alpha1.Application) []*v1alpha1.Application {
	return slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool { return !c.sees(app.Namespace) })
}

// slim drops what is never read, and shares what is repeated, before an object is cached.
func slim(object any) (any, error) {
	switch o := object.(type) {
	case *v1alpha1.Application, *v1alpha1.ApplicationSet:
		intern.Fields(o)
	case *corev1.Secret:
		if !settings.IsSetting(o) {
			*o = corev1.Secret{ObjectMeta: identity(o)}
		}
	case *corev1.ConfigMap:
		if !settings.IsSetting(o) && o.Name != relayName {
			*o = corev1.ConfigMap{ObjectMeta: identity(o)}
		}
	}
	return cache.TransformStripManagedFields()(object)
}

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
}

func ownerKey(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

func parentKeys(app metav1.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil {
		return []string{ownerKey(owner.Kind, app.GetNamespace(), owner.Name)}
	}
	if uid := app.GetLabels()[v1alpha1.LabelParentUID]; uid != "" {
		return []string{uid}
	}
	return nil
}

func isChild(app metav1.Object) bool { return len(parentKeys(app)) > 0 }

// childrenOf includes those in other namespaces only for a parent that places some there, since anyone can write the label.
func (c *controlPlane) childrenOf(kind string, parent client.Object) []*v1alpha1.Application {
	found := c.apps.indexed(byParent, ownerKey(kind, parent.GetNamespace(), parent.GetName()))
	if parent.GetNamespace() == c.namespace && parent.GetAnnotations()[v1alpha1.AnnotationConfinedTo] == "" && slices.Contains(parent.GetFinalizers(), v1alpha1.FinalizerChildren) {
		found = append(found, c.apps.indexed(byParent, string(parent.GetUID()))...)
	}
	return c.served(found)
}

func (c *controlPlane) setWithUID(uid types.UID) (name types.NamespacedName, found bool) {
	for _, set := range c.sets.indexed(byUID, string(uid)) {
		return client.ObjectKeyFromObject(set), true
	}
	return name, false
}

func (c *controlPlane) settings() *settings.Settings { return c.current.Load() }

// readSettings reports whether anything has changed. It is not called concurrently.
func (c *controlPlane) readSettings() bool {
	current, versions := c.gatherSettings()
	if c.versions != nil && maps.Equal(c.versions, versions) {
		return false
	}
	c.versions = versions
	c.current.Store(current)
	return true
}

func (c *controlPlane) gatherSettings() (*settings.Settings, map[types.UID]string) {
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
	return settings.New(c.namespace, configMaps, secrets), versions
}

// Project implements tenancy.Projects.
func (c *controlPlane) Project(name string) (*v1alpha1.AppProject, bool) {
	project := c.projects.get(types.NamespacedName{Namespace: c.namespace, Name: name})
	return project, project != nil
}

// ProjectNames implements tenancy.Projects.
func (c *controlPlane) ProjectNames() (names []string) {
	for _, project := range c.projects.list() {
		names = append(names, project.Name)
	}
	return names
}

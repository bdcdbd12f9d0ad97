// Package controlplane reads Flotilla's own objects from the manager's cache:
// Applications, sets, sources, projects and settings.
//
// What it returns shares memory with the cache. Copy an object before you change it.
package controlplane

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Options says what the control plane is.
type Options struct {
	Namespace             string
	ServesOtherNamespaces bool
	// Policy is for the sets that have no applicationsSync, or with ForcePolicy for all.
	Policy      v1alpha1.ApplicationsSyncPolicy
	ForcePolicy bool
	// Preserved adds to the preservedFields of every set and source.
	Preserved v1alpha1.PreservedFields
	// IsElsewhere, if set, picks the apps of which the cache keeps only a summary. It may block until the settings are read.
	IsElsewhere func(*v1alpha1.Application) bool
	// AppArrived, if set, sees each app on its way into the cache, perhaps twice. It must neither block nor keep the app.
	AppArrived func(*v1alpha1.Application)
	Log        *slog.Logger
}

// Plane is safe for concurrent use. Read from it only once the cache has synced.
type Plane struct {
	cache   client.Reader
	apps    toolscache.Indexer
	options Options
	// argo reads from the API server.
	argo     *rest.RESTClient
	tolerant runtime.Decoder
	// HasSources is false if the CRD of AppsSource is not installed, as may be the case beside Argo CD's own CRDs.
	HasSources bool

	// tenants holds the other namespaces whose objects are seen. Each is true once the fleet knows them all.
	tenants sync.Map
	// restoring holds the names of the Applications that are about to be made again.
	restoring sync.Map
	// inAdvance holds whole apps by name, from ReadInAdvance until ReadWhole takes them.
	inAdvance sync.Map

	current atomic.Pointer[settings.Settings]
	// settingVersions are those of the objects that the current settings were read from.
	settingVersions map[types.UID]string
}

// New registers the informers and the indexes. They start with the manager, whose cache must come from NewCache.
func New(ctx context.Context, cluster cluster.Cluster, options Options) (*Plane, error) {
	informers := cluster.GetCache()
	argo, err := tolerantClient(cluster.GetConfig(), cluster.GetScheme(), v1alpha1.GroupVersion)
	if err != nil {
		return nil, err
	}
	_, err = cluster.GetRESTMapper().RESTMapping(resource.AppsSource)
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	p := &Plane{
		cache:      informers,
		options:    options,
		argo:       argo,
		tolerant:   newTolerantDecoder(cluster.GetScheme()),
		HasSources: err == nil,
	}
	p.current.Store(settings.New(options.Namespace, nil, nil))

	kinds := []client.Object{&v1alpha1.AppProject{}, &corev1.ConfigMap{}, &corev1.Secret{}}
	if p.HasSources {
		kinds = append(kinds, &flotilla.AppsSource{})
	}
	if options.ServesOtherNamespaces {
		kinds = append(kinds, &corev1.Namespace{}, &rbacv1.Role{}, &rbacv1.RoleBinding{})
	}
	for _, kind := range kinds {
		if _, err := informers.GetInformer(ctx, kind); err != nil {
			return nil, err
		}
	}
	p.apps, err = informers.(*planeCache).applications(ctx)
	if err != nil {
		return nil, err
	}
	if err := informers.IndexField(ctx, &v1alpha1.AppProject{}, bySource, sourceKeys); err != nil {
		return nil, err
	}
	uidOf := func(set client.Object) []string { return []string{string(set.GetUID())} }
	return p, informers.IndexField(ctx, &v1alpha1.ApplicationSet{}, byUID, uidOf)
}

// Namespace is the control plane's own.
func (p *Plane) Namespace() string { return p.options.Namespace }

// Get fills in an object from the cache, and reports whether it exists.
//
// A cache that has synced reads from memory, and cannot fail. If it does, that is a
// bug, and Get panics: an error must never pass for an object that is gone.
func (p *Plane) Get(name types.NamespacedName, into client.Object) bool {
	err := p.cache.Get(context.Background(), name, into)
	if err != nil && !apierrors.IsNotFound(err) {
		panic(fmt.Errorf("cannot read %T %s from the cache: %w", into, name, err))
	}
	return err == nil
}

// list panics as Get does.
func (p *Plane) list(into client.ObjectList, options ...client.ListOption) {
	if err := p.cache.List(context.Background(), into, options...); err != nil {
		panic(fmt.Errorf("cannot read %T from the cache: %w", into, err))
	}
}

// App returns nil for an Application that is absent, or in a namespace that is not served.
func (p *Plane) App(name types.NamespacedName) *v1alpha1.Application {
	found, exists, _ := p.apps.GetByKey(name.String()) // A store in memory cannot fail.
	if !exists || !p.Sees(name.Namespace) {
		return nil
	}
	return found.(*v1alpha1.Application)
}

// Apps lists the Applications of all served namespaces.
func (p *Plane) Apps() []*v1alpha1.Application { return p.served(p.apps.List()) }

// appsBy panics as Get does.
func (p *Plane) appsBy(index, value string) []any {
	found, err := p.apps.ByIndex(index, value)
	if err != nil {
		panic(fmt.Errorf("cannot read Applications from the cache: %w", err))
	}
	return found
}

func (p *Plane) served(stored []any) []*v1alpha1.Application {
	apps := make([]*v1alpha1.Application, 0, len(stored))
	for _, found := range stored {
		app := found.(*v1alpha1.Application)
		if p.Sees(app.Namespace) {
			apps = append(apps, app)
		}
	}
	return apps
}

// ObjectsIn lists the sets, the sources and the Applications of one namespace, whether or not it is served.
func (p *Plane) ObjectsIn(namespace string) []client.Object {
	objects := p.parents(client.InNamespace(namespace))
	for _, app := range p.appsBy(toolscache.NamespaceIndex, namespace) {
		objects = append(objects, app.(*v1alpha1.Application))
	}
	return objects
}

// Namespaces lists those of the cluster. Call it only if other namespaces are served.
func (p *Plane) Namespaces() []corev1.Namespace {
	var list corev1.NamespaceList
	p.list(&list)
	return list.Items
}

// Projects lists the AppProjects.
func (p *Plane) Projects() []v1alpha1.AppProject {
	var list v1alpha1.AppProjectList
	p.list(&list)
	return list.Items
}

// Project implements tenancy.Projects.
func (p *Plane) Project(name string) (*v1alpha1.AppProject, bool) {
	project := &v1alpha1.AppProject{}
	if !p.Get(types.NamespacedName{Namespace: p.options.Namespace, Name: name}, project) {
		return nil, false
	}
	return project, true
}

// ProjectNames implements tenancy.Projects.
func (p *Plane) ProjectNames() []string {
	var names []string
	for _, project := range p.Projects() {
		names = append(names, project.Name)
	}
	return names
}

// Sees reports whether the objects of a namespace are reconciled.
func (p *Plane) Sees(namespace string) bool {
	_, isTenant := p.tenants.Load(namespace)
	return isTenant || namespace == p.options.Namespace
}

// Serves is Sees, but only once the fleet knows every app of that namespace.
// From then on, an app that the fleet does not know does not exist.
func (p *Plane) Serves(namespace string) bool {
	known, _ := p.tenants.Load(namespace)
	return known == true || namespace == p.options.Namespace
}

// StartServing makes a namespace seen, calls announce, and then makes it served.
func (p *Plane) StartServing(namespace string, announce func()) {
	p.tenants.Store(namespace, false)
	announce()
	p.tenants.Store(namespace, true)
}

// StopServing hides a namespace's objects.
func (p *Plane) StopServing(namespace string) { p.tenants.Delete(namespace) }

// BeginRestore keeps a parent from making a child that is about to be made again with its status. Call done afterwards.
func (p *Plane) BeginRestore(name types.NamespacedName) (done func()) {
	p.restoring.Store(name, true)
	return func() { p.restoring.Delete(name) }
}

// IsRestoring is true between BeginRestore and its end.
func (p *Plane) IsRestoring(name types.NamespacedName) bool {
	_, found := p.restoring.Load(name)
	return found
}

// IsRestoringAny is true while IsRestoring is for some name.
func (p *Plane) IsRestoringAny() bool {
	for range p.restoring.Range {
		return true
	}
	return false
}

// Settings returns those that RefreshSettings last read.
func (p *Plane) Settings() *settings.Settings { return p.current.Load() }

// RefreshSettings reads the settings again, and reports whether they have changed. Do not call it concurrently.
func (p *Plane) RefreshSettings() bool {
	current, versions := p.readSettings()
	if p.settingVersions != nil && maps.Equal(p.settingVersions, versions) {
		return false
	}
	p.settingVersions = versions
	p.current.Store(current)
	return true
}

// Outlook is the same in two replicas that have read the same settings, and serve the same namespaces. Do not call it during RefreshSettings.
func (p *Plane) Outlook() string {
	var namespaces []string
	for namespace := range p.tenants.Range {
		namespaces = append(namespaces, namespace.(string))
	}
	slices.Sort(namespaces)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, p.settingVersions, namespaces)))
}

func (p *Plane) readSettings() (*settings.Settings, map[types.UID]string) {
	var allConfigMaps corev1.ConfigMapList
	var allSecrets corev1.SecretList
	p.list(&allConfigMaps)
	p.list(&allSecrets)

	versions := map[types.UID]string{}
	var configMaps []corev1.ConfigMap
	for _, configMap := range allConfigMaps.Items {
		if settings.IsSetting(&configMap) {
			configMaps = append(configMaps, configMap)
			versions[configMap.UID] = configMap.ResourceVersion
		}
	}
	var secrets []corev1.Secret
	for _, secret := range allSecrets.Items {
		if settings.IsSetting(&secret) {
			secrets = append(secrets, secret)
			versions[secret.UID] = secret.ResourceVersion
		}
	}
	return settings.New(p.options.Namespace, configMaps, secrets), versions
}

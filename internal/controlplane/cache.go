package controlplane

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/intern"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// planeCache lets a Plane read Applications from their informer's store. The manager's own reader would copy each.
type planeCache struct {
	cache.Cache
	// apps is set once the informer has been asked for.
	apps toolscache.SharedIndexInformer
}

// NewCache makes the manager's cache for a Plane, from the options that CacheOptions gave.
func NewCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	made := &planeCache{}
	options.Mapper = &rememberingMapper{RESTMapper: options.Mapper}
	newInformer := options.NewInformer
	options.NewInformer = func(
		source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		informer := newInformer(source, example, resync, indexers)
		if _, isApp := example.(*v1alpha1.Application); isApp {
			made.apps = informer
		}
		return informer
	}
	var err error
	made.Cache, err = cache.New(config, options)
	return made, err
}

// WaitForCacheSync goes on as soon as the Applications are in. They come last, and the manager's own wait looks only ten times a second.
func (c *planeCache) WaitForCacheSync(ctx context.Context) bool {
	return toolscache.WaitFor(ctx, "", c.apps.HasSyncedChecker()) && c.Cache.WaitForCacheSync(ctx)
}

// applications starts nothing by itself: the informer starts with the manager.
func (c *planeCache) applications(ctx context.Context) (toolscache.Indexer, error) {
	if _, err := c.GetInformer(ctx, &v1alpha1.Application{}); err != nil {
		return nil, err
	}
	return c.apps.GetIndexer(), c.apps.AddIndexers(toolscache.Indexers{byParent: parentKeys})
}

// CacheOptions configures the manager's cache for a Plane.
func CacheOptions(config *rest.Config, scheme *runtime.Scheme, options Options) (cache.Options, error) {
	home := map[string]cache.Config{options.Namespace: {}}
	cacheOptions := cache.Options{
		DefaultTransform: options.transform,
		// Applications are large and many. Whoever changes one copies it first.
		DefaultUnsafeDisableDeepCopy: new(true),
		// A resync would only repeat what the handlers have seen.
		SyncPeriod: new(time.Duration(0)),
	}
	reach := options.Namespace
	if options.ServesOtherNamespaces {
		reach = metav1.NamespaceAll
		ours := fields.OneTermEqualSelector(metav1.ObjectNameField, settings.RoleName(options.Namespace))
		cacheOptions.ByObject = map[client.Object]cache.ByObject{
			&v1alpha1.AppProject{}: {Namespaces: home},
			&corev1.ConfigMap{}:    {Namespaces: home},
			&corev1.Secret{}:       {Namespaces: home},
			&rbacv1.Role{}:         {Field: ours},
			&rbacv1.RoleBinding{}:  {Field: ours},
		}
	} else {
		cacheOptions.DefaultNamespaces = home
	}

	argo, err := tolerantClient(config, scheme, v1alpha1.GroupVersion)
	if err != nil {
		return cache.Options{}, err
	}
	own, err := tolerantClient(config, scheme, flotilla.GroupVersion)
	if err != nil {
		return cache.Options{}, err
	}
	bulk, err := tolerantClient(withoutHTTP2(config), scheme, v1alpha1.GroupVersion)
	if err != nil {
		return cache.Options{}, err
	}
	apps := &applicationSource{
		client:    argo,
		bulk:      bulk,
		log:       options.Log,
		namespace: reach,
		home:      options.Namespace,
		tolerant:  newTolerantDecoder(scheme),
		shrink:    options.shrink,
	}
	all := fields.Everything()
	tolerantSources := map[reflect.Type]toolscache.ListerWatcher{
		reflect.TypeFor[*v1alpha1.Application]():    apps.listerWatcher(),
		reflect.TypeFor[*v1alpha1.ApplicationSet](): setSource(argo, reach, apps.tolerant),
		reflect.TypeFor[*v1alpha1.AppProject]():     toolscache.NewListWatchFromClient(argo, "appprojects", options.Namespace, all),
		reflect.TypeFor[*flotilla.AppsSource]():     toolscache.NewListWatchFromClient(own, "appssources", reach, all),
	}
	cacheOptions.NewInformer = func(
		source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		if replacement, found := tolerantSources[reflect.TypeOf(example)]; found {
			source = replacement
		}
		return toolscache.NewSharedIndexInformer(noticeRestores(source, options.transform), example, resync, indexers)
	}
	return cacheOptions, nil
}

func tolerantClient(config *rest.Config, scheme *runtime.Scheme, group schema.GroupVersion) (*rest.RESTClient, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion = &group
	config.APIPath = "/apis"
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = tolerant{serializer.NewCodecFactory(scheme).WithoutConversion()}
	return rest.RESTClientFor(config)
}

// withoutHTTP2 suits a long reply. Over HTTP/2 the API server sends a frame for every 4 KiB, and the client acknowledges each.
func withoutHTTP2(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	return config
}

// shrink may be given an app twice.
func (o Options) shrink(app *v1alpha1.Application) {
	// decodeApplication gives only apps that name their kind, and Compact clears that.
	if app.Kind != "" {
		Compact(app)
	}
	if !IsSummary(app) && o.IsElsewhere != nil && o.IsElsewhere(app) {
		summarize(app)
	}
	if o.AppArrived != nil {
		o.AppArrived(app)
	}
}

// transform drops what is never read, and shares what is repeated, before an object is cached.
// It changes the object in place, and may be given it twice.
func (o Options) transform(object any) (any, error) {
	switch typed := object.(type) {
	case *v1alpha1.Application:
		o.shrink(typed)
	case *v1alpha1.ApplicationSet:
		intern.Fields(typed)
	case *corev1.Secret:
		if !settings.IsSetting(typed) {
			*typed = corev1.Secret{ObjectMeta: identityOf(typed)}
		}
	case *corev1.ConfigMap:
		if !settings.IsSetting(typed) {
			*typed = corev1.ConfigMap{ObjectMeta: identityOf(typed)}
		}
	}
	return cache.TransformStripManagedFields()(object)
}

func identityOf(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:       object.GetNamespace(),
		Name:            object.GetName(),
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
	}
}

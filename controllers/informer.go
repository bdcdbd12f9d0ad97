package controllers

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// apiServer is how the control plane's cluster is reached.
type apiServer struct {
	config *rest.Config
	scheme *runtime.Scheme
	mapper meta.RESTMapper
}

// informer is the cache of one kind, and empty until it is opened. Unlike a manager's, it copies nothing on a read.
type informer[T client.Object] struct {
	toolscache.SharedIndexInformer
}

func (i *informer[T]) open(from apiServer, namespace string, example T, selectors ...fields.Selector) error {
	kind, err := apiutil.GVKForObject(example, from.scheme)
	if err != nil {
		return err
	}
	mapping, err := from.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("install the CRDs, with kubectl apply -f config/crd: %w", err)
	} else if err != nil {
		return err
	}
	config := rest.CopyConfig(from.config)
	config.GroupVersion, config.APIPath, config.ContentType = new(kind.GroupVersion()), "/apis", runtime.ContentTypeJSON
	config.NegotiatedSerializer = tolerant{serializer.NewCodecFactory(from.scheme).WithoutConversion()}
	if kind.Group == "" {
		config.APIPath, config.ContentType = "/api", runtime.ContentTypeProtobuf
	}
	api, err := rest.RESTClientFor(config)
	if err != nil {
		return err
	}
	source := toolscache.NewListWatchFromClient(api, mapping.Resource.Resource, namespace, fields.AndSelectors(selectors...))
	i.SharedIndexInformer = toolscache.NewSharedIndexInformer(source, example, 0, toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc})
	return i.SetTransform(slim)
}

// get gives nil for an absent object.
func (i *informer[T]) get(name types.NamespacedName) (object T) {
	if i.SharedIndexInformer == nil {
		return object
	}
	found, _, _ := i.GetStore().GetByKey(toolscache.NamespacedNameAsObjectName(name).String()) // A store in memory never fails.
	object, _ = found.(T)
	return object
}

func (i *informer[T]) list() []T { return typed[T](i.GetStore().List()) }

func (i *informer[T]) indexed(index, key string) []T {
	if i.SharedIndexInformer == nil {
		return nil
	}
	found, _ := i.GetIndexer().ByIndex(index, key) // It fails only for an unknown index.
	return typed[T](found)
}

// onChange calls handle for all that exists, and then for each change. Before is nil for a new object, and after for a deleted one.
func (i *informer[T]) onChange(handle func(before, after T)) (toolscache.ResourceEventHandlerRegistration, error) {
	var none T
	return i.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) { handle(none, added.(T)) },
		UpdateFunc: func(old, updated any) {
			before, after := old.(T), updated.(T)
			if before.GetUID() != after.GetUID() {
				handle(before, none)
				handle(none, after)
			} else if before.GetResourceVersion() != after.GetResourceVersion() {
				handle(before, after)
			}
		},
		DeleteFunc: func(deleted any) {
			if missed, isTombstone := deleted.(toolscache.DeletedFinalStateUnknown); isTombstone {
				deleted = missed.Obj
			}
			handle(deleted.(T), none)
		},
	})
}

func typed[T any](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}

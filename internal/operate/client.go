// Package operate does what a person asks of a running fleet, with that person's
// own credentials: it reads the hierarchy, and syncs, pauses and approves. The
// command line and the dashboard share it.
package operate

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

var resources = map[string]schema.GroupVersionResource{
	v1alpha1.KindApplication:    v1alpha1.GroupVersion.WithResource("applications"),
	v1alpha1.KindApplicationSet: v1alpha1.GroupVersion.WithResource("applicationsets"),
	v1alpha1.KindAppProject:     v1alpha1.GroupVersion.WithResource("appprojects"),
	flotilla.KindAppsSource:     flotilla.GroupVersion.WithResource("appssources"),
}

// ResourceOf gives the name by which RBAC knows one of Flotilla's kinds.
func ResourceOf(kind string) schema.GroupResource { return resources[kind].GroupResource() }

// Client is one person's connection.
type Client struct {
	Config  *rest.Config
	Core    kubernetes.Interface
	dynamic dynamic.Interface
}

// Connect prepares a Client. It makes no request.
func Connect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	core, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	generic, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{Config: config, Core: core, dynamic: generic}, nil
}

// Of reads and writes one of Flotilla's kinds in a namespace, or with none, in all.
func (c *Client) Of(kind, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(resources[kind]).Namespace(namespace)
}

// Selection narrows a list. The zero value is everything.
type Selection struct{ Namespace, Labels, Name string }

func (c *Client) listWatch(kind string, s Selection) *cache.ListWatch {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = s.Labels
		if s.Name != "" {
			options.FieldSelector = "metadata.name=" + s.Name
		}
		return options
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return c.Of(kind, s.Namespace).List(ctx, narrow(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			opened, err := c.Of(kind, s.Namespace).Watch(ctx, narrow(options))
			// The informer prints any other error, even one that only says that the command is done.
			if err != nil && ctx.Err() != nil {
				return nil, io.EOF
			}
			return opened, err
		},
	}
}

// decode keeps one malformed object from hiding the rest: it comes back with its metadata, and the cause.
func decode[T any](object runtime.Object) *T {
	raw := object.(*unstructured.Unstructured)
	raw.SetManagedFields(nil)
	encoded, _ := raw.MarshalJSON() // It was decoded from JSON.
	value := new(T)
	if err := json.Unmarshal(encoded, value); err != nil {
		metadata := any(value).(metav1.Object)
		metadata.SetName(raw.GetName())
		metadata.SetNamespace(raw.GetNamespace())
		metadata.SetAnnotations(map[string]string{v1alpha1.AnnotationMalformed: err.Error()})
	}
	return value
}

// Get reads one object.
func Get[T any](ctx context.Context, c *Client, kind string, name types.NamespacedName) (*T, error) {
	object, err := c.Of(kind, name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode[T](object), nil
}

// List reads every page. A cluster that runs Argo CD has no AppsSources, and that is no error.
func List[T any](ctx context.Context, c *Client, kind string, s Selection) ([]*T, error) {
	list, _, err := pager.New(c.listWatch(kind, s).ListWithContext).List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err) && kind == flotilla.KindAppsSource:
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("the cluster does not serve %ss: run flotilla install, or choose another --context", kind)
	case err != nil:
		return nil, err
	}
	var all []*T
	err = meta.EachListItem(list, func(object runtime.Object) error {
		all = append(all, decode[T](object))
		return nil
	})
	return all, err
}

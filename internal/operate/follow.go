package operate

import (
	"context"
	"errors"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Visitor is told of an object, and of whether it has just been deleted.
type Visitor[T any] func(object *T, gone bool) (done bool, err error)

// Follow visits each object, and then each change, until the visitor is done or the context ends. It outlasts broken watches.
// Seen are the objects that the caller has read before. One that has gone since is visited as deleted, which no watch would report.
func Follow[T any](ctx context.Context, c *Client, kind string, s Selection, seen []*T, visit Visitor[T]) error {
	source := c.listWatch(kind, s)
	// An informer would try a refused list for ever.
	if _, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	// It would do the same with a refused watch.
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	openWatch := source.WatchFuncWithContext
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		opened, err := openWatch(ctx, options)
		if apierrors.IsForbidden(err) {
			refuse(err)
			return nil, io.EOF
		}
		return opened, err
	}

	onFirstList := func(listed cache.Store) (bool, error) {
		for _, object := range seen {
			gone, err := c.hasGone(ctx, kind, s, any(object).(metav1.Object), listed)
			if err != nil {
				return false, err
			}
			if !gone {
				continue
			}
			done, err := visit(object, true)
			if done || err != nil {
				return done, err
			}
		}
		return false, nil
	}
	_, err := watchtools.UntilWithSync(ctx, source, &unstructured.Unstructured{}, onFirstList, func(event watch.Event) (bool, error) {
		object := decode[T](event.Object.DeepCopyObject())
		return visit(object, event.Type == watch.Deleted)
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// hasGone asks again for an object that a watch's first list lacks, since that list may be older than the object.
func (c *Client) hasGone(ctx context.Context, kind string, s Selection, object metav1.Object, listed cache.Store) (bool, error) {
	_, isListed, err := listed.GetByKey(cache.MetaObjectToName(object).String())
	if isListed || err != nil {
		return false, err
	}
	s.Namespace = object.GetNamespace()
	s.Name = object.GetName()
	found, err := List[metav1.PartialObjectMetadata](ctx, c, kind, s)
	return len(found) == 0, err
}

// FollowApp is Follow for one app. It also reports an app that had gone before the call.
func (c *Client) FollowApp(ctx context.Context, name types.NamespacedName, visit Visitor[v1alpha1.Application]) error {
	app, err := c.App(ctx, name)
	if errors.Is(err, errNoSuchApp) {
		_, err = visit(&v1alpha1.Application{}, true)
		return err
	}
	if err != nil {
		return err
	}
	done, err := visit(app, false)
	if done || err != nil {
		return err
	}
	selection := Selection{Namespace: name.Namespace, Name: name.Name}
	return Follow(ctx, c, v1alpha1.KindApplication, selection, []*v1alpha1.Application{app}, visit)
}

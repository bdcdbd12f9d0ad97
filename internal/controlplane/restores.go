package controlplane

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/internal/live"
)

// restoreNoticer makes an informer list again when etcd may have been restored from a
// backup. Resource versions then go back, and a watch that resumes from one in the future hears nothing.
// An informer calls it from one goroutine at a time.
type restoreNoticer struct {
	source toolscache.ListerWatcherWithContext
	// transform is applied to each page of a list, so that no more than one is ever in memory whole.
	transform toolscache.TransformFunc
	// wasDown is true if the API server has failed to open a watch since the last list.
	wasDown bool
	// endsAt is when the server was asked to end the last watch.
	endsAt time.Time
}

func noticeRestores(source toolscache.ListerWatcher, transform toolscache.TransformFunc) toolscache.ListerWatcher {
	noticer := &restoreNoticer{source: toolscache.ToListerWatcherWithContext(source), transform: transform}
	return &toolscache.ListWatch{ListWithContextFunc: noticer.list, WatchFuncWithContext: noticer.watch}
}

func (n *restoreNoticer) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	n.startAfresh(&options)
	page, err := n.source.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	return page, meta.EachListItem(page, func(item runtime.Object) error {
		_, err := n.transform(item)
		return err
	})
}

// startAfresh asks for the newest state, instead of one at least as new as a version that may be in the future.
// Version 0 would not do either: it may be from before the last process's writes. firstlist.go has a way to use the server's cache that is safe.
func (n *restoreNoticer) startAfresh(options *metav1.ListOptions) {
	options.ResourceVersion = ""
	n.wasDown = false
	n.endsAt = time.Time{}
}

func (n *restoreNoticer) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	beginsWithList := options.SendInitialEvents != nil && *options.SendInitialEvents
	if beginsWithList {
		n.startAfresh(&options)
	} else if n.mayBeRestored(ctx, options.ResourceVersion) {
		return nil, apierrors.NewResourceExpired("the API server was down, and may have been restored from a backup")
	}

	if options.TimeoutSeconds != nil {
		n.endsAt = time.Now().Add(time.Duration(*options.TimeoutSeconds) * time.Second)
	}
	opened, err := n.source.WatchWithContext(ctx, options)
	n.wasDown = err != nil
	return opened, err
}

// mayBeRestored makes no request if the last watch ended on time.
func (n *restoreNoticer) mayBeRestored(ctx context.Context, resumeFrom string) bool {
	if n.wasDown {
		return true
	}
	if time.Now().After(n.endsAt) {
		return false
	}
	// The watch was cut short, perhaps only by a proxy. One item tells the server's present version.
	page, err := n.source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return true
	}
	list, err := meta.ListAccessor(page)
	return err != nil || live.Newer(resumeFrom, list.GetResourceVersion())
}

package controlplane

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

const applicationListKind = v1alpha1.KindApplication + "List"

// applicationSource lists and watches Applications for the informer. They are many and often written,
// and client-go would parse each event eight times.
type applicationSource struct {
	client *rest.RESTClient
	// bulk is for the one list that has all apps.
	bulk *rest.RESTClient
	log  *slog.Logger
	// namespace is the one that is watched, and home the control plane's.
	namespace, home string
	// tolerant decodes what kubejson refuses.
	tolerant runtime.Decoder
	// shrink is applied to each app of a list as it arrives, and calls Options.AppArrived.
	shrink func(*v1alpha1.Application)
	// triedFirstList is true once a list has been asked for, or streamed. A later list may not write, since the Lease may be lost by then.
	triedFirstList atomic.Bool
}

func (s *applicationSource) listerWatcher() toolscache.ListerWatcher {
	return &toolscache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
}

func (s *applicationSource) request(client *rest.RESTClient, options metav1.ListOptions) *rest.Request {
	return client.Get().Namespace(s.namespace).Resource("applications").VersionedParams(&options, metav1.ParameterCodec)
}

func (s *applicationSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if s.triedFirstList.Swap(true) {
		return s.listPage(ctx, s.request(s.client, options))
	}
	cached, err := s.listFromCache(ctx)
	if err == nil {
		return cached, nil
	}
	if !errors.Is(err, errSmallFleet) && ctx.Err() == nil {
		s.log.Info("Listing the Applications from etcd, which takes longer", "cause", err.Error())
	}
	return s.listPage(ctx, s.request(s.client, options))
}

func (s *applicationSource) listPage(ctx context.Context, request *rest.Request) (*metainternalversion.List, error) {
	page := &metainternalversion.List{}
	header, err := s.eachApp(ctx, request, func(app *v1alpha1.Application) {
		s.shrink(app)
		page.Items = append(page.Items, app)
	})
	if err != nil {
		return nil, err
	}
	page.ListMeta = header.ListMeta
	return page, nil
}

// eachApp visits the apps of a list as they arrive.
func (s *applicationSource) eachApp(ctx context.Context, request *rest.Request, visit func(*v1alpha1.Application)) (kubejson.ListHeader, error) {
	body, err := request.Stream(ctx)
	if err != nil {
		return kubejson.ListHeader{}, err
	}
	defer body.Close()

	header, err := kubejson.EachItem(body, func(item []byte) error {
		app, err := decodeApplication(item, s.tolerant)
		if err == nil {
			visit(app)
		}
		return err
	})
	if err == nil && header.Kind != applicationListKind {
		err = kubejson.ErrNotAList
	}
	return header, err
}

func (s *applicationSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return openWatch(ctx, s.request(s.client, options), s.tolerant, func(data []byte) (runtime.Object, error) {
		s.triedFirstList.Store(true)
		return decodeApplication(data, s.tolerant)
	})
}

func decodeApplication(data []byte, tolerant runtime.Decoder) (*v1alpha1.Application, error) {
	return decodeAs(v1alpha1.KindApplication, &v1alpha1.Application{}, data, tolerant)
}

package controlplane

import (
	"bytes"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// A set's status lists its children, in up to a megabyte of JSON that every replica is sent at each write.
// client-go would take ten megabytes to decode that, in pieces too large to fit between a heap's other objects.

const setsResource = "applicationsets"

// setSource lists and watches ApplicationSets for the informer.
func setSource(argo *rest.RESTClient, namespace string, tolerant runtime.Decoder) toolscache.ListerWatcher {
	decode := func(data []byte) (runtime.Object, error) { return decodeSet(data, tolerant) }
	return &toolscache.ListWatch{
		ListWithContextFunc: toolscache.NewListWatchFromClient(argo, setsResource, namespace, fields.Everything()).ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.Watch = true
			request := argo.Get().Namespace(namespace).Resource(setsResource).VersionedParams(&options, metav1.ParameterCodec)
			return openWatch(ctx, request, tolerant, decode)
		},
	}
}

func decodeSet(data []byte, tolerant runtime.Decoder) (*v1alpha1.ApplicationSet, error) {
	set := &v1alpha1.ApplicationSet{}
	// The count is only a guess at the room that the list needs. To grow it step by step would take five times that.
	childCount := bytes.Count(data, []byte(`"kind":"Application"`))
	set.Status.Resources = slices.Grow(set.Status.Resources, childCount)
	set, err := decodeAs(v1alpha1.KindApplicationSet, set, data, tolerant)
	if err != nil {
		return nil, err
	}
	// Whether a set names its kind would otherwise depend on how it was read.
	set.TypeMeta = metav1.TypeMeta{}
	return set, nil
}

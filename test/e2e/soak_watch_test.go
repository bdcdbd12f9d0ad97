package e2e_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// watchable is a typed client of one kind.
type watchable[List metav1.ListInterface] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// watchEveryWrite visits all later events, in order, until the test ends. On a busy machine
// the API server closes a watch that falls behind, so this one resumes where it left off.
func watchEveryWrite[List metav1.ListInterface](w *world, kind watchable[List], visit func(watch.Event)) {
	// The server's cache answers at once, where the newest version of a quiet kind may take it long to reach.
	start := must(kind.List(w.Context(), metav1.ListOptions{ResourceVersion: "0"})).GetResourceVersion()
	watcher := must(watchtools.NewRetryWatcherWithContext(w.Context(), start, &toolscache.ListWatch{WatchFuncWithContext: kind.Watch}))
	ended := make(chan struct{})
	w.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for event := range watcher.ResultChan() {
			visit(event)
		}
		assert.Error(w, w.Context().Err(), "the watch has ended early, and may have missed writes")
	}()
}

func TestTheSoaksWatchOutlastsItsConnection(t *testing.T) {
	w := newIdleWorld(t)
	front := localcluster.Listen(t, localcluster.Proxy(t, w.cluster.Config))
	configMaps := must(kubernetes.NewForConfig(&rest.Config{Host: front.URL})).CoreV1().ConfigMaps(w.namespace)
	values := make(chan string, 10)
	watchEveryWrite(w, configMaps, func(event watch.Event) {
		if object, isConfigMap := event.Object.(*corev1.ConfigMap); isConfigMap && object.Name == "watched" {
			values <- object.Data["value"]
		}
	})

	for i := range 3 {
		w.apply(configMap("watched", fmt.Sprint(i)))
		assert.Equal(t, fmt.Sprint(i), scope.Receive(t, values))
		front.CloseClientConnections()
	}
}

package ui

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/internal/replicas"
)

// maxControllerSilence is longer than it takes another replica to become the leader.
const maxControllerSilence = 30 * time.Second

// controllerPulse tells from the leader's Lease whether the controller runs. While any replica does, one of them renews it.
type controllerPulse struct {
	namespace string

	mu sync.Mutex
	// version is empty while there is no Lease, as with a controller that lacks --leader-elect.
	version string
	// changedAt is by this machine's clock, since the controller's may differ.
	changedAt time.Time
}

// watchController learns nothing if the client may not watch the Lease.
func watchController(ctx context.Context, core kubernetes.Interface, namespace string) *controllerPulse {
	pulse := &controllerPulse{namespace: namespace}
	leases := core.CoordinationV1().Leases(namespace)
	const leaderOnly = "metadata.name=" + replicas.LeaderLease
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = leaderOnly
			return leases.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = leaderOnly
			return leases.Watch(ctx, options)
		},
	}
	renewed := func(lease any) { pulse.note(lease.(*coordinationv1.Lease).ResourceVersion) }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    &coordinationv1.Lease{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    renewed,
			UpdateFunc: func(_, lease any) { renewed(lease) },
			DeleteFunc: func(any) { pulse.note("") },
		},
	})
	go func() {
		// Someone who may list and not watch would see the Lease stand still.
		probe, err := source.WatchWithContext(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		probe.Stop()
		informer.RunWithContext(logr.NewContext(ctx, logr.Discard()))
	}()
	return pulse
}

func (p *controllerPulse) note(version string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if version != p.version {
		p.version = version
		p.changedAt = time.Now()
	}
}

// outage is nil unless the controller is known to have stopped.
func (p *controllerPulse) outage() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.version == "" || time.Since(p.changedAt) < maxControllerSilence {
		return nil
	}
	return fmt.Errorf("the controller has stopped renewing the Lease %s/%s, so no status is updated and nothing is synced: look at its pods",
		p.namespace, replicas.LeaderLease)
}

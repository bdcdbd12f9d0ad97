package controllers

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/leader"
	"github.com/flotilla-cd/flotilla/internal/replicas"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// findReplicas comes before the cache is filled, which keeps only summaries of the other replicas' apps.
func (in *installation) findReplicas(ctx context.Context, config *rest.Config) error {
	compact := rest.CopyConfig(config)
	compact.ContentType = runtime.ContentTypeProtobuf
	coordination, err := leases.NewForConfig(compact)
	if err != nil {
		return err
	}
	if !in.options.LeaderElection {
		return replicas.CheckAlone(ctx, coordination.Leases(in.options.Namespace))
	}

	in.identity, err = replicas.NewIdentity()
	if err != nil {
		return err
	}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, in.options.Namespace, replicas.LeaderLease,
		resourcelock.ResourceLockConfig{Identity: in.identity}, config, leader.RenewDeadline)
	if err != nil {
		return err
	}
	in.leadership = leader.NewFence(lock)
	in.group, err = replicas.Watch(ctx, coordination.Leases(in.options.Namespace), in.identity, in.options.Log)
	return err
}

// terms is empty in a process that has no Lease.
func (in *installation) terms() leader.Terms {
	if in.group == nil {
		return nil
	}
	return leader.Terms{in.group.Term, in.leadership.Term}
}

// fence wraps every connection that can write. The one write outside it is explained in controlplane/firstlist.go.
func (in *installation) fence(next http.RoundTripper) http.RoundTripper {
	if in.group == nil {
		return next
	}
	return in.terms().Wrap(next)
}

// confirmLeases is the fence for what is not sent to a cluster.
func (in *installation) confirmLeases(ctx context.Context) error { return in.terms().Confirm(ctx) }

// sharing is nil in a process that has no other replica.
func (in *installation) sharing() *fleet.Sharing {
	if in.group == nil {
		return nil
	}
	return &fleet.Sharing{
		Identity:        in.identity,
		App:             in.plane.App,
		Webhook:         in.receive,
		BulletinChanged: in.group.BulletinChanged,
		ClustersChanged: in.group.ClustersChanged,
	}
}

func (in *installation) planeOptions(ctx context.Context) controlplane.Options {
	options := in.options.plane()
	if !in.options.GenerateOnly {
		options.AppArrived = (&prefetcher{in: in, ctx: ctx}).appArrived
	}
	// Argo CD's statuses are all that a rollout has to go by then.
	if in.group != nil && !in.options.GenerateOnly {
		options.IsElsewhere = func(app *v1alpha1.Application) bool {
			<-in.settingsRead
			return in.group.IsElsewhere(in.fleet.ClusterOf(app))
		}
	}
	return options
}

// readSettingsFirst lets it be told whose each app is, and what it may fetch, while the cache is being filled.
func (in *installation) readSettingsFirst(ctx context.Context) error {
	var synced []toolscache.InformerSynced
	for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}, &v1alpha1.AppProject{}} {
		informer, err := in.cache.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		synced = append(synced, informer.HasSynced)
	}
	go func() {
		defer close(in.settingsRead)
		if toolscache.WaitForCacheSync(ctx.Done(), synced...) {
			in.plane.RefreshSettings()
		}
	}()
	return nil
}

// replica is the installation, as its replicas.Group directs it.
type replica struct {
	*fleet.Fleet
	in *installation
}

func (r replica) Sizes() map[string]int { return r.Peers.Sizes() }

// Prepare lists no cluster. A list from before the takeover could lack the other replica's last hook, which would then run twice.
func (r replica) Prepare(ctx context.Context, clusters []string) {
	summaries := slices.DeleteFunc(r.appsIn(clusters), func(app *v1alpha1.Application) bool { return !controlplane.IsSummary(app) })
	// A process that has just replaced the dead one has all its apps whole.
	if len(summaries) == 0 {
		return
	}
	options := r.in.options
	if options.TakingOver != nil {
		options.TakingOver()
	}
	err := r.in.plane.ReadInAdvance(ctx, summaries)
	switch {
	case err == nil:
		options.Log.Info("Read Applications in advance", "apps", len(summaries))
	case ctx.Err() == nil:
		options.Log.Warn("Cannot read the Applications in advance, so a takeover will take longer", "cause", err.Error())
	}
}

func (r replica) Serve(clusters []string) {
	r.in.serving.Lock()
	defer r.in.serving.Unlock()
	apps := r.appsIn(clusters)
	// This helps with the first clusters after a start. The apps of any other are summaries, which have no memos.
	endHeadStart := r.in.giveHeadStart(apps)
	r.Gain(clusters, apps)
	for _, app := range apps {
		r.in.wakeApp(client.ObjectKeyFromObject(app))
	}
	time.AfterFunc(headStart, endHeadStart)
	sizes := r.Sizes()
	for _, cluster := range slices.Sorted(slices.Values(clusters)) {
		r.in.options.Log.Info("Serving a cluster", "cluster", clusterInLog(cluster), "apps", sizes[cluster])
	}
}

func (r replica) Drop(ctx context.Context, causes map[string]string) {
	clusters := slices.Sorted(maps.Keys(causes))
	r.Share.Close(clusters)
	r.in.apps.EndDeliveries(ctx, r.appsIn(clusters))
	r.Lose(clusters)
	r.in.apps.GiveUp(ctx)
	sizes := r.Sizes()
	for _, cluster := range clusters {
		r.in.options.Log.Info("No longer serving a cluster", "cluster", clusterInLog(cluster), "apps", sizes[cluster], "cause", causes[cluster])
	}
}

func (r replica) appsIn(clusters []string) []*v1alpha1.Application {
	return slices.DeleteFunc(r.in.plane.Apps(), func(app *v1alpha1.Application) bool { return !slices.Contains(clusters, r.ClusterOf(app)) })
}

func clusterInLog(server string) string {
	if server == "" {
		return "(the destinations that are not registered)"
	}
	return settings.DisplayURL(server)
}

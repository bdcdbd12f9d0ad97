package controllers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

// fieldOwner writes Applications and sets. It differs from the manager of
// deployed objects, so that an app-of-apps does not take a child's status for its own fields.
const fieldOwner = "flotilla"

// instance is all that the reconcilers share.
type instance struct {
	options Options
	log     logr.Logger
	config  *rest.Config
	client  client.Client
	scripts map[string]settings.HealthScript
	plane   *controlPlane
	elected <-chan struct{}
	// synced is set once the control plane is read, and running once the fields below are.
	synced, running atomic.Bool

	hub      *source.Hub
	services *scm.Cache
	fleet    *fleet.Fleet
	renderer *manifests.Renderer
	clusters *live.Clusters
	events   record.EventRecorder
	apps     *appReconciler
	// parents is by kind.
	parents  map[string]*parentReconciler
	claims   *claimReconciler
	projects *queue
	// revisionMoved says that some app may report an old revision.
	revisionMoved signal
	// admitting orders the watch events of an app against the coming and going of its namespace.
	admitting sync.Mutex
}

func newInstance(mgr manager.Manager, options Options) (*instance, error) {
	in := &instance{options: options, log: mgr.GetLogger(), config: rest.CopyConfig(mgr.GetConfig()), elected: mgr.Elected(), revisionMoved: newSignal()}
	// The number of passes at work bounds the load, and the API server's Retry-After is obeyed.
	in.config.QPS, in.config.RateLimiter, in.config.UserAgent = -1, nil, fieldOwner
	scheme := runtime.NewScheme()
	err := errors.Join(corev1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), flotilla.AddToScheme(scheme))
	if err != nil {
		return nil, err
	}
	if options.HealthChecks != nil {
		if in.scripts, err = health.LoadScripts(options.HealthChecks); err != nil {
			return nil, fmt.Errorf("cannot load the health checks: %w", err)
		}
	}
	writing := rest.CopyConfig(in.config)
	// Argo CD's finalizers lack a slash, and each write of one draws a warning.
	writing.Timeout, writing.WarningHandlerWithContext = time.Minute, rest.NoWarnings{}
	direct, err := client.New(writing, client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	in.client = client.WithFieldOwner(direct, fieldOwner)
	in.plane, err = newControlPlane(apiServer{in.config, scheme, mgr.GetRESTMapper()}, &options)
	return in, err
}

// NeedLeaderElection is false so that a standby is warm, and its readiness means something.
func (*instance) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (in *instance) Start(ctx context.Context) error {
	if !in.plane.start(ctx) {
		return nil
	}
	in.synced.Store(true)
	select {
	case <-ctx.Done():
		return nil
	case <-in.elected:
		return in.lead(ctx)
	}
}

func (in *instance) checkReady(*http.Request) error {
	if !in.synced.Load() {
		return fmt.Errorf("still reading namespace %s", in.options.Namespace)
	}
	return nil
}

func (in *instance) lead(ctx context.Context) error {
	in.plane.readSettings()
	in.hub = source.NewHub(ctx, source.Options{
		Settings: in.plane.settings, Limits: in.options.Limits.fetch(),
		InUse: func(ref source.Ref) bool { return in.fleet.InUse(ref) },
		Notify: func(change source.Change) {
			in.fleet.SourceChanged(ctx, change)
			in.revisionMoved.send()
		},
	})
	answered := newSignal()
	in.services = scm.NewCache(ctx, scm.Options{Objects: directObjects{in.client}, StrictTokens: in.options.StrictTokens, Notify: answered.send})
	in.apps, in.parents = newAppReconciler(in), map[string]*parentReconciler{}
	for _, kind := range []parentKind{setKind{in}, sourceKind{in}} {
		in.parents[kind.kind()] = newParentReconciler(in, kind)
	}
	in.claims, in.projects = newClaimReconciler(in), newQueue("appproject", in.log, in.releaseProject)
	in.fleet = fleet.New(fleet.Options{
		Settings: in.plane.settings, Sources: in.hub, WakeApp: in.apps.queue.Add, WakeSet: in.wakeParent,
		Serves: in.plane.serves,
	})
	in.clusters = live.NewClusters(ctx, live.Options{Local: in.config, HealthScripts: in.scripts, Wake: in.apps.queue.Add})
	in.renderer = manifests.NewRenderer(in.hub, in.options.Limits.render())
	defer in.renderer.Close()
	if gauge := (fleetGauge{in.plane}); metrics.Registry.Register(gauge) == nil {
		defer metrics.Registry.Unregister(gauge)
	}
	if err := in.startEvents(ctx); err != nil {
		return err
	}
	in.running.Store(true)
	if in.options.WebhookAddress != "" && webhook.Unsigned(in.plane.settings()) {
		in.log.Info("Warning: no webhook secret is set, so unsigned pushes are accepted. Set webhook.github.secret, " +
			"webhook.gitlab.secret or webhook.gogs.secret in Secret argocd-secret")
	}
	in.ensureDefaultProject(ctx)
	in.claims.resume(ctx)
	// Every app and set is known to the fleet, as pending, before the first pass can prune.
	if err := in.watch(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	go answered.follow(ctx, func() { in.wakeParents(ctx) })
	if in.plane.sources.SharedIndexInformer == nil {
		in.log.Info("AppsSources are not served, because their CRD is not installed. Apply it, and restart")
	}
	in.log.Info("Reconciling", "namespace", in.options.Namespace, "generateOnly", in.options.GenerateOnly)
	var workers sync.WaitGroup
	for _, q := range []*queue{in.claims.queue, in.projects, in.apps.queue} {
		workers.Go(func() { q.run(ctx) })
	}
	for _, r := range in.parents {
		workers.Go(func() { r.queue.run(ctx) })
	}
	if in.options.RevisionCatchUpRate > 0 {
		workers.Go(func() { in.apps.catchUp(ctx) })
	}
	workers.Wait()
	return nil
}

func (in *instance) startEvents(ctx context.Context) error {
	config := rest.CopyConfig(in.config)
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	in.events = broadcaster.NewRecorder(in.client.Scheme(), corev1.EventSource{Component: fieldOwner})
	return nil
}

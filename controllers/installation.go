package controllers

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/flotilla-cd/flotilla/internal/application"
	"github.com/flotilla-cd/flotilla/internal/appqueue"
	"github.com/flotilla-cd/flotilla/internal/claims"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/monitor"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/plugin"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// installation holds the parts that the reconcilers share. They are all idle until this replica leads.
type installation struct {
	options Options
	cache   cache.Cache
	plane   *controlplane.Plane
	// client goes to the API server for reads too.
	client  client.Client
	objects directObjects
	events  *journal.Events
	gate    *deletion.Gate

	hub      *source.Hub
	services *scm.Cache
	renderer *manifests.Renderer
	fleet    *fleet.Fleet
	notifier *notify.Notifier
	readings commitstatus.Readings
	poster   *commitstatus.Poster
	// sidecars is nil if there can be no plugin.
	sidecars *plugin.Sidecars

	apps     *application.Reconciler
	appQueue *appqueue.Queue
	// parents is keyed by kind.
	parents  map[string]*parentController
	claims   *claims.Reconciler
	projects *wakeups
	metrics  *monitor.Metrics

	settingsChanged, servicesAnswered, revisionBehind signal
	// serving orders the watch events of an object against the coming and going of its namespace.
	serving sync.Mutex
	// synced is set once the cache is filled, and leading once this replica has read the settings.
	synced, leading atomic.Bool
	// ready is closed once the fleet knows every app and parent. No reconcile runs before.
	ready chan struct{}
}

// newInstallation takes a fence that wraps every connection which can write. It is nil without leader election.
func newInstallation(ctx context.Context, mgr manager.Manager, fence transport.WrapperFunc, options Options) (*installation, error) {
	in := &installation{
		options:          options,
		cache:            mgr.GetCache(),
		settingsChanged:  newSignal(),
		servicesAnswered: newSignal(),
		revisionBehind:   newSignal(),
		ready:            make(chan struct{}),
	}
	var err error
	in.plane, err = controlplane.New(ctx, in.cache, mgr.GetRESTMapper(), options.plane())
	if err != nil {
		return nil, err
	}
	if err := in.connect(mgr, fence); err != nil {
		return nil, err
	}
	in.sidecars, err = in.findSidecars(ctx)
	if err != nil {
		return nil, err
	}
	var scripts map[string]settings.HealthScript
	if options.HealthChecks != nil {
		scripts, err = health.LoadScripts(options.HealthChecks)
		if err != nil {
			return nil, fmt.Errorf("cannot load the health checks: %w", err)
		}
	}

	in.gate = deletion.NewGate(in.client, in.plane)
	in.hub = source.NewHub(ctx, source.Options{
		Settings: in.plane.Settings,
		Limits:   options.Limits.fetch(),
		InUse:    func(ref source.Ref) bool { return in.fleet.Paths.InUse(ref) },
		Notify: func(change source.Change) {
			in.fleet.SourceChanged(ctx, change)
			in.revisionBehind.send()
		},
	})
	in.services = scm.NewCache(ctx, scm.Options{
		Objects:      in.objects,
		StrictTokens: options.StrictTokens,
		Notify:       in.servicesAnswered.send,
	})
	rendering := options.Limits.render()
	if in.sidecars != nil {
		rendering.Plugins.Provider = in.sidecars
		rendering.Plugins.SendListedPaths = options.Plugins.SendListedPaths
	}
	in.renderer = manifests.NewRenderer(in.hub, rendering)
	in.fleet = fleet.New(fleet.Options{
		Settings:      in.plane.Settings,
		Sources:       in.hub,
		AwaitDelivery: in.hub.AwaitDelivery,
		Serves:        in.plane.Serves,
		KnowsParents:  true,
		WakeApp:       in.wakeApp,
		WakeParent:    in.wakeParent,
	})
	in.notifier = in.newNotifier(ctx)
	in.poster = commitstatus.NewPoster(ctx, in.plane.Settings)
	in.setUpApplications(live.NewClusters(ctx, live.Options{
		Local:         mgr.GetConfig(),
		WrapTransport: fence,
		HealthScripts: scripts,
		Wake:          in.wakeApp,
	}))
	if err := in.setUpMetrics(); err != nil {
		return nil, err
	}
	return in, nil
}

func (in *installation) connect(mgr manager.Manager, fence transport.WrapperFunc) error {
	config := rest.CopyConfig(mgr.GetConfig())
	config.Wrap(fence)
	config.Timeout = time.Minute
	// Argo CD's finalizers lack a slash, and each write of one draws a warning.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	direct, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	in.client = client.WithFieldOwner(direct, fieldOwner)
	anyKind, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	in.objects = directObjects{client: in.client, dynamic: anyKind}

	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return err
	}
	in.events = journal.NewEvents(core, in.options.Log)
	return nil
}

func (in *installation) world() desired.World {
	return desired.World{
		Settings:     in.plane.Settings(),
		Sources:      in.hub,
		Projects:     in.plane,
		Serves:       in.plane.Serves,
		Services:     in.services,
		Renderer:     in.renderer,
		AnotherSyncs: in.options.GenerateOnly,
		AllowedAPIs:  in.options.AllowedSCMProviders,
		Git:          desired.GitOptions{HiddenDirectories: in.options.HiddenDirectories, DoublestarFiles: in.options.DoublestarFiles},
	}
}

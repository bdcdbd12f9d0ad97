package controllers

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/flotilla-cd/flotilla/generators"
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
	"github.com/flotilla-cd/flotilla/internal/leader"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/monitor"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/plugin"
	"github.com/flotilla-cd/flotilla/internal/replicas"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// installation holds the parts that the reconcilers share.
type installation struct {
	options Options
	cache   cache.Cache
	plane   *controlplane.Plane
	// client goes to the API server for reads too.
	client  client.Client
	writer  *controlplane.Writer
	objects directObjects
	events  *journal.Events
	gate    *deletion.Gate

	// group and leadership are nil in a process that has no other replica.
	identity   string
	group      *replicas.Group
	leadership *leader.Fence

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
	parents              map[string]*parentController
	claims               *claims.Reconciler
	projects, namespaces *wakeups
	metrics              *monitor.Metrics

	settingsChanged, servicesAnswered, revisionBehind, renderDue signal
	// serving orders the watch events of an object against the coming and going of its namespace, its cluster and the leadership.
	serving sync.Mutex
	// settingsRead is closed once the settings have been read.
	settingsRead chan struct{}
	// ready is closed once the fleet knows every app, and leading once it knows every parent as this replica's. No reconcile runs before.
	ready, leading chan struct{}
}

func newInstallation(options Options) *installation {
	return &installation{
		options:          options,
		settingsChanged:  newSignal(),
		servicesAnswered: newSignal(),
		revisionBehind:   newSignal(),
		renderDue:        newSignal(),
		settingsRead:     make(chan struct{}),
		ready:            make(chan struct{}),
		leading:          make(chan struct{}),
	}
}

func (in *installation) setUp(ctx context.Context, mgr manager.Manager) error {
	options := in.options
	in.cache = mgr.GetCache()
	var err error
	in.plane, err = controlplane.New(ctx, mgr, in.planeOptions(ctx))
	if err != nil {
		return err
	}
	if err := in.connect(mgr); err != nil {
		return err
	}
	in.sidecars, err = in.findSidecars(ctx)
	if err != nil {
		return err
	}
	var scripts map[string]settings.HealthScript
	if options.HealthChecks != nil {
		scripts, err = health.LoadScripts(options.HealthChecks)
		if err != nil {
			return fmt.Errorf("cannot load the health checks: %w", err)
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
		DoubtsEnded: func() { in.fleet.Peers.DoubtsEnded() },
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
		Settings:       in.plane.Settings,
		Sources:        in.hub,
		AwaitDelivery:  in.hub.AwaitDelivery,
		Surroundings:   unmade.Surroundings{Apps: in.plane.Apps, Git: in.gitOptions()},
		Serves:         in.plane.Serves,
		KnowsParents:   true,
		WakeApp:        in.enqueueApp,
		WakeParent:     in.wakeParent,
		WakeParentSoon: in.wakeParentSoon,
		Doubts:         in.hub,
		Sharing:        in.sharing(),
	})
	in.notifier = in.newNotifier(ctx)
	in.poster = commitstatus.NewPoster(ctx, in.plane.Settings)
	in.poster.ConfirmLeases = in.confirmLeases
	in.setUpApplications(live.NewClusters(ctx, live.Options{
		Local:         mgr.GetConfig(),
		UserAgent:     mgr.GetConfig().UserAgent,
		WrapTransport: in.fence,
		HealthScripts: scripts,
		Wake:          in.enqueueApp,
	}))
	in.apps.Memos = in.loadMemos(ctx)
	if err := in.setUpMetrics(); err != nil {
		return err
	}
	return in.readSettingsFirst(ctx)
}

func (in *installation) connect(mgr manager.Manager) error {
	config := rest.CopyConfig(mgr.GetConfig())
	config.Wrap(in.fence)
	config.Timeout = time.Minute
	// Argo CD's finalizers lack a slash, and each write of one draws a warning.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	direct, err := client.New(config, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	in.client = client.WithFieldOwner(direct, fieldOwner)
	in.writer, err = controlplane.NewWriter(config, mgr.GetScheme(), fieldOwner)
	if err != nil {
		return err
	}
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
		Git:          in.gitOptions(),
	}
}

func (in *installation) gitOptions() generators.GitOptions {
	return generators.GitOptions{HiddenDirectories: in.options.HiddenDirectories, DoublestarFiles: in.options.DoublestarFiles}
}

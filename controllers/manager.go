// Package controllers wires Flotilla's reconcilers into a controller-runtime manager.
// It says what runs, and what wakes it. The reconcilers themselves are in
// internal/application, internal/parent and internal/claims.
//
// Renders, health checks and logins to EKS, GKE and AKS run in child processes of the calling binary.
// cli.Main shows what that binary must call first, and cli.Root the command k8s-auth that it must have.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/leader"
)

const (
	// fieldOwner writes Applications and sets. It differs from the manager of deployed
	// objects, so that an app-of-apps does not take a child's status for its own fields.
	fieldOwner = "flotilla"
	leaseName  = "flotilla"
)

// Run runs the controllers until the context ends, or the Lease is lost.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := options.complete(); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	// The number of reconciles at work bounds the load, and the API server's Retry-After is obeyed.
	config.QPS = -1
	config.RateLimiter = nil
	config.UserAgent = fieldOwner

	err := run(ctx, config, options)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("install the CRDs, with kubectl apply -f config/crd: %w", err)
	}
	return err
}

func run(ctx context.Context, config *rest.Config, options Options) error {
	managerOptions, err := newManagerOptions(config, options)
	if err != nil {
		return err
	}
	var fence transport.WrapperFunc
	if options.LeaderElection {
		lock, err := newLock(config, options.Namespace)
		if err != nil {
			return err
		}
		managerOptions.LeaderElectionResourceLockInterface = lock
		fence = lock.Wrap
	}
	mgr, err := manager.New(config, managerOptions)
	if err != nil {
		return err
	}

	in, err := newInstallation(ctx, mgr, fence, options)
	if err != nil {
		return err
	}
	defer in.renderer.Close()
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("control-plane", in.checkReady),
		mgr.Add(cacheSynced{in}),
		mgr.Add(followSidecars{in}),
		mgr.Add(manager.RunnableFunc(in.lead)),
		in.addParentControllers(mgr),
		in.addProjectController(mgr),
		in.addNamespaceController(mgr),
		in.addWebhookServer(mgr),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManagerOptions(config *rest.Config, options Options) (manager.Options, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, rbacv1.AddToScheme, coordinationv1.AddToScheme, v1alpha1.AddToScheme, flotilla.AddToScheme,
	)
	if err := kinds.AddToScheme(scheme); err != nil {
		return manager.Options{}, err
	}
	cacheOptions, err := controlplane.CacheOptions(config, scheme, options.plane())
	if err != nil {
		return manager.Options{}, err
	}
	return manager.Options{
		Scheme:                 scheme,
		Cache:                  cacheOptions,
		NewCache:               controlplane.NewCache,
		Logger:                 logr.FromSlogHandler(options.Log.Handler()),
		Metrics:                metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress: options.ProbeAddress,
		PprofBindAddress:       options.PprofAddress,
		LeaderElection:         options.LeaderElection,
		LeaderElectionID:       leaseName,
		LeaseDuration:          new(leader.LeaseDuration),
		RenewDeadline:          new(leader.RenewDeadline),
		// This is safe because the fence lets no write through once the Lease is given up.
		LeaderElectionReleaseOnCancel: true,
	}, nil
}

func newLock(config *rest.Config, namespace string) (*leader.Fence, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, leaseName, identity, config, leader.RenewDeadline)
	if err != nil {
		return nil, err
	}
	return leader.NewFence(lock), nil
}

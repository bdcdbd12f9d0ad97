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
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/leader"
	"github.com/flotilla-cd/flotilla/internal/replicas"
)

// fieldOwner writes Applications and sets. It differs from the manager of deployed
// objects, so that an app-of-apps does not take a child's status for its own fields.
const fieldOwner = "flotilla"

// Run runs the controllers until the context ends, or a Lease is lost.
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
	// This API server is close by, so packing a long list would take both sides longer than sending it.
	config.DisableCompression = true

	err := run(ctx, config, options)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("install the CRDs, with kubectl apply -f config/crd: %w", err)
	}
	return err
}

func run(ctx context.Context, config *rest.Config, options Options) error {
	in := newInstallation(options)
	if err := in.findReplicas(ctx, config); err != nil {
		return err
	}
	if in.group != nil {
		// A cluster's audit log then says which replica wrote.
		config.UserAgent += "/" + in.identity
	}
	managerOptions, err := in.managerOptions(ctx, config)
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, managerOptions)
	if err != nil {
		return err
	}

	if err := in.setUp(ctx, mgr); err != nil {
		return err
	}
	defer in.renderer.Close()
	err = errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		// A replica that can no longer write must start again, even if it is too stuck to end by itself.
		mgr.AddHealthzCheck("lease", func(*http.Request) error { return in.terms().Check() }),
		mgr.AddReadyzCheck("control-plane", in.checkReady),
		mgr.Add(inEveryReplica(in.followSidecars)),
		mgr.Add(inEveryReplica(in.serve)),
		mgr.Add(manager.RunnableFunc(in.lead)),
		in.addParentControllers(ctx, mgr),
		in.addProjectController(mgr),
		in.addNamespaceController(mgr),
		in.addWebhookServer(mgr),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// inEveryReplica is a runnable that does not wait to be elected. The manager starts it once the cache is filled.
type inEveryReplica func(context.Context) error

func (inEveryReplica) NeedLeaderElection() bool { return false }

func (run inEveryReplica) Start(ctx context.Context) error { return run(ctx) }

func (in *installation) managerOptions(ctx context.Context, config *rest.Config) (manager.Options, error) {
	options := in.options
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(
		corev1.AddToScheme, rbacv1.AddToScheme, coordinationv1.AddToScheme, v1alpha1.AddToScheme, flotilla.AddToScheme,
	)
	if err := kinds.AddToScheme(scheme); err != nil {
		return manager.Options{}, err
	}
	cacheOptions, err := controlplane.CacheOptions(config, scheme, in.planeOptions(ctx))
	if err != nil {
		return manager.Options{}, err
	}
	managerOptions := manager.Options{
		Scheme:                 scheme,
		Cache:                  cacheOptions,
		NewCache:               controlplane.NewCache,
		Logger:                 managerLogger(ctx, options.Log),
		Metrics:                metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress: options.ProbeAddress,
		PprofBindAddress:       options.PprofAddress,
		LeaderElection:         options.LeaderElection,
		LeaderElectionID:       replicas.LeaderLease,
		LeaseDuration:          new(leader.LeaseDuration),
		RenewDeadline:          new(leader.RenewDeadline),
		// This is safe because the fence lets no write through once the Lease is given up.
		LeaderElectionReleaseOnCancel: true,
	}
	if in.leadership != nil {
		managerOptions.LeaderElectionResourceLockInterface = in.leadership
	}
	return managerOptions, nil
}

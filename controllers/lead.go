package controllers

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/internal/webhook"
)

// cacheSynced runs on a standby too. The manager starts it once the cache is filled.
type cacheSynced struct{ in *installation }

func (cacheSynced) NeedLeaderElection() bool { return false }

func (c cacheSynced) Start(context.Context) error {
	c.in.synced.Store(true)
	return nil
}

func (in *installation) checkReady(*http.Request) error {
	if !in.synced.Load() {
		return fmt.Errorf("still reading namespace %s", in.options.Namespace)
	}
	return nil
}

// lead runs while this replica holds the Lease.
func (in *installation) lead(ctx context.Context) error {
	log := in.options.Log
	in.plane.RefreshSettings()
	in.leading.Store(true)
	if err := metrics.Registry.Register(fleetGauge{plane: in.plane, apps: in.apps}); err != nil {
		return err
	}
	if in.options.WebhookAddress != "" && webhook.Unsigned(in.plane.Settings()) {
		log.Warn("No webhook secret is set, so unsigned pushes are accepted. " +
			"Set your git host's key, such as webhook.github.secret, in Secret argocd-secret")
	}
	if !in.plane.HasSources {
		log.Warn("AppsSources are not served, because their CRD is not installed. Apply it, and restart")
	}
	in.ensureDefaultProject(ctx)
	in.resumeClaims(ctx)

	// Every app and parent must be known to the fleet, as pending, before the first reconcile can prune.
	if err := in.watch(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	if err := metrics.Registry.Register(in.metrics); err != nil {
		return err
	}
	close(in.ready)
	log.Info("Reconciling", "namespace", in.options.Namespace, "generateOnly", in.options.GenerateOnly)

	var workers sync.WaitGroup
	workers.Go(func() { in.events.Run(ctx) })
	workers.Go(func() { in.appQueue.Run(ctx) })
	workers.Go(func() { in.settingsChanged.follow(ctx, in.applySettings) })
	workers.Go(func() { in.servicesAnswered.follow(ctx, func() { in.wakeAffectedParents(ctx) }) })
	if in.options.RevisionCatchUpRate > 0 {
		pace := rate.NewLimiter(rate.Limit(in.options.RevisionCatchUpRate), 1)
		workers.Go(func() { in.revisionBehind.follow(ctx, func() { in.apps.CatchUp(ctx, pace) }) })
	}
	workers.Wait()
	return nil
}

// signal turns a burst of sends into one call.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) follow(ctx context.Context, call func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s:
			call()
		}
	}
}

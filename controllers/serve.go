package controllers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

const (
	// restingRate is how many apps a second are rendered that rest on a memo from other circumstances, as after an upgrade.
	restingRate = 50
	// headStart is about what a new process needs to sync a few apps that have commits waiting. It checks the others after that.
	headStart = 400 * time.Millisecond
)

func (in *installation) isReady() bool {
	select {
	case <-in.ready:
		return true
	default:
		return false
	}
}

func (in *installation) checkReady(*http.Request) error {
	if !in.isReady() {
		return fmt.Errorf("still reading namespace %s", in.options.Namespace)
	}
	return nil
}

// serve runs in every replica, and reconciles the Applications that are its share.
func (in *installation) serve(ctx context.Context) error {
	<-in.settingsRead
	in.warnOfSetup()
	// A project that an admin has deleted must not come back with each replica that is added.
	if in.group == nil || !in.group.HasOthers() {
		in.ensureDefaultProject(ctx)
	}
	if len(in.options.ApplicationNamespaces) > 0 {
		in.claims.Resume(ctx)
	}

	// With other replicas, it is not known yet which apps are this one's.
	var apps []*v1alpha1.Application
	if in.group == nil && !in.options.GenerateOnly {
		apps = in.plane.Apps()
	}
	endHeadStart := in.giveHeadStart(apps)
	// Every app and parent must be known to the fleet, as pending, before the first reconcile can prune.
	if err := in.watch(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	in.applySettings()
	if err := errors.Join(metrics.Registry.Register(in.metrics), metrics.Registry.Register(fleetGauge{ownPart{in}})); err != nil {
		return err
	}

	workers, ctx := errgroup.WithContext(ctx)
	if in.group != nil {
		if err := in.group.Join(ctx, replica{in.fleet, in}); err != nil {
			return err
		}
		defer in.group.Leave(context.WithoutCancel(ctx))
		workers.Go(func() error { return in.group.Run(ctx) })
	}
	if in.options.Ready != nil {
		in.options.Ready(in.countApps)
	}
	close(in.ready)
	time.AfterFunc(headStart, endHeadStart)
	in.options.Log.Info("Reconciling", "namespace", in.options.Namespace, "generateOnly", in.options.GenerateOnly)
	in.work(ctx)
	return workers.Wait()
}

// giveHeadStart holds all other apps back for those, of the given ones, that have commits waiting. Call it before they are woken.
func (in *installation) giveHeadStart(apps []*v1alpha1.Application) (end func()) {
	waiting := in.apps.PutWaitingCommitsFirst(apps)
	if len(waiting) > 0 {
		in.renderer.Warm()
	}
	return in.appQueue.GiveHeadStart(waiting)
}

// countApps includes the children that are yet to be made, unless other replicas may come to serve them.
func (in *installation) countApps() int {
	served := in.fleet.Renders.AppCount()
	if in.options.GenerateOnly || (in.group != nil && in.group.HasOthers()) {
		return served
	}
	generated := 0
	for _, controller := range in.parents {
		generated += controller.CountGenerated()
	}
	return max(served, generated)
}

func (in *installation) warnOfSetup() {
	if in.options.WebhookAddress != "" && webhook.Unsigned(in.plane.Settings()) {
		in.options.Log.Warn("No webhook secret is set, so unsigned pushes are accepted. " +
			"Set your git host's key, such as webhook.github.secret, in Secret argocd-secret")
	}
	if !in.plane.HasSources {
		in.options.Log.Warn("AppsSources are not served, because their CRD is not installed. Apply it, and restart")
	}
}

// work returns once the context has ended, and every reconcile of an app with it.
func (in *installation) work(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { in.events.Run(ctx) })
	workers.Go(func() { in.appQueue.Run(ctx) })
	workers.Go(func() { in.settingsChanged.follow(ctx, in.applySettings) })
	restingPace := rate.NewLimiter(restingRate, restingRate)
	workers.Go(func() { in.renderDue.follow(ctx, func() { in.apps.RenderResting(ctx, restingPace) }) })
	if in.options.RevisionCatchUpRate > 0 {
		pace := rate.NewLimiter(rate.Limit(in.options.RevisionCatchUpRate), 1)
		workers.Go(func() { in.revisionBehind.follow(ctx, func() { in.apps.CatchUp(ctx, pace) }) })
	}
	workers.Wait()
}

// lead runs in the one replica that keeps the sets, the sources, the projects and the claims on namespaces.
func (in *installation) lead(ctx context.Context) error {
	select {
	case <-in.ready:
	case <-ctx.Done():
		return nil
	}
	if in.group != nil {
		in.takeOverParents()
	}
	close(in.leading)
	in.takeOverClaims(ctx)
	in.servicesAnswered.follow(ctx, func() { in.wakeAffectedParents(ctx) })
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

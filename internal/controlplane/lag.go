package controlplane

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	// manyApps is the size of a fleet from which its first list is taken from the API server's cache. etcd gives fewer within a second.
	manyApps = 1000
	// A check costs the API server as much as the list that was avoided. So the first one waits
	// for longer than it takes to look at every app, in which time a write often ends the lag.
	lagCheckDelayPerApp = time.Millisecond
	maxLagCheckDelay    = time.Minute
	lagCheckPage        = 500

	// LagRecheck is how soon whoever waits for the end of a lag asks MayLag again.
	LagRecheck = time.Second
)

// Lag says whether the cache of Applications may be older than this process. It is safe for concurrent use.
//
// An API server that cannot stream a list reads each Application from etcd, which takes it five times as long as to
// answer from its own cache. But that may lack the last process's writes, and the server does not say whether it does.
// The lag is over once the watch has shown a write from after the start, or etcd has been found to hold nothing newer.
type Lag struct {
	mu sync.Mutex
	// needed is etcd's resource version at the start. It is zero if there is no lag.
	needed uint64
	// seen is the highest resource version that has been handled.
	seen uint64
	// ended is closed when the lag is over. It is nil if there has been none.
	ended chan struct{}
}

// mayBegin is true until an app has been handled, or a lag has begun.
func (l *Lag) mayBegin() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seen == 0 && l.ended == nil
}

func (l *Lag) begin(needed uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.needed = needed
	l.ended = make(chan struct{})
}

// Saw ends the handling of each event of an Application.
func (l *Lag) Saw(app *v1alpha1.Application) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = max(l.seen, versionOf(app))
	l.endIfSeen(l.needed)
}

// endIfSeen needs the lock.
func (l *Lag) endIfSeen(version uint64) {
	if l.needed != 0 && l.seen >= version {
		l.needed = 0
		close(l.ended)
	}
}

// versionOf is zero for a resource version that is no number, which the API server never gives to a custom resource.
func versionOf(object interface{ GetResourceVersion() string }) uint64 {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

// MayLag is true while the cache may lack writes from before this process started. Nothing may be deleted on its word then.
func (p *Plane) MayLag() bool {
	lag := p.options.Lag
	lag.mu.Lock()
	defer lag.mu.Unlock()
	return lag.needed != 0
}

// AwaitEndOfLag is for after MayLag was true. It returns false if the context ends first.
func (p *Plane) AwaitEndOfLag(ctx context.Context, log *slog.Logger) bool {
	log.Info("Deletions wait", "cause", "the Applications came from the API server's cache, which may be behind")
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go p.keepCheckingLag(waiting, log)

	select {
	case <-p.options.Lag.ended:
		log.Info("The Applications are up to date")
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *Plane) keepCheckingLag(ctx context.Context, log *slog.Logger) {
	delay := time.Duration(len(p.apps.ListKeys())) * lagCheckDelayPerApp
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		err := p.checkLag(ctx)
		if err != nil && ctx.Err() == nil {
			log.Warn("Deletions still wait", "cause", err.Error())
		}
		delay = min(2*delay+time.Second, maxLagCheckDelay)
	}
}

// checkLag ends the lag if etcd has the same Applications as the cache.
func (p *Plane) checkLag(ctx context.Context) error {
	count, newest, err := p.surveyApps(ctx)
	if err != nil {
		return fmt.Errorf("cannot list the Applications: %w", err)
	}
	lag := p.options.Lag
	// A deletion leaves no newer version behind, and shows only in the count.
	if count == len(p.apps.ListKeys()) {
		lag.mu.Lock()
		lag.endIfSeen(newest)
		lag.mu.Unlock()
	}
	if p.MayLag() {
		return fmt.Errorf("the watch of Applications has yet to show all %d as they are now: check the API server's health", count)
	}
	return nil
}

// surveyApps reads from etcd.
func (p *Plane) surveyApps(ctx context.Context) (count int, newest uint64, err error) {
	next := ""
	for {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(applicationListKind))
		err := p.direct.List(ctx, page, client.InNamespace(p.options.reach()), client.Limit(lagCheckPage), client.Continue(next))
		if err != nil {
			return 0, 0, err
		}
		count += len(page.Items)
		for i := range page.Items {
			newest = max(newest, versionOf(&page.Items[i]))
		}
		next = page.Continue
		if next == "" {
			return count, newest, nil
		}
	}
}

// IsOutdated reports whether a version of an app from the cache has been replaced. It makes no request once the lag is over.
func (p *Plane) IsOutdated(ctx context.Context, app *v1alpha1.Application) (bool, error) {
	if !p.MayLag() {
		return false, nil
	}
	stored, err := p.ReadApp(ctx, client.ObjectKeyFromObject(app))
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return stored.ResourceVersion != app.ResourceVersion, nil
}

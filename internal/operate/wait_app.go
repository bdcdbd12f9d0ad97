package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

const (
	// An app that is at rest on an older commit is refreshed again, since a commit that does not touch it leaves its status alone.
	firstRefreshGap = time.Second
	maxRefreshGap   = 30 * time.Second
	// maxLeaders bounds the walk along apps that follow each other, which a hand edit could make a cycle.
	maxLeaders = 10
)

// appWait is the wait for one app.
type appWait struct {
	*Wait
	name types.NamespacedName
	// isNamed is false for an app that a parent or a selector stands for.
	isNamed bool

	refresh       Request
	mayNotRefresh bool
	refreshGap    time.Duration
	nextRefresh   time.Time

	state   string
	failing lastingFailure
}

// sighting is one version of the app, or the end of its watch.
type sighting struct {
	app  *v1alpha1.Application
	gone bool
	err  error
}

func (w *Wait) awaitApp(ctx context.Context, name types.NamespacedName, isNamed bool) error {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	a := &appWait{
		Wait:       w,
		name:       name,
		isNamed:    isNamed,
		refreshGap: firstRefreshGap,
		state:      "yet to be refreshed: check that a controller serves it, and can reach its repository and its cluster",
	}
	err := a.run(ctx)
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("timed out after %s, while %s is %s", w.Timeout, name, a.state)
	case !isNamed && (errors.Is(err, errDeleted) || errors.Is(err, errNoSuchApp)):
		w.show(name, "deleted")
		return nil
	case errors.Is(err, errNoSuchApp):
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (a *appWait) run(ctx context.Context) error {
	if err := a.askForRefresh(ctx); err != nil {
		return err
	}
	sightings := a.watch(ctx)
	// The clock alone can make a failure a lasting one, or another refresh due.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()

	var latest *v1alpha1.Application
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		case seen := <-sightings:
			if seen.err != nil {
				return seen.err
			}
			if seen.gone {
				return errDeleted
			}
			latest = seen.app
		}
		if latest == nil || !a.refresh.IsAnsweredIn(latest) {
			continue
		}
		// Someone else's later request must not undo the answer to this one.
		a.refresh = Request{}
		done, err := a.judge(ctx, latest)
		if done {
			a.noteReached(latest)
		}
		if done || err != nil {
			return err
		}
	}
}

func (a *appWait) watch(ctx context.Context) <-chan sighting {
	sightings := make(chan sighting)
	send := func(seen sighting) {
		select {
		case sightings <- seen:
		case <-ctx.Done():
		}
	}
	go func() {
		err := a.Client.FollowApp(ctx, a.name, func(app *v1alpha1.Application, gone bool) (bool, error) {
			send(sighting{app: app, gone: gone})
			return gone, nil
		})
		if err != nil {
			send(sighting{err: err})
		}
	}()
	return sightings
}

func (a *appWait) askForRefresh(ctx context.Context) error {
	var err error
	a.refresh, err = a.Client.Refresh(ctx, a.name, false)
	a.nextRefresh = time.Now().Add(a.refreshGap)
	a.refreshGap = min(2*a.refreshGap, maxRefreshGap)
	if apierrors.IsForbidden(err) {
		// The refusal may have been of the read, and is then the error to report.
		if _, err := a.Client.App(ctx, a.name); err != nil {
			return err
		}
		a.mayNotRefresh = true
		a.warn(fmt.Sprintf("you may not patch %s, so it is not refreshed, and its status may be about an older commit", a.name))
		return nil
	}
	return err
}

// judge reports whether the wait for the app is over.
func (a *appWait) judge(ctx context.Context, app *v1alpha1.Application) (bool, error) {
	// Nothing syncs a proposed app, so only someone who names it can mean to wait for it.
	if Proposal(app) != "" && app.Operation == nil && !a.isNamed {
		a.enter(State(app))
		return true, nil
	}
	app, err := narrowedTo(app, a.Goal.Objects)
	if err != nil {
		return false, err
	}
	isLeaving := app.DeletionTimestamp != nil || app.Annotations[flotilla.AnnotationLeaving] != ""
	isReached := a.Goal.isReached(app)
	lack := ""
	if isLeaving && !a.isNamed {
		isReached = false
		lack = "; it has yet to be deleted"
	}
	if isReached && a.Goal.Revision != "" {
		lack, err = a.lacksRevision(ctx, app)
		if err != nil {
			return false, err
		}
	}
	a.enter(State(app) + lack)
	if isReached && lack == "" {
		return true, nil
	}

	lacksRevision := isReached && lack != ""
	obstacle := a.obstacle(ctx, app, lacksRevision)
	if a.failing.hasLasted(obstacle) {
		return false, errors.New(obstacle)
	}
	if lacksRevision && !a.mayNotRefresh && time.Now().After(a.nextRefresh) {
		return false, a.askForRefresh(ctx)
	}
	return false, nil
}

func (a *appWait) enter(state string) {
	if state != a.state {
		a.state = state
		a.show(a.name, state)
	}
}

// obstacle also looks at the apps that must prove a commit before this one runs it.
func (a *appWait) obstacle(ctx context.Context, app *v1alpha1.Application, lacksRevision bool) string {
	if lacksRevision && v1alpha1.IsPinned(app) {
		return "it does not run " + a.Goal.Revision + ", because " + PinOf(app)
	}
	if own := a.Goal.obstacle(app); own != "" {
		return own
	}

	follower := app
	for range maxLeaders {
		leaderName := promotion.LeaderOf(follower)
		// A commit that leaves a follower alone is nothing that it waits for, but it names that commit only once it is proven.
		isBehind := PromotionWait(follower) != "" || lacksRevision
		isHeldBack := isBehind && promotion.Read(follower).Promotable() == nil
		if leaderName == "" || !isHeldBack {
			break
		}
		leader, err := a.Client.App(ctx, types.NamespacedName{Namespace: app.Namespace, Name: leaderName})
		if err != nil {
			break
		}
		if failure := (Goal{}).obstacle(leader); failure != "" {
			return "it waits for " + leaderName + ", which fails: " + failure
		}
		follower = leader
	}
	return ""
}

package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

const (
	// appsAwaitedAtOnce bounds the watches that one wait opens.
	appsAwaitedAtOnce = 200
	parentsAtOnce     = 8
)

// Wait is one run of flotilla app wait. This file finds the apps, and wait_app.go waits for each.
type Wait struct {
	Client *Client
	Goal   Goal
	// Timeout is for each app, set and source.
	Timeout time.Duration
	// Show is told of each state that an app passes through. It and Warn are never called at the same time.
	Show func(app types.NamespacedName, state string)
	Warn func(message string)

	// Reached is set by Run to each app as it reached the goal.
	Reached []*v1alpha1.Application

	mu       sync.Mutex
	warned   []string
	ancestry ancestryCache
}

// Subjects are what to wait for.
type Subjects struct {
	Apps    []types.NamespacedName
	Parents []*Parent
	// Selection stands for the apps that it selects and Matches accepts. It is used if there are no Apps or Parents.
	Selection Selection
	Matches   func(*v1alpha1.Application) bool
}

// Run refreshes the subjects, and returns once they have reached the goal, or one of them cannot.
func (w *Wait) Run(ctx context.Context, subjects Subjects) error {
	done := sets.New[types.NamespacedName]()
	// A commit that arrives during the wait may add children, so each round looks for them again.
	for {
		members, err := w.findMembers(ctx, subjects)
		if err != nil {
			return err
		}
		if len(members) == 0 && len(done) == 0 {
			return errors.New("no Application matches: see flotilla app list -A")
		}
		members = slices.DeleteFunc(members, done.Has)
		if len(members) == 0 {
			return nil
		}

		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(appsAwaitedAtOnce)
		for _, name := range members {
			group.Go(func() error { return w.awaitApp(groupCtx, name, slices.Contains(subjects.Apps, name)) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		done.Insert(members...)
		if len(subjects.Apps) > 0 && len(subjects.Parents) == 0 {
			return nil
		}
	}
}

// findMembers has the parents make their children first, since a commit may add an app or change its spec.
func (w *Wait) findMembers(ctx context.Context, subjects Subjects) ([]types.NamespacedName, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	if len(subjects.Apps) == 0 && len(subjects.Parents) == 0 {
		return w.findSelected(ctx, subjects)
	}

	if err := w.refreshParentsOfNamed(ctx, subjects.Apps); err != nil {
		return nil, err
	}
	members := slices.Clone(subjects.Apps)
	for _, parent := range subjects.Parents {
		children, err := w.findChildren(ctx, parent)
		if err != nil {
			return nil, err
		}
		members = append(members, children...)
	}
	return members, nil
}

func (w *Wait) findChildren(ctx context.Context, parent *Parent) ([]types.NamespacedName, error) {
	parent, err := w.refreshParent(ctx, parent)
	if err != nil {
		return nil, err
	}
	if err := w.awaitDeletions(ctx, parent); err != nil {
		return nil, err
	}
	apps, err := List[v1alpha1.Application](ctx, w.Client, v1alpha1.KindApplication, parent.ChildSelection())
	if err != nil {
		return nil, err
	}
	return namesOf(apps, parent.IsParentOf), nil
}

// awaitDeletions waits out a freeze that keeps a parent from deleting a child, and fails on any other hold.
func (w *Wait) awaitDeletions(ctx context.Context, parent *Parent) error {
	for {
		hold := meta.FindStatusCondition(parent.Status.Conditions, v1alpha1.ConditionDeletionHeld)
		if hold == nil {
			return nil
		}
		cause := parent.condition(v1alpha1.ConditionDeletionHeld)
		if hold.Reason != guard.Frozen {
			return fmt.Errorf("%s waits for a person: %s", parent, cause)
		}
		w.warn(fmt.Sprintf("%s waits: %s", parent, cause))

		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
		newer, err := w.Client.readParent(ctx, parent)
		if ctx.Err() != nil {
			return fmt.Errorf("timed out after %s, while a child of %s has yet to be deleted: %s", w.Timeout, parent, cause)
		}
		if err != nil {
			return err
		}
		parent = newer
	}
}

// findSelected refreshes every parent in view, because any of them may add an app that matches.
func (w *Wait) findSelected(ctx context.Context, subjects Subjects) ([]types.NamespacedName, error) {
	parents, err := w.parentsIn(ctx, subjects.Selection.Namespace)
	if err != nil {
		return nil, err
	}
	failures := w.refreshParents(ctx, parents)
	// A parent that has used up the time must not keep the apps of the others from being listed.
	apps, err := List[v1alpha1.Application](context.WithoutCancel(ctx), w.Client, v1alpha1.KindApplication, subjects.Selection)
	if err != nil {
		return nil, err
	}
	apps = slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool { return !subjects.Matches(app) })

	for i, parent := range parents {
		if failures[i] == nil {
			continue
		}
		if slices.ContainsFunc(apps, parent.IsParentOf) {
			return nil, failures[i]
		}
		w.warn(failures[i].Error())
	}
	return namesOf(apps, subjects.Matches), nil
}

// refreshParentsOfNamed refreshes all the parents in a namespace if an app is not there yet.
func (w *Wait) refreshParentsOfNamed(ctx context.Context, names []types.NamespacedName) error {
	var needed []*Parent
	parentsIn := map[string][]*Parent{}
	for _, name := range names {
		app, err := w.Client.App(ctx, name)
		isMissing := errors.Is(err, errNoSuchApp)
		if err != nil && !isMissing {
			return err
		}
		if !isMissing && !isGenerated(app) {
			continue
		}
		namespace := name.Namespace
		// A set that places its children in other namespaces is in the control plane's.
		if !isMissing && app.Labels[v1alpha1.LabelParentUID] != "" && app.Status.ControllerNamespace != "" {
			namespace = app.Status.ControllerNamespace
		}
		if _, isListed := parentsIn[namespace]; !isListed {
			parentsIn[namespace], err = w.parentsIn(ctx, namespace)
			if err != nil {
				return err
			}
		}
		for _, parent := range parentsIn[namespace] {
			if (isMissing || parent.IsParentOf(app)) && !slices.Contains(needed, parent) {
				needed = append(needed, parent)
			}
		}
	}

	// A parent that fails for one child still writes the others.
	for _, failure := range w.refreshParents(ctx, needed) {
		if failure != nil {
			w.warn(failure.Error())
		}
	}
	return nil
}

func (w *Wait) parentsIn(ctx context.Context, namespace string) ([]*Parent, error) {
	parents, err := w.Client.Parents(ctx, Selection{Namespace: namespace})
	if apierrors.IsForbidden(err) {
		w.warn("the apps' parents are not all refreshed, so the apps may be those of an older commit: " + err.Error())
		return parents, nil
	}
	return parents, err
}

func (w *Wait) refreshParents(ctx context.Context, parents []*Parent) []error {
	return parallel.Map(parentsAtOnce, parents, func(parent *Parent) error {
		_, err := w.refreshParent(ctx, parent)
		return err
	})
}

func (w *Wait) refreshParent(ctx context.Context, parent *Parent) (*Parent, error) {
	parent, err := w.Client.refreshParent(ctx, parent)
	if apierrors.IsForbidden(err) {
		w.warn(fmt.Sprintf("%s is not refreshed, so its children may be those of an older commit: %v", parent, err))
		return parent, nil
	}
	return parent, err
}

func namesOf(apps []*v1alpha1.Application, matches func(*v1alpha1.Application) bool) []types.NamespacedName {
	var names []types.NamespacedName
	for _, app := range apps {
		if matches(app) {
			names = append(names, client.ObjectKeyFromObject(app))
		}
	}
	return names
}

func (w *Wait) warn(message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.warned, message) {
		w.warned = append(w.warned, message)
		w.Warn(message)
	}
}

func (w *Wait) noteReached(app *v1alpha1.Application) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Reached = append(w.Reached, app)
}

func (w *Wait) show(name types.NamespacedName, state string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.Show(name, state)
}

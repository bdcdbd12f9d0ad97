package e2e_test

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// appCheck says what is wrong with an Application, if anything.
type appCheck func(*v1alpha1.Application) error

func (p place) awaitApp(name string, checks ...appCheck) *v1alpha1.Application {
	p.w.Helper()
	var app *v1alpha1.Application
	p.w.await(func() error {
		app = &v1alpha1.Application{}
		if err := p.cluster.Client.Get(p.w.Context(), client.ObjectKey{Namespace: p.namespace, Name: name}, app); err != nil {
			return err
		}
		for _, check := range checks {
			if err := check(app); err != nil {
				return fmt.Errorf("the Application %s: %w\n%s", name, err, must(yaml.Marshal(app.Status)))
			}
		}
		return nil
	})
	return app
}

// app waits until an Application of the control plane passes the checks.
func (w *world) app(name string, checks ...appCheck) *v1alpha1.Application {
	w.Helper()
	return w.plane.awaitApp(name, checks...)
}

// deploy commits the files, applies the Application and waits until it is Synced.
func (w *world) deploy(name string, content files, patches ...string) *v1alpha1.Application {
	w.Helper()
	w.commit(content)
	w.plane.apply(application(name, patches...))
	return w.app(name, synced)
}

// refresh returns after a reconcile that has seen every earlier change, so a test can then assert that something did not happen.
func (p place) refresh(name string) *v1alpha1.Application {
	p.w.Helper()
	p.edit("applications/"+name, argo("refresh", "normal"))
	return p.awaitApp(name, func(app *v1alpha1.Application) error {
		return expect(app.Annotations[v1alpha1.AnnotationRefresh], "")
	})
}

// settle refreshes apps of the control plane, and waits for the syncs that this starts.
func (w *world) settle(names ...string) (last *v1alpha1.Application) {
	w.Helper()
	for _, name := range names {
		w.plane.refresh(name)
		last = w.app(name, idle)
	}
	return last
}

// sync asks for an operation, and waits for its end.
func (w *world) sync(name, sync string) *v1alpha1.OperationState {
	w.Helper()
	w.plane.edit("applications/"+name, "operation: {initiatedBy: {username: tester}, sync: "+sync+"}")
	return w.app(name, idle).Status.OperationState
}

func expect[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, and not %v", got, want)
	}
	return nil
}

func idle(app *v1alpha1.Application) error { return expect(app.Operation, nil) }

func synced(app *v1alpha1.Application) error {
	return errors.Join(expect(app.Status.Sync.Status, v1alpha1.SyncStatusSynced), idle(app))
}

func outOfSync(app *v1alpha1.Application) error {
	return expect(app.Status.Sync.Status, v1alpha1.SyncStatusOutOfSync)
}

func at(revision string) appCheck {
	return func(app *v1alpha1.Application) error { return expect(app.Status.Sync.Revision, revision) }
}

func health(want v1alpha1.HealthStatusCode) appCheck {
	return func(app *v1alpha1.Application) error { return expect(app.Status.Health.Status, want) }
}

func operation(phase v1alpha1.OperationPhase, words ...string) appCheck {
	return func(app *v1alpha1.Application) error {
		state := app.Status.OperationState
		if state == nil {
			return errors.New("it has had no operation")
		}
		return errors.Join(expect(state.Phase, phase), says(state.Message, words))
	}
}

func waiting(words ...string) appCheck { return operation(v1alpha1.OperationRunning, words...) }

func condition(kind string, words ...string) appCheck {
	return func(app *v1alpha1.Application) error {
		for _, c := range app.Status.Conditions {
			if c.Type == kind && says(c.Message, words) == nil {
				return nil
			}
		}
		return fmt.Errorf("no condition %s says %q", kind, words)
	}
}

func noConditions(app *v1alpha1.Application) error { return expect(len(app.Status.Conditions), 0) }

func says(text string, words []string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q does not say %q", text, word)
		}
	}
	return nil
}

func (p place) set(name string) *v1alpha1.ApplicationSet {
	p.w.Helper()
	set := &v1alpha1.ApplicationSet{}
	require.NoError(p.w, p.cluster.Client.Get(p.w.Context(), client.ObjectKey{Namespace: p.namespace, Name: name}, set))
	return set
}

// awaitSet waits for a condition to be true, and gives its message.
func (p place) awaitSet(name, kind string, words ...string) (message string) {
	p.w.Helper()
	p.w.await(func() error {
		conditions := p.set(name).Status.Conditions
		for _, c := range conditions {
			if c.Type == kind && c.Status == "True" && says(c.Message, words) == nil {
				message = c.Message
				return nil
			}
		}
		return fmt.Errorf("no true condition %s of %s says %q:\n%s", kind, name, words, must(yaml.Marshal(conditions)))
	})
	return message
}

// refreshSet returns after a reconcile of the set named fleet, unless that set is failing.
func (p place) refreshSet() {
	p.w.Helper()
	p.edit("applicationsets/fleet", argo("application-set-refresh", "true"))
	p.awaitField("applicationsets/fleet", `.metadata.annotations.argocd\.argoproj\.io/application-set-refresh`, "")
}

// launch commits one folder for each name, applies folderSet and waits until all are Synced.
func (w *world) launch(names []string, patches ...string) {
	w.Helper()
	w.commit(folders(names...))
	w.plane.apply(folderSet(patches...))
	for _, name := range names {
		w.app(name, synced)
	}
}

// Package engine makes one Application's cluster match its target: it compares
// desired and live objects, plans a sync in order, and applies, prunes and runs
// hooks.
//
// A pass never waits. It goes as far as it can, records that in the
// Application's status, and is run again when a watch shows a change. All that
// a restart needs is in that status and in the cluster.
package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Pass is one look at one Application.
type Pass struct {
	// App is the pass's own copy, which it changes.
	App      *v1alpha1.Application
	Memory   *Memory
	Settings *settings.Settings
	Fleet    *fleet.Fleet
	// Delivered returns once the fleet has heard of every commit that any app has seen.
	Delivered func()
	// Save stores App. It fails if the operation was changed meanwhile.
	Save func(context.Context) error

	// These are set once the app is admitted.
	Project *tenancy.Project
	Cluster settings.Cluster
	View    *live.View

	// Conditions are those that hold so far.
	Conditions []v1alpha1.ApplicationCondition
	// Again, if set, is how soon to run another pass although nothing has changed.
	Again time.Duration
}

// Memory is what passes over one app remember to save requests. It may be lost at any time.
type Memory struct {
	findings map[resource.Key]*finding
	// pruneWaves are those of the running attempt, which pruning itself would otherwise shift.
	pruneWaves []int
	heals      int
	healedAt   time.Time
	// hookFailure is why a delete hook last failed, and hookRetriedAt when it was made again.
	hookFailure   string
	hookRetriedAt time.Time
}

func (p *Pass) name() types.NamespacedName {
	return types.NamespacedName{Namespace: p.App.Namespace, Name: p.App.Name}
}

func (p *Pass) instance() string { return p.App.InstanceName(p.Settings.Namespace) }

func (p *Pass) isSelf(key resource.Key) bool {
	return key == resource.NewKey(resource.Application, p.App.Namespace, p.App.Name) && p.Cluster.Server == v1alpha1.InClusterServer
}

func (p *Pass) specOptions() resource.Options {
	if p.App.Spec.SyncPolicy == nil {
		return nil
	}
	return p.App.Spec.SyncPolicy.SyncOptions
}

// Note adds a condition.
func (p *Pass) Note(kind, message string) {
	condition := v1alpha1.ApplicationCondition{Type: kind, Message: message}
	if !slices.Contains(p.Conditions, condition) {
		p.Conditions = append(p.Conditions, condition)
	}
}

// RunAgainIn asks for another pass, at the latest after the delay.
func (p *Pass) RunAgainIn(delay time.Duration) {
	if delay = max(delay, time.Millisecond); p.Again == 0 || delay < p.Again {
		p.Again = delay
	}
}

// watch starts the watches that a target needs, and those of the kinds that the
// status lists. The status can be forged, so it is never more than that hint.
// A kind that the cluster does not serve is no error here.
func (p *Pass) watch(target *desired.Target) (unserved map[schema.GroupVersionKind]error, err error) {
	api, err := p.View.API()
	if err != nil {
		return nil, err
	}
	// Each kind is listed with whether the app can do without it.
	kinds := map[schema.GroupVersionKind]bool{}
	hint := func(kind schema.GroupKind, optional bool) {
		if api.MayServe(kind) && !p.Settings.Config.Resources.Excludes(kind.Group, kind.Kind, p.Cluster.Server) {
			kinds[kind.WithVersion("")] = optional
		}
	}
	for _, o := range target.Objects {
		if o.SetsReplicas {
			hint(resource.Autoscaler, true)
		}
		if isApplied(o) && p.Project.CheckObject(p.Cluster, o.Key) == nil {
			kinds[o.GroupVersionKind()] = false
		}
	}
	for _, key := range p.listedKeys() {
		if p.Project.CheckObject(p.Cluster, key) == nil {
			hint(key.GroupKind(), false)
		}
	}
	unserved = map[schema.GroupVersionKind]error{}
	for kind, optional := range kinds {
		switch problem := p.View.Watch(kind); {
		case problem == nil || (optional && errors.Is(problem, live.ErrForbidden)):
		case errors.Is(problem, live.ErrUnknownKind):
			unserved[kind] = problem
		// The same one of several is chosen each time, so that the status rests.
		case err == nil || problem.Error() < err.Error():
			err = problem
		}
	}
	return unserved, err
}

func (p *Pass) listedKeys() []resource.Key {
	var keys []resource.Key
	for _, r := range p.App.Status.Resources {
		keys = append(keys, resource.Key{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name})
	}
	if state := p.App.Status.OperationState; state != nil && state.SyncResult != nil {
		for i := range state.SyncResult.Resources {
			keys = append(keys, keyOf(&state.SyncResult.Resources[i]))
		}
	}
	return keys
}

// isApplied is false for what is left to someone else, and for hooks that never run, such as a chart's tests.
func isApplied(o *desired.Object) bool { return !o.Skip && (!o.Hook || len(o.Phases) > 0) }

// Declare lists the objects that a target lays claim to, within the project's rules.
func (p *Pass) Declare(target *desired.Target, into *fleet.Render) {
	into.Family, into.Keys = Family(p.App), make([]resource.Key, 0, len(target.Objects))
	for _, o := range target.Objects {
		if o.Hook || o.Skip || p.checkDeclaration(o) != nil {
			continue
		}
		if into.Keys = append(into.Keys, o.Key); into.Family != "" {
			into.Contents = append(into.Contents, o.Unmarked)
		}
	}
}

package engine

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Obstacles answers Decide's questions from memory. The app is woken when an answer about another app may have changed.
func (d Destination) Obstacles() Obstacles { return obstacles{d} }

type obstacles struct{ Destination }

func (o obstacles) Freeze() (string, time.Time) {
	endsAt, err := o.App.Project.CheckFreeze(time.Now())
	if err != nil {
		return err.Error(), endsAt
	}
	return "", endsAt
}

func (o obstacles) Window() (string, time.Time) {
	request := tenancy.SyncRequest{App: o.App.Application, Cluster: o.App.Cluster}
	if state := o.App.Status.OperationState; isUnderWay(state) {
		request.Manual = !state.Operation.InitiatedBy.Automated
		request.StartedAt = state.StartedAt.Time
	} else if o.App.Operation != nil {
		request.Manual = !o.App.Operation.InitiatedBy.Automated
	}
	changesAt, err := o.App.Project.CheckWindows(request, time.Now())
	if err != nil {
		return err.Error(), changesAt
	}
	return "", changesAt
}

func (o obstacles) Dependency() string {
	dependencies := dependenciesOf(o.App.Application)
	if len(dependencies) > 0 {
		// The commit that changed this app may have changed those too.
		o.Fleet.AwaitDelivery()
	}
	return o.Fleet.Readiness.Blocker(o.App.NamespacedName(), dependencies)
}

func dependenciesOf(app *v1alpha1.Application) []types.NamespacedName {
	var names []types.NamespacedName
	for entry := range strings.SplitSeq(app.Annotations[v1alpha1.AnnotationDependsOn], ",") {
		entry = strings.TrimSpace(entry)
		if namespace, name, qualified := strings.Cut(entry, "/"); qualified {
			names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
		} else if entry != "" {
			names = append(names, types.NamespacedName{Namespace: app.Namespace, Name: entry})
		}
	}
	return names
}

func (o obstacles) OwnsObjects() bool { return len(o.App.Owned(o.View)) > 0 }

func (o obstacles) Siblings() (rendered bool, clash string) {
	name := o.App.NamespacedName()
	o.Fleet.AwaitDelivery()
	if o.Fleet.Renders.Awaited(name, false) != "" {
		return false, ""
	}
	sibling, key, found := o.Fleet.Ownership.Clash(name)
	if !found {
		return true, ""
	}
	if o.Fleet.Ownership.AwaitContents(sibling, name) {
		return false, ""
	}
	return true, fmt.Sprintf("it and Application %s declare %s differently: exclude one of the two, or give each its own namespace, cluster or environment",
		o.Fleet.Ownership.Describe(sibling), key)
}

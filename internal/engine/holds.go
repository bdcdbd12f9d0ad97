package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Family is the UID of the AppsSource that found an app, or empty.
func Family(app *v1alpha1.Application) types.UID {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil && owner.Kind == flotilla.KindAppsSource {
		return owner.UID
	}
	return ""
}

// dependencyHold says which of the apps in depends-on a sync must wait for, if any.
func (p *Pass) dependencyHold() string {
	var names []types.NamespacedName
	for entry := range strings.SplitSeq(p.App.Annotations[v1alpha1.AnnotationDependsOn], ",") {
		if namespace, name, qualified := strings.Cut(strings.TrimSpace(entry), "/"); qualified {
			names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
		} else if namespace != "" {
			names = append(names, types.NamespacedName{Namespace: p.App.Namespace, Name: namespace})
		}
	}
	if len(names) > 0 {
		// The commit that changed this app may have changed those too.
		p.Delivered()
	}
	return p.Fleet.Blocker(p.name(), names)
}

func (p *Pass) awaitsDependency() bool {
	hold := p.dependencyHold()
	if hold != "" {
		p.Note(v1alpha1.ConditionSyncBlocked, "the sync waits, because "+hold)
	}
	return hold != ""
}

// holdsFirstSync reports whether a discovered app may be a wrong guess, and notes why if it knows.
func (p *Pass) holdsFirstSync(c *Comparison) bool {
	if Family(p.App) == "" || p.App.Status.OperationState != nil || len(p.owned()) > 0 {
		return false
	}
	isChild := func(i *item) bool { return i.desired != nil && resource.MakesApps(i.GroupKind()) }
	if i := slices.IndexFunc(c.items, isChild); i >= 0 && p.App.Annotations[flotilla.AnnotationGuessed] != "" {
		p.Note(v1alpha1.ConditionSyncBlocked, fmt.Sprintf("it renders %s, and nothing says that it is meant as an app-of-apps: "+
			"name its folder exactly in the AppsSource's include, or set name in a .argocd-app there", c.items[i].Key))
		return true
	}
	// Its siblings must have rendered, or the first of two rivals would see no clash.
	if !(neighbours{p}).Settled(false) {
		return true
	}
	sibling, key, clashes := p.Fleet.Clash(p.name())
	if clashes {
		p.Note(v1alpha1.ConditionSyncBlocked, fmt.Sprintf("it and Application %s declare %s differently: exclude one of the two, or give each its own namespace, cluster or environment",
			p.Fleet.Describe(sibling), key))
	}
	return clashes
}

// windowHold says why the running operation, or with none an automated sync, must wait. The app runs again when that may have changed.
func (p *Pass) windowHold() string {
	request := tenancy.SyncRequest{App: p.App, Cluster: p.Cluster}
	if state := p.Running(); state != nil {
		request.Manual, request.StartedAt = !state.Operation.InitiatedBy.Automated, state.StartedAt.Time
	}
	again, err := p.Project.CheckWindows(request, time.Now())
	if !again.IsZero() {
		p.RunAgainIn(time.Until(again))
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

package operate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Projects holds the AppProjects of one control plane, by name.
type Projects map[string]*v1alpha1.AppProject

// Projects reads those of a control plane.
func (c *Client) Projects(ctx context.Context, namespace string) (Projects, error) {
	list, err := List[v1alpha1.AppProject](ctx, c, v1alpha1.KindAppProject, Selection{Namespace: namespace})
	projects := Projects{}
	for _, project := range list {
		projects[project.Name] = project
	}
	return projects, err
}

// ProjectNames lists the projects in order.
func (p Projects) ProjectNames() []string { return slices.Sorted(maps.Keys(p)) }

// Project implements tenancy.Projects.
func (p Projects) Project(name string) (*v1alpha1.AppProject, bool) {
	project, found := p[name]
	return project, found
}

// FreezeOver describes the freeze of a project, or else of its nearest ancestor that has one. It is empty if there is none.
func (p Projects) FreezeOver(name string, now time.Time) string {
	// No setting bears on a freeze. A project that does not resolve blocks its apps, whether it is frozen or not.
	project, _ := tenancy.Resolve(name, p, &settings.Settings{})
	if project == nil {
		return ""
	}
	if _, frozen := project.CheckFreeze(now); frozen != nil {
		return change.Printable(frozen.Error())
	}
	return ""
}

// Thawed returns the projects as they will be once the named ones are thawed.
func (p Projects) Thawed(names []string) Projects {
	thawed := maps.Clone(p)
	for _, name := range names {
		thawed[name] = p[name].DeepCopy()
		delete(thawed[name].Annotations, v1alpha1.AnnotationFreeze)
	}
	return thawed
}

// Freeze freezes projects in the caller's name. With no duration they stay frozen until they are thawed.
// It returns the freeze, and the projects that it has written.
func (c *Client) Freeze(
	ctx context.Context, namespace string, names []string, reason string, duration time.Duration,
) (v1alpha1.Freeze, []string, error) {
	now := time.Now().UTC()
	freeze := v1alpha1.Freeze{By: c.username(ctx), Reason: reason, Since: now.Truncate(time.Second)}
	if duration > 0 {
		freeze.Until = now.Add(duration).Round(time.Second)
	}
	encoded, err := json.Marshal(freeze)
	if err != nil {
		return freeze, nil, err
	}
	written, err := c.annotateProjects(ctx, namespace, names, new(string(encoded)))
	return freeze, written, err
}

// Thaw ends the projects' own freezes. It returns the projects that it has written.
func (c *Client) Thaw(ctx context.Context, namespace string, names []string) ([]string, error) {
	return c.annotateProjects(ctx, namespace, names, nil)
}

// annotateProjects goes on after one project has failed, since in an incident the others still matter.
func (c *Client) annotateProjects(ctx context.Context, namespace string, names []string, freeze *string) ([]string, error) {
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationFreeze: freeze}
	var written []string
	var errs []error
	for _, name := range names {
		err := c.patch(ctx, v1alpha1.KindAppProject, types.NamespacedName{Namespace: namespace, Name: name}, patch)
		if err != nil {
			errs = append(errs, fmt.Errorf("project %s: %w", name, err))
			continue
		}
		written = append(written, name)
	}
	return written, errors.Join(errs...)
}

// Waiting is what automation will do to an app, or to a parent's children, once nothing holds it back.
type Waiting struct {
	Kind   string
	Name   types.NamespacedName
	Action string
}

// WaitingAmong lists the apps that have something to sync, and their parents that have children to delete.
func (c *Client) WaitingAmong(ctx context.Context, apps []*v1alpha1.Application, s Selection) ([]Waiting, error) {
	var waiting []Waiting
	parents := sets.New[types.UID]()
	for _, app := range apps {
		parents.Insert(newEntry(v1alpha1.KindApplication, app).parentUID)
		if action := pendingAction(app); action != "" {
			waiting = append(waiting, Waiting{v1alpha1.KindApplication, client.ObjectKeyFromObject(app), action})
		}
	}

	noteCondition := func(kind string, parent client.Object, conditionType, reason, message string) {
		if parents.Has(parent.GetUID()) && conditionType == v1alpha1.ConditionDeletionHeld && reason == guard.Frozen {
			waiting = append(waiting, Waiting{kind, client.ObjectKeyFromObject(parent), "it deletes children. Until then, " + change.Printable(message)})
		}
	}
	applicationSets, err := List[v1alpha1.ApplicationSet](ctx, c, v1alpha1.KindApplicationSet, s)
	if err != nil {
		return waiting, err
	}
	for _, set := range applicationSets {
		for _, condition := range set.Status.Conditions {
			noteCondition(v1alpha1.KindApplicationSet, set, condition.Type, condition.Reason, condition.Message)
		}
	}
	sources, err := List[flotilla.AppsSource](ctx, c, flotilla.KindAppsSource, s)
	for _, source := range sources {
		for _, condition := range source.Status.Conditions {
			noteCondition(flotilla.KindAppsSource, source, condition.Type, condition.Reason, condition.Message)
		}
	}
	return waiting, err
}

func pendingAction(app *v1alpha1.Application) string {
	switch {
	case app.DeletionTimestamp != nil:
		return "its objects are deleted"
	case v1alpha1.IsPaused(app):
		return ""
	case app.Operation != nil:
		return "its sync goes on"
	case app.Spec.Automated() != nil && app.Status.Sync.Status == v1alpha1.SyncStatusOutOfSync:
		return "it is synced to " + Revision(app) + ": " + change.Printable(describeDifference(app))
	}
	return ""
}

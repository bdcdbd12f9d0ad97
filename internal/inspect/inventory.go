package inspect

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/forecast"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// inventory is the Applications, sets and sources of an installation.
type inventory struct {
	apps    []*v1alpha1.Application
	sets    []*v1alpha1.ApplicationSet
	sources []*flotilla.AppsSource
}

// read adds those of one namespace, or with none, of all. It keeps what it could read before an error.
func (i *inventory) read(ctx context.Context, client *operate.Client, namespace string) error {
	selection := operate.Selection{Namespace: namespace}
	apps, err := operate.List[v1alpha1.Application](ctx, client, v1alpha1.KindApplication, selection)
	if err != nil {
		return err
	}
	i.apps = append(i.apps, apps...)

	sets, err := operate.List[v1alpha1.ApplicationSet](ctx, client, v1alpha1.KindApplicationSet, selection)
	if err != nil {
		return err
	}
	i.sets = append(i.sets, sets...)

	sources, err := operate.List[flotilla.AppsSource](ctx, client, flotilla.KindAppsSource, selection)
	if err != nil {
		return err
	}
	i.sources = append(i.sources, sources...)
	return nil
}

// learnLineage builds what controlplane.Plane.Lineage builds for the controller.
func (s *session) learnLineage(all *inventory) {
	for _, app := range all.apps {
		s.lineage.AddApplication(app)
	}
	for _, set := range all.sets {
		s.lineage.AddParent(resource.Set, set, rulesOf(set).Policy)
	}
	for _, source := range all.sources {
		s.lineage.AddParent(resource.AppsSource, source, v1alpha1.PolicySync)
	}
}

// rulesOf is controlplane.Plane.Describe, for a controller with the default flags.
func rulesOf(set *v1alpha1.ApplicationSet) children.Parent {
	rules := children.Parent{
		Reference:   *metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplicationSet)),
		Namespace:   set.Namespace,
		Annotations: set.Annotations,
		Policy:      v1alpha1.PolicySync,
		SetName:     func(types.UID) string { return "" },
	}
	rules.Follow(&set.Spec, true)
	for _, condition := range set.Status.Conditions {
		if condition.Type == v1alpha1.ConditionDeletionHeld {
			rules.ShownHolds = append(rules.ShownHolds, condition.Message)
		}
	}
	return rules
}

// withDescendants puts after each Application, set or source that may be deleted all that would go with it.
func (s *session) withDescendants(items []change.Item) []change.Item {
	var complete []change.Item
	for _, item := range items {
		complete = append(complete, item)
		if !mayDelete(item) {
			continue
		}
		key := item.Key()
		for _, descendant := range s.lineage.Descendants(key).Items {
			complete = append(complete, change.New(forecast.KeyOfItem(descendant), item.Action, descendant.Reason))
		}
	}
	return complete
}

func mayDelete(item change.Item) bool {
	return item.Action == change.Deleted || item.Action == change.Held
}

func keyOfApp(app *v1alpha1.Application) resource.Key {
	return resource.NewKey(resource.Application, app.Namespace, app.Name)
}

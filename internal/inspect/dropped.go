package inspect

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// IsDropped generates the children of a set or a source, and reports whether it would delete this one.
func IsDropped(ctx context.Context, client *operate.Client, parent operate.Node, child *v1alpha1.Application, options Options) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config, err := readConfiguration(ctx, client, options.ControlPlane)
	if err != nil {
		return false, err
	}
	if options.OnBehalf {
		if err := checkServed(ctx, client, parent.Namespace, options.ControlPlane, config); err != nil {
			return false, err
		}
	}
	s := newSession(ctx, client, options, config)
	defer s.close()

	var generated *desired.Children
	if parent.Kind == flotilla.KindAppsSource {
		source, err := operate.Get[flotilla.AppsSource](ctx, client, parent.Kind, parent.NamespacedName())
		if err != nil {
			return false, err
		}
		existing, err := childrenOf(ctx, client, source)
		if err != nil {
			return false, err
		}
		generated, _ = desired.Discover(ctx, source, s.world, existing)
	} else {
		set, err := operate.Get[v1alpha1.ApplicationSet](ctx, client, parent.Kind, parent.NamespacedName())
		if err != nil {
			return false, err
		}
		if rules := rulesOf(set); !rules.MayDelete() {
			return false, nil
		}
		generated = desired.Generate(ctx, set, s.world)
	}
	if slices.ContainsFunc(generated.Applications, func(app *v1alpha1.Application) bool { return app.Name == child.Name }) {
		return false, nil
	}
	if len(generated.Failures) > 0 {
		return false, generated.Failures[0].Err
	}
	return true, nil
}

// childrenOf gives what a scan needs so that the apps that exist keep their names.
func childrenOf(ctx context.Context, client *operate.Client, source *flotilla.AppsSource) (discovery.Existing, error) {
	apps, err := operate.List[v1alpha1.Application](ctx, client, v1alpha1.KindApplication, operate.Selection{Namespace: source.Namespace})
	byName := map[string]*v1alpha1.Application{}
	existing := discovery.Existing{Named: func(name string) *v1alpha1.Application { return byName[name] }}
	for _, app := range apps {
		byName[app.Name] = app
		if metav1.IsControlledBy(app, source) {
			existing.Children = append(existing.Children, app)
		}
	}
	return existing, err
}

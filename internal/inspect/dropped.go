package inspect

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// Generation is what a set or a source generates now. Its zero value drops no child.
type Generation struct {
	// names is nil for a parent that deletes no child.
	names sets.Set[string]
	// failure is that of a part of the parent, which may have generated more.
	failure error
}

// Drops reports whether the parent would delete a child.
func (g Generation) Drops(child string) (bool, error) {
	if g.names == nil || g.names.Has(child) {
		return false, nil
	}
	return g.failure == nil, g.failure
}

// Generate asks a set or a source for its children, as the controller does.
func Generate(ctx context.Context, client *operate.Client, parent operate.Node, options Options) (Generation, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config, err := readConfiguration(ctx, client, options.ControlPlane)
	if err != nil {
		return Generation{}, err
	}
	if options.OnBehalf {
		if err := checkServed(ctx, client, parent.Namespace, options.ControlPlane, config); err != nil {
			return Generation{}, err
		}
	}
	s := newSession(ctx, client, options, config)
	defer s.close()

	var generated *desired.Children
	if parent.Kind == flotilla.KindAppsSource {
		source, err := operate.Get[flotilla.AppsSource](ctx, client, parent.Kind, parent.NamespacedName())
		if err != nil {
			return Generation{}, err
		}
		existing, err := childrenOf(ctx, client, source)
		if err != nil {
			return Generation{}, err
		}
		generated, _ = desired.Discover(ctx, source, s.world, existing)
	} else {
		set, err := operate.Get[v1alpha1.ApplicationSet](ctx, client, parent.Kind, parent.NamespacedName())
		if err != nil {
			return Generation{}, err
		}
		if KeepsChildren(set) {
			return Generation{}, nil
		}
		generated = desired.Generate(ctx, set, s.world)
	}

	generation := Generation{names: sets.New[string]()}
	for _, app := range generated.Applications {
		generation.names.Insert(app.Name)
	}
	if len(generated.Failures) > 0 {
		generation.failure = generated.Failures[0].Err
	}
	return generation, nil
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

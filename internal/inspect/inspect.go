// Package inspect runs the controller's comparison with a person's own access, and writes nothing.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// clusterPatience bounds the wait for one app's cluster.
const clusterPatience = 2 * time.Minute

// Options says where to read.
type Options struct {
	ControlPlane string
	// Folders stand in for repositories, by URL.
	Folders map[string]*source.Snapshot
	Fetch   source.Limits
	Render  manifests.Limits
	Git     desired.GitOptions
}

// session is one reading of the control plane. Its watches end with its context.
type session struct {
	client   *operate.Client
	world    desired.World
	projects projects
	renderer *manifests.Renderer
	clusters *live.Clusters
	fleet    *fleet.Fleet
	lineage  *children.Lineage
	// whole says that every app is looked at, rather than one.
	whole    bool
	warnings []string
}

type projects map[string]*v1alpha1.AppProject

func (p projects) ProjectNames() []string { return slices.Sorted(maps.Keys(p)) }

func (p projects) Project(name string) (*v1alpha1.AppProject, bool) { return p[name], p[name] != nil }

func open(ctx context.Context, client *operate.Client, options Options, whole bool) (*session, error) {
	s, core := &session{client: client, whole: whole, projects: projects{v1alpha1.DefaultProject: tenancy.Default(options.ControlPlane)}}, client.Core.CoreV1()
	configMaps, errConfigMaps := core.ConfigMaps(options.ControlPlane).List(ctx, metav1.ListOptions{})
	secrets, errSecrets := core.Secrets(options.ControlPlane).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelSecretType})
	found, errProjects := operate.List[v1alpha1.AppProject](ctx, client, v1alpha1.KindAppProject, operate.Selection{Namespace: options.ControlPlane})
	for _, err := range []error{errConfigMaps, errSecrets, errProjects} {
		if err != nil && (whole || !apierrors.IsForbidden(err)) {
			return nil, err
		}
	}
	if errConfigMaps != nil {
		configMaps, s.warnings = &corev1.ConfigMapList{}, append(s.warnings, "you may not read argocd-cm, so default settings are taken")
	}
	if errSecrets != nil {
		secrets = &corev1.SecretList{}
	}
	for _, project := range found {
		s.projects[project.Name] = project
	}
	if errProjects != nil {
		s.projects = nil
	}
	current := settings.New(options.ControlPlane, configMaps.Items, secrets.Items)
	now := func() *settings.Settings { return current }
	sources := source.WithFolders(options.Folders, source.NewHub(ctx, source.Options{Settings: now, Limits: options.Fetch, Interactive: true}))
	s.world = desired.World{Settings: current, Sources: sources, Projects: s.projects, Git: options.Git, Services: scm.NewCache(ctx, scm.Options{Objects: s})}
	ignore := func(types.NamespacedName) {}
	s.renderer, s.clusters = manifests.NewRenderer(sources, options.Render), live.NewClusters(ctx, live.Options{Local: client.Config, Wake: ignore})
	s.fleet = fleet.New(fleet.Options{Settings: now, Sources: sources, Serves: func(string) bool { return true }, WakeApp: ignore, WakeParent: func(fleet.Parent) {}, Delivered: func() {}})
	s.lineage = children.NewLineage(current)
	return s, nil
}

// Secret implements scm.Objects.
func (s *session) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return s.client.Core.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
}

// ConfigMap implements scm.Objects.
func (s *session) ConfigMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	configMap, err := s.client.Core.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return configMap.Data, nil
}

// Diff gives what a sync of one app would change, or nothing.
func Diff(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) (items []change.Item, warnings []string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := open(ctx, client, options, false)
	if err != nil {
		return nil, nil, err
	}
	defer s.renderer.Close()
	if s.projects == nil {
		// The controller enforces the project that the caller cannot read.
		stand := tenancy.Default(options.ControlPlane)
		stand.Name, stand.Spec.SourceNamespaces = app.Spec.ProjectName(), []string{"*"}
		s.projects = projects{stand.Name: stand}
	}
	look := &look{session: s, App: app.DeepCopy()}
	if err := look.render(ctx); err != nil {
		return nil, s.warnings, err
	}
	items, err = look.changes(ctx)
	return items, s.warnings, err
}

// look is a pass over one app that stops short of writing.
type look struct {
	App         *v1alpha1.Application
	session     *session
	destination engine.Destination
	target      *desired.Target
}

func (l *look) render(ctx context.Context) (err error) {
	s := l.session
	ticket, outcome := s.fleet.Begin(l.App), fleet.Render{}
	defer func() {
		outcome.Err = err
		s.fleet.Rendered(ctx, ticket, l.App, outcome)
	}()
	app, err := admission.Admit(l.App, s.world.Settings, s.projects)
	if err != nil {
		return err
	}
	view, err := s.clusters.View(app.NamespacedName(), app.Instance(), l.watched(app.Cluster), app.Settings, nil)
	if err != nil {
		return err
	}
	view.Begin("")
	l.destination = engine.Destination{App: app, View: view, Fleet: s.fleet, Lineage: func() *children.Lineage { return s.lineage }}
	return patiently(ctx, func() error {
		rendered := engine.Render(ctx, s.renderer, l.destination, l.destination.Request(), engine.Rendered{})
		outcome.Reads = rendered.Result.Reads
		if rendered.Err != nil {
			return rendered.Err
		}
		l.target = rendered.Target
		outcome.Declared = l.destination.Declared(l.target)
		return nil
	})
}

// watched narrows one app's cluster to its own namespaces, which may be all that the caller can list.
func (l *look) watched(cluster settings.Cluster) settings.Cluster {
	namespaces := []string{l.App.Spec.Destination.Namespace}
	for _, r := range l.App.Status.Resources {
		namespaces = append(namespaces, r.Namespace)
	}
	slices.Sort(namespaces)
	if namespaces = slices.DeleteFunc(slices.Compact(namespaces), func(name string) bool { return name == "" }); !l.session.whole && len(cluster.Namespaces) == 0 {
		cluster.Namespaces, cluster.ClusterResources = namespaces, true
	}
	return cluster
}

func (l *look) changes(ctx context.Context) ([]change.Item, error) {
	item := change.New(resource.NewKey(resource.Application, l.App.Namespace, l.App.Name), change.Changed, "")
	err := patiently(ctx, func() error {
		comparison, err := engine.CompareWithCluster(ctx, l.destination, l.target, &engine.DryRuns{})
		if err != nil {
			return err
		}
		if item.Objects, err = engine.Changes(ctx, l.destination, comparison); err != nil {
			return err
		}
		return comparison.Refusal()
	})
	if err != nil {
		return nil, errors.New(l.target.Redactor.Text(err.Error()))
	}
	if len(item.Objects) == 0 {
		return nil, nil
	}
	return []change.Item{item}, nil
}

// patiently tries again while the cluster's watches fill.
func patiently(ctx context.Context, try func() error) (last error) {
	deadline := time.Now().Add(clusterPatience)
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		if last = try(); !errors.Is(last, live.ErrPending) {
			return true, last
		}
		if time.Now().After(deadline) {
			return true, fmt.Errorf("its cluster did not answer within %s", clusterPatience)
		}
		return false, nil
	})
}

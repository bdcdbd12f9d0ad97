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
	s.fleet = fleet.New(fleet.Options{Settings: now, Sources: sources, Serves: func(string) bool { return true }, WakeApp: ignore, WakeSet: ignore})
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
	look := &look{session: s, Pass: engine.Pass{App: app.DeepCopy()}}
	if err := look.render(ctx); err != nil {
		return nil, s.warnings, err
	}
	items, err = look.changes(ctx)
	return items, s.warnings, err
}

// look is a pass over one app that stops short of writing.
type look struct {
	engine.Pass
	session *session
	target  *desired.Target
}

func (l *look) render(ctx context.Context) (err error) {
	s := l.session
	l.Memory, l.Settings, l.Fleet, l.Delivered = &engine.Memory{}, s.world.Settings, s.fleet, func() {}
	ticket, outcome := l.Fleet.Begin(l.App), fleet.Render{}
	defer func() {
		outcome.Err = err
		l.Fleet.Rendered(ctx, ticket, l.App, outcome)
	}()
	if l.Project, l.Cluster, err = desired.Admit(l.App, l.Settings, s.projects); err != nil {
		return err
	}
	instance := l.App.InstanceName(l.Settings.Namespace)
	if l.View, err = s.clusters.View(children.NameOf(l.App), instance, l.watched(), l.Settings, nil); err != nil {
		return err
	}
	l.View.Begin("")
	return patiently(ctx, func() error {
		api, err := l.View.API()
		if err != nil {
			return err
		}
		result, _ := s.renderer.Render(ctx, desired.Request(l.App, l.Settings, l.Project, l.ForCharts()), nil)
		if result.Err != nil {
			return result.Err
		}
		l.target, err = desired.NewTarget(result, desired.Placement{
			Instance: instance, Namespace: l.App.Spec.Destination.Namespace, Server: l.Cluster.Server, Config: &l.Settings.Config, Scope: api.Scope, ConfinedTo: l.Project.Boundary(),
		})
		if outcome.Cluster, outcome.Reads = l.Cluster.Server, result.Reads; err == nil {
			l.Declare(l.target, &outcome)
		}
		return err
	})
}

// watched narrows one app's cluster to its own namespaces, which may be all that the caller can list.
func (l *look) watched() settings.Cluster {
	cluster, namespaces := l.Cluster, []string{l.App.Spec.Destination.Namespace}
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
		comparison, err := l.Compare(ctx, l.target)
		if err != nil {
			return err
		}
		if item.Objects, err = l.Changes(ctx, comparison); err != nil {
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

// Package inspect runs the controller's comparison for a person, and reads an app's live objects.
// All that it writes is a resource action that a person asks for.
package inspect

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Options says where to read.
type Options struct {
	ControlPlane string
	// Folders stand in for repositories, by URL.
	Folders map[string]*source.Snapshot
	Fetch   source.Limits
	Render  manifests.Limits
	Git     generators.GitOptions
	// HealthScripts are those of --health-checks.
	HealthScripts map[string]settings.HealthScript
	// OnBehalf says that the client's rights are a server's, and not those of the person who will see the result.
	// Only what provably belongs to the app is then shown.
	OnBehalf bool
	// InCluster is what the live objects may hold from encrypted files of other revisions than the one that is rendered.
	InCluster []Decrypted
}

// session has the controller's services for the length of one command. Its watches end with its context.
type session struct {
	world    desired.World
	renderer *manifests.Renderer
	clusters *live.Clusters
	fleet    *fleet.Fleet
	// lineage is empty until learnLineage is called.
	lineage  *children.Lineage
	onBehalf bool
}

func newSession(ctx context.Context, client *operate.Client, options Options, config *configuration) *session {
	current := settings.New(options.ControlPlane, config.configMaps, config.secrets)
	currentSettings := func() *settings.Settings { return current }
	hub := source.NewHub(ctx, source.Options{Settings: currentSettings, Limits: options.Fetch, Interactive: true})
	sources := source.WithFolders(options.Folders, hub)
	wakeNobody := func(types.NamespacedName) {}

	return &session{
		world: desired.World{
			Settings: current,
			Sources:  sources,
			Projects: config.projects,
			Git:      options.Git,
			Services: scm.NewCache(ctx, scm.Options{Objects: clusterObjects{client}}),
		},
		renderer: manifests.NewRenderer(sources, options.Render),
		clusters: live.NewClusters(ctx, live.Options{Local: client.Config, HealthScripts: options.HealthScripts, Wake: wakeNobody}),
		fleet: fleet.New(fleet.Options{
			Settings:      currentSettings,
			Sources:       sources,
			Serves:        func(string) bool { return true },
			WakeApp:       wakeNobody,
			WakeParent:    func(fleet.Parent) {},
			AwaitDelivery: func() {},
		}),
		lineage:  children.NewLineage(current),
		onBehalf: options.OnBehalf,
	}
}

func (s *session) close() { s.renderer.Close() }

// configuration is what the caller could read of the control plane's settings.
type configuration struct {
	configMaps []corev1.ConfigMap
	secrets    []corev1.Secret
	projects   operate.Projects
	// These are set for the lists that the caller may not read.
	configMapsDenied, secretsDenied, projectsDenied error
}

func readConfiguration(ctx context.Context, client *operate.Client, controlPlane string) (*configuration, error) {
	config := &configuration{projects: operate.Projects{v1alpha1.DefaultProject: tenancy.Default(controlPlane)}}

	configMaps, err := client.Core.CoreV1().ConfigMaps(controlPlane).List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsForbidden(err):
		config.configMapsDenied = err
	case err != nil:
		return nil, err
	default:
		config.configMaps = configMaps.Items
	}

	// A selector has no "or", so the second leaves out what the first has found.
	for _, selector := range []string{v1alpha1.LabelSecretType, v1alpha1.LabelSOPSProject + ",!" + v1alpha1.LabelSecretType} {
		secrets, err := client.Core.CoreV1().Secrets(controlPlane).List(ctx, metav1.ListOptions{LabelSelector: selector})
		switch {
		case apierrors.IsForbidden(err):
			config.secretsDenied = err
		case err != nil:
			return nil, err
		default:
			config.secrets = append(config.secrets, secrets.Items...)
		}
	}

	found, err := operate.List[v1alpha1.AppProject](ctx, client, v1alpha1.KindAppProject, operate.Selection{Namespace: controlPlane})
	switch {
	case apierrors.IsForbidden(err):
		config.projectsDenied = err
	case err != nil:
		return nil, err
	}
	for _, project := range found {
		config.projects[project.Name] = project
	}
	return config, nil
}

// clusterObjects implements scm.Objects.
type clusterObjects struct{ client *operate.Client }

func (o clusterObjects) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return o.client.Core.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
}

func (o clusterObjects) ConfigMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	configMap, err := o.client.Core.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return configMap.Data, nil
}

func (o clusterObjects) List(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) ([]unstructured.Unstructured, error) {
	anyKind, err := dynamic.NewForConfig(o.client.Config)
	if err != nil {
		return nil, err
	}
	list, err := anyKind.Resource(resource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

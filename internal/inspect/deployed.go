package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// errNotTheApps marks an object that an app's status lists, and that lacks the app's marker.
var errNotTheApps = errors.New("it exists, and does not belong to this app")

// Deployed reads the live objects of one app.
//
// Whoever can edit an Application can write any object into its status. So an object counts only if the app's project
// permits it, and it carries the app's marker in the cluster.
type Deployed struct {
	app     *v1alpha1.Application
	config  *rest.Config
	cluster *Cluster
	// admitted is nil for a person who reads with their own rights, and so gains nothing from a forged status.
	admitted *admission.App
}

// OpenDeployed connects to an app's cluster.
func OpenDeployed(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) (*Deployed, error) {
	d := &Deployed{app: app}
	var err error
	if options.OnBehalf {
		d.admitted, err = admitOnBehalf(ctx, client, app, options.ControlPlane)
		if err != nil {
			return nil, err
		}
		d.config, err = configOf(client, d.admitted.Cluster)
	} else {
		d.config, err = DestinationConfig(ctx, client, app, options.ControlPlane)
	}
	if err != nil {
		return nil, err
	}
	d.cluster, err = Connect(d.config)
	return d, err
}

// DeployedIn is OpenDeployed for a person who has connected to the app's cluster with their own rights.
func DeployedIn(cluster *Cluster, app *v1alpha1.Application) *Deployed {
	return &Deployed{app: app, cluster: cluster}
}

func admitOnBehalf(ctx context.Context, client *operate.Client, app *v1alpha1.Application, controlPlane string) (*admission.App, error) {
	config, err := readConfiguration(ctx, client, controlPlane)
	if err != nil {
		return nil, err
	}
	if err := checkServed(ctx, client, app.Namespace, controlPlane, config); err != nil {
		return nil, err
	}
	// A pin that cannot be read moves nothing.
	running, _ := promotion.Running(app)
	return admission.Admit(running, settings.New(controlPlane, config.configMaps, config.secrets), config.projects)
}

func configOf(caller *operate.Client, cluster settings.Cluster) (*rest.Config, error) {
	switch {
	case cluster.Server == v1alpha1.InClusterServer:
		return caller.Config, nil
	case cluster.Err != nil:
		return nil, cluster.Err
	}
	return live.RemoteConfig(cluster.Server, cluster.Config)
}

// As connects to the app's cluster with a person's rights. With no name, those are the rights that it was opened with.
func (d *Deployed) As(ctx context.Context, person rest.ImpersonationConfig) (*Cluster, error) {
	if person.UserName == "" {
		return d.cluster, nil
	}
	return impersonating(ctx, d.config, person)
}

// CheckObject objects to what the app's project does not permit.
func (d *Deployed) CheckObject(key resource.Key) error {
	if d.admitted == nil {
		return nil
	}
	if d.admitted.Excludes(key) {
		return fmt.Errorf("argocd-cm excludes the kind %s", key.Kind)
	}
	return d.admitted.CheckObject(key)
}

// read returns nil for an object that does not exist.
func (d *Deployed) read(ctx context.Context, listed v1alpha1.ResourceStatus) (*unstructured.Unstructured, error) {
	key := resource.ListedKey(listed)
	if err := d.CheckObject(key); err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: listed.Group, Version: listed.Version, Kind: listed.Kind})
	err := d.cluster.objects.Get(ctx, types.NamespacedName{Namespace: listed.Namespace, Name: listed.Name}, object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The client finds a kind by its name in lower case too, and ignores a namespace for a cluster-scoped one.
	// The project was asked about the key as it was listed, so the object must be that very one.
	if keyOfLive(object) != key || !d.owns(object) {
		return nil, errNotTheApps
	}
	return object, nil
}

func (d *Deployed) owns(object *unstructured.Unstructured) bool {
	key := keyOfLive(object)
	// A CRD gets no marker, and the API server publishes its schema to everyone.
	if d.admitted == nil || key.GroupKind() == resource.CRD {
		return true
	}
	marker := resource.ReadMarker(d.admitted.Settings.Config.Tracking, key, object.GetLabels(), object.GetAnnotations())
	return marker.Owner() == d.admitted.Instance()
}

// listed has the objects of the app's status, and then the hooks of its last sync that have been deleted since.
func (d *Deployed) listed() []v1alpha1.ResourceStatus {
	// A hook with a generateName has no name until it runs.
	all := slices.DeleteFunc(slices.Clone(d.app.Status.Resources), func(object v1alpha1.ResourceStatus) bool { return object.Name == "" })
	for _, hook := range hookResults(d.app) {
		entry := v1alpha1.ResourceStatus{Group: hook.Group, Version: hook.Version, Kind: hook.Kind, Namespace: hook.Namespace, Name: hook.Name, Hook: true}
		key := resource.ListedKey(entry)
		isSame := func(other v1alpha1.ResourceStatus) bool { return resource.ListedKey(other) == key }
		if !slices.ContainsFunc(all, isSame) {
			all = append(all, entry)
		}
	}
	return all
}

func hookResults(app *v1alpha1.Application) []v1alpha1.ResourceResult {
	state := app.Status.OperationState
	if state == nil || state.SyncResult == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(state.SyncResult.Resources), func(result v1alpha1.ResourceResult) bool {
		return result.HookType == "" || result.Name == ""
	})
}

func keyOfLive(object *unstructured.Unstructured) resource.Key {
	return resource.NewKey(object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName())
}

// Package admission is the first stage of an Application's reconcile. It finds the
// app's project and cluster, and then answers what the project lets the app do.
// It does no I/O.
package admission

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// App is an Application that its project has admitted.
type App struct {
	// Application is the reconcile's own copy. Later stages change its status, operation and metadata.
	*v1alpha1.Application
	Project  *tenancy.Project
	Cluster  settings.Cluster
	Settings *settings.Settings
}

// Admit decides whether an Application may be rendered and deployed.
func Admit(app *v1alpha1.Application, current *settings.Settings, projects tenancy.Projects) (*App, error) {
	project, cluster, err := desired.Admit(app, current, projects)
	if err != nil {
		return nil, err
	}
	return &App{Application: app, Project: project, Cluster: cluster, Settings: current}, nil
}

// AdmitDeletion is Admit for an Application that is being deleted. Its sources and
// its destination may no longer be permitted, so each object is checked as it goes.
func AdmitDeletion(app *v1alpha1.Application, current *settings.Settings, projects tenancy.Projects) (*App, error) {
	project, err := desired.AdmitDeletion(app, current, projects)
	if err != nil {
		return nil, err
	}
	cluster, err := current.Cluster(app.Spec.Destination)
	if err != nil {
		return nil, err
	}
	return &App{Application: app, Project: project, Cluster: cluster, Settings: current}, nil
}

// NamespacedName identifies the app.
func (a *App) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Namespace: a.Namespace, Name: a.Name}
}

// Instance is the name by which markers know the app.
func (a *App) Instance() string { return a.InstanceName(a.Settings.Namespace) }

// InstanceOf is the name by which markers know another app.
func (a *App) InstanceOf(name types.NamespacedName) string {
	var other v1alpha1.Application
	other.Namespace = name.Namespace
	other.Name = name.Name
	return other.InstanceName(a.Settings.Namespace)
}

// SyncOptions are those of the app's syncPolicy.
func (a *App) SyncOptions() resource.Options { return resource.OptionsOf(a.Application) }

// IsSelf reports whether an object is the Application itself, as it is for an app that manages itself.
func (a *App) IsSelf(key resource.Key) bool {
	return key == resource.NewKey(resource.Application, a.Namespace, a.Name) && a.Cluster.Server == v1alpha1.InClusterServer
}

// Excludes reports whether argocd-cm keeps Flotilla away from an object's kind.
func (a *App) Excludes(key resource.Key) bool {
	return a.Settings.Config.Resources.Excludes(key.Group, key.Kind, a.Cluster.Server)
}

// Owned lists the live objects that are marked as the app's, less those of excluded kinds.
func (a *App) Owned(view *live.View) []*live.Object {
	return slices.DeleteFunc(view.Owned(a.Instance()), func(object *live.Object) bool { return a.Excludes(object.Key) })
}

// IsConfined reports whether an object lies in the control plane, and the app's project is confined.
func (a *App) IsConfined(key resource.Key) bool {
	return a.Project.InControlPlane(key) && a.Project.Boundary() != ""
}

// CheckObject objects to a kind or a namespace that the project does not permit.
func (a *App) CheckObject(key resource.Key) error { return a.Project.CheckObject(a.Cluster, key) }

// CheckDeclaration is the part of CheckWrite that needs no cluster.
func (a *App) CheckDeclaration(object *desired.Object) error {
	if object.Hook && a.IsConfined(object.Key) {
		return fmt.Errorf("the hook %s is not permitted in project %q, which is confined: hooks cannot run in the control plane",
			object.Key, a.Project.Boundary())
	}
	if err := a.CheckObject(object.Key); err != nil {
		return err
	}
	return a.Project.CheckDescendant(object.Key, object.Projects)
}

// CheckWrite comes before every apply and every hook.
func (a *App) CheckWrite(object *desired.Object, view *live.View) error {
	if err := a.CheckDeclaration(object); err != nil {
		return err
	}
	if !a.IsConfined(object.Key) {
		return nil
	}
	existing := view.Get(object.Key)
	if existing == nil {
		return nil
	}
	return a.CheckLive(existing)
}

// CheckLive comes before every deletion, and before every write to an object that exists.
func (a *App) CheckLive(object *live.Object) error {
	if err := a.CheckObject(object.Key); err != nil {
		return err
	}
	if !a.IsConfined(object.Key) || a.Project.Encloses(object.ConfinedTo) {
		return nil
	}
	// A marker counts only for an app that an admin named, because a tenant could reuse the name of a deleted one.
	namedByAdmin := a.Annotations[v1alpha1.AnnotationConfinedTo] == "" && a.Namespace == a.Settings.Namespace
	if namedByAdmin && object.Marker.Owner() == a.Instance() {
		return nil
	}
	return fmt.Errorf("%s already exists, and adopting it is not permitted in project %q, which is confined: choose another name",
		object.Key, a.Project.Boundary())
}

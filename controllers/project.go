package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

func (in *installation) addProjectController(mgr manager.Manager) error {
	in.projects = &wakeups{ready: in.leading}
	return newController(mgr, "appproject", in.projects).
		For(&v1alpha1.AppProject{}).
		Complete(timed("appproject", reconcile.Func(in.reconcileProject)))
}

// reconcileProject lets a deleted project go once no Application needs it, as its own or as an ancestor.
func (in *installation) reconcileProject(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	project, found := in.plane.Project(request.Name)
	if !found || project.DeletionTimestamp == nil || in.options.GenerateOnly {
		return reconcile.Result{}, nil
	}
	needsIt := func(app *v1alpha1.Application) bool {
		resolved, err := tenancy.Resolve(app.Spec.ProjectName(), in.plane, in.plane.Settings())
		if err != nil {
			return app.Spec.ProjectName() == project.Name
		}
		// An app that is not admitted could otherwise hold anyone's project.
		return resolved.Within(project.Name) && resolved.CheckTenant(app) == nil
	}
	if slices.ContainsFunc(in.plane.Apps(), needsIt) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, controlplane.DropFinalizers(ctx, in.client, project, v1alpha1.FinalizerResources)
}

func (in *installation) wakeDeletedProjects() {
	for _, project := range in.plane.Projects() {
		if project.DeletionTimestamp != nil {
			in.projects.wake(client.ObjectKeyFromObject(&project))
		}
	}
}

// wakeSourceOf runs the source that made a project, if one did. It may have to mend the project, or be free to delete it.
func (in *installation) wakeSourceOf(project client.Object) {
	if source, found := controlplane.SourceOf(project); found {
		in.wakeParent(source)
	}
}

func (in *installation) wakeSourceOfProjectNamed(name string) {
	if project, found := in.plane.Project(name); found {
		in.wakeSourceOf(project)
	}
}

// projectChanged wakes the apps and the parents whose rights may have changed.
func (in *installation) projectChanged(ctx context.Context, before, after client.Object) {
	for _, project := range []client.Object{before, after} {
		if project != nil {
			in.wakeSourceOf(project)
			in.wakeSourceOfProjectNamed(strings.TrimSpace(project.GetAnnotations()[v1alpha1.AnnotationParent]))
		}
	}

	name := cmp.Or(after, before).GetName()
	current := in.plane.Settings()
	isGlobal := slices.ContainsFunc(current.Config.GlobalProjects, func(global settings.GlobalProject) bool { return global.ProjectName == name })
	affected := map[string]bool{}
	in.wakeAffectedParents(ctx)
	in.wakeApps(func(app *v1alpha1.Application) bool {
		own := app.Spec.ProjectName()
		if _, known := affected[own]; !known {
			resolved, err := tenancy.Resolve(own, in.plane, current)
			// A confined app is also checked against the projects that its manifests name.
			affected[own] = isGlobal || err != nil || resolved.Within(name) || resolved.Boundary() != ""
		}
		// Its parent may be holding its deletion for a freeze or a window.
		parent, hasParent := in.plane.ParentOf(app)
		if affected[own] && hasParent {
			in.wakeParent(parent)
		}
		return affected[own]
	})
}

// ensureDefaultProject acts at start-up alone. A project that an admin deletes must not come straight back, permitting everything.
func (in *installation) ensureDefaultProject(ctx context.Context) {
	var lastFailure string
	exists := func(ctx context.Context) (bool, error) { //nolint:unparam // The signature is that of a wait condition.
		if _, found := in.plane.Project(v1alpha1.DefaultProject); found {
			return true, nil
		}
		err := in.client.Create(ctx, tenancy.Default(in.options.Namespace))
		if err == nil {
			in.options.Log.Info("Created", "object", "AppProject "+in.options.Namespace+"/default", "cause", "there was none at start-up")
		} else if client.IgnoreAlreadyExists(err) != nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			in.options.Log.Error("Cannot create the default project, and will keep trying", "cause", lastFailure)
		}
		return false, nil
	}
	// The wait spares the first reconciles a missing project, which would fail a sync that someone has asked for.
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 5*time.Second, true, exists) != nil {
		go func() { _ = wait.PollUntilContextCancel(ctx, time.Second, false, exists) }() // It fails only at shutdown.
	}
}

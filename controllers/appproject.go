package controllers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// releaseProject lets a deleted project go once no Application needs it, as its own or as an ancestor.
func (in *instance) releaseProject(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
	project := in.plane.projects.get(name)
	if project == nil || project.DeletionTimestamp == nil || in.options.GenerateOnly {
		return 0, nil
	}
	needs := func(app *v1alpha1.Application) bool {
		resolved, err := tenancy.Resolve(app.Spec.ProjectName(), in.plane, in.plane.settings())
		if err != nil {
			return app.Spec.ProjectName() == project.Name
		}
		// An app that is not admitted could otherwise hold anyone's project.
		return resolved.Within(project.Name) && resolved.CheckTenant(app) == nil
	}
	if slices.ContainsFunc(in.plane.servedApps(), needs) {
		return 0, nil
	}
	return 0, in.dropFinalizers(ctx, project, v1alpha1.FinalizerResources)
}

func (in *instance) wakeDeletedProjects() {
	for _, project := range in.plane.projects.list() {
		if project.DeletionTimestamp != nil {
			in.projects.Add(client.ObjectKeyFromObject(project))
		}
	}
}

// ensureDefaultProject acts at start-up alone: one that an admin deletes must not come straight back, permitting everything.
func (in *instance) ensureDefaultProject(ctx context.Context) {
	var failure string
	var exists wait.ConditionWithContextFunc = func(ctx context.Context) (bool, error) {
		if _, found := in.plane.Project(v1alpha1.DefaultProject); found {
			return true, nil
		}
		if err := client.IgnoreAlreadyExists(in.client.Create(ctx, tenancy.Default(in.options.Namespace))); err != nil && err.Error() != failure {
			failure = err.Error()
			in.log.Error(err, "Cannot create the default project, and will keep trying")
		}
		return false, nil
	}
	// A short wait spares the first passes a missing project.
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Second, true, exists) != nil {
		go func() { _ = wait.PollUntilContextCancel(ctx, time.Second, false, exists) }() // It fails only at shutdown.
	}
}

package desired

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// World is what a parent's children depend on, besides the parent.
type World struct {
	Settings *settings.Settings
	Sources  source.Provider
	Services *scm.Cache
	// Renderer renders the charts and kustomizations that hold a source's evidence.
	Renderer *manifests.Renderer
	// AllowedAPIs is --allowed-scm-providers.
	AllowedAPIs []string
	// Projects is nil in a preview that was given none, and then none is checked.
	Projects tenancy.Projects
	// AnyCluster skips the check of destinations, in a preview that was given no clusters.
	AnyCluster bool
	// Serves reports whether Applications are reconciled in a namespace. It is nil in a preview.
	Serves func(namespace string) bool
	Git    generators.GitOptions
	// AnotherSyncs is true if another controller syncs the children.
	AnotherSyncs bool
}

// checkRead needs the named project, or with no name any that the tenant may use, to permit the repository.
func (w *World) checkRead(tenant metav1.Object, url, projectName string) error {
	if w.Projects == nil {
		return nil
	}
	if projectName != "" {
		return w.checkReadIn(tenant, url, projectName)
	}

	for _, name := range w.Projects.ProjectNames() {
		if w.checkReadIn(tenant, url, name) == nil {
			return nil
		}
	}
	return fmt.Errorf("repository %s is not permitted in any project that this one's Applications may use: "+
		"add it to the sourceRepos of one", settings.DisplayURL(url))
}

func (w *World) checkReadIn(tenant metav1.Object, url, projectName string) error {
	project, err := tenancy.Resolve(projectName, w.Projects, w.Settings)
	if err != nil {
		return err
	}
	if err := project.CheckTenant(tenant); err != nil {
		return err
	}
	return project.CheckRepository(url)
}

// checkLatestSignature checks the commit that a ref names now. A failed fetch passes, since the fetch reports it.
func (w *World) checkLatestSignature(ctx context.Context, ref source.Ref) error {
	snapshot, _ := w.Sources.Snapshot(ctx, ref)
	if snapshot == nil {
		return nil
	}
	return w.checkSignature(ctx, w.Sources, ref, snapshot)
}

func (w *World) checkSignature(ctx context.Context, from source.Provider, ref source.Ref, snapshot *source.Snapshot) error {
	if w.Projects == nil {
		return nil
	}
	project, err := tenancy.Resolve(ref.Project, w.Projects, w.Settings)
	if err != nil {
		return nil //nolint:nilerr // The check of each child reports a broken project.
	}
	return project.CheckSignature(ctx, from, ref, snapshot)
}

// checkChild checks a child's namespace, cluster and project. Only a tenant's child must pass all of its
// project's rules: an admin's is made although its project refuses it, and then says so itself.
func (w *World) checkChild(app *v1alpha1.Application, inOtherNamespace, ofTenant bool) error {
	if inOtherNamespace && w.Serves != nil && !w.Serves(app.Namespace) {
		return fmt.Errorf("namespace %q is not served: create it, add it to --application-namespaces, and see its Events", app.Namespace)
	}

	cluster, err := w.Settings.Cluster(app.Spec.Destination)
	clusterIsAssumed := w.AnyCluster && errors.Is(err, settings.ErrUnknownCluster)
	if err != nil && !clusterIsAssumed {
		return err
	}
	if w.Projects == nil {
		return nil
	}

	project, err := tenancy.Resolve(app.Spec.ProjectName(), w.Projects, w.Settings)
	switch {
	case err != nil:
		return err
	case ofTenant && !clusterIsAssumed:
		return project.CheckApplication(app, cluster)
	case ofTenant || inOtherNamespace:
		return project.CheckTenant(app)
	}
	return nil
}

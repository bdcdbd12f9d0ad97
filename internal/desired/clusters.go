package desired

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

var errNoUsableProject = errors.New("a cluster generator sees only the clusters of the projects that its set may use, " +
	"and there is no such project: check the project, and its spec.sourceNamespaces")

// clusterSelection is what one cluster generator finds.
type clusterSelection struct {
	visible []generators.Cluster
	// hidden holds the servers of the clusters that match, and that the tenant's projects do not permit.
	hidden []string
	// noProject says that the tenant may use no project at all.
	noProject bool
}

// clusters answers a cluster generator. The set depends only on what its selector matches.
func (b *builder) clusters(selector labels.Selector) []generators.Cluster {
	var tenant metav1.Object
	if b.isTenant() {
		tenant = b.parent
	}

	selection := b.world.selectClusters(selector, tenant)
	description := "clusters " + selector.String()
	if _, known := b.dependencies[description]; known {
		return selection.visible
	}

	b.dependencies[description] = dependency{
		evaluate: func(_ context.Context, w *World) string {
			return fmt.Sprintf("%#v", w.selectClusters(selector, tenant))
		},
		value: fmt.Sprintf("%#v", selection),
	}
	if selection.noProject {
		b.fail(v1alpha1.ReasonGenerationError, errNoUsableProject)
	}
	if len(selection.hidden) > 0 {
		b.addCaution(hiddenClusterCaution(selection.hidden, b.world.Settings))
	}
	return selection.visible
}

// hiddenClusterCaution keeps an edit of a project, or a mistake in one, from deleting children unasked.
func hiddenClusterCaution(hiddenServers []string, current *settings.Settings) func(*v1alpha1.Application) string {
	return func(app *v1alpha1.Application) string {
		cluster, err := current.Cluster(app.Spec.Destination)
		if err != nil || !slices.Contains(hiddenServers, cluster.Server) {
			return ""
		}
		return fmt.Sprintf("the cluster of %s is still registered, and is only no longer permitted by the set's projects", app.Name)
	}
}

// selectClusters takes a nil tenant for an admin's set, which sees every cluster.
func (w *World) selectClusters(selector labels.Selector, tenant metav1.Object) clusterSelection {
	var selection clusterSelection

	restricted := tenant != nil && w.Projects != nil
	var usable []*tenancy.Project
	if restricted {
		usable = tenancy.UsableBy(tenant, w.Projects, w.Settings)
		selection.noProject = len(usable) == 0
	}

	for _, cluster := range w.Settings.Clusters() {
		if !selects(selector, cluster) {
			continue
		}
		permits := func(project *tenancy.Project) bool { return project.PermitsCluster(cluster) }
		if restricted && !slices.ContainsFunc(usable, permits) {
			selection.hidden = append(selection.hidden, cluster.Server)
			continue
		}
		selection.visible = append(selection.visible, withoutCredentials(cluster))
	}
	return selection
}

func selects(selector labels.Selector, cluster settings.Cluster) bool {
	// Any selector at all leaves the built-in cluster out.
	if cluster.Secret == "" {
		return selector.Empty()
	}
	return selector.Matches(labels.Set(cluster.Labels))
}

func withoutCredentials(cluster settings.Cluster) generators.Cluster {
	annotations := map[string]string{}
	maps.Copy(annotations, cluster.Annotations)
	// This annotation holds the Secret's data.
	delete(annotations, corev1.LastAppliedConfigAnnotation)

	return generators.Cluster{
		Name:        cluster.Name,
		Server:      cluster.Server,
		Project:     cluster.Project,
		Labels:      cluster.Labels,
		Annotations: annotations,
		BuiltIn:     cluster.Secret == "",
	}
}

package takeover

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// placement says where in the local cluster an app runs. It errs towards granting less.
type placement struct {
	// isLocal is true if the app surely deploys to the local cluster.
	isLocal bool
	// objects are those of its status that its project permits. A team can write its app's status, so the rest earn no binding.
	objects []resource.Key
	// namespaces are all those where it may have pods. Any object counts, because an operator may make pods for it.
	namespaces sets.Set[string]
}

// placementOf takes a nil project for one that is missing or broken.
func placementOf(app *v1alpha1.Application, project *tenancy.Project) placement {
	destination := app.Spec.Destination
	// A cluster's Secret can give the local cluster another name, and the Secrets are not read here.
	mayBeLocal := destination.Name != "" || strings.HasPrefix(destination.Server, v1alpha1.InClusterServer)
	if !mayBeLocal {
		return placement{}
	}

	p := placement{
		isLocal:    destination.Server == v1alpha1.InClusterServer || destination.Name == v1alpha1.InClusterName,
		namespaces: sets.New(destination.Namespace),
	}
	localCluster := settings.Cluster{Name: v1alpha1.InClusterName, Server: v1alpha1.InClusterServer}
	for _, status := range app.Status.Resources {
		key := resource.ListedKey(status)
		p.namespaces.Insert(key.Namespace)
		if !p.isLocal || project == nil || key.Namespace == "" {
			continue
		}
		if project.CheckObject(localCluster, key) == nil {
			p.objects = append(p.objects, key)
		}
	}
	return p
}

// resolveProjects leaves out a project that is broken, which permits nothing.
func resolveProjects(in *Installation) map[string]*tenancy.Project {
	stored := projectsByName{}
	for _, project := range in.Projects {
		stored[project.Name] = project
	}
	config := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "argocd-cm"}, Data: in.ConfigMaps["argocd-cm"]}
	controlPlane := settings.New(in.Namespace, []corev1.ConfigMap{config}, nil)

	resolved := map[string]*tenancy.Project{}
	for name := range stored {
		project, err := tenancy.Resolve(name, stored, controlPlane)
		if err == nil {
			resolved[name] = project
		}
	}
	return resolved
}

// projectsByName implements tenancy.Projects.
type projectsByName map[string]*v1alpha1.AppProject

func (p projectsByName) Project(name string) (*v1alpha1.AppProject, bool) {
	project, found := p[name]
	return project, found
}

func (p projectsByName) ProjectNames() []string { return slices.Sorted(maps.Keys(p)) }

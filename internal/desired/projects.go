package desired

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// environmentProject is what projectPerEnvironment makes of one environment.
type environmentProject struct {
	environment string
	name        string
	parent      string
	// cluster has a name or a server, and no namespace.
	cluster v1alpha1.ApplicationDestination
	// refused is true if the source may not have the project.
	refused bool
}

// assignProjects makes the project of each environment, and moves the environment's apps into it.
// It returns the apps that can be made. An app whose project is refused is not among them, because
// it would run with more rights than the source asked for.
func (b *builder) assignProjects(source *flotilla.AppsSource, apps []*discovery.App) []*discovery.App {
	if !source.Spec.ProjectPerEnvironment {
		return apps
	}
	if source.Namespace != b.world.Settings.Namespace {
		b.fail(v1alpha1.ReasonValidationError, fmt.Errorf("spec.projectPerEnvironment is not permitted outside the namespace %s, "+
			"where projects live: remove it, and give each environment a project that an admin has made", b.world.Settings.Namespace))
		return nil
	}
	if len(source.Spec.Environments) == 0 {
		b.Warnings = append(b.Warnings, "spec.projectPerEnvironment makes no project, because spec.environments is empty")
		return apps
	}

	byEnvironment := map[string]*environmentProject{}
	for _, environment := range source.Spec.Environments {
		planned := planProject(source, environment)
		err := b.addProject(source, planned)
		if err != nil {
			planned.refused = true
			b.fail(v1alpha1.ReasonValidationError, fmt.Errorf("the AppProject %q of environment %s: %w", planned.name, environment.Name, err))
		}
		byEnvironment[environment.Name] = planned
	}

	var kept []*discovery.App
	for _, app := range apps {
		if b.moveIntoProject(app, byEnvironment[app.Environment]) {
			kept = append(kept, app)
		} else {
			b.Rejected = append(b.Rejected, app.Application)
		}
	}
	return kept
}

// moveIntoProject reports whether the app can be made. planned is nil for an app of no environment.
func (b *builder) moveIntoProject(app *discovery.App, planned *environmentProject) bool {
	// An app for which a rule or a file chose another project stays there, or it would have the parent's rights instead.
	if planned == nil || app.Spec.ProjectName() != planned.parent {
		return true
	}
	if planned.refused {
		return false
	}

	cluster := clusterOf(app.Spec.Destination)
	err := b.check(fmt.Sprintf("cluster %+v of project %q", cluster, planned.name), func(_ context.Context, w *World) error {
		return planned.checkCluster(w, cluster)
	})
	if err != nil {
		b.fail(v1alpha1.ReasonValidationError, fmt.Errorf("the Application %q from %s: %w", app.Name, app.Origin, err))
		return false
	}
	app.Spec.Project = planned.name
	return true
}

func (p *environmentProject) checkCluster(w *World, cluster v1alpha1.ApplicationDestination) error {
	if w.ServerOf(cluster) == w.ServerOf(p.cluster) {
		return nil
	}
	return fmt.Errorf("it goes to the cluster %s, and the project %q permits only %s: "+
		"set that cluster in the defaults of environment %s, or give the app another project in spec.projects",
		cmp.Or(cluster.Name, cluster.Server), p.name, cmp.Or(p.cluster.Name, p.cluster.Server), p.environment)
}

// ServerOf takes a destination at its word if its cluster is not registered.
func (w *World) ServerOf(destination v1alpha1.ApplicationDestination) string {
	cluster, err := w.Settings.Cluster(destination)
	if err != nil {
		return cmp.Or(destination.Server, destination.Name)
	}
	return cluster.Server
}

func clusterOf(destination v1alpha1.ApplicationDestination) v1alpha1.ApplicationDestination {
	return v1alpha1.ApplicationDestination{Name: destination.Name, Server: strings.TrimRight(destination.Server, "/")}
}

// placement is the part of a source's defaults that decides an environment's project.
type placement struct {
	Project      string                          `json:"project"`
	Destination  v1alpha1.ApplicationDestination `json:"destination"`
	Environments map[string]placement            `json:"environments"`
}

func readPlacement(defaults *runtime.RawExtension) placement {
	var read placement
	if defaults != nil {
		_ = json.Unmarshal(defaults.Raw, &read) // Discovery reports a mistake, and finds no app then.
	}
	return read
}

// planProject reads the source's spec alone, so that no file in the repository can change what a project permits.
func planProject(source *flotilla.AppsSource, environment flotilla.Environment) *environmentProject {
	common := readPlacement(source.Spec.Defaults)
	commonSection := common.Environments[environment.Name]
	own := readPlacement(environment.Defaults)
	ownSection := own.Environments[environment.Name]

	cluster := cmp.Or(
		clusterOf(ownSection.Destination), clusterOf(own.Destination),
		clusterOf(commonSection.Destination), clusterOf(common.Destination),
		v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer},
	)
	parent := cmp.Or(
		ownSection.Project, own.Project, environment.Project,
		commonSection.Project, common.Project, source.Spec.Project,
		v1alpha1.DefaultProject,
	)
	return &environmentProject{environment: environment.Name, name: source.Name + "-" + environment.Name, parent: parent, cluster: cluster}
}

// addProject checks a project, and adds it to the children.
func (b *builder) addProject(source *flotilla.AppsSource, planned *environmentProject) error {
	problems := validation.IsDNS1123Subdomain(planned.name)
	if len(problems) > 0 {
		return fmt.Errorf("rename the source or the environment, because that is no valid name: %s", problems[0])
	}
	if planned.name == planned.parent {
		return errors.New("it would be its own parent: name another project for the environment, or none")
	}

	project := planned.object(source)
	err := b.check(fmt.Sprintf("project %q", project.Name), func(_ context.Context, w *World) error { return w.checkProject(project) })
	if err != nil {
		return err
	}
	b.Projects = append(b.Projects, project)
	return nil
}

// object permits all but other clusters. Its apps must pass its parent too, so it widens nothing.
//
// It has no owner reference. After a restore from a backup that would name a UID which does not
// exist, and the garbage collector would take the project from the apps that use it.
func (p *environmentProject) object(source *flotilla.AppsSource) *v1alpha1.AppProject {
	project := &v1alpha1.AppProject{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindAppProject},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   source.Namespace,
			Name:        p.name,
			Annotations: map[string]string{v1alpha1.AnnotationSource: source.Name, v1alpha1.AnnotationParent: p.parent},
		},
		Spec: v1alpha1.AppProjectSpec{
			Description:      fmt.Sprintf("The environment %s of AppsSource %s", p.environment, source.Name),
			SourceRepos:      []string{"*"},
			SourceNamespaces: []string{"*"},
			Destinations: []v1alpha1.ApplicationDestination{
				{Name: glob.QuoteMeta(p.cluster.Name), Server: glob.QuoteMeta(p.cluster.Server), Namespace: "*"},
			},
			ClusterResourceWhitelist: []v1alpha1.ClusterResourceRule{{Group: "*", Kind: "*"}},
		},
	}
	if len(validation.IsValidLabelValue(p.environment)) == 0 {
		project.Labels = map[string]string{flotilla.LabelEnvironment: p.environment}
	}
	if boundary := source.Annotations[v1alpha1.AnnotationConfinedTo]; boundary != "" {
		resource.Annotate(project, v1alpha1.AnnotationConfinedTo, boundary)
	}
	return project
}

// checkProject gives the same answer before and after the source has made the project.
func (w *World) checkProject(project *v1alpha1.AppProject) error {
	if w.Projects == nil {
		return nil
	}
	if stored, exists := w.Projects.Project(project.Name); exists {
		if err := children.CheckProjectOwner(project, stored); err != nil {
			return err
		}
	}
	// This finds a missing parent, a cycle, and a parent outside the source's confinement.
	projects := w.withProjects([]*v1alpha1.AppProject{project}).Projects
	if _, err := tenancy.Resolve(project.Name, projects, w.Settings); err != nil {
		return err
	}

	boundary := project.Annotations[v1alpha1.AnnotationConfinedTo]
	if boundary == "" {
		return nil
	}
	// A confined source may make only a project that its team could have written by hand.
	confining, err := tenancy.Resolve(boundary, w.Projects, w.Settings)
	if err != nil {
		return err
	}
	local, err := w.Settings.Cluster(v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer})
	if err != nil {
		return err
	}
	return confining.CheckObject(local, resource.NewKey(resource.Project, project.Namespace, project.Name))
}

// withProjects is the world as it will be once a source has written its projects.
func (w *World) withProjects(planned []*v1alpha1.AppProject) *World {
	if w.Projects == nil || len(planned) == 0 {
		return w
	}
	future := *w
	future.Projects = plannedProjects{planned: planned, stored: w.Projects}
	return &future
}

type plannedProjects struct {
	planned []*v1alpha1.AppProject
	stored  tenancy.Projects
}

// Project implements tenancy.Projects.
func (p plannedProjects) Project(name string) (*v1alpha1.AppProject, bool) {
	for _, project := range p.planned {
		if project.Name == name {
			return project, true
		}
	}
	return p.stored.Project(name)
}

// ProjectNames implements tenancy.Projects.
func (p plannedProjects) ProjectNames() []string {
	names := p.stored.ProjectNames()
	for _, project := range p.planned {
		if !slices.Contains(names, project.Name) {
			names = append(names, project.Name)
		}
	}
	return names
}

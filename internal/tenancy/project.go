// Package tenancy answers one question: may this Application do this? It does
// no I/O, and denies whatever a project does not permit.
package tenancy

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// ErrNoProject marks a project that does not exist.
var ErrNoProject = errors.New("does not exist")

// Projects finds the control plane's AppProjects. Callers do not change what it returns.
type Projects interface {
	Project(name string) (*v1alpha1.AppProject, bool)
}

// Project is an AppProject with all that it gains from Secrets and global projects.
type Project struct {
	name        string
	annotations map[string]string
	spec        v1alpha1.AppProjectSpec
	settings    *settings.Settings
}

// Default is the project that permits everything.
func Default(namespace string) *v1alpha1.AppProject {
	return &v1alpha1.AppProject{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.DefaultProject, Namespace: namespace},
		Spec: v1alpha1.AppProjectSpec{
			SourceRepos:              []string{"*"},
			Destinations:             []v1alpha1.ApplicationDestination{{Server: "*", Namespace: "*"}},
			ClusterResourceWhitelist: []v1alpha1.ClusterResourceRule{{Group: "*", Kind: "*"}},
		},
	}
}

// Resolve builds the effective project.
func Resolve(name string, projects Projects, s *settings.Settings) (*Project, error) {
	stored, found := projects.Project(name)
	if !found {
		return nil, fmt.Errorf("project %q %w: create that AppProject in namespace %s, or correct spec.project", name, ErrNoProject, s.Namespace)
	}
	p := &Project{name: name, annotations: stored.Annotations, spec: stored.Spec, settings: s}
	for _, global := range s.Config.GlobalProjects {
		selector, err := metav1.LabelSelectorAsSelector(&global.LabelSelector)
		if err != nil {
			return nil, fmt.Errorf("correct the labelSelector of global project %q in argocd-cm: %w", global.ProjectName, err)
		}
		if global.ProjectName == name || !selector.Matches(labels.Set(stored.Labels)) {
			continue
		}
		lender, found := projects.Project(global.ProjectName)
		if !found {
			return nil, fmt.Errorf("project %q inherits from the global project %q, which is missing: create it, or remove it from argocd-cm",
				name, global.ProjectName)
		}
		p.inherit(&lender.Spec)
	}
	return p, nil
}

func (p *Project) inherit(from *v1alpha1.AppProjectSpec) {
	extend(&p.spec.SourceRepos, from.SourceRepos)
	extend(&p.spec.Destinations, from.Destinations)
	extend(&p.spec.ClusterResourceWhitelist, from.ClusterResourceWhitelist)
	extend(&p.spec.ClusterResourceBlacklist, from.ClusterResourceBlacklist)
	extend(&p.spec.NamespaceResourceWhitelist, from.NamespaceResourceWhitelist)
	extend(&p.spec.NamespaceResourceBlacklist, from.NamespaceResourceBlacklist)
	extend(&p.spec.SyncWindows, from.SyncWindows)
}

// extend never writes to the list's own array, which belongs to the cache.
func extend[T any](list *[]T, more []T) { *list = append(slices.Clip(*list), more...) }

// Unsupported names a restriction that Flotilla cannot enforce. Skipping one
// would permit what the project's author meant to forbid.
func (p *Project) Unsupported() error {
	var restriction string
	switch {
	case len(p.spec.SyncWindows) > 0:
		restriction = "spec.syncWindows"
	case p.verifiesSignatures():
		restriction = "spec.sourceIntegrity"
	case len(p.spec.SignatureKeys) > 0 && (p.spec.SourceIntegrity == nil || p.spec.SourceIntegrity.Git == nil):
		restriction = "spec.signatureKeys"
	case p.annotations[v1alpha1.AnnotationParent] != "":
		restriction = "the annotation " + v1alpha1.AnnotationParent
	case p.annotations[v1alpha1.AnnotationConfine] != "" && p.annotations[v1alpha1.AnnotationConfine] != "false":
		restriction = "the annotation " + v1alpha1.AnnotationConfine
	case p.settings.Config.Impersonation:
		return errors.New("argocd-cm sets application.sync.impersonation.enabled, but destinationServiceAccounts is not supported yet: " +
			"turn it off to sync with the controller's own identity")
	default:
		return nil
	}
	return fmt.Errorf("project %q uses %s, which is not supported yet: its apps are blocked until it is removed", p.name, restriction)
}

func (p *Project) verifiesSignatures() bool {
	integrity := p.spec.SourceIntegrity
	return integrity != nil && integrity.Git != nil && slices.ContainsFunc(integrity.Git.Policies,
		func(policy v1alpha1.GitIntegrityPolicy) bool { return policy.GPG != nil && policy.GPG.Mode != "none" })
}

// CheckTenant checks that an Application may use the project at all.
func (p *Project) CheckTenant(app *v1alpha1.Application) error {
	if err := p.Unsupported(); err != nil {
		return err
	}
	admits := func(pattern string) bool { return settings.MatchGlob(pattern, app.Namespace) }
	if app.Namespace != p.settings.Namespace && !slices.ContainsFunc(p.spec.SourceNamespaces, admits) {
		return fmt.Errorf("project %q does not admit Applications from namespace %q: add it to spec.sourceNamespaces", p.name, app.Namespace)
	}
	return nil
}

// CheckApplication checks an Application's own namespace, its sources and its destination.
func (p *Project) CheckApplication(app *v1alpha1.Application, cluster settings.Cluster) error {
	if err := p.CheckTenant(app); err != nil {
		return err
	}
	for _, source := range app.Spec.AllSources() {
		if err := p.CheckRepository(source.RepoURL); err != nil {
			return err
		}
	}
	if p.spec.PermitOnlyProjectScopedClusters && cluster.Project != p.name {
		return fmt.Errorf("cluster %s is not permitted in project %q, which sets permitOnlyProjectScopedClusters: set the project key of the cluster's Secret",
			cluster.Server, p.name)
	}
	if namespace := app.Spec.Destination.Namespace; !p.permitsDestination(cluster, namespace) {
		return fmt.Errorf("destination server %s and namespace %q are not permitted in project %q: add them to its spec.destinations",
			cluster.Server, namespace, p.name)
	}
	return nil
}

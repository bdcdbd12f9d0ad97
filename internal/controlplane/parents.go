package controlplane

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// The names of the cache's indexes.
const (
	byParent = "parent"
	bySource = "source"
	byUID    = "uid"
)

func ownerKey(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

// ParentKey stands for an app's parent, by its owner reference or else by its label. It is empty if the app has none.
func ParentKey(app metav1.Object) string {
	if kind, name, found := children.OwnerOf(app); found {
		return ownerKey(kind, app.GetNamespace(), name)
	}
	return app.GetLabels()[v1alpha1.LabelParentUID]
}

func parentKeys(app any) ([]string, error) {
	if key := ParentKey(app.(*v1alpha1.Application)); key != "" {
		return []string{key}, nil
	}
	return nil, nil
}

// NameOfParent identifies a set or a source.
func NameOfParent(parent client.Object) fleet.Parent {
	kind := flotilla.KindAppsSource
	if _, isSet := parent.(*v1alpha1.ApplicationSet); isSet {
		kind = v1alpha1.KindApplicationSet
	}
	return fleet.Parent{Kind: kind, Name: client.ObjectKeyFromObject(parent)}
}

// Parent returns nil for a set or a source that is absent, or in a namespace that is not served.
func (p *Plane) Parent(name fleet.Parent) client.Object {
	var parent client.Object
	switch {
	case name.Kind == v1alpha1.KindApplicationSet:
		parent = &v1alpha1.ApplicationSet{}
	case name.Kind == flotilla.KindAppsSource && p.HasSources:
		parent = &flotilla.AppsSource{}
	default:
		return nil
	}
	if !p.Sees(name.Name.Namespace) || !p.Get(name.Name, parent) {
		return nil
	}
	return parent
}

// ParentOf names the parent that an app claims to have. That may not exist.
func (p *Plane) ParentOf(app metav1.Object) (fleet.Parent, bool) {
	if kind, name, found := children.OwnerOf(app); found {
		return fleet.Parent{Kind: kind, Name: types.NamespacedName{Namespace: app.GetNamespace(), Name: name}}, true
	}
	set := p.setWithUID(types.UID(app.GetLabels()[v1alpha1.LabelParentUID]))
	if set == nil {
		return fleet.Parent{}, false
	}
	return NameOfParent(set), true
}

func (p *Plane) setWithUID(uid types.UID) *v1alpha1.ApplicationSet {
	if uid == "" {
		return nil
	}
	var sets v1alpha1.ApplicationSetList
	p.list(&sets, client.MatchingFields{byUID: string(uid)})
	if len(sets.Items) == 0 {
		return nil
	}
	return &sets.Items[0]
}

// HasChildrenElsewhere reports whether a parent may have children in other namespaces.
// Anyone can write the label that names a parent, so it counts only for an admin's set that asked for it.
func (p *Plane) HasChildrenElsewhere(parent client.Object) bool {
	_, isSet := parent.(*v1alpha1.ApplicationSet)
	isAdmins := parent.GetNamespace() == p.options.Namespace && parent.GetAnnotations()[v1alpha1.AnnotationConfinedTo] == ""
	return isSet && isAdmins && slices.Contains(parent.GetFinalizers(), v1alpha1.FinalizerChildren)
}

// ChildrenOf lists the Applications that name a set or a source as their parent.
func (p *Plane) ChildrenOf(parent client.Object) []*v1alpha1.Application {
	key := ownerKey(NameOfParent(parent).Kind, parent.GetNamespace(), parent.GetName())
	found := p.served(p.appsBy(byParent, key))
	if p.HasChildrenElsewhere(parent) {
		found = append(found, p.served(p.appsBy(byParent, string(parent.GetUID())))...)
	}
	return found
}

// SourceOf names the source that a project claims to be made by. That may not exist.
func SourceOf(project metav1.Object) (fleet.Parent, bool) {
	name := types.NamespacedName{Namespace: project.GetNamespace(), Name: project.GetAnnotations()[v1alpha1.AnnotationSource]}
	return fleet.Parent{Kind: flotilla.KindAppsSource, Name: name}, name.Name != ""
}

// ProjectsOf lists the projects that name a source as their maker. A set has none.
func (p *Plane) ProjectsOf(parent client.Object) []*v1alpha1.AppProject {
	if _, isSource := parent.(*flotilla.AppsSource); !isSource {
		return nil
	}
	var list v1alpha1.AppProjectList
	p.list(&list, client.MatchingFields{bySource: client.ObjectKeyFromObject(parent).String()})
	projects := make([]*v1alpha1.AppProject, len(list.Items))
	for i := range list.Items {
		projects[i] = &list.Items[i]
	}
	return projects
}

func sourceKeys(project client.Object) []string {
	if source, found := SourceOf(project); found {
		return []string{source.Name.String()}
	}
	return nil
}

// ProjectUsers reads every Application and project. Call it only when a project may be deleted.
func (p *Plane) ProjectUsers() guard.ProjectUsers {
	users := guard.ProjectUsers{}
	for _, app := range p.Apps() {
		users.AddApplication(app.InstanceName(p.options.Namespace), app.Spec.ProjectName())
	}
	for _, project := range p.Projects() {
		users.AddProject(&project)
	}
	return users
}

// Describe returns the rules by which a set or a source treats its children.
func (p *Plane) Describe(object client.Object) children.Parent {
	parent := children.Parent{
		Namespace:   object.GetNamespace(),
		Annotations: object.GetAnnotations(),
		Policy:      p.options.Policy,
		Preserved:   p.options.Preserved,
		SetName: func(uid types.UID) string {
			if set := p.setWithUID(uid); set != nil {
				return set.Name
			}
			return ""
		},
	}
	switch typed := object.(type) {
	case *v1alpha1.ApplicationSet:
		parent.Reference = *metav1.NewControllerRef(typed, v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplicationSet))
		parent.Follow(&typed.Spec, !p.options.ForcePolicy)
		for _, condition := range typed.Status.Conditions {
			if condition.Type == v1alpha1.ConditionDeletionHeld {
				parent.ShownHolds = append(parent.ShownHolds, condition.Message)
			}
		}
	case *flotilla.AppsSource:
		parent.Reference = *metav1.NewControllerRef(typed, flotilla.GroupVersion.WithKind(flotilla.KindAppsSource))
		parent.FollowSource(&typed.Spec)
		if condition := meta.FindStatusCondition(typed.Status.Conditions, v1alpha1.ConditionDeletionHeld); condition != nil {
			parent.ShownHolds = []string{condition.Message}
		}
	}
	return parent
}

// Lineage reads every Application, set and source. Call it only when one of them may be deleted.
func (p *Plane) Lineage() *children.Lineage {
	lineage := children.NewLineage(p.Settings())
	for _, app := range p.Apps() {
		lineage.AddApplication(app)
	}
	for _, parent := range p.parents() {
		kind := resource.AppsSource
		if NameOfParent(parent).Kind == v1alpha1.KindApplicationSet {
			kind = resource.Set
		}
		if p.Sees(parent.GetNamespace()) {
			lineage.AddParent(kind, parent, p.Describe(parent).Policy)
		}
	}
	return lineage
}

// Parents lists the sets and sources of all served namespaces.
func (p *Plane) Parents() []client.Object {
	return slices.DeleteFunc(p.parents(), func(parent client.Object) bool { return !p.Sees(parent.GetNamespace()) })
}

func (p *Plane) parents(options ...client.ListOption) []client.Object {
	var parents []client.Object
	var sets v1alpha1.ApplicationSetList
	p.list(&sets, options...)
	for i := range sets.Items {
		parents = append(parents, &sets.Items[i])
	}
	if !p.HasSources {
		return parents
	}
	var sources flotilla.AppsSourceList
	p.list(&sources, options...)
	for i := range sources.Items {
		parents = append(parents, &sources.Items[i])
	}
	return parents
}

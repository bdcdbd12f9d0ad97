package forecast

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// describeProjects says what happens to the projects that sources make for their environments.
func (d *deletions) describeProjects() []change.Item {
	var items []change.Item
	for _, name := range slices.Sorted(maps.Keys(d.after.projects)) {
		older := d.before.projects[name]
		newer := d.after.projects[name]
		item := change.New(projectKey(newer), change.Changed, "")
		if older == nil {
			item.Action = change.Added
		}
		item.Diff = change.Between(projectManifest(older), projectManifest(newer), d.redactor)
		if item.Diff != "" {
			items = append(items, item)
		}
	}

	users := d.projectUsers()
	for _, name := range slices.Sorted(maps.Keys(d.before.projects)) {
		if d.after.projects[name] != nil {
			continue
		}
		item := d.outcomeOfProject(d.before.projects[name], users)
		if item.Action != "" {
			items = append(items, item)
		}
	}
	return items
}

func (d *deletions) projectUsers() guard.ProjectUsers {
	users := guard.ProjectUsers{}
	for _, n := range slices.Concat(d.after.sorted(), d.remainingApps()) {
		if app := n.app(); app != nil {
			users.AddApplication(app.Name, app.Spec.ProjectName())
		}
	}
	for _, project := range d.after.projects {
		users.AddProject(project)
	}
	return users
}

// outcomeOfProject takes one that only the older side generates. It gives no action if nothing tries to delete it.
func (d *deletions) outcomeOfProject(project *v1alpha1.AppProject, users guard.ProjectUsers) change.Item {
	key := projectKey(project)
	older := d.before.nodes[d.before.generatedBy[key]]
	newer := d.after.nodes[older.key]
	if newer == nil && d.outcomeOf(older).Action != change.Deleted {
		return change.Item{}
	}

	facts := guard.SurplusProjects{Policy: older.rules.Policy, Users: users}
	if newer != nil {
		facts.SourceFailed = len(newer.errs) > 0
		facts.DeletionHeld = slices.ContainsFunc(older.children, func(child *node) bool { return d.surplus[child.key].Outcome == guard.Hold })
	}
	return DescribeVerdict(key, facts.Judge(project))
}

func projectKey(project *v1alpha1.AppProject) resource.Key {
	return resource.NewKey(resource.Project, project.Namespace, project.Name)
}

// projectManifest is nil for a nil project.
func projectManifest(project *v1alpha1.AppProject) map[string]any {
	if project == nil {
		return nil
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(project) // It holds only strings.
	return content
}

package guard

import (
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// projectGuards judge the project of an environment, when its source no longer generates it or is being deleted.
// The brake does not apply: a project goes only after its apps, and they have passed it.
var projectGuards = []guard[projectCase]{
	{"NotMeant", Leave, func(c projectCase) string { return c.NotMeant }},
	{"PolicyForbids", Keep, func(c projectCase) string { return policyForbids(c.Policy) }},
	{Paused, Keep, func(c projectCase) string { return objectIf(v1alpha1.IsPaused(c.project), "it is paused") }},
	{"SetFailed", Wait, func(c projectCase) string { return objectIf(c.SourceFailed, "a part of its source failed") }},
	{"DeletionHeld", Wait, func(c projectCase) string { return objectIf(c.DeletionHeld, "its source holds a deletion") }},
	{InUse, Keep, func(c projectCase) string {
		user := c.Users[c.project.Name]
		return objectIf(user != "", user+" uses it")
	}},
}

// SurplusProjects is what the guards know about the projects that one source no longer wants.
type SurplusProjects struct {
	// NotMeant says why the source's deletion is not meant to take its children, if that is so.
	NotMeant     string
	Policy       v1alpha1.ApplicationsSyncPolicy
	SourceFailed bool
	DeletionHeld bool
	Users        ProjectUsers
}

type projectCase struct {
	SurplusProjects
	project *v1alpha1.AppProject
}

// Judge passes one project through the guards.
func (s SurplusProjects) Judge(project *v1alpha1.AppProject) Verdict {
	return firstObjection(projectGuards, projectCase{SurplusProjects: s, project: project})
}

// ProjectUsers names, for each project in use, one Application or project that needs it.
type ProjectUsers map[string]string

// AddApplication notes that an Application is in a project. One that is being deleted needs it to the end.
func (u ProjectUsers) AddApplication(name, project string) {
	u.add(project, v1alpha1.KindApplication+" "+name)
}

// AddProject notes that a project needs its parent.
func (u ProjectUsers) AddProject(project *v1alpha1.AppProject) {
	parent := strings.TrimSpace(project.Annotations[v1alpha1.AnnotationParent])
	u.add(parent, v1alpha1.KindAppProject+" "+project.Name)
}

// add keeps the first by name, so that a message does not depend on the order of a list.
func (u ProjectUsers) add(project, user string) {
	if u[project] == "" || user < u[project] {
		u[project] = user
	}
}

package guard

import "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"

// Child is an Application that its set no longer generates.
type Child struct {
	Application *v1alpha1.Application
	Policy      v1alpha1.ApplicationsSyncPolicy
	// SetFailed says that a part of the set gave no child, or that a write failed.
	SetFailed bool
	// SuccessorPending is a new child that has yet to render, and SuccessorBroken one that failed to.
	SuccessorPending, SuccessorBroken string
}

var childGuards = []guard[Child]{
	{"PolicyForbids", Keep, func(c *Child) string {
		return when(c.Policy == v1alpha1.PolicyCreateOnly || c.Policy == v1alpha1.PolicyCreateUpdate, "applicationsSync is "+string(c.Policy))
	}},
	{"Paused", Keep, func(c *Child) string {
		return when(c.Application.Annotations[v1alpha1.AnnotationPaused] == "true", "it is paused")
	}},
	{"SetFailed", Keep, func(c *Child) string { return when(c.SetFailed, "a part of its set failed") }},
	{"SuccessorPending", Wait, func(c *Child) string { return when(c.SuccessorPending != "", c.SuccessorPending+" has yet to render") }},
	{"SuccessorBroken", Hold, func(c *Child) string {
		return when(c.SuccessorBroken != "", "the new Application "+c.SuccessorBroken+" fails to render, and may be their successor: mend or remove it")
	}},
}

// Judge decides on one child. Those that may go must then pass the Brake together.
func (c *Child) Judge() Verdict { return judge(childGuards, c) }

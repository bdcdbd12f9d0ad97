package guard

import (
	"cmp"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	pinned     = "Pinned"
	unpromoted = "Unpromoted"
)

// surplusGuards judge a child that its set or source no longer generates.
var surplusGuards = []guard[surplusCase]{
	{"PolicyForbids", Keep, func(c surplusCase) string { return policyForbids(c.Policy) }},
	{Paused, Keep, func(c surplusCase) string { return childIsPaused(c.child) }},
	{"SetFailed", Wait, func(c surplusCase) string {
		return objectIf(c.SetFailed, "a part of its set failed")
	}},
	{"SuccessorPending", Wait, func(c surplusCase) string {
		return objectIf(c.SuccessorPending != "", c.SuccessorPending+" has yet to render")
	}},
	{"SuccessorBroken", Hold, func(c surplusCase) string {
		return objectIf(c.SuccessorBroken != "",
			"the new Application "+c.SuccessorBroken+" fails to render, and may be their successor: mend or remove it")
	}},
	{Frozen, Hold, func(c surplusCase) string { return c.frozen }},
	{pinned, Hold, func(c surplusCase) string {
		return objectIf(v1alpha1.IsPinned(c.child), "it is pinned: run flotilla app unpin")
	}},
	{unpromoted, Wait, func(c surplusCase) string { return objectIf(c.unpromoted, "its removal has yet to be promoted") }},
	{"DeployerPending", Wait, func(c surplusCase) string {
		return objectIf(c.Deployer.IsPending, c.Deployer.Name+" has yet to render")
	}},
	{"DeployerBroken", Hold, func(c surplusCase) string {
		return objectIf(c.Deployer.IsBroken,
			c.Deployer.Name+" deploys the parent and fails to render, so git may have a spec that keeps them: mend that app")
	}},
	{"SpecOutdated", Hold, func(c surplusCase) string {
		return objectIf(c.Deployer.HasOtherSpec,
			"git has another spec for the parent, or for an app above it, which may keep them: "+
				"sync, unpin or promote "+c.Deployer.Name+", or the app that takes the parent over from it")
	}},
}

// teardownGuards judge a child whose set or source is being deleted. One that is released loses its owner.
var teardownGuards = []guard[teardownCase]{
	{"NotMeant", Leave, func(c teardownCase) string { return c.NotMeant }},
	{"PolicyForbids", Leave, func(c teardownCase) string { return policyForbids(c.Policy) }},
	{Paused, Leave, func(c teardownCase) string { return childIsPaused(c.child) }},
	{"ReverseOrder", Wait, func(c teardownCase) string {
		return objectIf(c.Next != nil && c.Next != c.child, "the children of later steps go first")
	}},
}

func policyForbids(policy v1alpha1.ApplicationsSyncPolicy) string {
	forbids := policy == v1alpha1.PolicyCreateOnly || policy == v1alpha1.PolicyCreateUpdate
	return objectIf(forbids, "applicationsSync is "+string(policy))
}

func childIsPaused(child *v1alpha1.Application) string {
	return objectIf(v1alpha1.IsPaused(child), "it is paused")
}

// Child is an Application that its parent no longer generates.
type Child struct {
	Application *v1alpha1.Application
	Descendants Descendants
	// Caution is a reason to ask for approval however few children go.
	Caution string
	// Frozen says which freeze or sync window forbids automation to change it now, if any.
	Frozen string
	// Unpromoted is true if it follows another app, and its removal has yet to be promoted.
	Unpromoted bool
}

// Deployer is the app-of-apps that deploys a set or a source, or an ancestor of that. The zero value stands for none.
type Deployer struct {
	Name                string
	IsPending, IsBroken bool
	// HasOtherSpec is true if it has yet to write an edit of the spec of the next one down.
	HasOtherSpec bool
}

// Surplus is all the children that one parent no longer generates.
type Surplus struct {
	Children []Child
	Policy   v1alpha1.ApplicationsSyncPolicy
	// SetFailed is true if a part of the parent gave no child, or if a write failed.
	SetFailed bool
	Deployer  Deployer
	// SuccessorPending names a new child that has yet to render, and SuccessorBroken one that failed to.
	SuccessorPending, SuccessorBroken string

	Brake Brake
	// StayingChildren counts the children that the parent still generates, with their descendants.
	StayingChildren int
	// MayEmpty is true if having no children is normal, as it is for pull requests.
	MayEmpty bool
}

type surplusCase struct {
	*Surplus
	child      *v1alpha1.Application
	frozen     string
	unpromoted bool
}

// Judge passes each child through the guards, and then the list through the brake.
func (s *Surplus) Judge() Judgement {
	verdicts := make([]Verdict, len(s.Children))
	list := deletionList{total: s.StayingChildren, emptiesParent: s.StayingChildren == 0 && !s.MayEmpty}
	for i, child := range s.Children {
		app := child.Application
		verdicts[i] = firstObjection(surplusGuards, surplusCase{Surplus: s, child: app, frozen: child.Frozen, unpromoted: child.Unpromoted})
		list.total += 1 + child.Descendants.Count()
		if verdicts[i].Outcome == Keep {
			continue
		}
		item := Item{Kind: v1alpha1.KindApplication, Namespace: app.Namespace, Name: app.Name, UID: app.UID, Reason: "it is no longer generated"}
		list.add(item, child.Descendants)
		list.caution = cmp.Or(list.caution, child.Caution)
		// A freeze, a pin or a promotion only puts a deletion off, so the list can be approved meanwhile.
		isOnlyPutOff := slices.Contains([]string{Frozen, pinned, unpromoted}, verdicts[i].Guard)
		list.provisional = list.provisional || (verdicts[i].Outcome != Delete && !isOnlyPutOff)
	}

	verdict, hold := s.Brake.check(list)
	for i := range verdicts {
		if verdicts[i].Outcome == Delete {
			verdicts[i] = verdict
		}
	}
	return Judgement{Verdicts: verdicts, Hold: hold}
}

// Teardown is all the children of a parent that is being deleted. The brake does
// not apply: the parent's deletion is a person's own act, or has passed a brake above.
type Teardown struct {
	Children []*v1alpha1.Application
	Policy   v1alpha1.ApplicationsSyncPolicy
	// NotMeant says why the parent's deletion is not meant to take its children, if that is so.
	NotMeant string
	// Next is the one child whose turn it is, if they go in reverse order.
	Next *v1alpha1.Application
}

type teardownCase struct {
	*Teardown
	child *v1alpha1.Application
}

// Judge passes each child through the guards.
func (t *Teardown) Judge() Judgement {
	verdicts := make([]Verdict, len(t.Children))
	for i, child := range t.Children {
		verdicts[i] = firstObjection(teardownGuards, teardownCase{Teardown: t, child: child})
	}
	return Judgement{Verdicts: verdicts}
}

// OutlivesParent says why a child stays when its parent is deleted on purpose. It is empty if the child goes.
func OutlivesParent(policy v1alpha1.ApplicationsSyncPolicy, child *v1alpha1.Application) string {
	return firstObjection(teardownGuards, teardownCase{Teardown: &Teardown{Policy: policy}, child: child}).Message
}

package controllers

import "k8s.io/apimachinery/pkg/types"

// turns is the order of a lane. Groups take turns, so that one team's rollout
// of thousands of apps does not stand in front of another team's commit.
type turns struct {
	groupOf func(types.NamespacedName) string
	waiting map[string][]types.NamespacedName
	// order holds each group that has someone waiting.
	order []string
	size  int
}

func (*turns) Touch(types.NamespacedName) {}

func (t *turns) Len() int { return t.size }

func (t *turns) Push(name types.NamespacedName) {
	group := t.groupOf(name)
	if len(t.waiting[group]) == 0 {
		t.order = append(t.order, group)
	}
	t.waiting[group] = append(t.waiting[group], name)
	t.size++
}

func (t *turns) Pop() types.NamespacedName {
	group := t.order[0]
	name, rest := t.waiting[group][0], t.waiting[group][1:]
	if t.order, t.waiting[group] = t.order[1:], rest; len(rest) > 0 {
		t.order = append(t.order, group)
	} else {
		delete(t.waiting, group)
	}
	t.size--
	return name
}

package appqueue

// turns is the order within one cluster's queue. Teams take turns, so that one team's
// rollout of thousands of apps does not stand in front of another team's commit.
type turns struct {
	teamOf  func(Name) string
	waiting map[string][]Name
	// order holds each team that has an app waiting.
	order []string
	size  int
}

func newTurns(teamOf func(Name) string) *turns {
	return &turns{teamOf: teamOf, waiting: map[string][]Name{}}
}

func (*turns) Touch(Name) {}

func (t *turns) Len() int { return t.size }

func (t *turns) Push(name Name) {
	team := t.teamOf(name)
	if len(t.waiting[team]) == 0 {
		t.order = append(t.order, team)
	}
	t.waiting[team] = append(t.waiting[team], name)
	t.size++
}

func (t *turns) Pop() Name {
	team := t.order[0]
	t.order = t.order[1:]
	name := t.waiting[team][0]
	rest := t.waiting[team][1:]
	if len(rest) > 0 {
		t.waiting[team] = rest
		t.order = append(t.order, team)
	} else {
		delete(t.waiting, team)
	}
	t.size--
	return name
}

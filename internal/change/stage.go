package change

import "slices"

// Wait is what must happen, after a change is merged, before an item comes about.
type Wait string

// The waits. An item that has none comes with the merge.
const (
	Promotion Wait = "promotion"
	Unpin     Wait = "unpin"
)

// stage is the items that come about at the same time.
type stage struct {
	title string
	items []Item
}

// stagesOf always starts with the stage of the merge. That has no title if it is the only one.
func stagesOf(items []Item) []stage {
	waitingFor := func(wait Wait) []Item {
		return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.WaitsFor != wait })
	}
	stages := []stage{{"On merging", waitingFor("")}}
	for _, later := range []stage{{"Later, by promotion", waitingFor(Promotion)}, {"Put off by a pin", waitingFor(Unpin)}} {
		if len(later.items) > 0 {
			stages = append(stages, later)
		}
	}
	if len(stages) == 1 {
		stages[0].title = ""
	}
	return stages
}

// InStages orders items as Text and Markdown show them.
func InStages(items []Item) []Item {
	var ordered []Item
	for _, s := range stagesOf(items) {
		ordered = append(ordered, s.items...)
	}
	return ordered
}

// summary does not say "No changes." of a merge that later stages follow, since scripts look for those words.
func (s stage) summary() string {
	if len(s.items) == 0 && s.title != "" {
		return "Nothing yet."
	}
	return Summary(s.items)
}

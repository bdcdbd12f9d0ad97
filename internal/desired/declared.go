package desired

import (
	"slices"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// IsApplied is false for an object that is left to someone else, and for a hook that never runs, such as a chart's test.
func (o *Object) IsApplied() bool {
	return !o.Skip && (!o.Hook || len(o.Phases) > 0)
}

// Keys lists the objects and the hooks that a sync may write.
func (t *Target) Keys() []resource.Key {
	keys := make([]resource.Key, 0, len(t.Objects))
	for _, object := range t.Objects {
		if object.IsApplied() {
			keys = append(keys, object.Key)
		}
	}
	return keys
}

// IsEmpty reports whether the target keeps no object in the cluster. Hooks do not count.
func (t *Target) IsEmpty() bool {
	return !slices.ContainsFunc(t.Objects, func(o *Object) bool { return o.IsApplied() && !o.Hook })
}

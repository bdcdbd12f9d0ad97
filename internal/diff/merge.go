package diff

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// This file builds on the client side what a server-side apply cannot. It needs no
// schema, because an object's managedFields show which of its lists and maps have parts.

// ownership is a node of managedFields. It is nil where nobody owns the
// value, and empty where the value is owned as a whole.
type ownership = map[string]any

// ownershipOf merges the entries of all managers.
func ownershipOf(object map[string]any) ownership {
	all := ownership{}
	for _, entry := range Managers(object) {
		addOwnership(all, entry.fields)
	}
	return all
}

func addOwnership(all, added ownership) {
	for element, inner := range added {
		if all[element] == nil {
			all[element] = ownership{}
		}
		addOwnership(asMap(all[element]), asMap(inner))
	}
}

// ownershipOfParts is by key for a map, and by position for a list.
func ownershipOfParts(value any, owned ownership) map[any]ownership {
	found := map[any]ownership{}
	switch v := value.(type) {
	case map[string]any:
		for element, inner := range owned {
			if key, isField := strings.CutPrefix(element, "f:"); isField {
				found[key] = asMap(inner)
			}
		}
	case []any:
		for position, inner := range ownedElements(v, owned) {
			found[position] = inner
		}
	}
	return found
}

func isAtomic(owned ownership) bool { return owned != nil && len(owned) == 0 }

// Merge returns a copy of a live object in which every desired field has its desired value. It removes no field.
func Merge(live, desired map[string]any) map[string]any {
	return runtime.DeepCopyJSON(mergeMaps(live, desired, ownershipOf(live)))
}

func mergeMaps(live, desired map[string]any, owned ownership) map[string]any {
	merged := maps.Clone(live)
	for key, wanted := range desired {
		ownedThere := child(owned, "f:"+key)
		// Metadata that was declared empty looks atomic, but the server adds labels to it.
		if key == "metadata" && isAtomic(ownedThere) {
			ownedThere = nil
		}
		merged[key] = mergeValues(live[key], wanted, ownedThere)
	}
	return merged
}

func mergeValues(live, desired any, owned ownership) any {
	if isAtomic(owned) {
		return desired
	}
	if asMap(live) != nil && asMap(desired) != nil {
		return mergeMaps(asMap(live), asMap(desired), owned)
	}
	liveList, isLiveList := live.([]any)
	desiredList, isDesiredList := desired.([]any)
	if isLiveList && isDesiredList && owned != nil {
		return mergeLists(liveList, desiredList, owned)
	}
	return desired
}

// mergeLists puts the desired elements first, in their order. If a key
// is repeated, its first desired element goes with its first live one, and so on.
func mergeLists(live, desired []any, owned ownership) []any {
	keys := listKeys(owned)
	ownedAt := ownedElements(live, owned)
	paired := make([]bool, len(live))
	merged := make([]any, 0, len(desired))
	for _, wanted := range desired {
		element := wanted
		for position, existing := range live {
			if !paired[position] && isSameElement(wanted, existing, keys) {
				paired[position] = true
				element = mergeValues(existing, wanted, ownedAt[position])
				break
			}
		}
		merged = append(merged, element)
	}

	for _, existing := range live {
		isDesired := slices.ContainsFunc(desired, func(wanted any) bool { return isSameElement(wanted, existing, keys) })
		if !isDesired {
			merged = append(merged, existing)
		}
	}
	return merged
}

// listKeys names the fields by which the server tells a list's elements apart. A set of plain values has none.
func listKeys(owned ownership) []string {
	var names []string
	for element := range owned {
		var keys map[string]any
		text, isKeyed := strings.CutPrefix(element, "k:")
		if isKeyed && json.Unmarshal([]byte(text), &keys) == nil {
			names = slices.AppendSeq(names, maps.Keys(keys))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isSameElement(desired, live any, keys []string) bool {
	if len(keys) == 0 {
		return Sum(desired) == Sum(live)
	}
	for _, key := range keys {
		wanted := asMap(desired)[key]
		if wanted == nil && key == "protocol" {
			wanted = "TCP"
		}
		// Any other key that git leaves out has a default that only the server knows.
		isDefaulted := wanted == nil && len(keys) > 1
		if !isDefaulted && !sameScalar(wanted, asMap(live)[key]) {
			return false
		}
	}
	return true
}

// Drop returns a copy of an object without the fields that were declared and are no longer desired,
// and reports whether it had any. The ignored fields stay. live says who manages what.
func (i Ignore) Drop(object, live map[string]any, declared, desired Fields) (map[string]any, bool, error) {
	ignored, err := i.resolve(object, live)
	if err != nil {
		return nil, false, err
	}
	dropped := dropping{ignored: ignored}.within(object, ownershipOf(live), declared, desired, nil)
	return without(object, dropped), len(dropped) > 0, nil
}

type dropping struct{ ignored []path }

// within lists what must go from inside a value.
func (d dropping) within(value any, owned ownership, declared, desired Fields, at path) []path {
	var dropped []path
	ownedAt := ownershipOfParts(value, owned)
	for _, p := range parts(value) {
		here := append(slices.Clip(at), p.step)
		was, wasDeclared := declared[p.name]
		now, isDesired := desired[p.name]
		isIgnored := slices.ContainsFunc(d.ignored, func(ignored path) bool { return ignored.contains(here) })
		switch {
		case isIgnored:
		case wasDeclared && isDesired:
			dropped = append(dropped, d.within(p.value, ownedAt[p.step], was, now, here)...)
		case wasDeclared:
			dropped = append(dropped, d.whole(p.value, ownedAt[p.step], was, here)...)
		case !isDesired && p.alias != "" && declared[p.alias] != nil:
			dropped = append(dropped, here)
		}
	}
	return dropped
}

// whole lists what must go of a value that git has dropped. That is all of it, unless others have parts of their own in it.
func (d dropping) whole(value any, owned ownership, declared Fields, at path) []path {
	if !isShared(value, owned, declared, at) {
		return []path{at}
	}
	dropped := d.within(value, owned, declared, nil, at)
	droppedParts := 0
	for _, steps := range dropped {
		if len(steps) == len(at)+1 {
			droppedParts++
		}
	}
	if droppedParts == len(parts(value)) {
		return []path{at}
	}
	return dropped
}

// isShared tells a collection, such as labels or containers, from a setting, such as a probe, that has no meaning in part.
func isShared(value any, owned ownership, declared Fields, at path) bool {
	if len(parts(value)) == 0 {
		return false
	}
	if _, isList := value.([]any); isList {
		return !isAtomic(owned)
	}
	isSection := len(at) == 1
	return isSection || len(declared) == 0 || slices.Contains([]any{"metadata", "labels", "annotations"}, at.last())
}

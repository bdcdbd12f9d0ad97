package diff

import (
	"cmp"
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

// mergeLists gives the desired elements their order, and leaves those of others where they are.
// If a key is repeated, its first desired element goes with its first live one, and so on.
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

	all := make([]any, 0, len(live)+len(merged))
	for position, existing := range live {
		isDesired := slices.ContainsFunc(desired, func(wanted any) bool { return isSameElement(wanted, existing, keys) })
		if paired[position] {
			all = append(all, merged[0])
			merged = merged[1:]
		} else if !isDesired {
			all = append(all, existing)
		}
	}
	return append(all, merged...)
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
		existing := asMap(live)[key]
		// A live port lacks its protocol if git has just dropped that.
		if key == "protocol" {
			wanted = cmp.Or(wanted, any(defaultProtocol))
			existing = cmp.Or(existing, any(defaultProtocol))
		}
		// Any other key that git leaves out has a default that only the server knows.
		isDefaulted := wanted == nil && len(keys) > 1
		if !isDefaulted && !sameScalar(wanted, existing) {
			return false
		}
	}
	return true
}

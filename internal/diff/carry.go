package diff

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
)

// maxCarryRounds is ample: a second round is needed only if an element has moved out from under a rule.
const maxCarryRounds = 5

// CarryIgnored gives the desired Application with the ignored fields as the live one has them, or lacks them.
// A list element that is new gets all its desired fields, and one that is no longer desired goes with all
// of its own, unless a rule selects the element itself. The result shares values with both arguments.
func CarryIgnored(rules []*Paths, desired, live map[string]any) (map[string]any, error) {
	wanted, err := markIgnored(rules, desired)
	if err != nil {
		return nil, err
	}
	// A rule may select other fields in the result than it did in the live object. The
	// result must be one that the next update leaves alone, so this repeats until it is.
	for range maxCarryRounds {
		current, err := markIgnored(rules, live)
		if err != nil {
			return nil, err
		}
		result := asMap(carry("", wanted, current).value)
		if Sum(result) == Sum(live) {
			return result, nil
		}
		live = result
	}
	return nil, errors.New("the rules select other fields after each update: select list elements by name")
}

// ignoredTree holds the ignored paths below one value. It is nil if there are none.
type ignoredTree struct {
	whole bool
	// below is keyed by the steps of a path.
	below map[any]*ignoredTree
}

// add takes a path into a value. The path need not exist.
func (t *ignoredTree) add(value any, steps path) {
	if len(steps) == 0 {
		t.whole = true
		return
	}
	step := steps[0]
	position, isPosition := step.(int)
	_, isKey := step.(string)
	if !isPosition && !isKey {
		return
	}
	if isPosition && position < 0 {
		list, _ := value.([]any)
		step = len(list) + position
	}

	if t.below == nil {
		t.below = map[any]*ignoredTree{}
	}
	if t.below[step] == nil {
		t.below[step] = &ignoredTree{}
	}
	next, _ := descend(value, step)
	t.below[step].add(next, steps[1:])
}

// markedValue is a value, which may be absent, together with what is ignored in it.
type markedValue struct {
	value   any
	exists  bool
	ignored *ignoredTree
}

func markIgnored(rules []*Paths, object map[string]any) (markedValue, error) {
	root := markedValue{value: object, exists: true, ignored: &ignoredTree{}}
	for _, rule := range rules {
		paths, err := rule.resolve(object)
		if err != nil {
			return markedValue{}, err
		}
		for _, steps := range paths {
			if len(steps) > 0 {
				root.ignored.add(object, steps)
			}
		}
	}
	return root, nil
}

func (m markedValue) isIgnored() bool { return m.ignored != nil && m.ignored.whole }

func (m markedValue) at(step any) markedValue {
	var inner markedValue
	inner.value, inner.exists = descend(m.value, step)
	if m.ignored != nil {
		inner.ignored = m.ignored.below[step]
	}
	return inner
}

func (m markedValue) elements() []markedValue {
	list, _ := m.value.([]any)
	elements := make([]markedValue, len(list))
	for i := range list {
		elements[i] = m.at(i)
	}
	return elements
}

// carry gives the value that the field of this name is to have.
func carry(name string, desired, live markedValue) markedValue {
	if desired.isIgnored() || live.isIgnored() {
		return live
	}
	if desired.ignored == nil && live.ignored == nil {
		return desired
	}

	// An ignored field needs the maps and lists around it, even if they are no longer desired.
	shape := desired.value
	if shape == nil {
		shape = live.value
	}
	switch shape.(type) {
	case map[string]any:
		fields := carryFields(desired, live)
		if len(fields) > 0 || desired.value != nil {
			return markedValue{value: fields, exists: true}
		}
	case []any:
		list := carryElements(name, desired.elements(), live.elements())
		if len(list) > 0 || desired.value != nil {
			return markedValue{value: list, exists: true}
		}
	}
	return desired
}

func carryFields(desired, live markedValue) map[string]any {
	keys := slices.Collect(maps.Keys(asMap(desired.value)))
	keys = slices.AppendSeq(keys, maps.Keys(asMap(live.value)))
	slices.Sort(keys)

	fields := map[string]any{}
	for _, key := range slices.Compact(keys) {
		field := carry(key, desired.at(key), live.at(key))
		if field.exists {
			fields[key] = field.value
		}
	}
	return fields
}

func carryElements(name string, desired, live []markedValue) []any {
	counterparts := pairElements(name, desired, live)
	isPaired := make([]bool, len(live))
	list := []any{}
	for i, element := range desired {
		position, hasCounterpart := counterparts[i]
		switch {
		case hasCounterpart:
			isPaired[position] = true
			list = append(list, carry(name, element, live[position]).value)
		case !element.isIgnored():
			list = append(list, element.value)
		}
	}
	for position, element := range live {
		if element.isIgnored() && !isPaired[position] {
			list = slices.Insert(list, min(position, len(list)), element.value)
		}
	}
	return list
}

// pairElements maps the positions of desired elements to those of the live elements that they stand for.
func pairElements(name string, desired, live []markedValue) map[int]int {
	type pair struct{ desired, live, identity, differences, distance int }
	var candidates []pair
	for i := range desired {
		for j := range live {
			identity := sharedIdentity(name, desired[i], live[j])
			if identity > 0 {
				candidates = append(candidates, pair{i, j, identity, countDifferences(desired[i], live[j]), max(i-j, j-i)})
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b pair) int {
		return cmp.Or(b.identity-a.identity, a.differences-b.differences, a.distance-b.distance)
	})

	counterparts := map[int]int{}
	isTaken := make([]bool, len(live))
	for _, candidate := range candidates {
		_, isPaired := counterparts[candidate.desired]
		if !isPaired && !isTaken[candidate.live] {
			counterparts[candidate.desired] = candidate.live
			isTaken[candidate.live] = true
		}
	}
	return counterparts
}

// elementKeys are the fields that tell the elements of an Application's lists apart. Each outweighs all the lighter ones together.
var elementKeys = map[string]int{"name": 128, "ref": 64, "repoURL": 32, "chart": 16, "path": 8}

// sharedIdentity says how surely two elements of a list are the same one. It is zero if they are not.
func sharedIdentity(list string, a, b markedValue) int {
	if asMap(a.value) == nil || asMap(b.value) == nil {
		if Sum(entryName(list, a.value)) == Sum(entryName(list, b.value)) {
			return 1
		}
		return 0
	}

	weight := 0
	hasKeys := false
	for key, keyWeight := range elementKeys {
		inA := a.at(key)
		inB := b.at(key)
		if !inA.exists && !inB.exists {
			continue
		}
		hasKeys = true
		switch {
		case inA.isIgnored() || inB.isIgnored():
			// An ignored key may differ, so it only keeps the pair in the running.
			weight++
		case Sum(inA.value) == Sum(inB.value):
			weight += keyWeight
		case key == "chart":
			// The version and the values of one chart mean nothing to another.
			return 0
		}
	}
	if !hasKeys {
		return 1
	}
	return weight
}

// entryName gives the part of an image or a sync option that stays when its value is edited.
func entryName(list string, entry any) any {
	text, isText := entry.(string)
	if !isText || (list != "images" && list != "syncOptions") {
		return entry
	}
	name, _, _ := strings.Cut(text, "=")
	name, _, _ = strings.Cut(name, "@")
	// A colon before the last slash belongs to the registry's port.
	colon := strings.LastIndex(name, ":")
	if colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

// countDifferences counts the fields in which two values differ, apart from the ignored ones.
func countDifferences(a, b markedValue) int {
	if a.isIgnored() || b.isIgnored() || Sum(a.value) == Sum(b.value) {
		return 0
	}
	if asMap(a.value) == nil || asMap(b.value) == nil {
		return 1
	}
	fields := maps.Clone(asMap(a.value))
	maps.Copy(fields, asMap(b.value))
	count := 0
	for key := range fields {
		count += countDifferences(a.at(key), b.at(key))
	}
	return count
}

package diff

import (
	"slices"
)

// Drop returns a copy of a live object without the fields that were declared and are no
// longer desired, and reports whether it had any. The ignored fields stay.
func (i Ignore) Drop(live map[string]any, declared, desired Fields) (map[string]any, bool, error) {
	ignored, err := i.resolve(live, live)
	if err != nil {
		return nil, false, err
	}
	top := place{value: live, declared: declared, desired: desired, owned: ownershipOf(live), rivals: rivalsOf(live), ignored: ignored}
	dropped := top.droppedInside()
	return without(live, dropped), len(dropped) > 0, nil
}

// place is one value of a live object, and what everyone has said about it.
type place struct {
	at    path
	value any
	// declared and desired are the fields inside the value that git had, and has now.
	declared, desired Fields
	owned             ownership
	// rivals holds the fields inside the value of each other manager.
	rivals []Fields
	// ignored is the same for the whole object.
	ignored []path
}

// droppedInside lists what must go from inside the value.
func (p place) droppedInside() []path {
	var dropped []path
	ownedAt := ownershipOfParts(p.value, p.owned)
	for _, part := range parts(p.value) {
		_, wasDeclared := p.declared[part.name]
		_, isDesired := p.desired[part.name]
		isEditedPort := !wasDeclared && !isDesired && part.alias != "" && p.declared[part.alias] != nil
		// Git only ever holds a placeholder for a CA bundle that someone else has set.
		if (!wasDeclared && !isEditedPort) || part.name == "caBundle" {
			continue
		}

		inner := p.descend(part, ownedAt[part.step])
		switch {
		case slices.ContainsFunc(p.ignored, func(ignored path) bool { return ignored.contains(inner.at) }):
		case isDesired:
			dropped = append(dropped, inner.droppedInside()...)
		default:
			dropped = append(dropped, inner.droppedWhole()...)
		}
	}
	return dropped
}

func (p place) descend(part part, owned ownership) place {
	inner := place{
		at:       append(slices.Clip(p.at), part.step),
		value:    part.value,
		declared: p.declared[part.name],
		desired:  p.desired[part.name],
		owned:    owned,
		ignored:  p.ignored,
	}
	for _, rival := range p.rivals {
		if fields := rival[part.name]; len(fields) > 0 {
			inner.rivals = append(inner.rivals, fields)
		}
	}
	return inner
}

// droppedWhole lists what must go of a value that git has dropped. That is all of it, unless others have parts of their own in it.
func (p place) droppedWhole() []path {
	if !p.isShared() {
		return []path{p.at}
	}
	dropped := p.droppedInside()
	droppedParts := 0
	for _, steps := range dropped {
		if len(steps) == len(p.at)+1 {
			droppedParts++
		}
	}
	if droppedParts == len(parts(p.value)) {
		return []path{p.at}
	}
	return dropped
}

// isShared tells a collection, such as labels or containers, from a setting, such as a probe, that goes with its defaults.
func (p place) isShared() bool {
	_, isElement := p.at.last().(int)
	if isElement || len(parts(p.value)) == 0 {
		return false
	}
	if slices.ContainsFunc(p.ignored, p.at.contains) {
		return true
	}
	isSection := len(p.at) == 1
	if isSection || slices.Contains([]any{"metadata", "labels", "annotations"}, p.at.last()) {
		return true
	}
	if isAtomic(p.owned) {
		return false
	}
	if _, isList := p.value.([]any); isList {
		return true
	}
	// Whoever made the object owns git's fields and their defaults alike. Someone who owns none of git's has added their own.
	addedOwnFields := func(rival Fields) bool { return !p.declared.sharesLeaf(rival) }
	return len(p.declared) == 0 || slices.ContainsFunc(p.rivals, addedOwnFields)
}

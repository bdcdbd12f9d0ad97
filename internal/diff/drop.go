package diff

import (
	"slices"
)

// When git drops a setting, such as a probe, the live one mostly has more in it than git declared. The API server's
// defaults must go with the setting, and what someone else has set must stay. The managedFields do not tell
// the two apart, because whoever creates an object owns its defaults too. So the API server is asked:
// it gets the object without those fields, and the ones that it puts back are defaults.

// Dropped is the part of a live object that git has declared, and no longer desires.
type Dropped struct {
	top place
}

// Dropped compares the fields that git had with those that it has now. The ignored fields are never among the dropped.
func (i Ignore) Dropped(live map[string]any, declared, desired Fields) (Dropped, error) {
	ignored, err := i.resolve(live, live)
	if err != nil {
		return Dropped{}, err
	}
	return Dropped{top: place{value: live, declared: declared, desired: desired, owned: ownershipOf(live), ignored: ignored}}, nil
}

// MayExist reports whether there is anything to remove, should all that is undeclared in dropped settings be defaults.
func (d Dropped) MayExist() bool {
	return len(d.top.droppedInside(d.live())) > 0
}

// WithoutUndeclared returns a copy of the live object in which the dropped settings have only git's fields.
// It returns nil if they have no others.
func (d Dropped) WithoutUndeclared() map[string]any {
	undeclared := d.top.undeclaredInside(false)
	if len(undeclared) == 0 {
		return nil
	}
	return without(d.live(), undeclared)
}

// Remove returns a copy of the live object without what git has dropped. defaulted is what the
// API server has made of WithoutUndeclared. If it is nil, no undeclared field is taken for a default.
func (d Dropped) Remove(defaulted map[string]any) map[string]any {
	return without(d.live(), d.top.droppedInside(defaulted))
}

func (d Dropped) live() map[string]any { return asMap(d.top.value) }

// place is one value of a live object, and what everyone has said about it.
type place struct {
	at    path
	value any
	// declared and desired are the fields inside the value that git had, and has now.
	declared, desired Fields
	// wasDeclared and isDesired say the same of the value itself.
	wasDeclared, isDesired bool
	owned                  ownership
	// ignored is the same for the whole object.
	ignored []path
}

// inside lists the parts of the value that are not ignored.
func (p place) inside() []place {
	var places []place
	ownedAt := ownershipOfParts(p.value, p.owned)
	for _, part := range parts(p.value) {
		inner := place{at: append(slices.Clip(p.at), part.step), value: part.value, owned: ownedAt[part.step], ignored: p.ignored}
		inner.declared, inner.wasDeclared = p.declared[part.name]
		inner.desired, inner.isDesired = p.desired[part.name]
		isIgnored := slices.ContainsFunc(p.ignored, func(ignored path) bool { return ignored.contains(inner.at) })
		if !isIgnored {
			places = append(places, inner)
		}
	}
	return places
}

// droppedInside lists what must go from inside the value.
func (p place) droppedInside(defaulted map[string]any) []path {
	var dropped []path
	for _, inner := range p.inside() {
		switch {
		case !inner.wasDeclared:
		case inner.at.last() == "caBundle":
			// Git only ever holds a placeholder for a CA bundle that someone else has set.
		case inner.isDesired:
			dropped = append(dropped, inner.droppedInside(defaulted)...)
		default:
			dropped = append(dropped, inner.droppedWhole(defaulted)...)
		}
	}
	return dropped
}

// droppedWhole lists what must go of a value that git has dropped. That is all of it, unless others have parts of their own in it.
func (p place) droppedWhole(defaulted map[string]any) []path {
	if !p.isDivisible() || p.isSettingOfGitAlone(defaulted) {
		return []path{p.at}
	}
	dropped := p.droppedInside(defaulted)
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

// isSettingOfGitAlone is true of a setting that has nothing but git's fields and their defaults.
func (p place) isSettingOfGitAlone(defaulted map[string]any) bool {
	if !p.isSetting() {
		return false
	}
	return len(p.undeclaredInside(true)) == 0 || Sum(follow(defaulted, p.at)) == Sum(p.value)
}

// undeclaredInside lists what git never declared, and someone may have set, inside the settings that git has dropped.
func (p place) undeclaredInside(isInDroppedSetting bool) []path {
	var undeclared []path
	for _, inner := range p.inside() {
		// Only the API server adds a field that no manager owns to a value that has managers.
		isTheServers := inner.owned == nil && p.owned != nil
		switch {
		case !inner.wasDeclared && isInDroppedSetting && !isTheServers:
			undeclared = append(undeclared, inner.at)
		case !inner.wasDeclared:
		case inner.isDesired:
			undeclared = append(undeclared, inner.undeclaredInside(false)...)
		case inner.isDivisible():
			undeclared = append(undeclared, inner.undeclaredInside(isInDroppedSetting || inner.isSetting())...)
		}
	}
	return undeclared
}

// isDivisible is true of a value of which one part may go while another stays.
func (p place) isDivisible() bool {
	_, isElement := p.at.last().(int)
	if isElement || len(parts(p.value)) == 0 {
		return false
	}
	return p.isCommonGround() || !isAtomic(p.owned)
}

// isSetting tells a divisible value that goes with its defaults, such as a probe, from a collection, such as labels or containers.
func (p place) isSetting() bool {
	_, isList := p.value.([]any)
	return !isList && !p.isCommonGround()
}

// isCommonGround is true of a value in which others have parts as a matter of course, or have one that is ignored.
func (p place) isCommonGround() bool {
	isSection := len(p.at) == 1
	isMetadata := slices.Contains([]any{"metadata", "labels", "annotations"}, p.at.last())
	return isSection || isMetadata || slices.ContainsFunc(p.ignored, p.at.contains)
}

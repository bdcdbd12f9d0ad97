package diff

import (
	"slices"
)

// A setting is a map of fields that belong together, such as a probe, in contrast to a collection, such as labels or containers.
//
// When git drops a setting, the live one mostly has more in it than git declared. The API server's
// defaults must go with the setting, and what someone else has set must stay. The managedFields do not tell
// the two apart, because whoever creates an object owns its defaults too. So the API server is asked:
// it gets the object without those fields, and the ones that it puts back are defaults.

// DryRun gives an object as the API server would store it, or nil if the server would not.
type DryRun func(object map[string]any) map[string]any

// Drop returns a copy of a live object without the fields that were declared and are no longer desired. The ignored fields stay.
func (i Ignore) Drop(live map[string]any, declared, desired Fields, dryRun DryRun) (map[string]any, error) {
	top, err := i.top(live, declared, desired)
	if err != nil {
		return nil, err
	}
	areDefaults := func(setting place, undeclared []path) bool {
		defaulted := dryRun(without(live, undeclared))
		return defaulted != nil && Sum(follow(defaulted, translate(setting.at, live, defaulted))) == Sum(setting.value)
	}
	return without(live, top.droppedInside(areDefaults)), nil
}

// MayDrop is false if Drop would remove nothing, whatever the API server's defaults are.
func (i Ignore) MayDrop(live map[string]any, declared, desired Fields) (bool, error) {
	top, err := i.top(live, declared, desired)
	if err != nil {
		return false, err
	}
	assumeDefaults := func(place, []path) bool { return true }
	return len(top.droppedInside(assumeDefaults)) > 0, nil
}

// Refusal has the fields that the API server's validation named, as it writes them.
type Refusal struct {
	// Invalid fields are wrong as a whole, or are missing.
	Invalid []string
	// Clashing fields cannot be set together with another, or without it.
	Clashing []string
}

// DropRemnants returns a copy of a merged object without what is left of dropped settings and cannot stand: a probe
// with no port, or a field that is allowed only beside a dropped one. It returns nil if there is none.
func (i Ignore) DropRemnants(merged map[string]any, declared, desired Fields, refusal Refusal) (map[string]any, error) {
	top, err := i.top(merged, declared, desired)
	if err != nil {
		return nil, err
	}
	var remnants []path
	for _, field := range refusal.Invalid {
		refused := top.placesOnTheWayTo(existingPath(merged, field))
		if len(refused) > 0 && refused[len(refused)-1].isDroppedSetting() {
			remnants = append(remnants, refused[len(refused)-1].at)
		}
	}
	for _, field := range refusal.Clashing {
		refused := top.placesOnTheWayTo(existingPath(merged, field))
		if slices.ContainsFunc(refused, place.isDroppedSetting) {
			remnants = append(remnants, refused[len(refused)-1].at)
		}
	}
	if len(remnants) == 0 {
		return nil, nil
	}
	return without(merged, remnants), nil
}

// defaultsTest reports whether the undeclared fields in a setting are all the API server's defaults.
type defaultsTest func(setting place, undeclared []path) bool

// place is one value of a live object, and what everyone has said about it.
type place struct {
	at    path
	value any
	// declared and desired are the fields inside the value that git had, and has now.
	declared, desired Fields
	// wasDeclared and isDesired say the same of the value itself.
	wasDeclared, isDesired bool
	// owned is what all managers own of the value, and applied what our server-side apply does.
	owned, applied ownership
	// kind and ignored are the same for the whole object.
	kind    string
	ignored []path
}

func (i Ignore) top(object map[string]any, declared, desired Fields) (place, error) {
	ignored, err := i.resolve(object, object)
	top := place{
		value:     object,
		declared:  declared,
		desired:   desired,
		isDesired: true,
		owned:     ownershipOf(object),
		applied:   appliedOwnership(object),
		kind:      stringField(object, "kind"),
		ignored:   ignored,
	}
	return top, err
}

// inside lists the parts of the value that are not ignored.
func (p place) inside() []place {
	var places []place
	ownedAt := ownershipOfParts(p.value, p.owned)
	appliedAt := ownershipOfParts(p.value, p.applied)
	for _, part := range parts(p.value) {
		inner := place{
			at:      append(slices.Clip(p.at), part.step),
			value:   part.value,
			owned:   ownedAt[part.step],
			applied: appliedAt[part.step],
			kind:    p.kind,
			ignored: p.ignored,
		}
		appliedName := part.nameAsApplied(inner.applied)
		inner.declared, inner.wasDeclared = p.declared.either(part.name, appliedName)
		inner.desired, inner.isDesired = p.desired.either(part.name, appliedName)
		// The record names no field inside an opaque element. Where WithEditedElements has named git's, ours say which were dropped.
		if part.isOpaque && len(inner.desired) > 0 {
			inner.declared = fieldsOwned(part.value, inner.applied, func(any) Fields { return noFields })
		}
		// Inside a dropped value, what we applied counts as declared where the record cannot
		// speak: it was cut short there, or it names an element by a value that someone has edited.
		isBeyondRecord := len(p.declared) == 0 || part.isOpaque
		if !p.isDesired && isBeyondRecord && inner.applied != nil {
			inner.wasDeclared = true
		}
		isIgnored := slices.ContainsFunc(p.ignored, func(ignored path) bool { return ignored.contains(inner.at) })
		if !isIgnored {
			places = append(places, inner)
		}
	}
	return places
}

// droppedInside lists what must go from inside the value.
func (p place) droppedInside(areDefaults defaultsTest) []path {
	var dropped []path
	for _, inner := range p.inside() {
		switch {
		case !inner.wasDeclared:
		case inner.isInjectedBundle():
			// The value is the injector's, and the webhook fails without it.
		case inner.isDesired:
			dropped = append(dropped, inner.droppedInside(areDefaults)...)
		default:
			dropped = append(dropped, inner.droppedWhole(areDefaults)...)
		}
	}
	return dropped
}

// droppedWhole lists what must go of a value that git has dropped. That is all of it, unless others have parts of their own in it.
func (p place) droppedWhole(areDefaults defaultsTest) []path {
	if !p.isDivisible() {
		return []path{p.at}
	}
	if p.isSetting() {
		undeclared := p.undeclaredInside()
		if len(undeclared) == 0 || areDefaults(p, undeclared) {
			return []path{p.at}
		}
	}

	dropped := p.droppedInside(areDefaults)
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

// undeclaredInside lists the fields inside the value that git never declared, and that someone may have set.
func (p place) undeclaredInside() []path {
	var undeclared []path
	for _, inner := range p.inside() {
		// A field that no manager owns is a default or a webhook's. A server-side apply would remove it with its setting too.
		isUnowned := inner.owned == nil && p.owned != nil
		switch {
		case !inner.wasDeclared && !isUnowned:
			undeclared = append(undeclared, inner.at)
		case inner.wasDeclared && inner.isDivisible():
			undeclared = append(undeclared, inner.undeclaredInside()...)
		}
	}
	return undeclared
}

// placesOnTheWayTo ends with the target itself. It is empty if the target is ignored.
func (p place) placesOnTheWayTo(target path) []place {
	var way []place
	for len(p.at) < len(target) {
		inside := p.inside()
		next := slices.IndexFunc(inside, func(inner place) bool { return inner.at.contains(target) })
		if next < 0 {
			return nil
		}
		p = inside[next]
		way = append(way, p)
	}
	return way
}

func (p place) isDroppedSetting() bool { return p.wasDeclared && !p.isDesired && p.isSetting() }

// isInjectedBundle is true of the CA bundle of a webhook or an APIService, for which git mostly has a placeholder.
func (p place) isInjectedBundle() bool {
	if len(p.at) < 2 || p.at.last() != "caBundle" {
		return false
	}
	parent := p.at[:len(p.at)-1]
	return parent.last() == "clientConfig" || (p.kind == "APIService" && parent.last() == "spec")
}

// isDivisible is true of a value of which one part may go while another stays.
func (p place) isDivisible() bool {
	_, isElement := p.at.last().(int)
	if isElement || len(parts(p.value)) == 0 {
		return false
	}
	return p.isCommonGround() || !isAtomic(p.owned)
}

func (p place) isSetting() bool { return asMap(p.value) != nil && !p.isCommonGround() }

// isCommonGround is true of a value in which others have parts as a matter of course, or have one that is ignored.
func (p place) isCommonGround() bool {
	isSection := len(p.at) == 1
	isMetadata := slices.Contains([]any{"metadata", "labels", "annotations"}, p.at.last())
	return isSection || isMetadata || slices.ContainsFunc(p.ignored, p.at.contains)
}

package diff

import (
	"fmt"
	"maps"
	"slices"
)

// An element of a list that has no usual key is opaque: a Fields names it by a digest of its value.
// The live element gets another digest once it has defaults or fields of others, and git's does when it is edited.
// This file tells such an element from one that git has dropped.

func opaqueName(value any) string {
	digest := Sum(value)
	return fmt.Sprintf("#%x", digest[:4])
}

// nameAsApplied is the name that a live part has in git. An opaque element gets another once it has defaults, or fields of others.
func (p part) nameAsApplied(applied ownership) string {
	if !p.isOpaque || applied == nil {
		return p.name
	}
	return opaqueName(extract(p.value, applied))
}

// withAppliedNames adds each of the opaque elements once more, under its nameAsApplied.
func (f Fields) withAppliedNames(live any, applied ownership) Fields {
	if len(f) == 0 || len(applied) == 0 {
		return f
	}
	all := maps.Clone(f)
	appliedAt := ownershipOfParts(live, applied)
	for _, p := range parts(live) {
		inner, isKnown := f[p.name]
		if isKnown {
			all[p.nameAsApplied(appliedAt[p.step])] = inner.withAppliedNames(p.value, appliedAt[p.step])
		}
	}
	return all
}

// either finds a field by one of two names.
func (f Fields) either(name, otherName string) (inner Fields, exists bool) {
	inner, exists = f[name]
	if !exists {
		inner, exists = f[otherName]
	}
	return inner, exists
}

// WithEditedElements adds to the fields of a manifest the live elements that it still has, by the keys that the API server uses.
// One that git has edited would otherwise count as dropped, and lose what others have set in it.
func (f Fields) WithEditedElements(live, manifest map[string]any) Fields {
	return f.withEdited(live, manifest, ownershipOf(live), appliedOwnership(live))
}

func (f Fields) withEdited(live, manifest any, owned, applied ownership) Fields {
	if len(f) == 0 || len(applied) == 0 {
		return f
	}
	all := maps.Clone(f)
	ownedAt := ownershipOfParts(live, owned)
	appliedAt := ownershipOfParts(live, applied)
	wanted := parts(manifest)
	wantedByName := map[string]any{}
	for _, p := range wanted {
		wantedByName[p.name] = p.value
	}
	keys := listKeys(owned)
	for _, p := range parts(live) {
		// An element that is all ours loses nothing if it is made again, and that removes the fields which git has dropped from it.
		hasMoreThanOurs := p.nameAsApplied(appliedAt[p.step]) != p.name
		inner, isDesired := f[p.name]
		switch {
		case isDesired:
			all[p.name] = inner.withEdited(p.value, wantedByName[p.name], ownedAt[p.step], appliedAt[p.step])
		case hasMoreThanOurs:
			match := slices.IndexFunc(wanted, func(other part) bool { return isSameElement(other.value, p.value, keys) })
			if match >= 0 {
				edited := wanted[match].value
				all[p.name] = fieldsIn(edited).withEdited(p.value, edited, ownedAt[p.step], appliedAt[p.step])
			}
		}
	}
	return all
}

// appliedOwnership is nil for an object that we have never applied.
func appliedOwnership(object map[string]any) ownership {
	for _, entry := range Managers(object) {
		if entry.isOurApply() {
			return entry.fields
		}
	}
	return nil
}

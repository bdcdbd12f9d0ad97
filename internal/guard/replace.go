package guard

import "github.com/flotilla-cd/flotilla/internal/resource"

// replacementGuards judge a hook that is cleared away, or an object that Force=true makes again.
var replacementGuards = []guard[Replacement]{
	{"ProjectForbids", Keep, func(r Replacement) string {
		if r.Forbidden == nil {
			return ""
		}
		return r.Forbidden.Error()
	}},
	{"OwnedElsewhere", Keep, func(r Replacement) string {
		return objectIf(r.OtherOwner != "", "it belongs to Application "+r.OtherOwner)
	}},
	{"NotAHook", Keep, func(r Replacement) string {
		return objectIf(r.IsStranger, "it has a hook's name, but is neither a hook nor marked as this Application's")
	}},
	{"TakesOthers", Keep, func(r Replacement) string {
		return objectIf(TakesOthers(r.Key), "deleting it would take other objects with it")
	}},
}

// Replacement is an object that a sync deletes although git still has it.
type Replacement struct {
	Key resource.Key
	// IsStranger is true of an object that only shares its name with a hook.
	IsStranger bool
	// Forbidden is the project's objection to the object, if any.
	Forbidden error
	// OtherOwner names another Application that holds the object, if any.
	OtherOwner string
}

// Judge passes the object through the guards.
func (r Replacement) Judge() Verdict { return firstObjection(replacementGuards, r) }

// TakesOthers reports whether deleting an object deletes others that are not made again with it.
func TakesOthers(key resource.Key) bool {
	kind := key.GroupKind()
	return kind == resource.Namespace || kind == resource.CRD || resource.MakesApps(kind)
}

package guard

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// originGuards judge the deletion of an Application, a set or a source itself.
// Its finalizer is reached by more ways than a person's delete, and only a
// deletion that was meant may take the workloads with it.
var originGuards = []guard[Origin]{
	{"DefinitionRemoved", Leave, func(o Origin) string {
		return objectIf(wasRemovedWith(o.Deleted, o.Definition), "the CRD of its kind was deleted")
	}},
	{"NamespaceRemoved", Leave, func(o Origin) string {
		return objectIf(wasRemovedWith(o.Deleted, o.Namespace), "its namespace was deleted")
	}},
	{OwnerLost, Restore, ownerLost},
	{"OutlivesParent", Restore, func(o Origin) string {
		parentIsDeleted := o.Parent != nil && o.Parent.GetDeletionTimestamp() != nil
		return objectIf(parentIsDeleted, o.OutlivesParent)
	}},
}

// Origin is what the API server says, at this moment, about the surroundings of a deleted object.
type Origin struct {
	Deleted metav1.Object
	// Definition is the CRD of its kind, and Namespace its namespace. Each is nil if it is gone.
	Definition, Namespace metav1.Object
	// Owner is its reference to a set or a source, if it has one.
	Owner *metav1.OwnerReference
	// Parent is the object of that name, or nil if there is none.
	Parent metav1.Object
	// OutlivesParent is the result of the function of that name.
	OutlivesParent string
}

// Judge returns Delete if the deletion was meant.
func (o Origin) Judge() Verdict { return firstObjection(originGuards, o) }

// wasRemovedWith reports whether an object may have been deleted only because its CRD or namespace was.
func wasRemovedWith(deleted, container metav1.Object) bool {
	if container == nil || container.GetDeletionTimestamp() != nil {
		return true
	}
	// Whoever forces a CRD or a namespace away, and installs it again, gets the half-deleted objects back.
	reinstalledAt := container.GetCreationTimestamp().Time
	isLeftOver := deleted.GetCreationTimestamp().Time.Before(reinstalledAt)
	return isLeftOver && !deleted.GetDeletionTimestamp().After(reinstalledAt)
}

// ownerLost can rely on the parent's finalizer: a parent that is deleted on purpose
// stays until its children are gone. So a child without its parent was restored from a backup.
func ownerLost(o Origin) string {
	if o.Owner == nil || (o.Parent != nil && o.Parent.GetUID() == o.Owner.UID) {
		return ""
	}
	return "its owner reference names the " + o.Owner.Kind + " " + o.Owner.Name + " with a UID that does not exist, as after a restore from a backup"
}

package live

import (
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Object is what is kept of a live object. It is immutable.
type Object struct {
	resource.Key
	State
	// Version is the API version at which the digests were taken.
	Version         string
	ResourceVersion string
	Marker          resource.Marker
	Directives      *resource.Directives
	// Updaters are the field managers that wrote it other than by server-side apply.
	Updaters []string
	// LastEditor is the field manager, other than ours, that wrote it last.
	LastEditor string
	// Contested is diff.History.Contested, as text. It is empty for an object that we alone have written.
	Contested string
	// HookRun names the attempt that created it, if it is a hook that Flotilla made.
	HookRun string
	// Subject is the workload that an autoscaler targets, the kind that a CRD defines, or a claim's StorageClass.
	Subject *resource.Key
	// ConfinedTo names the confined project that it descends from, if any.
	ConfinedTo string
	// Children is the number of Applications of a set or a source.
	Children int

	// HasOwner says that it has an owner reference, and so is its owner's to delete.
	HasOwner bool
	// LostFields says that someone has taken over a field that git declared.
	LostFields bool
	// Incomplete says that the watch has left out a field that the object has.
	Incomplete bool
	// Recorded says that it has the annotation that names git's fields.
	Recorded bool
	// HasSetReplicas says that something other than an autoscaler last set its spec.replicas.
	HasSetReplicas bool
	HookFinalizer  bool
	// Paused is set on a paused Application, and PausedByUs if a sync applied that annotation.
	Paused, PausedByUs bool

	// unchecked says that the kind's Lua check has yet to run on this resource version.
	unchecked bool
	// silence is nil unless the object is new, and has no status yet.
	silence *silence
}

// State is the part of an Object whose change wakes its apps.
type State struct {
	UID types.UID
	// Content digests all but the status, and Applied the fields that Flotilla owns.
	Content, Applied diff.Digest
	Health           health.Status
	// BadScript says that Health is the failure of a Lua check, or of reading the object.
	BadScript   bool
	Terminating bool
}

// scaleTarget gives the workload that an autoscaler targets, and nil for any other object.
func (o *Object) scaleTarget() *resource.Key {
	if o.GroupKind() != resource.Autoscaler {
		return nil
	}
	return o.Subject
}

// sameContent reports whether two states of an object differ in no more than their status.
func (o *Object) sameContent(other *Object) bool {
	return o.UID == other.UID && o.Content == other.Content && o.Terminating == other.Terminating
}

// Newer compares two resource versions of one kind. Those that are not numbers,
// as an aggregated API's may be, count as newer whenever they differ.
func Newer(version, than string) bool {
	a, errA := strconv.ParseUint(version, 10, 64)
	b, errB := strconv.ParseUint(than, 10, 64)
	if errA != nil || errB != nil {
		return version != than
	}
	return a > b
}

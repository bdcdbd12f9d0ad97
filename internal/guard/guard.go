// Package guard holds every reason not to delete something. It does no I/O: it
// judges a whole list at once, and package deletion carries the verdicts out.
//
// There is one list of guards for each way in which something can be deleted:
//
//   - object.go: an object that has left git, or whose Application is deleted
//   - child.go: an Application that its set or source no longer wants
//   - project.go: the project of an environment that its source no longer wants
//   - replace.go: a hook or an object that is deleted to be made again
//   - origin.go: whether an Application's deletion was meant at all
//
// The brake (brake.go) then holds a list that is too long until a person approves it.
package guard

// Outcome is what happens to something that is no longer wanted.
type Outcome uint8

const (
	// Delete means that no guard objected.
	Delete Outcome = iota
	// Leave is for what is not ours to delete. It stays, and does not count as extra.
	Leave
	// HandOver leaves it in place for another Application that declares it.
	HandOver
	// Disown leaves it in place and removes its marker, so that nothing prunes it later.
	Disown
	// Keep leaves it in place, and it still counts as extra.
	Keep
	// Hold leaves it in place until something changes. A condition says what.
	Hold
	// Wait is for an answer that is on its way. It may still end in a deletion.
	Wait
	// Confirm waits for the annotation argocd.argoproj.io/deletion-approved.
	Confirm
	// Restore is for an Application that the garbage collector took by mistake.
	// Its objects stay, and the Application is made again.
	Restore
)

// Verdict is the answer of the first guard that objected. Its zero value means Delete.
type Verdict struct {
	Outcome Outcome
	// Guard is the name under which the manual lists that guard.
	Guard string
	// Message completes the sentence "It is not deleted, because ...".
	Message string
}

// MayDelete reports whether the verdict is a deletion, or can become one with no change in git.
func (v Verdict) MayDelete() bool {
	return v.Outcome == Delete || v.Outcome == Wait || v.Outcome == Confirm
}

// OutlivesCascade reports whether the deletion of an Application goes on without this
// object. A paused child, and a namespace that others live in, stay for good.
func (v Verdict) OutlivesCascade() bool {
	return v.Outcome == Leave || v.Guard == InUse || v.Guard == Paused
}

// The guards that other packages tell apart.
const (
	InUse        = "InUse"
	KeptByHelm   = "KeptByHelm"
	Paused       = "Paused"
	Frozen       = "Frozen"
	WouldEmpty   = "WouldEmpty"
	MassDeletion = "MassDeletion"
	OwnerLost    = "OwnerLost"
)

// guard is one named reason to spare a subject.
type guard[T any] struct {
	name    string
	outcome Outcome
	// objection returns an empty string if the guard lets the subject pass.
	objection func(T) string
}

func firstObjection[T any](guards []guard[T], subject T) Verdict {
	for _, g := range guards {
		message := g.objection(subject)
		if message != "" {
			return Verdict{Outcome: g.outcome, Guard: g.name, Message: message}
		}
	}
	return Verdict{}
}

func objectIf(condition bool, message string) string {
	if condition {
		return message
	}
	return ""
}

// Package guard holds every reason to spare an Application or an object. No
// deletion is made that has not passed one of its two lists.
package guard

// Outcome is what happens to something that is no longer wanted.
type Outcome uint8

// The outcomes.
const (
	// Delete says that no guard spoke.
	Delete Outcome = iota
	// Release lets it go undeleted: it is not, or will not be, ours to delete.
	Release
	// Keep leaves it, and still counts it as extraneous.
	Keep
	// Hold is Keep until something else changes, and is shown in a condition.
	Hold
	// Wait is for an answer that is on its way, and shows nothing.
	Wait
	// Confirm waits for a person's approval.
	Confirm
)

// Verdict is the word of the first guard that spoke.
type Verdict struct {
	Outcome Outcome
	Guard   string
	Message string
}

// guard gives a message if it objects.
type guard[T any] struct {
	name    string
	outcome Outcome
	object  func(*T) string
}

func judge[T any](guards []guard[T], subject *T) Verdict {
	for _, g := range guards {
		if message := g.object(subject); message != "" {
			return Verdict{Outcome: g.outcome, Guard: g.name, Message: message}
		}
	}
	return Verdict{}
}

func when(condition bool, message string) string {
	if condition {
		return message
	}
	return ""
}

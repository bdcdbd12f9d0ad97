package health

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

// meaning is what a phase, a reason or the type of a condition says of an object.
// Where a text has words of several meanings, the greatest counts.
type meaning int

const (
	neutral meaning = iota
	good
	busy
	paused
	failed
)

// vocabulary holds the words that operators build their phases, reasons and condition types from.
// A word that is not here says nothing, so an unforeseen phase cannot keep an object Progressing.
var vocabulary = newVocabulary(map[meaning]string{
	good: `accepted active admitted allowed applied approved available bound complete completed compliant configured
		connected created deployed done enabled established finished green healthy installed issued ok online operational
		programmed provided provisioned ready reconciled registered resolved running serving stable succeed succeeded success
		successful successfully sync synced synchronized valid`,
	busy: `applying attaching awaiting bootstrapping building cloning configuring connecting creating deleting deploying
		draining expanding finalising finalizing importing init initialising initialization initializing inprogress
		installing issuing launching migrating modifying pausing pending preparing processing progress progressing promoting
		provisioning queued rebalancing reconciling recovering resizing restarting restoring resuming retrying rolling scaling
		starting stopping submitted syncing terminating unavailable unready updating upgrading validating verifying
		wait waiting yellow`,
	paused: `halted hibernated hibernating paused stopped suspended`,
	failed: `aborted backoff broken conflict conflicted crash crashed crashloop degraded denied err error errored errors
		exceeded exception expired fail failed failing failure failures fatal faulted forbidden invalid misconfigured
		noncompliant orphaned red refused rejected stalled terminal timedout timeout unauthorized unhealthy unreachable
		unrecoverable unschedulable unsuccessful unsupported`,
})

// phrases holds the texts whose meaning is not that of their words. The keys are in lower case, without separators.
var phrases = map[string]meaning{
	"new":                busy,
	"nomatchinginstance": busy,
	"outofsync":          busy,
	"actionrequired":     failed,
	"noncompliant":       failed,
	"notaccepted":        failed,
	"notvalid":           failed,
	"down":               failed,
	"up":                 good,
	"uptodate":           good,
}

func newVocabulary(lists map[meaning]string) map[string]meaning {
	meanings := map[string]meaning{}
	for meaning, list := range lists {
		for word := range strings.FieldsSeq(list) {
			meanings[word] = meaning
		}
	}
	return meanings
}

// meaningOf reads a text in any style, such as "UpdateFailed", "IN_PROGRESS" or "Waiting for pods".
func meaningOf(text string) meaning {
	var joined strings.Builder
	var previous string
	result := neutral
	isNegated := false
	hasCaveat := false

	for word := range words(text) {
		joined.WriteString(word)
		// Some words are written apart, as in "BackOff" and "timed out".
		found := max(vocabulary[word], vocabulary[previous+word])
		previous = word

		if isNegated && found != neutral {
			found = negate(found)
			isNegated = false
		}
		isNegated = isNegated || word == "not" || word == "no" || word == "non" || word == "without"
		hasCaveat = hasCaveat || slices.Contains(caveats, word)
		result = max(result, found)
	}

	phrase, isPhrase := phrases[joined.String()]
	if isPhrase {
		return phrase
	}
	if result == busy && !hasCaveat && slices.Contains(conclusions, previous) {
		return good
	}
	return result
}

// A conclusion ends the work that is named before it, as in "ProvisioningSucceeded".
// After a caveat it does not, as in "WaitingForJobToComplete".
var (
	conclusions = []string{"succeeded", "successful", "success", "complete", "completed", "done", "finished", "active", "enabled"}
	caveats     = []string{"not", "no", "non", "wait", "waiting", "awaiting", "pending"}
)

// negate turns "not ready" into a wait, and "no errors" or "not paused" into nothing.
func negate(m meaning) meaning {
	if m == good {
		return busy
	}
	return neutral
}

// words splits a text at all that is not a letter, and where camel case starts a word. It gives them in lower case.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
			start := 0
			for i := 1; i <= len(run); i++ {
				if i < len(run) && !startsWord(run, i) {
					continue
				}
				if !yield(strings.ToLower(run[start:i])) {
					return
				}
				start = i
			}
		}
	}
}

// startsWord finds the R of both "NotReady" and "TLSReady".
func startsWord(letters string, i int) bool {
	if !isUpper(letters[i]) {
		return false
	}
	startsLowerCase := i+1 < len(letters) && !isUpper(letters[i+1])
	return !isUpper(letters[i-1]) || startsLowerCase
}

func isUpper(letter byte) bool { return 'A' <= letter && letter <= 'Z' }

func lastWord(text string) string {
	var last string
	for word := range words(text) {
		last = word
	}
	return last
}

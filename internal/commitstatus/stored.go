package commitstatus

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// A parent stores its open statuses in an annotation, so that a restart leaves none pending.
const (
	maxStoredNames = 100
	maxStoredBytes = 64 << 10
)

var fullHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

// storedEntry has no address and no project. Whoever may edit the parent could otherwise choose whose credentials are used.
type storedEntry struct {
	Key
	// Failed is true once the host has been told of a failure.
	Failed bool `json:"failed,omitempty"`
	// Apps holds the fingerprint of each app that is not yet live. With Many, there were too many to list.
	Apps map[string]string `json:"apps,omitempty"`
	Many bool              `json:"many,omitempty"`
	// Leaving lists those of them that are being deleted.
	Leaving   []string `json:"leaving,omitempty"`
	Live      int      `json:"live,omitempty"`
	Abandoned string   `json:"abandoned,omitempty"`
}

// Encode gives the annotation's value, which is empty if no status is open.
func (l *Ledger) Encode() string {
	if len(l.entries) == 0 {
		return ""
	}
	if text := l.encode(maxStoredNames); len(text) <= maxStoredBytes {
		return text
	}
	return l.encode(0)
}

func (l *Ledger) encode(maxNames int) string {
	var stored []storedEntry
	for _, e := range l.entries {
		s := storedEntry{Key: e.Key, Failed: e.shown == Failure, Abandoned: e.abandoned}
		s.Many = e.lacksNames || len(e.members) > maxNames
		if !s.Many {
			s.Live = e.live
			s.Apps = map[string]string{}
			for name, m := range e.members {
				s.Apps[name] = m.fingerprint
				if m.isLeaving {
					s.Leaving = append(s.Leaving, name)
				}
			}
			slices.Sort(s.Leaving)
		}
		stored = append(stored, s)
	}
	text, _ := json.Marshal(stored) // Strings and numbers always encode.
	return string(text)
}

// Restore reads the annotation. What cannot be read is left out, since the next write replaces it.
func Restore(annotation string) *Ledger {
	var stored []storedEntry
	_ = json.Unmarshal([]byte(annotation), &stored)

	l := &Ledger{}
	for _, s := range stored[:min(len(stored), maxOpen)] {
		if !fullHash.MatchString(s.Commit) {
			continue
		}
		e := newEntry(s.Key)
		e.live = s.Live
		e.abandoned = s.Abandoned
		e.lacksNames = s.Many
		// With no description there is nothing to post until the status changes.
		e.status = Status{State: Pending}
		if s.Failed {
			e.status.State = Failure
		}
		e.shown = e.status.State
		for name, fingerprint := range s.Apps {
			e.members[name] = &member{fingerprint: fingerprint, isRestored: true, isLeaving: slices.Contains(s.Leaving, name)}
		}
		l.entries = append(l.entries, e)
	}
	return l
}

// fillRestored takes a whole environment in place of names that were not stored. That can never give a false success.
func (l *Ledger) fillRestored(children []Child) {
	for _, e := range l.entries {
		for _, child := range children {
			if e.lacksNames && child.Environment == e.Environment {
				e.add(child.Name, "")
			}
		}
		e.lacksNames = false
	}
}

// resolveRestored finds each restored entry's repository among those that the parent and its children read now.
// It drops an entry whose repository nothing reads, once all have rendered.
func (l *Ledger) resolveRestored(s Situation) {
	if !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.ref.URL == "" }) {
		return
	}
	readable := map[string]source.Ref{}
	for _, ref := range s.Readable {
		readable[settings.RepositoryName(ref.URL)] = ref
	}
	for _, reading := range s.Generators {
		readable[reading.repository()] = reading.Ref
	}
	for _, child := range s.Children {
		for _, reading := range child.Readings {
			readable[reading.repository()] = reading.Ref
		}
	}
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool {
		if e.ref.URL == "" {
			e.ref = readable[e.Repository]
		}
		return e.ref.URL == "" && !s.IsRendering && s.Failure == ""
	})
}

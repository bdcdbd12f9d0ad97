package commitstatus

import (
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/internal/source"
)

// maxOpen bounds a parent's statuses that may yet change, and so its annotation.
const maxOpen = 200

// Situation is what a parent knows at the end of a reconcile.
type Situation struct {
	// Name is how a status names the parent, as in "AppsSource shop".
	Name     string
	Children []Child
	// Generators are the looks that its generators had at git.
	Generators []Reading
	// Readable lists other repositories that it may report to, which are those of its pull requests.
	Readable []source.Ref
	// Failure says why the parent itself fails.
	Failure string
	// HasWritesLeft is true if another reconcile must finish what this one began.
	HasWritesLeft bool
	// RetriesWrites is true if a write has failed, and is tried again.
	RetriesWrites bool
	// IsBehind is true if a commit has changed what the generators read since they ran.
	IsBehind bool
	// IsRendering is true while a child has yet to render, and so may turn out to be touched.
	IsRendering bool
	Now         time.Time
}

// Child is one of a parent's apps.
type Child struct {
	Name, Environment string
	Readings          []Reading
	// Revisions are the targetRevisions of its sources.
	Revisions []string
	// IsPreview is true if its only reading is the head of a pull request.
	IsPreview bool
	// IsWritten is true if this reconcile created or changed it, and IsLeaving if it is no longer generated.
	IsWritten, IsLeaving bool
	Outcome              Outcome
}

// Ledger holds the statuses of one parent that may yet change, oldest first.
type Ledger struct {
	entries []*entry
	// seen holds each child's readings as of the last Advance, and generators the parent's own. Both are nil before the first.
	seen       map[string][]Reading
	generators map[source.Ref]Reading
	// causes are the commits that have changed what the generators read, until the children are written.
	causes []Reading
	// overflow names a commit that got no status, because too many are open.
	overflow string
}

// Advance takes in a reconcile. It returns when to call it again even if nothing changes, or the zero time.
func (l *Ledger) Advance(s Situation) time.Time {
	isFirst := l.seen == nil
	l.noteGenerators(s.Generators, s.IsBehind)
	if isFirst {
		l.fillRestored(s.Children)
	}

	seen := make(map[string][]Reading, len(s.Children))
	for _, child := range s.Children {
		touches := l.newReadings(child)
		// After a restart, a child that is leaving may have been waiting since long before.
		if !child.IsPreview && (child.IsWritten || (child.IsLeaving && !isFirst && !l.isLeaving(child.Name))) {
			touches = append(touches, l.causesOf(child)...)
		}
		l.touch(child.Name, child.Environment, touches)
		seen[child.Name] = child.Readings
	}
	l.seen = seen
	l.noteFailure(s.Failure)
	if !s.HasWritesLeft && !s.RetriesWrites && !s.IsBehind {
		l.causes = nil
	}

	l.resolveRestored(s)
	return l.judge(s)
}

func (l *Ledger) noteGenerators(looks []Reading, isBehind bool) {
	generators := make(map[source.Ref]Reading, len(looks))
	for _, look := range looks {
		earlier, wasRead := l.generators[look.Ref]
		if wasRead {
			look = look.after(earlier)
		}
		// What was read is older than this commit, so the next look at it may still find a change.
		if isBehind {
			look.readAt = ""
		}
		generators[look.Ref] = look
		if look.Commit != earlier.Commit {
			l.causes = slices.DeleteFunc(l.causes, func(cause Reading) bool { return cause.Ref == look.Ref })
			l.causes = append(l.causes, look)
		}
	}
	l.generators = generators
}

// newReadings lists the commits that have touched a child since the last Advance.
func (l *Ledger) newReadings(child Child) []Reading {
	var news []Reading
	earlier := l.seen[child.Name]
	for _, reading := range child.Readings {
		isSeen := slices.ContainsFunc(earlier, func(other Reading) bool { return other.Commit == reading.Commit })
		isFirstLook := len(earlier) == 0
		isOld := reading.IsOld || (isFirstLook && l.wasStoredWith(child.Name, reading))
		// A preview that needed no write had its head before this process began.
		isOldPreview := child.IsPreview && isFirstLook && !child.IsWritten
		if !isSeen && !isOld && !isOldPreview {
			news = append(news, reading)
		}
	}
	return news
}

// wasStoredWith reports whether an earlier process had the same reading. The commit that this one found may be a later one.
func (l *Ledger) wasStoredWith(child string, reading Reading) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool {
		known := e.members[child]
		return known != nil && known.isRestored && known.fingerprint == reading.Fingerprint
	})
}

func (l *Ledger) isLeaving(child string) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool { return e.members[child] != nil && e.members[child].isLeaving })
}

// causesOf keeps a commit to one environment's branch from being blamed for the apps of another.
func (l *Ledger) causesOf(child Child) []Reading {
	var causes []Reading
	for _, cause := range l.causes {
		readsAnotherBranch := false
		for ref := range l.generators {
			readsAnotherBranch = readsAnotherBranch || (ref.URL == cause.Ref.URL && slices.Contains(child.Revisions, ref.Revision))
		}
		if !readsAnotherBranch || slices.Contains(child.Revisions, cause.Ref.Revision) {
			causes = append(causes, cause)
		}
	}
	return causes
}

// parentItself is the name under which a parent's own failure counts. No app can have it.
const parentItself = ""

// noteFailure blames the parent's failure on the commits that it has just read.
func (l *Ledger) noteFailure(failure string) {
	news := slices.DeleteFunc(slices.Clone(l.causes), func(cause Reading) bool { return l.wasStoredWith(parentItself, cause) })
	if failure != "" {
		l.touch(parentItself, "", news)
		return
	}
	for _, cause := range news {
		l.overtake(parentItself, cause, news)
	}
}

// touch makes a child count for these commits, and no longer for earlier ones of their repositories.
func (l *Ledger) touch(child, environment string, touches []Reading) {
	for _, reading := range touches {
		l.overtake(child, reading, touches)
	}
	for _, reading := range touches {
		e := l.open(Key{Repository: reading.repository(), Commit: reading.Commit, Environment: environment})
		if e != nil {
			e.ref = reading.Ref
			e.add(child, reading.Fingerprint)
		}
	}
}

func (l *Ledger) overtake(child string, by Reading, together []Reading) {
	repository := by.repository()
	for _, e := range l.entries {
		isCurrent := slices.ContainsFunc(together, func(other Reading) bool { return other.Commit == e.Commit })
		if e.Repository == repository && e.members[child] != nil && !isCurrent {
			e.abandon(child, fmt.Sprintf("Overtaken by %s before it was live", shortHash(by.Commit)))
		}
	}
}

// open finds or adds an entry. It returns nil if there is no room.
func (l *Ledger) open(key Key) *entry {
	for _, e := range l.entries {
		if e.Key == key {
			return e
		}
	}
	if len(l.entries) >= maxOpen {
		// A failure is kept only in case its apps recover.
		oldest := slices.IndexFunc(l.entries, func(e *entry) bool { return e.shown == Failure })
		if oldest < 0 {
			l.overflow = key.Commit
			return nil
		}
		l.entries = slices.Delete(l.entries, oldest, oldest+1)
	}
	l.overflow = ""
	e := newEntry(key)
	l.entries = append(l.entries, e)
	return e
}

func (l *Ledger) judge(s Situation) (again time.Time) {
	if len(l.entries) == 0 {
		return again
	}
	children := make(map[string]Child, len(s.Children)+1)
	for _, child := range s.Children {
		children[child.Name] = child
	}
	children[parentItself] = Child{Name: s.Name, Outcome: Outcome{IsLive: s.Failure == "", Failure: s.Failure}}
	for _, e := range l.entries {
		due := e.judge(children, s.IsRendering || s.HasWritesLeft || s.IsBehind, s.Now)
		if !due.IsZero() && (again.IsZero() || due.Before(again)) {
			again = due
		}
	}
	return again
}

// Close ends every status that is pending, for a parent that goes or no longer reports.
func (l *Ledger) Close(s Situation) {
	l.resolveRestored(s)
	for _, e := range l.entries {
		clear(e.members)
		if e.status.State == Pending {
			e.status = Status{Overtaken, s.Name + " no longer reports on commits"}
		}
	}
}

// Reports lists what the hosts should show now.
func (l *Ledger) Reports() []Report {
	var reports []Report
	for _, e := range l.entries {
		if e.ref.URL != "" && e.status.Description != "" {
			reports = append(reports, Report{Key: e.Key, Status: e.status, Ref: e.ref, IsOpened: e.shown != ""})
		}
	}
	return reports
}

// NoteShown takes what the hosts show, and drops the statuses that will not change again.
func (l *Ledger) NoteShown(shown map[Key]State) {
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool {
		if state, isKnown := shown[e.Key]; isKnown {
			e.shown = state
		}
		return e.shown == e.status.State && e.shown != Pending && len(e.members) == 0
	})
}

// Trouble says why a commit got no status, if one did not.
func (l *Ledger) Trouble() string {
	if l.overflow == "" {
		return ""
	}
	return fmt.Sprintf("commit %s got no status, because %d others are pending: sync or promote their apps", shortHash(l.overflow), maxOpen)
}

package commitstatus

import (
	"cmp"
	"fmt"
	"time"

	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	// grace is how long a failure or a wait must last to be reported. Many pass by themselves.
	grace = 3 * time.Second
	// maxWaitsTold bounds how often a pending status is reworded, because hosts limit writes.
	maxWaitsTold = 3
)

var deploying = Status{Pending, "Deploying"}

// entry is one status that may yet change.
type entry struct {
	Key
	// ref is empty in an entry that was restored, until something is found to read its repository.
	ref source.Ref
	// members are the touched apps that are not yet live.
	members map[string]*member
	// live counts the others, except for those that were abandoned.
	live int
	// abandoned says why an app will never be live at this commit.
	abandoned string
	// lacksNames is true in a restored entry that had too many members to store.
	lacksNames bool

	// status is what the host should show, and shown is the state that it does.
	status    Status
	shown     State
	waitsTold int
}

type member struct {
	fingerprint string
	isRestored  bool
	isLeaving   bool
	// trouble is its failure or its wait, which it has had since troubleSince.
	trouble      Outcome
	troubleSince time.Time
}

func newEntry(key Key) *entry {
	return &entry{Key: key, members: map[string]*member{}, status: deploying}
}

func (e *entry) add(child, fingerprint string) {
	if known := e.members[child]; known != nil {
		known.fingerprint = fingerprint
		return
	}
	e.members[child] = &member{fingerprint: fingerprint}
}

func (e *entry) abandon(child, reason string) {
	delete(e.members, child)
	e.abandoned = cmp.Or(e.abandoned, reason)
}

// judge works out the status. With mayGrow, more apps may yet turn out to be touched. It returns when a grace ends.
func (e *entry) judge(children map[string]Child, mayGrow bool, now time.Time) (again time.Time) {
	var failing, waiting []string
	for name, m := range e.members {
		child, exists := children[name]
		switch {
		case child.Outcome.IsLive || (!exists && m.isLeaving):
			delete(e.members, name)
			if name != parentItself {
				e.live++
			}
			continue
		case !exists:
			e.abandon(name, name+" was deleted before it was live")
			continue
		}

		m.observe(child, now)
		graceEnds := m.troubleSince.Add(grace)
		switch {
		case m.trouble == Outcome{}:
		case now.Before(graceEnds):
			again = graceEnds
		case m.trouble.Failure != "":
			failing = append(failing, child.Name+": "+m.trouble.Failure)
		default:
			waiting = append(waiting, child.Name+": "+m.trouble.Wait)
		}
	}
	e.conclude(failing, waiting, mayGrow)
	return again
}

func (m *member) observe(child Child, now time.Time) {
	m.isLeaving = child.IsLeaving
	isSameKind := (child.Outcome.Failure != "") == (m.trouble.Failure != "") && m.trouble != Outcome{}
	if !isSameKind {
		m.troubleSince = now
	}
	m.trouble = child.Outcome
}

// conclude never takes a failure back, unless every app has become live after all.
func (e *entry) conclude(failing, waiting []string, mayGrow bool) {
	isOver := len(e.members) == 0 && !mayGrow
	switch {
	case isOver && e.abandoned == "":
		e.status = Status{Success, describeSuccess(e.live)}
	case e.status.State == Failure:
	case len(failing) > 0:
		e.status = Status{Failure, firstOf(failing)}
	case isOver:
		e.status = Status{Overtaken, e.abandoned}
	case e.status.State != Pending && len(e.members) > 0:
		e.status = deploying
	case len(waiting) > 0 && len(waiting) == len(e.members) && !mayGrow:
		e.tellWait(firstOf(waiting))
	}
}

func (e *entry) tellWait(description string) {
	if e.status.Description != description && e.waitsTold < maxWaitsTold {
		e.status.Description = description
		e.waitsTold++
	}
}

func describeSuccess(apps int) string {
	if apps == 1 {
		return "Live: 1 app changed"
	}
	return fmt.Sprintf("Live: %d apps changed", apps)
}

// firstOf puts the count first, because a host cuts the end off.
func firstOf(lines []string) string {
	first := lines[0]
	for _, line := range lines {
		first = min(first, line)
	}
	if len(lines) == 1 {
		return first
	}
	return fmt.Sprintf("%d apps, first %s", len(lines), first)
}

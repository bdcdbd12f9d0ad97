package application

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// reportingParent returns the app's parent, if that posts commit statuses.
func (p *pass) reportingParent() (fleet.Parent, bool) {
	name, hasParent := p.Plane.ParentOf(p.stored)
	if !hasParent {
		return name, false
	}
	parent := p.Plane.Parent(name)
	return name, parent != nil && commitstatus.IsWanted(parent)
}

// noteCommits records which commits have changed what git says about the app.
// It comes before the fleet hears of the render, after which the parent may take a commit's apps to be all known.
// output is the digest of the rendered objects, and is empty if the render failed.
func (p *pass) noteCommits(refs []source.Ref, revisions []string, reads *readset.Set, output string) {
	if _, isReported := p.reportingParent(); !isReported {
		p.Readings.Forget(p.stored.UID)
		return
	}
	// A source that did not answer has no revision.
	if len(revisions) != len(refs) || slices.Contains(revisions, "") {
		return
	}

	shown := v1alpha1.RevisionList(p.stored.Status.Sync.Revision, p.stored.Status.Sync.Revisions)
	isAsStored := len(shown) > 0 && p.isAsStored(output)
	var looks []commitstatus.Reading
	for i, ref := range refs {
		if ref.IsGit() {
			look := commitstatus.Read(ref, revisions[i], reads)
			look.IsOld = isAsStored || slices.Contains(shown, look.Commit)
			looks = append(looks, look)
		}
	}
	stored, _ := fleet.ReadReport(p.stored)
	p.Readings.Note(p.stored.UID, looks, stored.Readings)
}

// isAsStored reports whether the stored status is about the same outcome. After a restart, only that tells which commits are news.
func (p *pass) isAsStored(output string) bool {
	hadFailed := p.stored.Status.Sync.Status == v1alpha1.SyncStatusUnknown
	if hadFailed || output == "" {
		return hadFailed && output == ""
	}
	last := engine.LastAttempt(p.stored)
	if last == nil || last.Output == "" {
		return false
	}
	return last.Output == output
}

// tellReportingParent has the parent look at its statuses again, once its children have come to rest.
func (p *pass) tellReportingParent() {
	if name, isReported := p.reportingParent(); isReported {
		p.ChildReconciled(name)
	}
}

package children

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// ReadProgress fills in the members' progress from their status, for children that Argo CD syncs.
//
// Argo CD notices a commit one app at a time, so an early step may still look finished when a later one already has the
// commit to sync. A member's progress therefore stays unknown while an earlier step reports another revision of its sources.
func (p *Parent) ReadProgress(members []Member) {
	byStep := make([][]*Member, len(p.Steps))
	for i := range members {
		member := &members[i]
		if member.Live == nil {
			continue
		}
		member.Progress = ReportedProgress(member.Live)
		if step := p.StepOf(member.application()); step > 0 {
			byStep[step-1] = append(byStep[step-1], member)
		}
	}

	earlier := sightings{}
	for _, step := range byStep {
		var ahead []*Member
		for _, member := range step {
			if earlier.contradict(member) {
				ahead = append(ahead, member)
			}
		}
		for _, member := range step {
			earlier.add(member)
		}
		for _, member := range ahead {
			member.Progress = Progress{}
		}
	}
}

// followed is something whose revision moves for all of its apps at once.
type followed struct{ repository, chart, revision string }

func followedBy(source v1alpha1.ApplicationSource) followed {
	return followed{settings.RepositoryName(source.RepoURL), source.Chart, source.TagPrefix + cmp.Or(source.TargetRevision, "HEAD")}
}

// sightings holds the revisions that members have reported.
type sightings map[followed][]string

func (s sightings) add(member *Member) {
	sources := member.Live.Spec.AllSources()
	for i, revision := range member.Revisions {
		key := followedBy(sources[i])
		if !slices.Contains(s[key], revision) {
			s[key] = append(s[key], revision)
		}
	}
}

func (s sightings) contradict(member *Member) bool {
	sources := member.Live.Spec.AllSources()
	for i, revision := range member.Revisions {
		if slices.ContainsFunc(s[followedBy(sources[i])], func(other string) bool { return other != revision }) {
			return true
		}
	}
	return false
}

// ReportedProgress believes a status only if it describes the spec as it is now, and is no older than the last sync.
func ReportedProgress(app *v1alpha1.Application) Progress {
	status := &app.Status
	last := status.OperationState
	predatesSync := last != nil && last.FinishedAt != nil && (status.ReconciledAt == nil || status.ReconciledAt.Before(last.FinishedAt))
	if !describesSpec(app) || predatesSync {
		return Progress{}
	}

	progress := Progress{Known: true, Version: app.ResourceVersion}
	revisions := v1alpha1.RevisionList(status.Sync.Revision, status.Sync.Revisions)
	isCompared := status.Sync.Status == v1alpha1.SyncStatusSynced || status.Sync.Status == v1alpha1.SyncStatusOutOfSync
	if !isCompared || len(revisions) != len(app.Spec.AllSources()) {
		return progress
	}

	inputs, _ := json.Marshal([]any{revisions, app.Spec.AllSources(), app.Spec.Destination}) // An API type always encodes.
	progress.Target = fmt.Sprintf("%.8x", sha256.Sum256(inputs))
	progress.Revisions = revisions
	progress.Synced = status.Sync.Status == v1alpha1.SyncStatusSynced
	progress.Healthy = status.Health.Status == v1alpha1.HealthHealthy && !hasFailed(last)
	progress.Tried = last != nil && IsRolloutOf(&last.Operation, progress.Target)
	// Argo CD would drop an operation that replaced a running one, so any other operation is waited for.
	isRunning := last != nil && !last.Phase.Completed()
	progress.Busy = isRunning || (app.Operation != nil && !IsRolloutOf(app.Operation, progress.Target))
	return progress
}

func hasFailed(last *v1alpha1.OperationState) bool {
	return last != nil && (last.Phase == v1alpha1.OperationFailed || last.Phase == v1alpha1.OperationError)
}

func describesSpec(app *v1alpha1.Application) bool {
	comparedTo := app.Status.Sync.ComparedTo.DeepCopy()
	compared := &v1alpha1.ApplicationSpec{Source: comparedTo.Source, Sources: comparedTo.Sources}
	compared.Normalize()
	spec := app.Spec.DeepCopy()
	spec.Normalize()

	// Argo CD may add the server to a destination that has a name.
	if spec.Destination.Server == "" {
		comparedTo.Destination.Server = ""
	}
	return spec.Destination == comparedTo.Destination && equality.Semantic.DeepEqual(spec.AllSources(), compared.AllSources())
}

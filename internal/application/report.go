package application

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// report puts an evaluation of the spec into the app's status, and replaces the conditions.
func (p *pass) report(current evaluation) {
	if current.err != nil {
		p.reportFailure(current)
	} else {
		p.reportComparison(current)
	}
	p.reportOrphans(current.destination)
	p.reportSources(current.rendered)
	p.reported = reportedSpec{inputs: current.inputs, hasHooks: hasHooks(current.rendered.Target)}
}

func (p *pass) reportFailure(current evaluation) {
	// Whether an object may have moved into this app depends on all that the same commit touched.
	p.Fleet.AwaitDelivery()
	conditionType := v1alpha1.ConditionComparisonError
	if current.isSpecError() {
		conditionType = v1alpha1.ConditionInvalidSpecError
	}
	p.conditions = engine.Conditions{{Type: conditionType, Message: current.err.Error()}}
	// An app that cannot be compared has no prune to wait with.
	p.record.deletionWait = deletionWait{}
	// A new failure is shown, and logged, with the commit that it was found in.
	shown := v1alpha1.ApplicationCondition{Type: conditionType, Message: p.log.Clean(current.err.Error())}
	if findCondition(p.stored.Status.Conditions, shown) == nil {
		p.record.reportNewestRevision = true
	}
	for _, condition := range engine.ReportUncompared(current.destination) {
		p.conditions.Add(condition.Type, condition.Message)
	}
	if p.syncsOtherSources(current) {
		p.showHold()
	}
}

func (p *pass) reportComparison(current evaluation) {
	comparison := current.comparison
	p.conditions = engine.Report(current.destination, comparison, current.inputs)
	// An app has one hold at a time. While it syncs something other than its spec, that sync's is the one.
	if !p.syncsOtherSources(current) {
		guard.StoreHold(p.app, comparison.Hold)
	}
	p.showHold()
	p.showLongWait(comparison.Awaited, comparison.WaitingPrunes())
	if comparison.HoldRestsOnFiles() {
		p.requeue.Within(guard.RecheckFiles)
	}
	// A prune that waits has not been judged yet.
	if comparison.Awaited == "" && !comparison.HasObjectInTransit {
		p.Fleet.Changes.SetInTransit(p.name, false)
	}
	// An app that is held at an older commit has yet to meet what the newer ones prune.
	runsNewest := p.proof.Runs == p.proof.Newest
	if runsNewest && !comparison.HasExtra() && !current.destination.View.HasReadAhead() {
		p.Fleet.Changes.NothingToPrune(p.name)
	}
}

func (p *pass) syncsOtherSources(current evaluation) bool {
	state := p.operation.UnderWay()
	return state != nil && !state.Operation.Sync.DryRun && p.operation.IsOutdated(current.inputs)
}

func (p *pass) showHold() {
	hold := guard.ReadHold(p.app.Annotations)
	if hold != nil && !hold.Approved {
		p.conditions.Add(v1alpha1.ConditionDeletionHeld, hold.Message())
	}
}

// reportSources says what was compared. An app that a commit did not touch keeps its revision, and so costs no write.
func (p *pass) reportSources(rendered engine.Rendered) {
	status := &p.app.Status
	spec := &p.app.Spec
	status.ControllerNamespace = p.settings.Namespace
	status.ResourceHealthSource = ""
	status.Sync.ComparedTo = v1alpha1.ComparedTo{Destination: spec.Destination, IgnoreDifferences: spec.IgnoreDifferences}
	if spec.HasMultipleSources() {
		status.Sync.ComparedTo.Sources = spec.Sources
	} else {
		status.Sync.ComparedTo.Source = spec.Source
	}
	if rendered.Result.Err == nil {
		p.reportSourceTypes(rendered.Result.Types)
	}
	p.reportRevisionsIfDue(rendered.Revisions)
}

func (p *pass) reportRevisionsIfDue(revisions []string) {
	// A source that did not answer has no revision.
	if slices.Contains(revisions, "") {
		return
	}
	status := &p.app.Status
	reported := v1alpha1.RevisionList(status.Sync.Revision, status.Sync.Revisions)
	before := &p.stored.Status.Sync
	statusChanges := status.Sync.Status != before.Status || !resource.Equal(&status.Sync.ComparedTo, &before.ComparedTo)
	switch {
	case p.record.reportNewestRevision || p.refreshed || statusChanges || len(reported) == 0:
		p.reportRevisions(revisions)
	case p.RevisionBehind != nil && !slices.Equal(reported, revisions):
		p.RevisionBehind()
	}
}

func (p *pass) reportSourceTypes(types []v1alpha1.SourceType) {
	status := &p.app.Status
	status.SourceType = ""
	status.SourceTypes = nil
	if p.app.Spec.HasMultipleSources() {
		status.SourceTypes = types
	} else {
		status.SourceType = cmp.Or(types...)
	}
}

func (p *pass) reportRevisions(revisions []string) {
	sync := &p.app.Status.Sync
	sync.Revision = ""
	sync.Revisions = nil
	if p.app.Spec.HasMultipleSources() {
		sync.Revisions = revisions
	} else {
		sync.Revision = revisions[0]
	}
}

// warnOfMistakes tells, once, of what looks mistaken. A restart alone does not repeat it.
func (p *pass) warnOfMistakes() {
	target := p.record.spec.Target
	if target == nil {
		return
	}
	warnings := append([]string{}, target.Warnings...)
	for _, option := range resource.OptionsOf(p.app).Unknown() {
		warnings = append(warnings, fmt.Sprintf("the sync option %q is unknown, and is ignored", option))
	}

	isOnlyARestart := p.record.warnings == nil && !p.statusWritten
	if len(warnings) > 0 && !slices.Equal(warnings, p.record.warnings) && !isOnlyARestart {
		message := strings.Join(warnings, "; ")
		p.log.Warn("Something looks mistaken", message)
		p.log.WarningEvent(journal.ReasonSuspicious, message)
	}
	p.record.warnings = warnings
}

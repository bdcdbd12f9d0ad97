package parent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/live"
)

// reportCommits moves the parent's commit statuses on. It follows the writes and the deletions.
func (p *pass) reportCommits(ctx context.Context) error {
	object := p.record.object
	isWanted := commitstatus.IsWanted(object)
	stored := object.GetAnnotations()[v1alpha1.AnnotationOpenStatuses]
	value := object.GetAnnotations()[v1alpha1.AnnotationCommitStatus]
	if !isWanted && value != "" && !strings.EqualFold(value, "false") {
		p.commitTrouble = fmt.Sprintf("the annotation %s is %q: make it \"true\" or \"false\"", v1alpha1.AnnotationCommitStatus, value)
	}
	if p.GenerateOnly {
		if isWanted {
			p.commitTrouble = "commit statuses need Flotilla to sync the apps: run it without --generate-only"
		}
		return nil
	}
	if !isWanted && stored == "" {
		p.record.ledger = nil
		p.Poster.Forget(object.GetUID())
		return nil
	}
	if p.record.ledger == nil {
		p.record.ledger = commitstatus.Restore(stored)
	}

	ledger := p.record.ledger
	if isWanted {
		p.requeue.At(ledger.Advance(p.commitSituation(ctx)))
	} else {
		ledger.Close(p.commitSituation(ctx))
	}
	shown, trouble := p.Poster.Shown(object.GetUID())
	ledger.NoteShown(shown)
	p.commitTrouble = cmp.Or(trouble, ledger.Trouble())

	// A status is stored before it is posted, so that no crash can leave it pending.
	err := p.storeOpenStatuses(ctx, ledger.Encode())
	if apierrors.IsConflict(err) {
		p.requeue.Within(shortDelay)
		return nil
	}
	if err != nil {
		return client.IgnoreNotFound(fmt.Errorf("cannot store its open commit statuses: %w", err))
	}
	p.Poster.Post(p.reporterOf(p.record), ledger.Reports())
	return nil
}

// closeCommits ends the pending statuses of a parent that is going.
func (r *Reconciler) closeCommits(record *record) {
	if record.ledger == nil {
		return
	}
	record.ledger.Close(commitstatus.Situation{Name: r.nameInStatuses(record)})
	r.Poster.Post(r.reporterOf(record), record.ledger.Reports())
	r.Poster.Forget(record.object.GetUID())
	record.ledger = nil
}

func (r *Reconciler) nameInStatuses(record *record) string {
	return r.Kind.GroupVersionKind().Kind + " " + record.object.GetName()
}

func (r *Reconciler) reporterOf(record *record) commitstatus.Reporter {
	name := client.ObjectKeyFromObject(record.object)
	// A team's statuses have a prefix of their own, so that they cannot pass for another's.
	statusContext := "flotilla/" + name.Name
	if name.Namespace != r.Plane.Namespace() {
		statusContext = "flotilla:" + name.String()
	}
	return commitstatus.Reporter{
		UID:     record.object.GetUID(),
		Context: statusContext,
		Log:     r.Log.With("parent", name.String()),
		Wake:    func() { r.Wake(name) },
	}
}

func (p *pass) storeOpenStatuses(ctx context.Context, open string) error {
	before := p.record.object.GetAnnotations()
	if open == before[v1alpha1.AnnotationOpenStatuses] {
		return nil
	}
	annotations := labels.Merge(before, labels.Set{v1alpha1.AnnotationOpenStatuses: open})
	if open == "" {
		delete(annotations, v1alpha1.AnnotationOpenStatuses)
	}
	_, err := p.storeAnnotations(ctx, p.record, annotations)
	return err
}

func (p *pass) commitSituation(ctx context.Context) commitstatus.Situation {
	s := commitstatus.Situation{
		Name:          p.nameInStatuses(p.record),
		Readable:      p.wanted.PullRequestRepositories,
		HasWritesLeft: p.cacheIsBehind,
		RetriesWrites: len(p.failures) > len(p.wanted.Failures),
		Now:           time.Now(),
	}
	if len(p.failures) > 0 {
		s.Failure = summarize(p.failures)
	}
	for _, ref := range p.wanted.Reads.Refs() {
		snapshot, err := p.Hub.Snapshot(ctx, ref)
		if err == nil && ref.IsGit() {
			s.Generators = append(s.Generators, commitstatus.Read(ref, snapshot.Revision(), p.wanted.Reads))
		}
	}
	// The commit that has made it so wakes the parent again.
	s.IsBehind = len(s.Generators) > 0 && len(p.wanted.Failures) == 0 && !p.wanted.Reads.IsCurrent(ctx, p.Hub)

	// Nobody has asked for a proposed app to run.
	own := slices.DeleteFunc(p.ownChildren(), func(app *v1alpha1.Application) bool { return isProposed(app) && app.Status.History == nil })
	names := make([]types.NamespacedName, len(own))
	for i, app := range own {
		names[i] = children.NameOf(app)
	}

	// The order matters. Whoever has rendered has noted its readings, and progress is then at least as new as those.
	p.Fleet.AwaitDelivery()
	s.IsRendering = p.Fleet.Renders.AnyPending(p.name, names)
	readings := make(map[types.UID][]commitstatus.Reading, len(own))
	for _, app := range own {
		readings[app.UID] = p.readingsOf(app)
	}
	p.record.readings = readings
	p.Fleet.AwaitDelivery()
	progress := p.Fleet.Readiness.Peek(p.name, names)

	written := sets.New(slices.Concat(p.created, p.updated)...)
	for i, app := range own {
		s.Children = append(s.Children, p.describeChild(app, readings[app.UID], progress[i], written.Has(children.NameOf(app))))
	}
	return s
}

// failoverTime is more than a new leader needs to take over. What a replica has noted in that time, the last leader may not have reported.
const failoverTime = 30 * time.Second

// readingsOf keeps to the last known ones while a child is on its way between replicas, or its status cannot be believed.
func (p *pass) readingsOf(child *v1alpha1.Application) []commitstatus.Reading {
	readings := p.Readings.Of(child.UID)
	if !p.Fleet.Peers.IsShared() {
		return readings
	}
	if name := children.NameOf(child); p.Fleet.Peers.IsElsewhere(name) {
		report, _ := p.Fleet.Readiness.ReportElsewhere(name)
		readings = commitstatus.LoadReadings(report.Readings)
	}
	if readings == nil {
		return p.record.readings[child.UID]
	}

	readings = slices.Clone(readings)
	for i := range readings {
		readings[i].IsOld = readings[i].IsOld || readings[i].NotedAt.Before(p.LeadsSince.Add(-failoverTime))
	}
	return readings
}

func (p *pass) describeChild(
	app *v1alpha1.Application, readings []commitstatus.Reading, progress children.Progress, isWritten bool,
) commitstatus.Child {
	name := children.NameOf(app)
	child := commitstatus.Child{
		Name:        app.InstanceName(p.name.Name.Namespace),
		Environment: app.Labels[flotilla.LabelEnvironment],
		Readings:    readings,
		IsWritten:   isWritten,
		IsLeaving:   len(p.wanted.Failures) == 0 && p.rules.MayDelete() && !p.generatedNames().Has(name),
	}
	for _, source := range app.Spec.AllSources() {
		child.Revisions = append(child.Revisions, source.TargetRevision)
	}
	if head, isPreview := p.wanted.Previews[name]; isPreview {
		child.IsPreview = true
		child.Readings = []commitstatus.Reading{commitstatus.Read(head, head.Revision, nil)}
	}

	_, held := p.removal.Held()
	switch {
	case child.IsLeaving && app.DeletionTimestamp == nil:
		child.Outcome.Wait = cmp.Or(held, "its deletion waits")
	case child.IsLeaving:
	case progress.Known && live.Newer(progress.Version, app.ResourceVersion):
		p.requeue.Within(shortDelay)
	default:
		child.Outcome = commitstatus.OutcomeOf(app, progress)
	}
	return child
}

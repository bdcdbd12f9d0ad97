package application

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// This file has what a reconcile does only because there may be other replicas: it takes
// an app over, gives one up, and stores what the others need to know about it.

const (
	// An app that was made or edited waits up to explanationPatience for the writer to say which commit it was at.
	explanationPatience = time.Second
	explanationRecheck  = 50 * time.Millisecond
	// deliveryPatience is how long a handover waits for the notifications that are being sent.
	deliveryPatience = 10 * time.Second
)

var errExplanationPending = errors.New("another replica may have written it from a newer commit")

// newest is the newest version of an app that this process knows. It may be a summary, and is nil if the app is gone.
func (r *Reconciler) newest(name types.NamespacedName, record *record) *v1alpha1.Application {
	return record.ownWrites.newest(func() *v1alpha1.Application {
		cached := r.Plane.App(name)
		read := record.read
		if cached != nil && read != nil && read.UID == cached.UID && !live.Newer(cached.ResourceVersion, read.ResourceVersion) {
			return read
		}
		record.read = nil
		return cached
	})
}

// needsRead is true of an app that another replica has served. The cache has only its summary. Or it may lack the last
// thing that that replica stored, so that a hook would run or a message be sent again. Any other version that is out of date fails at its claim.
func (r *Reconciler) needsRead(record *record, stored *v1alpha1.Application) bool {
	isTakenOver := record.uid == "" && record.read == nil && r.Fleet.Peers.IsShared()
	return controlplane.IsSummary(stored) || (isTakenOver && isUnfinished(stored))
}

func isUnfinished(app *v1alpha1.Application) bool {
	state := app.Status.OperationState
	isSyncing := state != nil && !state.Phase.Completed()
	return isSyncing || app.DeletionTimestamp != nil || app.Annotations[v1alpha1.AnnotationOutbox] != ""
}

// readWhole asks the API server. The next reconcile finds the answer.
func (r *Reconciler) readWhole(ctx context.Context, record *record, cached *v1alpha1.Application) (again time.Duration, err error) {
	if isUnfinished(cached) {
		record.read, err = r.Plane.ReadApp(ctx, client.ObjectKeyFromObject(cached))
	} else {
		record.read, err = r.Plane.ReadWhole(ctx, cached)
	}
	if apierrors.IsNotFound(err) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read the Application: %w", err)
	}
	return time.Millisecond, nil
}

// awaitsExplanation keeps a new spec from being rendered on older files than those that it was made from.
func (p *pass) awaitsExplanation() bool {
	edit := &p.record.unexplained
	if edit.version == "" {
		return false
	}
	switch {
	case p.Fleet.Peers.Explains(edit.version):
		var urls []string
		for _, source := range p.stored.Spec.AllSources() {
			urls = append(urls, source.RepoURL)
		}
		p.record.freshness.NotBefore(p.Hub.DoubtedSince(urls...))
	case time.Since(edit.at) > explanationPatience:
		p.record.freshness.NotBefore(edit.at)
	default:
		p.requeue.Within(explanationRecheck)
		return true
	}
	*edit = unexplainedEdit{}
	return false
}

// mayBeBehind is true if an app's first render has read a remote base of which its last replica may have deployed a newer commit.
func (p *pass) mayBeBehind(rendered engine.Rendered) bool {
	if p.record.hasCompared || !p.Hub.HasDoubts() {
		return false
	}
	refs := rendered.Result.Reads.Refs()
	var urls []string
	for _, ref := range refs {
		urls = append(urls, ref.URL)
	}
	return !p.hasListedSince(p.Hub.DoubtedSince(urls...), refs...)
}

type unexplainedEdit struct {
	version string
	at      time.Time
}

func (p *pass) noteEdit() {
	if p.Fleet.Peers.IsShared() {
		p.record.unexplained = unexplainedEdit{version: p.stored.ResourceVersion, at: time.Now()}
	}
}

// updateReport keeps the annotation flotilla.dev/report, on the apps that a parent or a follower may ask about.
func (p *pass) updateReport(progress children.Progress, proof fleet.Proof, now time.Time) {
	if !p.Fleet.Peers.IsShared() || !p.needsReport() {
		delete(p.app.Annotations, v1alpha1.AnnotationReport)
		return
	}
	report := fleet.Report{
		Target:   progress.Target,
		Tried:    progress.Tried,
		Busy:     progress.Busy,
		Readings: commitstatus.StoreReadings(p.Readings.Of(p.stored.UID)),
	}
	if p.hasEnvironment() {
		stored, _ := fleet.ReadReport(p.stored)
		report.Standing = proof.Standing
		report.Reserved = p.Fleet.Reservations.Abroad(p.name, p.Fleet.ClusterOf(p.app))
		report.Healthy = p.Fleet.Proofs.Foresee(p.name, stored.Healthy, proof, now)
	}
	resource.Annotate(p.app, v1alpha1.AnnotationReport, report.Encode())
}

func (p *pass) hasEnvironment() bool {
	return p.follower != nil || p.app.Labels[flotilla.LabelEnvironment] != ""
}

func (p *pass) needsReport() bool {
	if p.hasEnvironment() {
		return true
	}
	name, _ := p.Plane.ParentOf(p.stored)
	return p.Plane.ReadsReports(p.Plane.Parent(name))
}

// Knows reports whether this process has anything in memory about an app.
func (r *Reconciler) Knows(name types.NamespacedName) bool {
	_, isKnown := r.records.Load(name)
	return isKnown
}

// EndDeliveries stops the notifications of apps that are being handed over, and stores which were delivered, so that none is sent twice.
func (r *Reconciler) EndDeliveries(ctx context.Context, apps []*v1alpha1.Application) {
	waiting, cancel := context.WithTimeout(ctx, deliveryPatience)
	defer cancel()
	for _, app := range apps {
		r.Notifier.Withhold(app.UID)
	}
	for _, app := range apps {
		if r.Notifier.HasQueued(app.UID) {
			r.Notifier.AwaitSends(waiting, app.UID)
			r.Acknowledge(ctx, types.NamespacedName{Namespace: app.Namespace, Name: app.Name})
		}
	}
}

// GiveUp forgets the apps of the clusters that are no longer this replica's. It writes nothing.
func (r *Reconciler) GiveUp(ctx context.Context) {
	for key, found := range r.records.Range {
		name := key.(types.NamespacedName)
		if r.Fleet.Peers.IsElsewhere(name) {
			record := found.(*record)
			record.mu.Lock()
			r.giveUp(ctx, name, record)
			record.mu.Unlock()
		}
	}
}

// giveUp is forget for an app that goes on in another replica.
func (r *Reconciler) giveUp(ctx context.Context, name types.NamespacedName, record *record) {
	if record.retired {
		return
	}
	r.Fleet.Release(name)
	// Its outbox is stored, and the other replica delivers that.
	r.Notifier.Withhold(record.uid)
	r.dropMemory(ctx, name, record)
	r.retire(name, record)
}

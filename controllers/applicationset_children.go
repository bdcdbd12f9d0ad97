package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/live"
)

const (
	writesAtOnce = 8
	// cacheLag bounds how long a write stands in for the cache, which never shows a child that came and went.
	cacheLag = 5 * time.Second
)

// written is a child as its last write left it.
type written struct {
	app *v1alpha1.Application
	at  time.Time
}

func (w written) isAheadOf(cached *v1alpha1.Application) bool {
	if time.Since(w.at) > cacheLag {
		return false
	}
	if w.app.DeletionTimestamp != nil {
		return cached != nil && cached.UID == w.app.UID && cached.DeletionTimestamp == nil
	}
	return cached == nil || live.Newer(w.app.ResourceVersion, cached.ResourceVersion)
}

func (p *setPass) childName(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: p.name.Namespace, Name: name}
}

func (p *setPass) findExisting(wanted []*v1alpha1.Application) {
	p.existing = make(map[string]*v1alpha1.Application, len(wanted))
	for _, child := range p.plane.childrenOf(p.name) {
		p.existing[child.Name] = child
	}
	for _, app := range wanted {
		if p.existing[app.Name] == nil {
			if namesake := p.plane.apps.get(p.childName(app.Name)); namesake != nil {
				p.existing[app.Name] = namesake
			}
		}
	}
	for name, write := range p.record.written {
		if write.isAheadOf(p.existing[name]) {
			p.existing[name] = write.app
			p.runAgainIn(cacheLag)
		} else {
			delete(p.record.written, name)
		}
	}
}

func (p *setPass) noteWrite(app *v1alpha1.Application) {
	p.existing[app.Name], p.record.written[app.Name] = app, written{app, time.Now()}
}

func (p *setPass) keepChildren(ctx context.Context) {
	wanted := p.record.children.Applications
	p.failures = slices.Clone(p.record.children.Failures)
	p.findExisting(wanted)
	writes, refusals := p.parent.Writes(wanted, p.existing)
	for _, err := range refusals {
		p.fail(p.writeReason(), err)
	}
	overtaken := p.writeAll(ctx, writes)
	surplus := p.parent.Surplus(wanted, p.existing)
	doubts := p.doubts(surplus)
	if doubts.SetFailed = len(p.failures) > 0; overtaken {
		// The cache was behind, so the children are not known well enough to delete any.
		p.runAgainIn(firstBackoff)
		return
	}
	var doomed []*v1alpha1.Application
	doomed, p.hold = p.parent.Deletions(surplus, len(wanted), doubts)
	for i, err := range inParallel(doomed, func(app *v1alpha1.Application) error { return p.deleteChild(ctx, app) }) {
		if err != nil {
			p.fail(v1alpha1.ReasonDeleteApplicationError, fmt.Errorf("cannot delete the Application %q: %w", doomed[i].Name, err))
			continue
		}
		going := *doomed[i]
		going.DeletionTimestamp = new(metav1.Now())
		p.noteWrite(&going)
		p.deleted = append(p.deleted, going.Name)
	}
}

func (p *setPass) writeReason() string {
	if p.parent.Policy == v1alpha1.PolicySync || p.parent.Policy == v1alpha1.PolicyCreateUpdate {
		return v1alpha1.ReasonUpdateApplicationError
	}
	return v1alpha1.ReasonCreateApplicationError
}

// writeAll reports whether someone else's write came first.
func (p *setPass) writeAll(ctx context.Context, writes []children.Write) (overtaken bool) {
	type outcome struct {
		app *v1alpha1.Application
		err error
	}
	for i, result := range inParallel(writes, func(write children.Write) outcome {
		app, err := p.write(ctx, write)
		return outcome{app, err}
	}) {
		name := writes[i].Desired.Name
		switch err := result.err; {
		case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || (apierrors.IsNotFound(err) && writes[i].Live != nil):
			overtaken = true
		case err != nil:
			p.fail(p.writeReason(), fmt.Errorf("cannot write the Application %q: %w", name, err))
		case writes[i].Live == nil:
			p.noteWrite(result.app)
			p.created = append(p.created, name)
		default:
			if p.noteWrite(result.app); result.app.ResourceVersion != writes[i].Live.ResourceVersion {
				p.updated = append(p.updated, name)
			}
		}
	}
	return overtaken
}

func (p *setPass) write(ctx context.Context, write children.Write) (app *v1alpha1.Application, err error) {
	if app = write.Desired; write.Live == nil {
		err = p.client.Create(ctx, app)
	} else {
		app = &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: p.name.Namespace, Name: app.Name}}
		err = p.client.Patch(ctx, app, client.RawPatch(types.MergePatchType, write.Patch))
	}
	if app.ManagedFields = nil; err == nil && !p.options.GenerateOnly {
		p.fleet.Expect(app)
	}
	return app, err
}

// doubts asks after the children that may be taking over from the surplus, as when a folder is renamed.
func (p *setPass) doubts(surplus []*v1alpha1.Application) (doubts children.Doubts) {
	record := p.record
	restarted := record.successors == nil
	if restarted || len(surplus) == 0 {
		record.successors = sets.New[string]()
	}
	if len(surplus) == 0 || p.options.GenerateOnly {
		return doubts
	}
	record.successors.Insert(p.created...)
	for _, app := range record.children.Applications {
		child := p.existing[app.Name]
		if child != nil && restarted && mayBeSuccessor(child, surplus) {
			record.successors.Insert(app.Name)
		}
	}
	for _, app := range record.children.Applications {
		if p.existing[app.Name] == nil || !record.successors.Has(app.Name) {
			continue
		}
		if rendered, err := p.fleet.ChildRendered(p.name, p.childName(app.Name)); !rendered {
			doubts.SuccessorPending = app.Name
			return doubts
		} else if err != nil && err != errSkipped && doubts.SuccessorBroken == "" { //nolint:errorlint // It is never wrapped.
			doubts.SuccessorBroken = app.Name
		}
	}
	return doubts
}

// mayBeSuccessor is all that can be told after a restart: the child is younger than one of the surplus, and has never rendered.
func mayBeSuccessor(child *v1alpha1.Application, surplus []*v1alpha1.Application) bool {
	isOlder := func(other *v1alpha1.Application) bool {
		return !child.CreationTimestamp.Before(&other.CreationTimestamp)
	}
	return len(child.Status.Resources) == 0 && child.Status.Sync.Status != v1alpha1.SyncStatusSynced && slices.ContainsFunc(surplus, isOlder)
}

func (p *setPass) deleteChild(ctx context.Context, app *v1alpha1.Application) error {
	// Whoever syncs it could never finish the cascade.
	if current := p.plane.settings(); current.Config.Err == nil {
		if _, unresolved := current.Cluster(app.Spec.Destination); unresolved != nil {
			if err := p.dropResourcesFinalizer(ctx, app); err != nil {
				return err
			}
		}
	}
	named := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}}
	return client.IgnoreNotFound(p.client.Delete(ctx, named, client.Preconditions{UID: &app.UID}))
}

func inParallel[In, Out any](inputs []In, do func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for i, input := range inputs {
		group.Go(func() error {
			outputs[i] = do(input)
			return nil
		})
	}
	_ = group.Wait() // None fails.
	return outputs
}

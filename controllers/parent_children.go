package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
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

func (p *parentPass) findExisting() {
	p.existing = make(children.Existing, len(p.wanted.Applications))
	for _, child := range p.in.plane.childrenOf(p.in.kind(), p.object) {
		p.existing[children.NameOf(child)] = child
	}
	for _, app := range p.wanted.Applications {
		if name := children.NameOf(app); p.existing[name] == nil {
			if namesake := p.in.plane.app(name); namesake != nil {
				p.existing[name] = namesake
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

func (p *parentPass) noteWrite(app *v1alpha1.Application) {
	app.ManagedFields = nil
	p.existing[children.NameOf(app)], p.record.written[children.NameOf(app)] = app, written{app, time.Now()}
}

// planWrites compares only the children that have changed, on either side, since they were found settled.
func (p *parentPass) planWrites() []children.Write {
	settled := make(map[*v1alpha1.Application]string, len(p.wanted.Applications))
	var unsettled []*v1alpha1.Application
	for _, app := range p.wanted.Applications {
		if child := p.existing[children.NameOf(app)]; child != nil {
			settled[app] = child.ResourceVersion
		}
		if settled[app] == "" || settled[app] != p.record.settled[app] {
			unsettled = append(unsettled, app)
		}
	}
	writes, refusals := p.parent.Writes(unsettled, p.existing)
	for _, write := range writes {
		delete(settled, write.Desired)
	}
	for _, err := range refusals {
		p.fail(p.writeReason(), err)
		settled = nil
	}
	p.record.settled = settled
	return writes
}

func (p *parentPass) keepChildren(ctx context.Context) {
	wanted := p.wanted.Applications
	p.failures = slices.Clone(p.wanted.Failures)
	p.findExisting()
	made := p.writeAll(ctx, p.planWrites())
	surplus := p.parent.Surplus(wanted, p.existing)
	doubts := p.doubts(surplus, made)
	if p.overtaken {
		p.runAgainIn(firstBackoff)
		return
	}
	var doomed []*v1alpha1.Application
	doomed, p.hold = p.parent.Deletions(surplus, len(wanted), doubts)
	for i, err := range parallel.Map(writesAtOnce, doomed, func(app *v1alpha1.Application) error { return p.in.deleteChild(ctx, app) }) {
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

func (p *parentPass) writeReason() string {
	if p.parent.MayUpdate() {
		return v1alpha1.ReasonUpdateApplicationError
	}
	return v1alpha1.ReasonCreateApplicationError
}

// outcome is the reply to one write.
type outcome struct {
	app *v1alpha1.Application
	err error
}

func (p *parentPass) writeAll(ctx context.Context, writes []children.Write) (made []types.NamespacedName) {
	for i, result := range parallel.Map(writesAtOnce, writes, func(write children.Write) outcome { return p.write(ctx, write) }) {
		name := writes[i].Desired.Name
		switch err := result.err; {
		case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || (apierrors.IsNotFound(err) && writes[i].Live != nil):
			p.overtaken = true
		case err != nil:
			p.fail(p.writeReason(), fmt.Errorf("cannot write the Application %q: %w", name, err))
		case writes[i].Live == nil:
			p.noteWrite(result.app)
			p.created, made = append(p.created, name), append(made, children.NameOf(result.app))
		default:
			if p.noteWrite(result.app); result.app.ResourceVersion != writes[i].Live.ResourceVersion {
				p.updated = append(p.updated, name)
			}
		}
	}
	return made
}

func (p *parentPass) write(ctx context.Context, write children.Write) (result outcome) {
	if result.app = write.Desired; write.Live == nil {
		result.err = p.in.client.Create(ctx, result.app)
	} else {
		result.app = named(write.Live)
		result.err = p.in.client.Patch(ctx, result.app, client.RawPatch(types.MergePatchType, write.Patch))
	}
	if result.err == nil && !p.in.options.GenerateOnly {
		p.in.fleet.Expect(result.app)
	}
	return result
}

// doubts asks after the children that may be taking over from the surplus, as when a folder is renamed.
func (p *parentPass) doubts(surplus []*v1alpha1.Application, made []types.NamespacedName) children.Doubts {
	doubts, record := children.Doubts{SetFailed: len(p.failures) > 0, MayEmpty: p.wanted.MayEmpty, Caution: p.wanted.Caution}, p.record
	restarted := record.successors == nil
	if restarted || len(surplus) == 0 {
		record.successors = sets.New[types.NamespacedName]()
	}
	if len(surplus) == 0 || p.in.options.GenerateOnly {
		return doubts
	}
	record.successors.Insert(made...)
	for _, app := range p.wanted.Applications {
		name := children.NameOf(app)
		if child := p.existing[name]; child != nil && restarted && mayBeSuccessor(child, surplus) {
			record.successors.Insert(name)
		}
		if p.existing[name] == nil || !record.successors.Has(name) || doubts.SuccessorPending != "" {
			continue
		}
		if rendered, err := p.in.fleet.ChildRendered(p.in.inFleet(p.name), name); !rendered {
			doubts.SuccessorPending = app.Name
		} else if err != nil && !errors.Is(err, errSkipped) {
			doubts.SuccessorBroken = cmp.Or(doubts.SuccessorBroken, app.Name)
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

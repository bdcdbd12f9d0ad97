package parent

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	writesAtOnce = 8
	// writesPerBatch bounds the replies that a parent with thousands of new children holds in memory.
	writesPerBatch = 500
)

// findExisting gathers the parent's children, and whatever else has the name of a generated one.
func (p *pass) findExisting() {
	p.existing = make(children.Existing, len(p.wanted.Applications))
	for _, child := range p.Plane.ChildrenOf(p.record.object) {
		p.existing[children.NameOf(child)] = child
	}
	for _, app := range p.wanted.Applications {
		name := children.NameOf(app)
		if p.existing[name] != nil {
			continue
		}
		if namesake := p.Plane.App(name); namesake != nil {
			p.existing[name] = namesake
		}
	}
	if p.record.overlayWrites(p.existing) {
		p.requeue.Within(cacheLag)
	}
}

// takeBackRestored gives the children that were restored before the parent their owner reference.
func (p *pass) takeBackRestored(ctx context.Context) {
	for _, app := range p.existing {
		child := p.rules.TakeBack(app)
		if child == nil {
			continue
		}
		err := p.Client.Patch(ctx, child, controlplane.LockedPatch(app))
		switch {
		case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
			p.cacheIsBehind = true
		case err != nil:
			p.fail(v1alpha1.ReasonUpdateApplicationError, fmt.Errorf("cannot take back the Application %q: %w", app.Name, err))
		default:
			p.wroteChild(child)
			p.log.Info("Took back", "it was restored from a backup before its parent", "object", describe(child))
		}
	}
}

// ownChildren lists, by name, the existing Applications that are the parent's.
func (p *pass) ownChildren() []*v1alpha1.Application {
	return slices.DeleteFunc(children.Sorted(p.existing), func(app *v1alpha1.Application) bool { return !p.rules.Owns(app) })
}

// reply is the API server's answer to the write of one child.
type reply struct {
	app *v1alpha1.Application
	err error
}

func (p *pass) writeChildren(ctx context.Context) {
	// A child may have come back from a restore since the children were generated.
	named := func(name string) *v1alpha1.Application {
		return p.existing[types.NamespacedName{Namespace: p.name.Name.Namespace, Name: name}]
	}
	if p.wanted.Assumptions.ContradictedByAny(named) {
		p.reportOutdated(p.wanted.Applications)
		p.cacheIsBehind = true
		return
	}

	writes, unwritten := p.planWrites()
	planned := make([]*v1alpha1.Application, len(writes))
	for i, write := range writes {
		planned[i] = write.Desired
	}
	p.reportOutdated(slices.Concat(unwritten, planned))
	if slices.ContainsFunc(writes, p.adopts) && !p.isStillThere(ctx) {
		p.cacheIsBehind = true
		return
	}
	for batch := range slices.Chunk(writes, writesPerBatch) {
		unwritten = append(unwritten, p.writeBatch(ctx, batch)...)
		clear(batch)
		p.dropRepliesThatAreCached()
	}
	if len(writes) > 0 {
		p.reportOutdated(unwritten)
	}
}

// writeBatch returns the children whose writes failed.
func (p *pass) writeBatch(ctx context.Context, writes []children.Write) (unwritten []*v1alpha1.Application) {
	replies := parallel.Map(writesAtOnce, writes, func(write children.Write) reply { return p.write(ctx, write) })
	for i, write := range writes {
		app, err := replies[i].app, replies[i].err
		isUpdate := write.Live != nil
		if err != nil {
			unwritten = append(unwritten, write.Desired)
		}
		switch {
		case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || (apierrors.IsNotFound(err) && isUpdate):
			p.cacheIsBehind = true
			continue
		case err != nil:
			p.fail(p.writeReason(), fmt.Errorf("cannot write the Application %q: %w", write.Desired.Name, err))
			continue
		case !isUpdate:
			p.created = append(p.created, children.NameOf(app))
			p.log.Info("Created", "it is generated, and did not exist", "object", describe(app))
		case app.ResourceVersion != write.Live.ResourceVersion:
			p.updated = append(p.updated, children.NameOf(app))
			p.log.Info("Updated", "it differed from what is generated", "object", describe(app))
		}
		p.wroteChild(app)
	}
	return unwritten
}

// dropRepliesThatAreCached has the pass use the cache's copy of each child that it wrote, once that is no older.
func (p *pass) dropRepliesThatAreCached() {
	for _, name := range slices.Concat(p.created, p.updated) {
		held := p.existing[name]
		cached := p.Plane.App(name)
		if cached != nil && cached.UID == held.UID && !live.Newer(held.ResourceVersion, cached.ResourceVersion) {
			p.existing[name] = cached
			delete(p.record.writtenChildren, name)
		}
	}
}

func (p *pass) adopts(write children.Write) bool {
	return write.Live != nil && !p.rules.Owns(write.Live)
}

// isStillThere asks the API server, because a child without an owner may be one that
// kubectl delete --cascade=orphan has just freed. To adopt it would be to delete it.
func (p *pass) isStillThere(ctx context.Context) bool {
	current := &metav1.PartialObjectMetadata{}
	current.SetGroupVersionKind(p.Kind.GroupVersionKind())
	if err := p.Client.Get(ctx, p.name.Name, current); err != nil {
		p.log.Warn("Adoption put off", err.Error())
		return false
	}
	return current.UID == p.record.object.GetUID() && current.DeletionTimestamp == nil
}

// planWrites compares only the children that have changed, on either side, since they were found up to date.
// It also returns those that must not be written yet.
func (p *pass) planWrites() (writes []children.Write, putOff []*v1alpha1.Application) {
	versions := make(map[*v1alpha1.Application]string, len(p.wanted.Applications))
	var changed []*v1alpha1.Application
	for _, app := range p.wanted.Applications {
		name := children.NameOf(app)
		child := p.existing[name]
		if p.unwrittenProjects.Has(app.Spec.Project) || p.keepsItsLeader(app, child) {
			putOff = append(putOff, app)
			continue
		}
		if child == nil && p.Plane.IsRestoring(name) {
			p.cacheIsBehind = true
			continue
		}
		if child != nil {
			versions[app] = child.ResourceVersion
		}
		if child == nil || child.ResourceVersion != p.record.upToDate[app] {
			changed = append(changed, app)
		}
	}

	writes, refusals := p.rules.Writes(changed, p.existing)
	for _, write := range writes {
		delete(versions, write.Desired)
	}
	p.record.upToDate = versions
	for _, err := range refusals {
		p.fail(p.writeReason(), err)
		// The refusal must be found again by the next reconcile.
		p.record.upToDate = nil
	}
	return writes, putOff
}

func (p *pass) write(ctx context.Context, write children.Write) reply {
	var result reply
	if write.Live == nil {
		result.app, result.err = p.Writer.CreateApp(ctx, write.Desired)
	} else {
		result.app = named(write.Live)
		result.err = p.Client.Patch(ctx, result.app, client.RawPatch(write.PatchType, write.Patch))
	}
	if result.err != nil {
		return result
	}
	// The reply may be kept until the cache has caught up.
	controlplane.Compact(result.app)
	if resource.Equal(&result.app.Spec, &write.Desired.Spec) {
		result.app.Spec = write.Desired.Spec
	}
	// An object may have moved to this child, so prunes must wait for it even before the watch shows it.
	if !p.GenerateOnly {
		p.Fleet.Expect(result.app)
	}
	return result
}

func (p *pass) wroteChild(app *v1alpha1.Application) {
	p.record.wroteChild(app)
	p.existing[children.NameOf(app)] = app
}

func (p *pass) writeReason() string {
	if p.rules.MayUpdate() {
		return v1alpha1.ReasonUpdateApplicationError
	}
	return v1alpha1.ReasonCreateApplicationError
}

// named is an empty Application, to receive the reply to a write.
func named(app *v1alpha1.Application) *v1alpha1.Application {
	return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}}
}

func describe(app *v1alpha1.Application) string {
	return resource.NewKey(resource.Application, app.Namespace, app.Name).String()
}

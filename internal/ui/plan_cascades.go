package ui

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

const (
	// maxCascadeApps bounds the apps that are read for one plan, and maxInspectedApps those whose live objects are read too.
	maxCascadeApps   = 1000
	maxInspectedApps = 200
	appsAtOnce       = 8
	// inspectionTimeout keeps a cluster that hangs from using up the request's time.
	inspectionTimeout = 8 * time.Second
)

// cascade finds what goes with the Applications, sets and sources that a plan deletes.
type cascade struct {
	*server
	viewer   *viewer
	snapshot *snapshot
	sees     sight
	// listed has the IDs of the apps, sets and sources in the plan.
	listed    sets.Set[string]
	appsFound int
	// isPartial is true once something takes along what cannot be named.
	isPartial atomic.Bool
	// reliesOnPolicy is true once a set's own policy spares its children. The server cannot see whether the controller honours that.
	reliesOnPolicy atomic.Bool
}

// doomedNode is an Application, a set or a source that a plan deletes, and that the person may see.
type doomedNode struct {
	*row
	// isInspected is true of an app whose live objects are read.
	isInspected bool
}

// addCascades adds to a plan what its deletions take along, at any depth. It names only what the person may see.
func (s *server) addCascades(ctx context.Context, v *viewer, made *plan) error {
	if !slices.ContainsFunc(made.Deletes, deletion.isNode) {
		return nil
	}
	c := &cascade{server: s, viewer: v, snapshot: s.fleet.current.Load(), listed: sets.New[string]()}
	var err error
	c.sees, err = v.sightOf(ctx, c.snapshot)
	if err != nil {
		return err
	}
	for _, doomed := range made.Deletes {
		c.note(doomed)
	}

	direct := len(made.Deletes)
	for level := made.Deletes; len(level) > 0; {
		level, err = c.nextLevel(ctx, level)
		if err != nil {
			return err
		}
		made.Deletes = append(made.Deletes, level...)
	}
	if len(made.Deletes) > direct {
		made.Warnings = append(made.Warnings, "Of what goes with an app, an object that another app declares too passes to that app, and stays.")
	}
	if c.reliesOnPolicy.Load() {
		made.Warnings = append(made.Warnings, "A set in the list keeps its apps, by its applicationsSync. If the controller has --enable-policy-override=false, they may go too.")
	}
	if c.isPartial.Load() {
		made.Warnings = append(made.Warnings, "An Application, set or source in the list may take along more, which cannot be shown to you here.")
	}
	return nil
}

// nextLevel lists what some deletions take along directly, and is not in the plan yet.
func (c *cascade) nextLevel(ctx context.Context, level []deletion) ([]deletion, error) {
	type answer struct {
		along []deletion
		err   error
	}
	answers := parallel.Map(appsAtOnce, c.nodesAmong(level), func(node doomedNode) answer {
		along, err := c.takenAlong(ctx, node)
		return answer{along, err}
	})

	var next []deletion
	for _, answer := range answers {
		if answer.err != nil {
			return nil, answer.err
		}
		for _, doomed := range answer.along {
			if doomed.isRemote || !c.listed.Has(doomed.nodeID()) {
				c.note(doomed)
				next = append(next, doomed)
			}
		}
	}
	return next, nil
}

func (c *cascade) nodesAmong(level []deletion) []doomedNode {
	var nodes []doomedNode
	for _, doomed := range level {
		if !doomed.isNode() {
			continue
		}
		r := c.snapshot.byID[doomed.nodeID()]
		if r == nil || doomed.isRemote || !c.sees(r) || c.appsFound >= maxCascadeApps {
			c.isPartial.Store(true)
			continue
		}
		if r.Kind == v1alpha1.KindApplication {
			c.appsFound++
		}
		nodes = append(nodes, doomedNode{row: r, isInspected: c.appsFound <= maxInspectedApps})
	}
	return nodes
}

func (c *cascade) note(doomed deletion) {
	if doomed.isNode() && !doomed.isRemote {
		c.listed.Insert(doomed.nodeID())
	}
}

func (d deletion) isNode() bool { return slices.Contains(nodeKinds, d.Kind) }

func (d deletion) nodeID() string { return operate.NodeID(d.Kind, d.Namespace, d.Name) }

func (c *cascade) takenAlong(ctx context.Context, node doomedNode) ([]deletion, error) {
	if node.Kind != v1alpha1.KindApplication {
		return c.childrenOf(ctx, node.row), nil
	}
	app, err := c.viewer.client.App(ctx, node.NamespacedName())
	if apierrors.IsForbidden(err) {
		c.isPartial.Store(true)
		return nil, nil
	}
	if err != nil || !v1alpha1.Cascades(app) {
		return nil, err
	}
	if !node.isInspected {
		return objectsInStatus(app), nil
	}
	return c.liveObjectsOf(ctx, app), nil
}

// liveObjectsOf falls back on the status if the app's cluster cannot be reached.
func (c *cascade) liveObjectsOf(ctx context.Context, app *v1alpha1.Application) []deletion {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	deployed, err := c.openDeployed(ctx, app)
	if err != nil {
		return objectsInStatus(app)
	}
	isRemote := deploysRemotely(app)
	var objects []deletion
	for _, object := range deployed.TakenAlong(ctx) {
		doomed := deletion{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, Note: "with " + app.Name, isRemote: isRemote}
		if object.Unreadable != "" {
			doomed.Note = uncheckedNote(app)
		}
		objects = append(objects, doomed)
	}
	return objects
}

func objectsInStatus(app *v1alpha1.Application) []deletion {
	objects := listedObjects(app, func(listed v1alpha1.ResourceStatus) bool {
		return listed.Name != "" && (listed.Health == nil || listed.Health.Status != v1alpha1.HealthMissing)
	})
	for i := range objects {
		objects[i].Note = uncheckedNote(app)
	}
	return objects
}

func uncheckedNote(app *v1alpha1.Application) string {
	return "with " + app.Name + ", unless a guard spares it: it was not read"
}

func (c *cascade) childrenOf(ctx context.Context, parent *row) []deletion {
	if parent.Kind == v1alpha1.KindApplicationSet {
		// A set that cannot be read is taken to delete its children.
		set, err := operate.Get[v1alpha1.ApplicationSet](ctx, c.viewer.client, parent.Kind, parent.NamespacedName())
		if err == nil && inspect.KeepsChildren(set) {
			c.reliesOnPolicy.Store(true)
			return nil
		}
	}
	var children []deletion
	for _, r := range c.snapshot.rows {
		switch {
		case r.Parent != parent.ID || r.Paused:
		case c.sees(r):
			children = append(children, deletion{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, Note: "with " + parent.Name})
		default:
			c.isPartial.Store(true)
		}
	}
	return children
}

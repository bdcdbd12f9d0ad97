package ui

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// maxCascadeApps bounds the apps that are read for one plan.
const maxCascadeApps = 1000

// cascade finds what goes with the Applications, sets and sources that a plan deletes.
type cascade struct {
	viewer *viewer
	fleet  *snapshot
	sees   sight
	// listed has the IDs of the apps, sets and sources in the plan.
	listed   sets.Set[string]
	appsRead int
	// isPartial is true once something takes along what cannot be named.
	isPartial bool
}

// addCascades adds to a plan what its deletions take along, at any depth. It names only what the person may see.
func (s *server) addCascades(ctx context.Context, v *viewer, made *plan) error {
	if !slices.ContainsFunc(made.Deletes, deletion.isNode) {
		return nil
	}
	c := &cascade{viewer: v, fleet: s.fleet.current.Load(), listed: sets.New[string]()}
	var err error
	c.sees, err = v.sightOf(ctx, c.fleet)
	if err != nil {
		return err
	}
	for _, doomed := range made.Deletes {
		c.note(doomed)
	}

	direct := len(made.Deletes)
	// The list grows while it is walked.
	for i := 0; i < len(made.Deletes); i++ {
		along, err := c.takenAlong(ctx, made.Deletes[i])
		if err != nil {
			return err
		}
		for _, doomed := range along {
			if doomed.isRemote || !c.listed.Has(doomed.nodeID()) {
				c.note(doomed)
				made.Deletes = append(made.Deletes, doomed)
			}
		}
	}
	if len(made.Deletes) > direct {
		made.Warnings = append(made.Warnings, "Of what goes with an app, a guard may spare some, such as an object with Delete=false.")
	}
	if c.isPartial {
		made.Warnings = append(made.Warnings, "An Application, set or source in the list may take along more, which cannot be shown to you here.")
	}
	return nil
}

func (c *cascade) note(doomed deletion) {
	if doomed.isNode() && !doomed.isRemote {
		c.listed.Insert(doomed.nodeID())
	}
}

func (d deletion) isNode() bool { return slices.Contains(nodeKinds, d.Kind) }

func (d deletion) nodeID() string { return operate.NodeID(d.Kind, d.Namespace, d.Name) }

func (c *cascade) takenAlong(ctx context.Context, doomed deletion) ([]deletion, error) {
	if !doomed.isNode() {
		return nil, nil
	}
	r := c.fleet.byID[doomed.nodeID()]
	if r == nil || doomed.isRemote || !c.sees(r) || c.appsRead >= maxCascadeApps {
		c.isPartial = true
		return nil, nil
	}
	if r.Kind != v1alpha1.KindApplication {
		return c.childrenOf(r), nil
	}

	c.appsRead++
	app, err := c.viewer.client.App(ctx, r.NamespacedName())
	if apierrors.IsForbidden(err) {
		c.isPartial = true
		return nil, nil
	}
	if err != nil || !v1alpha1.Cascades(app) {
		return nil, err
	}
	objects := listedObjects(app, func(listed v1alpha1.ResourceStatus) bool {
		return listed.Name != "" && (listed.Health == nil || listed.Health.Status != v1alpha1.HealthMissing)
	})
	for i := range objects {
		objects[i].Note = "with " + app.Name
	}
	return objects, nil
}

func (c *cascade) childrenOf(parent *row) []deletion {
	var children []deletion
	for _, r := range c.fleet.rows {
		switch {
		case r.Parent != parent.ID:
		case c.sees(r):
			children = append(children, deletion{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, Note: "with " + parent.Name})
		default:
			c.isPartial = true
		}
	}
	return children
}

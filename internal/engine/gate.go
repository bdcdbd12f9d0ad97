package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func (p *Pass) isConfined(key resource.Key) bool {
	return p.Project.InControlPlane(key) && p.Project.Boundary() != ""
}

// checkDeclaration is the part of checkWrite that needs no cluster.
func (p *Pass) checkDeclaration(o *desired.Object) error {
	if o.Hook && p.isConfined(o.Key) {
		return fmt.Errorf("the hook %s is not permitted in project %q, which is confined: hooks cannot run in the control plane", o.Key, p.Project.Boundary())
	}
	return cmp.Or(p.Project.CheckObject(p.Cluster, o.Key), p.Project.CheckDescendant(o.Key, o.Projects))
}

// checkWrite comes before every apply and hook.
func (p *Pass) checkWrite(o *desired.Object) error {
	if err := p.checkDeclaration(o); err != nil || !p.isConfined(o.Key) {
		return err
	}
	if existing := p.View.Get(o.Key); existing != nil {
		return p.checkLive(existing)
	}
	return nil
}

// checkLive comes before every deletion, and every write to an object that exists.
func (p *Pass) checkLive(o *live.Object) error {
	if err := p.Project.CheckObject(p.Cluster, o.Key); err != nil || !p.isConfined(o.Key) || p.Project.Encloses(o.ConfinedTo) {
		return err
	}
	// A marker counts only for an app that an admin named: a tenant could reuse the name of a deleted one.
	if p.App.Annotations[v1alpha1.AnnotationConfinedTo] == "" && p.App.Namespace == p.Settings.Namespace && o.Marker.Owner() == p.instance() {
		return nil
	}
	return fmt.Errorf("%s already exists, and adopting it is not permitted in project %q, which is confined: choose another name", o.Key, p.Project.Boundary())
}

// reserve creates a confined app's object, since an apply would adopt one that the watch has yet to show.
func (p *Pass) reserve(ctx context.Context, i *item, options resource.Options) error {
	if i.live != nil || !p.isConfined(i.Key) {
		return nil
	}
	reply, err := p.write(ctx, i, http.MethodPost, options)
	i.live = reply.Object
	return err
}

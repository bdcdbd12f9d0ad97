package parent

import (
	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// reportUnmade tells the fleet of the children that are wanted and do not exist, since an object may have moved to one.
func (p *pass) reportUnmade() {
	namesake := func(app *v1alpha1.Application) *v1alpha1.Application { return p.existing[children.NameOf(app)] }
	isMade := func(app *v1alpha1.Application) bool { return namesake(app) != nil && p.rules.Owns(namesake(app)) }
	missing := p.wanted.Missing(p.existing, isMade)
	list := unmade.OfChildren(p.name.Kind, p.record.object, missing, namesake, p.Plane.Settings())
	if p.wanted.HasUnknownChildren {
		list = list.WithReaches(unmade.ReachesOf(p.record.object))
	}
	p.Fleet.Unmade.Set(p.name, list)
}

package tenancy

import (
	"errors"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// CheckFreeze objects if the project or an ancestor is frozen, and says when that ends. That is zero if only a thaw ends it.
func (p *Project) CheckFreeze(now time.Time) (time.Time, error) {
	var until time.Time
	err := p.checkLevels(func(level *rules) error {
		freeze := v1alpha1.ReadFreeze(level.annotations, now)
		if freeze == nil {
			return nil
		}
		until = freeze.Until
		return errors.New(freeze.Message(level.name))
	})
	return until, err
}

// CheckAutomation objects if a freeze or a sync window forbids automation to change an app's objects, and says when to ask again.
func (p *Project) CheckAutomation(app *v1alpha1.Application, cluster settings.Cluster, now time.Time) (time.Time, error) {
	until, err := p.CheckFreeze(now)
	if err != nil {
		return until, err
	}
	return p.CheckWindows(SyncRequest{App: app, Cluster: cluster}, now)
}

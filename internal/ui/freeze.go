package ui

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// freezeInfo is the freeze over an app.
type freezeInfo struct {
	// Message is empty if there is none.
	Message string `json:"message"`
	// until is zero unless it ends by itself.
	until time.Time
}

// sharedProjects lets one list serve all the pages that a change of a project wakes.
type sharedProjects struct {
	mu sync.Mutex
	// listedAt is when the last list that worked began.
	listedAt     time.Time
	controlPlane string
	projects     operate.Projects
}

// read gives a list that began after the call did. The caller must not change it.
func (p *sharedProjects) read(ctx context.Context, client *operate.Client, controlPlane string) (operate.Projects, error) {
	asked := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.controlPlane == controlPlane && p.listedAt.After(asked) {
		return p.projects, nil
	}

	// A list that hangs must not hold the lock for as long as its page stays open.
	ctx, cancel := context.WithDeadline(ctx, asked.Add(retryInterval))
	defer cancel()
	began := time.Now()
	projects, err := client.Projects(ctx, controlPlane)
	if err != nil {
		return nil, err
	}
	p.listedAt = began
	p.controlPlane = controlPlane
	p.projects = projects
	return projects, nil
}

// currentFreeze has a stream of its own, because a freeze changes the project, and not always the app.
func (s *server) currentFreeze(r appRequest) (any, dependencies) {
	options, err := s.Inspect(r.app)
	if err != nil {
		return problemOf(err, false)
	}
	freeze, err := s.freezeOver(r.Context(), r.app, options.ControlPlane)
	if err != nil {
		return problemOf(err, !apierrors.IsForbidden(err))
	}
	projects := inspect.InterestInProjects(s.Client, options.ControlPlane)
	return freeze, dependencies{interests: []inspect.Interest{projects}, expires: freeze.until}
}

// freezeOver finds none for an app that names a project which is not for it.
func (s *server) freezeOver(ctx context.Context, app *v1alpha1.Application, controlPlane string) (freezeInfo, error) {
	projects, err := s.projects.read(ctx, s.Client, controlPlane)
	if err != nil {
		return freezeInfo{}, err
	}
	project, _ := tenancy.Resolve(app.Spec.ProjectName(), projects, &settings.Settings{Namespace: controlPlane})
	isTenant := project != nil && project.CheckTenant(app) == nil
	if !isTenant {
		return freezeInfo{}, nil
	}
	var freeze freezeInfo
	until, frozen := project.CheckFreeze(time.Now())
	if frozen != nil {
		freeze = freezeInfo{Message: change.Printable(frozen.Error()), until: until}
	}
	return freeze, nil
}

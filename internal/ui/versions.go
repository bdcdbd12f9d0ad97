package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// comparedRevisions is nil unless the status has one for each source that the app runs.
func comparedRevisions(app *v1alpha1.Application) []string {
	running, _ := promotion.Running(app)
	revisions := v1alpha1.RevisionList(app.Status.Sync.Revision, app.Status.Sync.Revisions)
	if len(revisions) != len(running.Spec.AllSources()) || slices.Contains(revisions, "") {
		return nil
	}
	return revisions
}

// checkMayChoose lets only those who could sync a revision have it rendered. A render has the project's keys and the cluster's
// lookups, so a chart on an unreviewed branch could print their values in a form that no mask knows.
func (v *viewer) checkMayChoose(ctx context.Context, app *v1alpha1.Application, revisions []string) error {
	if !v.isSignedIn() || slices.Equal(revisions, comparedRevisions(app)) {
		return nil
	}
	maySync, err := v.mayPatch(ctx, v1alpha1.KindApplication, app.Namespace, app.Name)
	if err != nil {
		return err
	}
	if !maySync {
		return fmt.Errorf("only those who may sync %s may choose a revision: ask for patch on the Application, or choose from its history", app.Name)
	}
	return nil
}

// atRevisions gives a copy of an app that renders at those revisions. With none it gives the app.
func atRevisions(app *v1alpha1.Application, revisions []string) *v1alpha1.Application {
	if len(revisions) == 0 {
		return app
	}
	running, _ := promotion.Running(app)
	return pinned(app, running.Spec.AllSources(), revisions)
}

func pinned(app *v1alpha1.Application, sources []v1alpha1.ApplicationSource, revisions []string) *v1alpha1.Application {
	encoded, _ := json.Marshal(v1alpha1.Pin{Sources: sources, Revisions: revisions}) // Its sources were decoded from JSON.
	app = app.DeepCopy()
	resource.Annotate(app, v1alpha1.AnnotationPin, string(encoded))
	return app
}

// asInHistory gives a copy of an app that renders as an entry of its history did.
func asInHistory(app *v1alpha1.Application, id int64) (*v1alpha1.Application, error) {
	past := operate.FindPastSync(app, &id)
	if past == nil {
		return nil, fmt.Errorf("the history of %s no longer has the sync %d", app.Name, id)
	}
	return asInEntry(app, *past), nil
}

func asInEntry(app *v1alpha1.Application, past v1alpha1.RevisionHistory) *v1alpha1.Application {
	return pinned(app, v1alpha1.SourceList(past.Source, past.Sources), v1alpha1.RevisionList(past.Revision, past.Revisions))
}

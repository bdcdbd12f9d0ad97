package controlplane_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
)

func TestSiblingsShareOnlyWhatIsEqual(t *testing.T) {
	compacted := func(revision string, prune bool) *v1alpha1.Application {
		app := &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{
			Source:     &v1alpha1.ApplicationSource{Path: "web", TargetRevision: revision},
			SyncPolicy: &v1alpha1.SyncPolicy{Automated: &v1alpha1.SyncPolicyAutomated{Prune: prune}},
		}}
		before := app.DeepCopy()
		controlplane.Compact(app)
		assert.Equal(t, before, app)
		return app
	}

	first := compacted("main", true)
	alike := compacted("main", true)
	compacted("stable", false)

	assert.Same(t, first.Spec.Source, alike.Spec.Source)
	assert.Same(t, first.Spec.SyncPolicy, alike.Spec.SyncPolicy)
}

func TestCompactSharesOnlyEqualSources(t *testing.T) {
	withValues := func(values string) *v1alpha1.ApplicationSource {
		return &v1alpha1.ApplicationSource{Chart: "web", Helm: &v1alpha1.ApplicationSourceHelm{Values: values}}
	}
	app := &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{Source: withValues("new")}}
	app.Status.History = []v1alpha1.RevisionHistory{{Source: withValues("old")}, {Source: withValues("new")}, {}}
	before := app.DeepCopy()

	controlplane.Compact(app)

	assert.Equal(t, before, app)
	assert.Same(t, app.Spec.Source, app.Status.History[1].Source)
}

package engine

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// A dry run tells whether an object differs, and keeps a sync from writing some objects if another would be refused.
// The commonest commit needs neither: it gives one workload a new image, so that differs, and its write is the only one.
//
// The status says which images ran before, and may be wrong. So this is assumed only for a sync that starts at once,
// where a wrong guess costs one apply that changes nothing. An app that waits has had its dry run.

// loneNewImage returns the only object that a sync would write, if git has given it an image that the app did not have. Otherwise it is nil.
func (c *Comparison) loneNewImage(app *v1alpha1.Application) *item {
	questions := c.needingDryRun()
	if len(questions) != 1 || len(c.hooks) > 0 || c.HasExtra() || managedNamespaceMetadata(app) != nil {
		return nil
	}
	workload := questions[0]
	options := resource.OptionsOf(app)
	isOnlyWrite := slices.Equal(c.writes(options), questions)
	if !isOnlyWrite || workload.mayBeRecreated(options) || !workload.followsGitsImages() {
		return nil
	}
	isNew := func(image string) bool { return !slices.Contains(app.Status.Summary.Images, image) }
	if !slices.ContainsFunc(workload.Desired.Images, isNew) {
		return nil
	}
	return workload
}

// followsGitsImages is false if the live object may rightly have other images than git last gave it.
func (i *item) followsGitsImages() bool {
	hasIgnoreRule := i.ignored.Digest() != i.protected.Digest()
	return !hasIgnoreRule && len(i.Desired.Random) == 0 && !i.Live.LostFields
}

// DeploysNewCommit reports whether automation starts a whole sync now, because git has changed since one that succeeded.
func (s Situation) DeploysNewCommit() bool {
	followsSuccess := s.Last != nil && s.Last.Outcome == Succeeded && s.Last.Output != ""
	if s.App.Operation != nil || !followsSuccess || s.Last.Output == s.Inputs.Output {
		return false
	}
	return Decide(s).Action == Start
}

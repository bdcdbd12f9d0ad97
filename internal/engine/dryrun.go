package engine

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	// RecheckRejected is how long a refused dry run stands. Its cause may lie in another object.
	RecheckRejected = time.Minute
	// recheckServerFault is the same for a failure of the server, which says nothing about the object.
	recheckServerFault = time.Second
	// requestsAtOnce bounds the requests of one app.
	requestsAtOnce = 4
)

// DryRuns remembers the API server's answers for one app, to save requests. If it is lost,
// the requests are made again, and a field that has left git may stay in an object that has no record.
type DryRuns struct {
	answers map[resource.Key]*dryRun
	// matched holds, for the objects that were adopted with no write, the version from git that they last equalled.
	matched map[resource.Key]*desired.Object
}

// dryRun is the answer to "would an apply change this object?", and the digests for which it holds.
type dryRun struct {
	question diff.Digest
	// content and applied are those of the live object.
	content, applied diff.Digest
	// overtaken is true if the object had changed when it was read for the dry run, so that those digests are of an older version.
	overtaken bool

	same bool
	// masked is true if the object is the same only because of ignoreDifferences.
	masked bool
	// ownsAll and duplicates are as in item.
	ownsAll    bool
	duplicates string
	// rejected is the API server's refusal.
	rejected   error
	rejectedAt time.Time
}

// Forget has every object asked about again.
func (r *DryRuns) Forget() { r.answers = nil }

// question digests all that an answer depends on, besides the live object.
func (i *item) question() diff.Digest {
	if i.ignored.IsZero() && !i.Standing.Shared() && i.Schema == (diff.Digest{}) {
		return i.Desired.Digest
	}
	ignored := i.ignored.Digest()
	return diff.Sum([]any{string(i.Desired.Digest[:]), string(ignored[:]), string(i.Schema[:]), i.Standing.Shared()})
}

// answerFor returns nil unless an earlier answer still holds.
func (r *DryRuns) answerFor(i *item, now time.Time) *dryRun {
	answer := r.answers[i.Key]
	if answer == nil || answer.question != i.question() || answer.hasExpired(now) {
		return nil
	}
	if answer.content == i.Live.Content {
		return answer
	}
	// Someone has changed the object. That does not matter if it was the same, and our own fields are untouched.
	ourFieldsUntouched := answer.ownsAll && answer.applied == i.Live.Applied && !i.Live.Incomplete
	if answer.same && !answer.masked && ourFieldsUntouched && !i.Standing.Shared() {
		return answer
	}
	return nil
}

func (a *dryRun) hasExpired(now time.Time) bool {
	switch {
	case a.rejected == nil:
		return false
	case isServerFault(a.rejected):
		return now.Sub(a.rejectedAt) > recheckServerFault
	}
	return now.Sub(a.rejectedAt) > RecheckRejected
}

// record stores an answer about an item's live object as it is now.
func (r *DryRuns) record(i *item, answer dryRun) {
	// An object that equals its target field for field is recognised without an answer.
	if answer.same && i.isSameByDigest() && len(i.Live.Updaters) == 0 {
		delete(r.answers, i.Key)
		// An empty map would keep its memory, in every app that a commit has touched.
		if len(r.answers) == 0 {
			r.answers = nil
		}
		return
	}
	if r.answers == nil {
		r.answers = map[resource.Key]*dryRun{}
	}
	answer.question = i.question()
	answer.content = i.Live.Content
	answer.applied = i.Live.Applied
	r.answers[i.Key] = &answer
}

func (r *DryRuns) keepOnly(target *desired.Target) {
	if len(r.answers) == 0 && len(r.matched) == 0 {
		return
	}
	wanted := sets.New(target.Keys()...)
	maps.DeleteFunc(r.answers, func(key resource.Key, _ *dryRun) bool { return !wanted.Has(key) })
	maps.DeleteFunc(r.matched, func(key resource.Key, _ *desired.Object) bool { return !wanted.Has(key) })
}

// forgetOvertaken ends a comparison. The watch is about to show the newer version of such an object, and
// if that were changed back, the answer would be taken for one about the older version.
func (r *DryRuns) forgetOvertaken() {
	maps.DeleteFunc(r.answers, func(_ resource.Key, answer *dryRun) bool { return answer.overtaken })
}

// recordWrite stores what the reply to a write has shown, so that no dry run need follow.
func (r *DryRuns) recordWrite(i *item) {
	delete(r.matched, i.Key)
	r.record(i, dryRun{same: true, masked: i.masked, ownsAll: i.ownsAll, duplicates: i.duplicates})
}

// noteMatches remembers git's fields for each object that has them, but no record of them.
func (r *DryRuns) noteMatches(comparison *Comparison) {
	for _, i := range comparison.items {
		switch {
		case i.state != same || i.Standing.Shared():
		case i.Live.Recorded && i.ownsAll:
			delete(r.matched, i.Key)
		case r.matched == nil:
			r.matched = map[resource.Key]*desired.Object{i.Key: i.Desired}
		default:
			r.matched[i.Key] = i.Desired
		}
	}
}

// ask makes a dry run for each item. It keeps the answers that it got, even if some requests failed.
func (r *DryRuns) ask(ctx context.Context, d Destination, items []*item) error {
	type reply struct {
		answer dryRun
		err    error
	}
	replies := parallel.Map(requestsAtOnce, items, func(i *item) reply {
		answer, err := d.dryRun(ctx, i)
		if isAnswer(err) {
			return reply{answer: dryRun{rejected: err, rejectedAt: time.Now()}}
		}
		return reply{answer: answer, err: err}
	})

	var firstErr error
	for n, i := range items {
		if replies[n].err == nil {
			r.record(i, replies[n].answer)
		} else if firstErr == nil {
			firstErr = replies[n].err
		}
	}
	return firstErr
}

// dryRun asks the API server whether a sync would change an object.
func (d Destination) dryRun(ctx context.Context, i *item) (dryRun, error) {
	job, err := d.newDelivery(i, d.App.SyncOptions(), i.ignored)
	if err != nil {
		return dryRun{}, err
	}
	job.dryRun = true
	d.keepHarmlessMarkers(i, job.manifest)
	predicted, err := job.run(ctx)
	if err != nil {
		return dryRun{}, err
	}

	before := i.Live
	if predicted.before != nil {
		before = d.View.Reduce(predicted.before)
	}
	answer := dryRun{ownsAll: !predicted.patched && predicted.Applied == before.Applied, duplicates: predicted.duplicates}
	// The digests of one version can differ too, if the watch uses another API version or leaves a field out.
	answer.overtaken = before.Content != i.Live.Content && before.ResourceVersion != i.Live.ResourceVersion
	// A webhook may stamp each write, so it is enough that our own fields are equal.
	answer.same = answer.ownsAll || predicted.Content == before.Content
	if predicted.before == nil || i.ignored.IsZero() {
		return answer, nil
	}

	if !answer.same {
		answer.same, err = i.ignored.Equal(predicted.before.Object, predicted.Whole.Object)
		if err != nil {
			return dryRun{}, err
		}
	}
	answer.masked, err = i.hasIgnoredDifference(job.manifest, predicted.before)
	return answer, err
}

// hasIgnoredDifference reports whether a field of ignoreDifferences has another value than git's.
func (i *item) hasIgnoredDifference(manifest, current *unstructured.Unstructured) (bool, error) {
	keepingIgnored, err := i.ignored.KeepLive(manifest.Object, current.Object)
	if err != nil {
		return false, err
	}
	keepingProtected, err := i.protected.KeepLive(manifest.Object, current.Object)
	if err != nil {
		return false, err
	}
	return diff.Sum(keepingProtected) != diff.Sum(keepingIgnored), nil
}

// keepHarmlessMarkers copies from the live object the markers that are no reason to write it.
func (d Destination) keepHarmlessMarkers(i *item, content *unstructured.Unstructured) {
	tracking := d.App.Settings.Config.Tracking
	if i.Standing.Shared() {
		i.Live.Marker.Stamp(tracking, content)
		return
	}
	labelIsLeftOver := tracking.Method == settings.TrackByAnnotation && i.Live.Marker.Label == d.App.Instance()
	if labelIsLeftOver && content.GetLabels()[tracking.LabelKey] == "" {
		byLabel := settings.Tracking{Method: settings.TrackByLabel, LabelKey: tracking.LabelKey}
		resource.Marker{Label: i.Live.Marker.Label}.Stamp(byLabel, content)
	}
}

// recordInputs keeps a chart's random values, which are now live, until the inputs of its render change.
func recordInputs(app *v1alpha1.Application, target *desired.Target) {
	if target.Inputs == "" {
		delete(app.Annotations, v1alpha1.AnnotationInputs)
		return
	}
	resource.Annotate(app, v1alpha1.AnnotationInputs, target.Inputs)
}

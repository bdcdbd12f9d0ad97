package engine

import (
	"context"
	"maps"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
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

// DryRuns remembers the API server's answers for one app, to save requests. It may be lost at any time.
type DryRuns struct {
	answers map[resource.Key]*dryRun
}

// dryRun is the answer to "would an apply change this object?", and the digests for which it holds.
type dryRun struct {
	question diff.Digest
	// content and applied are those of the live object.
	content, applied diff.Digest

	same bool
	// masked is true if the object is the same only because of ignoreDifferences.
	masked bool
	// rejected is the API server's refusal.
	rejected   error
	rejectedAt time.Time
}

// Forget has every object asked about again.
func (r *DryRuns) Forget() { r.answers = nil }

// question digests all that an answer depends on, besides the live object.
func (i *item) question() diff.Digest {
	if i.ignored.IsZero() && !i.Standing.Shared() {
		return i.Desired.Digest
	}
	ignored := i.ignored.Digest()
	return diff.Sum([]any{string(i.Desired.Digest[:]), string(ignored[:]), i.Standing.Shared()})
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
	ourFieldsUntouched := answer.applied == i.Live.Applied && answer.applied != diff.Digest{}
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
	if answer.same && i.Live.Applied == i.Desired.Digest && len(i.Live.Updaters) == 0 {
		delete(r.answers, i.Key)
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
	if len(r.answers) == 0 {
		return
	}
	wanted := sets.New(target.Keys()...)
	maps.DeleteFunc(r.answers, func(key resource.Key, _ *dryRun) bool { return !wanted.Has(key) })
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

// dryRun asks the API server whether applying an object would change it.
func (d Destination) dryRun(ctx context.Context, i *item) (dryRun, error) {
	content, err := i.Desired.Content()
	if err != nil {
		return dryRun{}, err
	}
	d.keepHarmlessMarkers(i, content)

	options := d.App.SyncOptions()
	write := live.Write{Verb: http.MethodPatch, DryRun: true, Lenient: i.isLenient(options)}
	migrating := len(managersToMigrate(d.App.Application, i.Live, options)) > 0
	if migrating || !i.ignored.IsZero() || i.Live.Version != i.Desired.Version {
		return d.dryRunWhole(ctx, i, content, write, migrating)
	}
	predicted, err := d.send(ctx, content, write)
	if err != nil {
		return dryRun{}, err
	}
	// A webhook may stamp each write, so it is enough that our own fields are equal.
	return dryRun{same: predicted.Content == i.Live.Content || predicted.Applied == i.Live.Applied}, nil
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

// dryRunWhole fetches the live object too, for the cases that digests cannot settle.
func (d Destination) dryRunWhole(
	ctx context.Context, i *item, content *unstructured.Unstructured, write live.Write, migrating bool,
) (dryRun, error) {
	current, err := d.View.Fetch(ctx, i.Key, i.Desired.Version)
	if err != nil || current == nil {
		return dryRun{}, err
	}
	keepingIgnored, err := i.ignored.KeepLive(content.Object, current.Object)
	if err != nil {
		return dryRun{}, err
	}
	predicted, err := d.send(ctx, &unstructured.Unstructured{Object: keepingIgnored}, write)
	if err != nil {
		return dryRun{}, err
	}
	equal, err := i.ignored.Equal(current.Object, predicted.Whole.Object)
	if err != nil {
		return dryRun{}, err
	}

	if !equal && predicted.Applied != d.View.Reduce(current).Applied {
		return dryRun{}, nil
	}
	// A dry run cannot show the fields that kubectl applied and git has dropped, because they are not ours yet.
	if migrating && diff.LastAppliedLeftovers(current.Object, keepingIgnored) {
		return dryRun{}, nil
	}
	keepingProtected, err := i.protected.KeepLive(content.Object, current.Object)
	if err != nil {
		return dryRun{}, err
	}
	return dryRun{same: true, masked: diff.Sum(keepingProtected) != diff.Sum(keepingIgnored)}, nil
}

// recordInputs keeps a chart's random values, which are now live, until the inputs of its render change.
func recordInputs(app *v1alpha1.Application, target *desired.Target) {
	if target.Inputs == "" {
		delete(app.Annotations, v1alpha1.AnnotationInputs)
		return
	}
	resource.Annotate(app, v1alpha1.AnnotationInputs, target.Inputs)
}

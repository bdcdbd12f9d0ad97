package engine

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// recheckRejected is when a refused dry run is tried again: the cause may lie in another object.
const recheckRejected = time.Minute

// finding is the result of comparing one object, and the digests for which it holds.
type finding struct {
	question, content, applied diff.Digest

	inSync bool
	// masked says that it is in sync only because of ignoreDifferences.
	masked bool
	// rejected is the API server's refusal of the dry run.
	rejected   error
	rejectedAt time.Time
}

// asked digests all that a finding depends on, besides the live object.
func (i *item) asked() diff.Digest {
	if i.ignored.IsZero() && !i.standing.Shared() {
		return i.desired.Digest
	}
	ignored := i.ignored.Digest()
	return diff.Sum([]any{string(i.desired.Digest[:]), string(ignored[:]), i.standing.Shared()})
}

// recall settles an object with no request, if it can.
func (p *Pass) recall(i *item) bool {
	if i.live.Applied == i.desired.Digest && len(p.migrants(i.live, p.specOptions())) == 0 {
		i.inSync = true
		return true
	}
	known := p.Memory.findings[i.Key]
	if known == nil {
		return false
	}
	sameFields := known.inSync && !known.masked && known.applied == i.live.Applied && known.applied != diff.Digest{} && !i.standing.Shared()
	if known.question != i.asked() || (known.content != i.live.Content && !sameFields) ||
		(known.rejected != nil && time.Since(known.rejectedAt) > recheckRejected) {
		return false
	}
	if i.finding = *known; i.rejected != nil {
		p.RunAgainIn(recheckRejected)
	}
	return true
}

func (p *Pass) remember(i *item) {
	if i.question == (diff.Digest{}) {
		return
	}
	if p.Memory.findings == nil {
		p.Memory.findings = map[resource.Key]*finding{}
	}
	// An object that equals its target field for field is recognised without help.
	if p.Memory.findings[i.Key] = new(i.finding); i.inSync && i.applied == i.desired.Digest && len(i.live.Updaters) == 0 {
		delete(p.Memory.findings, i.Key)
	}
	if i.rejected != nil {
		p.RunAgainIn(recheckRejected)
	}
}

// examine asks the API server whether applying an object would change it.
func (p *Pass) examine(ctx context.Context, i *item) error {
	content, err := i.desired.Content()
	if err != nil {
		return err
	}
	tracking := p.Settings.Config.Tracking
	if i.standing.Shared() {
		i.live.Marker.Stamp(tracking, content)
	} else if tracking.Method == settings.TrackByAnnotation && i.live.Marker.Label == p.instance() && content.GetLabels()[tracking.LabelKey] == "" {
		// A label that is left from tracking by label is no reason to write.
		resource.Marker{Label: i.live.Marker.Label}.Stamp(settings.Tracking{Method: settings.TrackByLabel, LabelKey: tracking.LabelKey}, content)
	}
	write := live.Write{Verb: http.MethodPatch, DryRun: true, Lenient: isLenient(i, p.specOptions())}
	if i.ignored.IsZero() && i.live.Version == i.desired.Version && len(p.migrants(i.live, p.specOptions())) == 0 {
		var predicted live.Reply
		if predicted, err = p.send(ctx, content, write); err == nil {
			// A webhook may stamp each write, so equal fields of our own are enough.
			i.inSync = predicted.Content == i.live.Content || predicted.Applied == i.live.Applied
		}
	} else {
		err = p.examineWhole(ctx, i, content, write)
	}
	if isVerdict(err) {
		i.rejected, i.rejectedAt = err, time.Now()
	} else if err != nil {
		return err
	}
	i.question, i.content, i.applied = i.asked(), i.live.Content, i.live.Applied
	return nil
}

// examineWhole is for the cases that digests cannot settle.
func (p *Pass) examineWhole(ctx context.Context, i *item, content *unstructured.Unstructured, write live.Write) error {
	current, err := p.View.Fetch(ctx, i.Key, i.desired.Version)
	if err != nil || current == nil {
		return err
	}
	kept, err := i.ignored.KeepLive(content.Object, current.Object)
	if err != nil {
		return err
	}
	predicted, err := p.send(ctx, &unstructured.Unstructured{Object: kept}, write)
	if err != nil {
		return err
	}
	if i.inSync, err = i.ignored.Equal(current.Object, predicted.Whole.Object); err != nil {
		return err
	}
	if !i.inSync && predicted.Applied == p.View.Reduce(current).Applied {
		i.inSync = true
	}
	if len(p.migrants(i.live, p.specOptions())) > 0 && diff.LastAppliedLeftovers(current.Object, kept) {
		i.inSync = false
	}
	overwriting, err := i.protected.KeepLive(content.Object, current.Object)
	i.masked = i.inSync && diff.Sum(overwriting) != diff.Sum(kept)
	return err
}

// isVerdict tells the API server's answer from a failure to get one.
func isVerdict(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

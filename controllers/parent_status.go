package controllers

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const maxFailuresShown = 3

// storeStatus writes a status that has changed: at once if that is urgent, and otherwise together with later changes.
func (p *parentPass) storeStatus(ctx context.Context, before, status any, urgent bool) error {
	p.announce(urgent)
	if equality.Semantic.DeepEqual(status, before) {
		return nil
	}
	pace, gap := p.record.statusPace, statusGap(len(p.existing))
	if pace.SetLimit(rate.Every(gap)); !pace.Allow() && !urgent {
		p.runAgainIn(time.Duration((1 - pace.Tokens()) * float64(gap)))
		return nil
	}
	after := reflect.New(reflect.TypeOf(p.object).Elem()).Interface().(client.Object)
	after.SetNamespace(p.name.Namespace)
	after.SetName(p.name.Name)
	if err := p.in.client.Status().Patch(ctx, after, jsonPatch(resource.RequireField("/metadata/uid", p.object.GetUID()), resource.SetField("/status", status))); err != nil {
		return client.IgnoreNotFound(err)
	}
	after.SetManagedFields(nil)
	p.record.observe(after)
	return nil
}

func summarize(failures []desired.Failure) string {
	var messages []string
	for _, failure := range failures[:min(len(failures), maxFailuresShown)] {
		messages = append(messages, failure.Err.Error())
	}
	if more := len(failures) - len(messages); more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return shorten(settings.DisplayURL(strings.Join(messages, "; ")))
}

// announce sums the pass up, rather than emit an Event for each child.
func (p *parentPass) announce(statusChanged bool) {
	var done []string
	for verb, names := range map[string][]string{"created": p.created, "updated": p.updated, "deleted": p.deleted} {
		if len(names) > 0 {
			done = append(done, verb+" "+guard.Names(names))
		}
	}
	if slices.Sort(done); len(done) > 0 {
		p.in.events.Event(p.object, corev1.EventTypeNormal, "ApplicationsChanged", "Applications: "+strings.Join(done, "; "))
		p.in.log.Info("Changed Applications", p.in.queue.kind, p.name.String(), "changes", done)
	}
	troubles := map[string]string{}
	if len(p.failures) > 0 {
		troubles[p.failures[0].Reason] = summarize(p.failures)
	}
	if p.hold.Outcome == guard.Hold {
		troubles[v1alpha1.ConditionDeletionHeld] = shorten(p.hold.Message)
	}
	if warnings := p.wanted.Warnings; len(warnings) > 0 {
		troubles["Suspicious"] = shorten(settings.DisplayURL(strings.Join(warnings, "; ")))
	}
	// A restart alone repeats none.
	for reason, message := range troubles {
		if message != p.record.troubles[reason] && (statusChanged || p.record.troubles != nil) {
			p.in.events.Event(p.object, corev1.EventTypeWarning, reason, message)
		}
	}
	p.record.troubles = troubles
}

package parent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const maxFailuresShown = 3

// storeStatus writes a status that has changed. If that is not urgent, it may wait to go together with later changes.
func (p *pass) storeStatus(ctx context.Context, status any, urgent bool) error {
	pace := p.record.statusPace
	interval := statusInterval(len(p.existing))
	pace.SetLimit(rate.Every(interval))
	allowed := pace.Allow()
	if !allowed && !urgent {
		p.requeue.Within(time.Duration((1 - pace.Tokens()) * float64(interval)))
		return nil
	}

	patch := resource.JSONPatch(resource.RequireField("/metadata/uid", p.record.object.GetUID()), resource.SetField("/status", status))
	reply, err := p.Kind.patchStatus(ctx, p, patch)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	p.record.wrote(reply)
	return nil
}

// childrenHealth is that of the worst child. Of several as bad, it names the first.
func childrenHealth(own []*v1alpha1.Application) v1alpha1.HealthStatus {
	worst := v1alpha1.HealthStatus{Status: v1alpha1.HealthHealthy}
	for _, child := range own {
		status := health.OfApplication(child)
		if !health.IsWorse(status, worst) {
			continue
		}
		worst = v1alpha1.HealthStatus{Status: status.Status, Message: fmt.Sprintf("Application %s is %s", child.Name, status.Status)}
		if status.Message != "" {
			worst.Message = journal.Shorten(worst.Message + ": " + status.Message)
		}
	}
	return worst
}

func summarize(failures []desired.Failure) string {
	var messages []string
	for _, failure := range failures[:min(len(failures), maxFailuresShown)] {
		messages = append(messages, failure.Err.Error())
	}
	if more := len(failures) - len(messages); more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return journal.Shorten(settings.DisplayURL(strings.Join(messages, "; ")))
}

// announce sums the reconcile up in Events. The log has a line for each child.
func (p *pass) announce(conditionsChanged bool) {
	var done []string
	if len(p.created) > 0 {
		done = append(done, "created "+namesOf(p.created))
	}
	if len(p.updated) > 0 {
		done = append(done, "updated "+namesOf(p.updated))
	}
	if len(done) > 0 {
		p.log.Event(journal.ReasonApplicationsChanged, "Applications: "+strings.Join(done, "; "))
	}

	warnings := map[string]string{}
	if len(p.failures) > 0 {
		warnings[p.failures[0].Reason] = summarize(p.failures)
	}
	if _, held := p.removal.Held(); held != "" {
		warnings[v1alpha1.ConditionDeletionHeld] = held
	}
	if len(p.wanted.Warnings) > 0 {
		warnings[journal.ReasonSuspicious] = strings.Join(p.wanted.Warnings, "; ")
	}
	isOnlyARestart := p.record.warnings == nil && !conditionsChanged
	for reason, message := range warnings {
		if message == p.record.warnings[reason] || isOnlyARestart {
			continue
		}
		if reason == v1alpha1.ConditionDeletionHeld {
			p.log.Warn("Deletion held", message)
		} else {
			p.log.Warn("Condition set", message, "condition", reason)
		}
		p.log.WarningEvent(reason, message)
	}
	p.record.warnings = warnings
}

func namesOf(apps []types.NamespacedName) string {
	names := make([]string, len(apps))
	for i, app := range apps {
		names[i] = app.Name
	}
	return guard.Names(names)
}

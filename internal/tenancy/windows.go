package tenancy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

var schedules = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// SyncRequest is a sync, as far as windows care.
type SyncRequest struct {
	App     *v1alpha1.Application
	Cluster settings.Cluster
	Manual  bool
	// StartedAt is zero for a sync that has not started.
	StartedAt time.Time
}

// CheckWindows says why a sync may not go on now, and when to ask again. That is zero if only an edit can help.
func (p *Project) CheckWindows(sync SyncRequest, now time.Time) (again time.Time, err error) {
	err = p.all(func(level *rules) error {
		windows, err := level.windowsFor(sync)
		if err != nil {
			return fmt.Errorf("correct spec.syncWindows of project %q: %w", level.name, err)
		}
		blocking := blockers(windows, sync.Manual, now)
		overruns := !sync.StartedAt.IsZero() && !slices.ContainsFunc(blocking, func(w window) bool { return !w.SyncOverrun })
		if len(blocking) == 0 || (overruns && len(blockers(windows, sync.Manual, sync.StartedAt)) == 0) {
			return nil
		}
		for _, w := range windows {
			if change := w.nextChange(now); !change.IsZero() && (again.IsZero() || change.Before(again)) {
				again = change
			}
		}
		return fmt.Errorf("project %q has the %s window %q for %s", level.name, blocking[0].Kind, blocking[0].Schedule, blocking[0].Duration)
	})
	return again, err
}

type window struct {
	v1alpha1.SyncWindow
	schedule cron.Schedule
	length   time.Duration
	zone     *time.Location
}

func (p *rules) windowsFor(sync SyncRequest) ([]window, error) {
	var windows []window
	for _, spec := range p.spec.SyncWindows {
		if !selects(spec, sync) {
			continue
		}
		w := window{SyncWindow: spec}
		var badSchedule, badLength error
		w.schedule, badSchedule = parseSchedule(spec.Schedule)
		w.length, badLength = time.ParseDuration(spec.Duration)
		if err := cmp.Or(badSchedule, badLength); err != nil {
			return nil, err
		}
		if spec.Kind != "allow" && spec.Kind != "deny" {
			return nil, fmt.Errorf("the kind %q is neither allow nor deny", spec.Kind)
		}
		zone, _ := time.LoadLocation(spec.TimeZone)
		w.zone = cmp.Or(zone, time.UTC)
		windows = append(windows, w)
	}
	return windows, nil
}

func parseSchedule(text string) (cron.Schedule, error) {
	// The library panics on a time zone with no fields after it.
	if !strings.Contains(text, " ") {
		return nil, fmt.Errorf("the schedule %q does not have five fields", text)
	}
	return schedules.Parse(text)
}

// selects knows a cluster by both its name and its address, so that neither spelling escapes a window.
func selects(w v1alpha1.SyncWindow, sync SyncRequest) bool {
	var matches []bool
	test := func(patterns []string, texts ...string) {
		if len(patterns) > 0 {
			matches = append(matches, slices.ContainsFunc(patterns, func(pattern string) bool {
				return slices.ContainsFunc(texts, func(text string) bool { return settings.MatchGlob(pattern, text) })
			}))
		}
	}
	test(w.Applications, sync.App.Name)
	test(w.Namespaces, sync.App.Spec.Destination.Namespace)
	test(w.Clusters, sync.Cluster.Server, cmp.Or(sync.Cluster.Name, sync.Cluster.Server))
	return slices.Contains(matches, true) && (!w.AndOperator || !slices.Contains(matches, false))
}

// opening is when the window opened, if it is open, or else when it next does. It is zero if that is never.
func (w window) opening(at time.Time) time.Time { return w.schedule.Next(at.Add(-w.length).In(w.zone)) }

func (w window) isOpen(at time.Time) bool { return !w.opening(at).IsZero() && !w.opening(at).After(at) }

func (w window) nextChange(at time.Time) time.Time {
	if w.isOpen(at) {
		return w.opening(at).Add(w.length)
	}
	return w.opening(at)
}

func blockers(windows []window, manual bool, at time.Time) []window {
	var denying, closed []window
	allowed := false
	for _, w := range windows {
		switch open := w.isOpen(at); {
		case w.Kind == "deny" && open:
			denying = append(denying, w)
		case w.Kind == "allow" && open:
			allowed = true
		case w.Kind == "allow":
			closed = append(closed, w)
		}
	}
	blocking := denying
	if len(denying) == 0 && !allowed {
		blocking = closed
	}
	if manual && !slices.ContainsFunc(blocking, func(w window) bool { return !w.ManualSync }) {
		return nil
	}
	return blocking
}

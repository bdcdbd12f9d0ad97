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
func (p *Project) CheckWindows(sync SyncRequest, now time.Time) (time.Time, error) {
	var again time.Time
	err := p.checkLevels(func(level *rules) error {
		windows, err := level.windowsFor(sync)
		if err != nil {
			return fmt.Errorf("correct spec.syncWindows of project %q: %w", level.name, err)
		}

		blocking := blockingWindows(windows, sync.Manual, now)
		if len(blocking) == 0 || mayOverrun(sync, windows, blocking) {
			return nil
		}

		again = earliestChange(windows, now)
		first := blocking[0]
		return fmt.Errorf("project %q has the %s window %q for %s", level.name, first.Kind, first.Schedule, first.Duration)
	})
	return again, err
}

// mayOverrun reports whether a sync that started when it was allowed to may go on to its end.
func mayOverrun(sync SyncRequest, windows, blocking []window) bool {
	if sync.StartedAt.IsZero() || slices.ContainsFunc(blocking, func(w window) bool { return !w.SyncOverrun }) {
		return false
	}
	return len(blockingWindows(windows, sync.Manual, sync.StartedAt)) == 0
}

// earliestChange is when any of the windows next opens or closes. It is zero if none ever does.
func earliestChange(windows []window, now time.Time) time.Time {
	var earliest time.Time
	for _, w := range windows {
		change := w.nextChange(now)
		if !change.IsZero() && (earliest.IsZero() || change.Before(earliest)) {
			earliest = change
		}
	}
	return earliest
}

type window struct {
	v1alpha1.SyncWindow
	schedule cron.Schedule
	length   time.Duration
	zone     *time.Location
}

func (r *rules) windowsFor(sync SyncRequest) ([]window, error) {
	var windows []window
	for _, spec := range r.spec.SyncWindows {
		if !selects(spec, sync) {
			continue
		}
		w, err := parseWindow(spec)
		if err != nil {
			return nil, err
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func parseWindow(spec v1alpha1.SyncWindow) (window, error) {
	schedule, err := parseSchedule(spec.Schedule)
	if err != nil {
		return window{}, err
	}
	length, err := time.ParseDuration(spec.Duration)
	if err != nil {
		return window{}, err
	}
	if spec.Kind != "allow" && spec.Kind != "deny" {
		return window{}, fmt.Errorf("the kind %q is neither allow nor deny", spec.Kind)
	}

	// An unknown time zone counts as UTC.
	zone, _ := time.LoadLocation(spec.TimeZone)
	return window{SyncWindow: spec, schedule: schedule, length: length, zone: cmp.Or(zone, time.UTC)}, nil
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
	// There is one result for each selector that the window sets.
	var results []bool
	if len(w.Applications) > 0 {
		results = append(results, matchAny(w.Applications, sync.App.Name))
	}
	if len(w.Namespaces) > 0 {
		results = append(results, matchAny(w.Namespaces, sync.App.Spec.Destination.Namespace))
	}
	if len(w.Clusters) > 0 {
		byName := sync.Cluster.Name != "" && matchAny(w.Clusters, sync.Cluster.Name)
		results = append(results, byName || matchAny(w.Clusters, sync.Cluster.Server))
	}

	if w.AndOperator && slices.Contains(results, false) {
		return false
	}
	return slices.Contains(results, true)
}

func matchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return settings.MatchGlob(pattern, text) })
}

// opening is when the window opened, if it is open, or else when it next does. It is zero if that is never.
func (w window) opening(at time.Time) time.Time { return w.schedule.Next(at.Add(-w.length).In(w.zone)) }

func (w window) isOpen(at time.Time) bool {
	opening := w.opening(at)
	return !opening.IsZero() && !opening.After(at)
}

func (w window) nextChange(at time.Time) time.Time {
	if w.isOpen(at) {
		return w.opening(at).Add(w.length)
	}
	return w.opening(at)
}

// blockingWindows lists the open deny windows, or else the allow windows if all of them are closed.
func blockingWindows(windows []window, manual bool, at time.Time) []window {
	var denying, closed []window
	allowed := false
	for _, w := range windows {
		open := w.isOpen(at)
		switch {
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

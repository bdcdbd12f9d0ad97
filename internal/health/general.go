package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// finding is what one part of a status says. The zero value says nothing.
type finding struct {
	meaning meaning
	message string
}

// or gives the graver of two findings, and the first if they are alike.
func (f finding) or(other finding) finding {
	if other.meaning > f.meaning {
		return other
	}
	return f
}

func (f finding) health() Status {
	switch f.meaning {
	case good:
		return healthy
	case busy:
		return Status{Status: v1alpha1.HealthProgressing, Message: f.message}
	case paused:
		return suspended(f.message)
	case failed:
		return degraded(f.message)
	}
	return Status{}
}

// generalRule judges a custom resource by the conventions that operators share. It gives no status if none applies.
func generalRule(c *custom) Status {
	pause := pauseInSpec(c)
	if pause.meaning == paused {
		return pause.health()
	}
	if c.isBehind(c.observedGeneration) {
		return unobserved
	}

	c.conditions = currentConditions(c.conditions)
	summary := summaryConditions(c)
	found := summary.or(alarmConditions(c))
	found = found.or(stateFields(c))
	// An operator that sums up its object knows best which details matter.
	if summary.meaning != good {
		found = withDetails(c, found)
	}

	// An odd status may be how this operator always writes it, so it must not block the app.
	if found.meaning == good && c.malformed != "" {
		return Status{}
	}
	return found.health()
}

// withDetails adds the evidence that is less sure than a summary.
func withDetails(c *custom, found finding) finding {
	found = found.or(readinessFlags(c))
	details := detailConditions(c)
	// Beside a good state, a condition that is merely false is likely to be about a feature that is off.
	if found.meaning != good || details.meaning == failed {
		found = found.or(details)
	}
	// An error may stay in the status after the object has recovered.
	if found.meaning != good {
		found = found.or(errorFields(c))
	}
	found = found.or(replicaCounts(c))
	found = found.or(gatewayAttachments(c))

	// This is how many operators start, but beside other evidence it says nothing.
	if found.meaning == neutral && strings.EqualFold(cmp.Or(c.phase, c.status.text("state")), "Unknown") {
		return finding{busy, "its controller has yet to learn its state"}
	}
	return found
}

func pauseInSpec(c *custom) finding {
	// A schedule that is switched off has nothing to wait for, as with a CronJob.
	if isScheduled(c) {
		return finding{}
	}
	for _, path := range []string{"spec.suspend", "spec.suspended", "spec.paused", "spec.pause"} {
		if c.get(path) == true {
			return finding{paused, path + " is true"}
		}
	}
	return finding{}
}

func isScheduled(c *custom) bool { return c.has("spec.schedule") || c.has("spec.schedules") }

// stateFieldNames are the names under which operators put a state such as "Running". Any letter case matches.
var stateFieldNames = []string{
	"phase", "state", "status", "health", "healthStatus", "currentState", "currentStatus", "lifecycleState",
	"printableStatus", "clusterStatus", "clusterState", "syncStatus", "updateStatus", "stageStatus", "certificateStatus",
	"reconciliationStatus", "provisioningState", "connectionState", "scheduleState", "summary", "compliant",
	"postgresClusterStatus", "cassandraOperatorProgress",
}

func isStateField(name string) bool {
	return slices.ContainsFunc(stateFieldNames, func(known string) bool { return strings.EqualFold(known, name) })
}

// maxStateLength keeps prose, whose words could mean anything, from being read as a state.
const maxStateLength = 64

func stateFields(c *custom) finding {
	var names []string
	for name := range c.status {
		if isStateField(name) {
			names = append(names, name)
		}
	}
	// The order keeps the message the same from one event to the next.
	slices.Sort(names)

	var found finding
	for _, name := range names {
		found = found.or(stateField(c, name, c.status[name]))
	}
	// Gloo has an entry for each controller that reads the object.
	byController, _ := c.status["statuses"].(map[string]any)
	for _, controller := range slices.Sorted(maps.Keys(byController)) {
		found = found.or(stateField(c, "state", byController[controller]))
	}
	return found
}

// stateField takes a state as text, or a map such as {status: Healthy, message: ...} that holds one.
func stateField(c *custom, name string, value any) finding {
	state, _ := value.(string)
	detail := cmp.Or(c.message, c.status.text("description"))
	nested, isMap := value.(map[string]any)
	if isMap {
		inner := fields(nested)
		state = cmp.Or(inner.text("state"), inner.text("status"), inner.text("phase"), inner.text("lastObservedState"))
		detail = cmp.Or(inner.explanation(), detail)
	}
	if len(state) > maxStateLength {
		return finding{}
	}

	says := meaningOf(state)
	if says == good && runsToCompletion(c) && strings.EqualFold(state, "Running") {
		says = busy
	}
	if says <= good {
		return finding{meaning: says}
	}
	if detail == "" {
		return finding{says, name + " is " + state}
	}
	return finding{says, name + " is " + state + ": " + detail}
}

// runsToCompletion tells the kinds for which Running means unfinished from those for which it means up.
func runsToCompletion(c *custom) bool {
	isTask := slices.Contains([]string{"backup", "restore", "job", "run", "migration"}, lastWord(c.text("kind")))
	return isTask && !isScheduled(c)
}

func readinessFlags(c *custom) finding {
	var found finding
	for _, name := range []string{"ready", "readyToUse", "healthy", "valid", "conditionStatus.ready"} {
		switch c.status.get(name) {
		case true:
			found = found.or(finding{meaning: good})
		case false:
			found = found.or(finding{busy, "status." + name + " is false"})
		}
	}
	return found
}

func errorFields(c *custom) finding {
	for _, path := range []string{"error", "error.message", "errorMessage", "failureMessage", "failureReason"} {
		message := c.status.text(path)
		if message != "" {
			return finding{failed, message}
		}
	}
	errors, _ := c.status["errors"].([]any)
	if len(errors) == 0 {
		return finding{}
	}
	first, _ := errors[0].(string)
	return finding{failed, cmp.Or(first, "status.errors is not empty")}
}

// replicaFields pairs a count of ready replicas with the places where the wanted count may be.
var replicaFields = []struct {
	ready  string
	wanted []string
}{
	{"readyReplicas", []string{"status.desiredReplicas", "spec.replicas", "status.replicas"}},
	{"availableReplicas", []string{"status.desiredReplicas", "spec.replicas", "status.replicas"}},
	{"numberReady", []string{"status.desiredNumberScheduled"}},
	{"readyPods", []string{"status.matchedPods"}},
	{"readyInstances", []string{"spec.instances", "status.instances"}},
	{"availableNodes", []string{"status.expectedNodes", "spec.count"}},
}

func replicaCounts(c *custom) finding {
	for _, pair := range replicaFields {
		ready, isReported := c.status[pair.ready].(int64)
		if !isReported {
			continue
		}
		for _, path := range pair.wanted {
			wanted, isKnown := c.get(path).(int64)
			if isKnown {
				return compareReplicas(ready, wanted)
			}
		}
	}

	ready, wanted, isFraction := parseFraction(c.status.text("ready"))
	if isFraction {
		return compareReplicas(ready, wanted)
	}
	return finding{}
}

func compareReplicas(ready, wanted int64) finding {
	if ready < wanted {
		return finding{busy, fmt.Sprintf("%d of %d replicas are ready", ready, wanted)}
	}
	return finding{meaning: good}
}

// gatewayAttachments is for the routes and policies that follow the Gateway API's conventions.
func gatewayAttachments(c *custom) finding {
	for _, field := range []string{"parents", "ancestors"} {
		entries := c.status.list(field)
		if len(entries) == 0 || !entries[0].has("conditions") {
			continue
		}
		status := attachments(c, field)
		switch status.Status {
		case v1alpha1.HealthHealthy:
			return finding{meaning: good}
		case v1alpha1.HealthDegraded:
			return finding{failed, status.Message}
		}
		return finding{busy, status.Message}
	}
	return finding{}
}

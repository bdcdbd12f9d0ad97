package health

import (
	"slices"
	"strings"
)

// role is how the general rule reads a type of condition.
type role int

const (
	// A detail is about one part of the object, such as DatabaseReady. Its words give its polarity.
	detailRole role = iota
	// A summary is true when the whole object works.
	summaryRole
	// An outcome is true when a task has finished.
	outcomeRole
	// A step is true when the controller has acted on the spec. The object may not work yet.
	stepRole
	// An alarm is true when something is wrong or under way, even if a summary is true.
	alarmRole
)

// roles is by the type of a condition, in lower case and without a prefix such as "ACK.".
var roles = newRoles(map[role]string{
	summaryRole: `ready available healthy`,
	outcomeRole: `succeeded successful success complete completed done`,
	stepRole: `synced synchronized resourcesynced reconciled reconcilesuccess accepted admitted programmed resolvedrefs
		established valid applied`,
	alarmRole: `degraded failed failure error errored stalled invalid invalidspec terminal recoverable irreconcilable haserrors
		reconcileerror reconcilefailed reconciliationfailed reconciliationerror syncerror syncfailed releasefailed
		replicafailure specerror notready progressing reconciling pending updating upgrading rollingupdate rollingout
		paused suspended reconciliationpaused hibernated`,
})

func newRoles(lists map[role]string) map[string]role {
	byType := map[string]role{}
	for role, list := range lists {
		for conditionType := range strings.FieldsSeq(list) {
			byType[conditionType] = role
		}
	}
	return byType
}

func (c condition) shortType() string {
	return strings.ToLower(c.Type[strings.LastIndexAny(c.Type, "./")+1:])
}

func (c condition) role() role { return roles[c.shortType()] }

// tellsOfFailure reads the reason, which is all that tells a failure from a start for most operators.
func (c condition) tellsOfFailure() bool {
	return c.Severity == "Error" || meaningOf(c.Reason) == failed
}

// currentConditions drops the past from a list that is a log. A type that repeats gives a log away.
func currentConditions(list conditions) conditions {
	list = slices.DeleteFunc(list, func(c condition) bool { return !c.exists() })
	for i, condition := range list {
		// Strimzi has a Warning for each thing that it warns of.
		if condition.Type != "Warning" && list[:i].find(condition.Type).exists() {
			return latestOfEachType(list)
		}
	}
	return list
}

// latestOfEachType is for a log. An alarm in it stays true after it is over, so it counts only as the last entry.
func latestOfEachType(log conditions) conditions {
	var latest conditions
	for i, condition := range slices.Backward(log) {
		isPastAlarm := i < len(log)-1 && meaningOf(condition.Type) > good
		if !isPastAlarm && !latest.find(condition.Type).exists() {
			latest = append(latest, condition)
		}
	}
	return latest
}

// summaryConditions reads the conditions that speak for the whole object.
func summaryConditions(c *custom) finding {
	var summaries, outcomes finding
	for _, condition := range c.conditions {
		switch condition.role() {
		case summaryRole:
			summaries = summaries.or(readPositive(c, condition))
		case outcomeRole:
			outcomes = outcomes.or(readOutcome(c, condition))
		}
	}
	if summaries.meaning != neutral && outcomes.meaning != failed {
		return summaries
	}
	return outcomes
}

// readPositive is for a condition that ought to be true.
func readPositive(c *custom, condition condition) finding {
	switch {
	case c.isBehind(condition.ObservedGeneration):
		return finding{busy, unobserved.Message}
	case condition.isTrue():
		return finding{meaning: good}
	case condition.Status == "":
		return finding{}
	}
	return readUnmet(condition)
}

// readUnmet is for a condition that ought to be true, and is not.
func readUnmet(condition condition) finding {
	switch {
	case condition.isFalse() && condition.tellsOfFailure():
		return finding{failed, condition.explanation()}
	case meaningOf(condition.Reason) == paused:
		return finding{paused, condition.explanation()}
	}
	return finding{busy, conditions{condition}.waitingFor(condition.Type).Message}
}

func readOutcome(c *custom, condition condition) finding {
	isUnderWay := meaningOf(condition.Reason) == busy || condition.Reason == ""
	switch {
	case condition.isTrue() && meaningOf(condition.Reason) == failed:
		// Some operators call a task complete when it has failed.
		return finding{failed, condition.explanation()}
	case condition.Type == "Succeeded" && condition.isFalse() && !isUnderWay:
		// By the convention of Knative and Tekton, it is Unknown until the task ends.
		return finding{failed, condition.explanation()}
	}

	found := readPositive(c, condition)
	if found.meaning == busy && isScheduled(c) {
		// Its first run may be days away.
		return finding{}
	}
	return found
}

// alarmConditions reads the conditions that count even against a summary that is true.
func alarmConditions(c *custom) finding {
	var found finding
	for _, condition := range c.conditions {
		switch condition.role() {
		case alarmRole:
			found = found.or(readAlarm(c, condition))
		case stepRole:
			found = found.or(readStep(c, condition))
		}
	}
	return found
}

// readStep says nothing of a step that is done. That is left to detailConditions.
func readStep(c *custom, condition condition) finding {
	if condition.isTrue() || condition.Status == "" {
		return finding{}
	}
	return readPositive(c, condition)
}

func readAlarm(c *custom, condition condition) finding {
	// The types whose words say nothing, such as Irreconcilable, are all failures.
	says := meaningOf(condition.Type)
	if says == neutral {
		says = failed
	}
	reason := meaningOf(condition.Reason)
	isProgressing := condition.shortType() == "progressing"

	switch {
	case isProgressing && condition.isFalse() && reason == failed:
		return finding{failed, condition.explanation()}
	case !condition.isTrue():
		return finding{}
	case isProgressing && reason == good:
		// As on a Deployment, it may stay true once the work is done.
		return finding{}
	case says == failed && c.isBehind(condition.ObservedGeneration):
		// The failure is that of an earlier spec, and may have been left behind for good.
		return finding{}
	case condition.shortType() == "notready" && reason == failed:
		return finding{failed, condition.explanation()}
	}
	return finding{says, condition.explanation()}
}

// detailConditions reads the conditions about parts of an object that has no summary, or is not well by it.
func detailConditions(c *custom) finding {
	var found finding
	for _, condition := range c.conditions {
		if condition.role() == detailRole || condition.role() == stepRole {
			found = found.or(readDetail(condition))
		}
	}
	if c.conditions.find("Running").isTrue() && runsToCompletion(c) {
		found = found.or(finding{busy, "it is still running"})
	}
	return found
}

// requiredSuffixes end the types of the details that must turn true. Others, such as BackupEnabled, may stay false.
var requiredSuffixes = []string{"ready", "available", "healthy", "synced", "synchronized", "reconciled", "deployed", "installed", "applied"}

func readDetail(condition condition) finding {
	says := meaningOf(condition.Type)
	switch {
	case says == neutral && condition.isFalse() && condition.tellsOfFailure():
		return finding{failed, condition.explanation()}
	case says == neutral:
		return finding{}
	case condition.isTrue() && says == paused:
		// A part that is paused does not stop the whole.
		return finding{}
	case condition.isTrue():
		return finding{says, condition.explanation()}
	case says != good, condition.Status == "", isSwitchedOff(condition.Reason):
		return finding{}
	case condition.isFalse() && condition.tellsOfFailure(), slices.Contains(requiredSuffixes, lastWord(condition.Type)):
		return readUnmet(condition)
	}
	return finding{}
}

// isSwitchedOff tells a reason such as MetricsDisabled or NotRequired.
func isSwitchedOff(reason string) bool {
	endings := []string{"Disabled", "NotEnabled", "NotConfigured", "NotRequired", "NotRequested", "NotApplicable", "Skipped"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(reason, ending) })
}

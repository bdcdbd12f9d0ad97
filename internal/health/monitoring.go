package health

import (
	"strconv"
	"strings"
)

func prometheus(c *custom) Status {
	available := c.conditions.find("Available")
	switch {
	case c.isBehind(available.ObservedGeneration):
		return unobserved
	case available.isTrue():
		return healthy
	case !available.exists(), available.Reason == "SomePodsNotReady":
		return c.conditions.waitingFor("Available")
	}
	return degraded(available.explanation())
}

// collector is OpenTelemetry's. It reports its replicas as text, such as "2/3".
func collector(c *custom) Status {
	mode := c.text("spec.mode")
	replicas := typed[string](c, typed[map[string]any](c, c.status, "scale"), "statusReplicas")
	if replicas == "" && mode == "sidecar" {
		return healthy
	}

	ready, total, isFraction := parseFraction(replicas)
	mayHaveNone := mode == "daemonset" || c.get("spec.replicas") == int64(0)
	switch {
	case !isFraction:
		return unobserved
	case ready == total && (total > 0 || mayHaveNone):
		return healthy
	case ready == 0:
		return degraded("no replica is ready")
	}
	return progressing("%d of %d replicas are ready", ready, total)
}

func parseFraction(text string) (part, whole int64, isFraction bool) {
	before, after, _ := strings.Cut(text, "/")
	part, partErr := strconv.ParseInt(before, 10, 64)
	whole, wholeErr := strconv.ParseInt(after, 10, 64)
	return part, whole, partErr == nil && wholeErr == nil
}

// ansibleOperator is for the operators that are built on the Operator SDK's Ansible runner.
// Their condition Running stays true between runs, and only its reason tells that a run is over.
func ansibleOperator(c *custom) Status {
	failure := c.conditions.find("Failure")
	running := c.conditions.find("Running")

	switch {
	case failure.isTrue():
		return degraded(failure.explanation())
	case running.isTrue() && running.Reason == "Successful":
		return healthy
	case running.isTrue():
		return progressing("its operator is at work")
	}
	return c.conditions.requireAll("Successful")
}

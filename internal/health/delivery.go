package health

import (
	"cmp"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var rolloutPhases = states{
	"Healthy":  v1alpha1.HealthHealthy,
	"Degraded": v1alpha1.HealthDegraded,
	"Paused":   v1alpha1.HealthSuspended,
}

var analysisPhases = states{
	"Successful":   v1alpha1.HealthHealthy,
	"Failed":       v1alpha1.HealthDegraded,
	"Error":        v1alpha1.HealthDegraded,
	"Inconclusive": v1alpha1.HealthUnknown,
}

// A Flagger Canary rests at Initialized until its first release.
var canaryPhases = states{
	"Initialized": v1alpha1.HealthHealthy,
	"Succeeded":   v1alpha1.HealthHealthy,
	"Failed":      v1alpha1.HealthDegraded,
}

func rollout(c *custom) Status {
	switch {
	case len(c.status) == 0, c.isBehind(c.observedGeneration), rolloutWorkloadIsBehind(c):
		return unobserved
	case c.phase == "":
		return rolloutWithoutPhase(c)
	}
	return c.decideByState("phase", rolloutPhases)
}

// rolloutWorkloadIsBehind is for a Rollout that takes its Pods from a Deployment, whose generation is in an annotation.
func rolloutWorkloadIsBehind(c *custom) bool {
	wanted, err := strconv.ParseInt(c.annotation("rollout.argoproj.io/workload-generation"), 10, 64)
	if err != nil || !c.has("spec.workloadRef") {
		return false
	}
	return c.readGeneration(c.status, "workloadObservedGeneration") < wanted
}

// rolloutWithoutPhase is for Argo Rollouts before 1.0.
func rolloutWithoutPhase(c *custom) Status {
	for _, condition := range c.conditions {
		isInvalid := condition.Type == "InvalidSpec" && !condition.isFalse()
		if isInvalid || condition.Reason == "RolloutAborted" || condition.Reason == "ProgressDeadlineExceeded" {
			return degraded(condition.explanation())
		}
	}

	wanted := c.wantedReplicas()
	updated := typed[int64](c, c.status, "updatedReplicas")
	available := typed[int64](c, c.status, "availableReplicas")
	switch {
	case typed[bool](c, c.status, "abort"):
		return degraded("the Rollout was aborted")
	case c.get("spec.paused") == true, len(c.entries(c.status, "pauseConditions")) > 0:
		return suspended("the Rollout is paused")
	case c.status.text("currentPodHash") == "":
		return unobserved
	case updated < wanted:
		return progressing("%d of %d replicas are updated", updated, wanted)
	case available < updated:
		return progressing("%d of %d updated replicas are available", available, updated)
	case c.has("spec.strategy.blueGreen"):
		return blueGreenPromotion(c)
	}
	return canaryPromotion(c)
}

func blueGreenPromotion(c *custom) Status {
	current := c.status.text("currentPodHash")
	// The earliest versions record no stable ReplicaSet for this strategy.
	stable := cmp.Or(typed[string](c, c.status, "stableRS"), current)

	switch {
	case c.status.text("blueGreen.activeSelector") != current:
		return progressing("the active Service has yet to switch to the new Pods")
	case stable != current:
		return progressing("the new Pods have yet to pass their analysis")
	}
	return healthy
}

func canaryPromotion(c *custom) Status {
	stable := cmp.Or(c.status.text("stableRS"), c.status.text("canary.stableRS"))
	old := typed[int64](c, c.status, "replicas") - c.status.number("updatedReplicas")
	// With traffic routing, old replicas are kept for a while on purpose.
	keepsOld := c.has("spec.strategy.canary.trafficRouting")

	switch {
	case old > 0 && !keepsOld:
		return progressing("%d old replicas are still running", old)
	case stable != c.status.text("currentPodHash"):
		return progressing("the canary has steps left")
	}
	return healthy
}

// wantedReplicas is spec.replicas, which is 1 if it is left out.
func (c *custom) wantedReplicas() int64 {
	if !c.has("spec.replicas") {
		return 1
	}
	return c.number("spec.replicas")
}

// kruiseWorkload takes the path of the fields that pause and partition an update.
func kruiseWorkload(strategy string) check {
	return func(c *custom) Status {
		wanted := c.wantedReplicas()
		toUpdate := wanted - partitionSize(c.get(strategy+".partition"), wanted)
		updated := typed[int64](c, c.status, "updatedReplicas")
		available := typed[int64](c, c.status, "availableReplicas")

		for _, failure := range []string{"FailedScale", "FailedUpdate", "FailedCreatePod", "FailedUpdatePod"} {
			condition := c.conditions.find(failure)
			if condition.isTrue() {
				return degraded(condition.explanation())
			}
		}
		switch {
		case c.get(strategy+".paused") == true:
			return suspended("its update is paused")
		case c.observedGeneration == 0:
			return unobserved
		case updated < toUpdate && c.text("spec.updateStrategy.type") != "OnDelete":
			return progressing("%d of %d replicas are updated", updated, toUpdate)
		case available < wanted:
			return progressing("%d of %d replicas are available", available, wanted)
		}
		return healthy
	}
}

// partitionSize is how many replicas stay at the old revision. A partition is a number or a percentage.
func partitionSize(partition any, replicas int64) int64 {
	percentage, isText := partition.(string)
	if !isText {
		number, _ := partition.(int64)
		return number
	}
	size, err := intstr.GetScaledValueFromIntOrPercent(new(intstr.FromString(percentage)), int(replicas), true)
	if err != nil {
		return 0
	}
	return int64(size)
}

func kruiseDaemonSet(c *custom) Status {
	const strategy = "spec.updateStrategy.rollingUpdate"
	wanted := typed[int64](c, c.status, "desiredNumberScheduled")
	toUpdate := wanted - partitionSize(c.get(strategy+".partition"), wanted)
	updated := typed[int64](c, c.status, "updatedNumberScheduled")
	available := typed[int64](c, c.status, "numberAvailable")

	switch {
	case c.get(strategy+".paused") == true:
		return suspended("its update is paused")
	case c.observedGeneration == 0:
		return unobserved
	case updated < toUpdate && c.text("spec.updateStrategy.type") != "OnDelete":
		return progressing("%d of %d Pods are updated", updated, toUpdate)
	case available < wanted:
		return progressing("%d of %d Pods are available", available, wanted)
	}
	return healthy
}

func knativeService(c *custom) Status {
	for _, condition := range c.conditions {
		if condition.isFalse() {
			return degraded(condition.explanation())
		}
	}
	for _, condition := range c.conditions {
		if !condition.isTrue() {
			return c.conditions.waitingFor(condition.Type)
		}
	}
	return c.conditions.requireAll("Ready", "ConfigurationsReady", "RoutesReady")
}

// requireAll is Healthy once the conditions of these types are all true.
func (list conditions) requireAll(conditionTypes ...string) Status {
	for _, conditionType := range conditionTypes {
		if !list.find(conditionType).isTrue() {
			return list.waitingFor(conditionType)
		}
	}
	return healthy
}

func scaledObject(c *custom) Status {
	fallback := c.conditions.find("Fallback")
	paused := c.conditions.find("Paused")

	switch {
	case fallback.isTrue():
		return degraded(fallback.explanation())
	case paused.isTrue() && c.conditions.find("Ready").isTrue():
		return suspended(paused.explanation())
	}
	return c.decideBy("Ready")
}

// subscription is the Operator Lifecycle Manager's.
func subscription(c *custom) Status {
	for _, failure := range []string{"CatalogSourcesUnhealthy", "InstallPlanFailed", "ResolutionFailed", "InstallPlanMissing"} {
		condition := c.conditions.find(failure)
		// Old install plans are cleaned up, which does the installed operator no harm.
		if condition.isTrue() && condition.Reason != "ReferencedInstallPlanNotFound" {
			return degraded(condition.explanation())
		}
	}

	state := typed[string](c, c.status, "state")
	pending := c.conditions.find("InstallPlanPending")
	isUpgrading := state == "UpgradeAvailable" || state == "UpgradePending"

	switch {
	case state == "UpgradeFailed":
		return c.stateStatus(v1alpha1.HealthDegraded, "state", state)
	case state == "", len(c.conditions) == 0:
		return unobserved
	case c.status.text("installedCSV") != "" && awaitsApproval(c, pending):
		return healthy
	case pending.isTrue():
		return progressing("its install plan is pending: %s", pending.explanation())
	case isUpgrading:
		return c.stateStatus(v1alpha1.HealthProgressing, "state", state)
	}
	return healthy
}

func awaitsApproval(c *custom, pendingPlan condition) bool {
	if pendingPlan.isTrue() {
		return pendingPlan.Reason == "RequiresApproval"
	}
	return c.text("spec.installPlanApproval") == "Manual"
}

package health

import (
	"cmp"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func isCrossplane(group string) bool {
	return inDomain(group, "crossplane.io") || inDomain(group, "upbound.io")
}

// crossplaneReadiness holds the conditions that stand in for Ready on packages, definitions and compositions.
var crossplaneReadiness = []string{"Healthy", "Offered", "Established", "ValidPipeline", "RevisionHealthy"}

func crossplane(c *custom) Status {
	if c.isBehind(c.conditions.find("Synced").ObservedGeneration) {
		return unobserved
	}
	for _, conditionType := range []string{"LastAsyncOperation", "Synced"} {
		condition := c.conditions.find(conditionType)
		if condition.isFalse() {
			return degraded(condition.explanation())
		}
	}

	// Many of these kinds, such as Composition, are plain configuration and never get a status.
	isConfigInUse := strings.HasSuffix(c.text("kind"), "ProviderConfig") && c.status.has("users")
	if len(c.status) == 0 || isConfigInUse {
		return healthy
	}

	awaited := "Ready"
	group, _, _ := strings.Cut(c.text("apiVersion"), "/")
	if inDomain(group, "crossplane.io") {
		for _, conditionType := range crossplaneReadiness {
			condition := c.conditions.find(conditionType)
			if condition.isTrue() {
				return healthy
			}
			if condition.exists() && !c.conditions.find("Ready").exists() {
				awaited = conditionType
			}
		}
	}
	return c.conditions.requireAll(awaited)
}

var clusterAPIPhases = states{
	"Provisioned": v1alpha1.HealthHealthy,
	"Failed":      v1alpha1.HealthDegraded,
}

func clusterAPI(c *custom) Status {
	c.message = c.status.text("failureMessage")
	ready := c.conditions.find("Ready")
	// From v1beta2 on, Available takes the place of Ready. It is false throughout a normal start.
	available := c.conditions.find("Available")

	switch {
	case c.get("spec.paused") == true:
		return suspended("spec.paused is true")
	case ready.isFalse():
		return degraded(ready.explanation())
	case c.phase == "Provisioned" && available.exists():
		return c.conditions.requireAll("Available")
	}
	return c.decideByState("phase", clusterAPIPhases)
}

func volumeSnapshot(c *custom) Status {
	switch {
	case typed[bool](c, c.status, "readyToUse"):
		return healthy
	case c.status.has("error"):
		return degraded(cmp.Or(c.status.text("error.message"), "the snapshot failed"))
	}
	return progressing("waiting for the snapshot to be ready to use")
}

// A DataVolume that waits for its first consumer must not hold back the wave that has the consumer.
var dataVolumePhases = states{
	"Succeeded":            v1alpha1.HealthHealthy,
	"WaitForFirstConsumer": v1alpha1.HealthHealthy,
	"PendingPopulation":    v1alpha1.HealthHealthy,
	"Failed":               v1alpha1.HealthDegraded,
	"Paused":               v1alpha1.HealthSuspended,
}

var rookPhases = states{
	"Ready":     v1alpha1.HealthHealthy,
	"Connected": v1alpha1.HealthHealthy,
	"Failure":   v1alpha1.HealthDegraded,
}

var cephHealth = states{
	"HEALTH_OK":  v1alpha1.HealthHealthy,
	"HEALTH_ERR": v1alpha1.HealthDegraded,
}

// cephCluster needs both the operator and Ceph itself to be content.
func cephCluster(c *custom) Status {
	operator := c.decideByState("phase", rookPhases)
	ceph := c.decideByState("ceph.health", cephHealth)
	if Worse(operator.Status, ceph.Status) == operator.Status {
		return operator
	}
	return ceph
}

var longhornRobustness = states{
	"healthy":  v1alpha1.HealthHealthy,
	"degraded": v1alpha1.HealthDegraded,
	"faulted":  v1alpha1.HealthDegraded,
}

func longhornVolume(c *custom) Status {
	// Nothing is known of the replicas of a volume that no Pod uses.
	if c.status.text("state") == "detached" && c.status.text("robustness") == "unknown" {
		return healthy
	}
	return c.decideByState("robustness", longhornRobustness)
}

// minioTenant reads a sentence that names either the step under way or what went wrong.
func minioTenant(c *custom) Status {
	state := typed[string](c, c.status, "currentState")
	colour := typed[string](c, c.status, "healthStatus")

	switch {
	case state == "", meaningOf(state) == busy:
		return c.stateStatus(v1alpha1.HealthProgressing, "currentState", state)
	case state != "Initialized":
		return degraded(state)
	case colour == "red", colour == "yellow":
		// A new tenant is red until its drives are online.
		return c.stateStatus(v1alpha1.HealthProgressing, "healthStatus", colour)
	}
	return healthy
}

package health

import (
	"cmp"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// cloudNativePGPhases are sentences, and are spelled as in the operator's API.
var cloudNativePGPhases = states{
	"Cluster in healthy state": v1alpha1.HealthHealthy,

	"":                       v1alpha1.HealthProgressing,
	"Setting up primary":     v1alpha1.HealthProgressing,
	"Creating a new replica": v1alpha1.HealthProgressing,
	"Upgrading cluster":      v1alpha1.HealthProgressing,
	"Waiting for the instances to become active": v1alpha1.HealthProgressing,
	"Promoting to primary cluster":               v1alpha1.HealthProgressing,

	// In these, the primary may be out of service, or an upgrade is held up.
	"Switchover in progress": v1alpha1.HealthDegraded,
	"Failing over":           v1alpha1.HealthDegraded,
	"Primary instance is being restarted in-place":             v1alpha1.HealthDegraded,
	"Primary instance is being restarted without a switchover": v1alpha1.HealthDegraded,
	"Upgrading Postgres major version":                         v1alpha1.HealthDegraded,
	"Online upgrade in progress":                               v1alpha1.HealthDegraded,
	"Cluster upgrade delayed":                                  v1alpha1.HealthDegraded,
	"Applying configuration":                                   v1alpha1.HealthDegraded,
	"Waiting for user action":                                  v1alpha1.HealthDegraded,

	// In these, the operator has stopped until someone acts.
	"Unable to create required cluster objects":                                               v1alpha1.HealthSuspended,
	"Invalid cluster definition":                                                              v1alpha1.HealthSuspended,
	"Cluster has incomplete or invalid image catalog":                                         v1alpha1.HealthSuspended,
	"Cluster is unrecoverable and needs manual intervention":                                  v1alpha1.HealthSuspended,
	"Cluster cannot execute instance online upgrade due to missing architecture binary":       v1alpha1.HealthSuspended,
	"Cluster cannot proceed to reconciliation due to an unknown plugin being required":        v1alpha1.HealthSuspended,
	"Cluster cannot proceed to reconciliation due to an error while interacting with plugins": v1alpha1.HealthSuspended,
}

func cloudNativePG(c *custom) Status {
	hibernation := c.conditions.find("cnpg.io/hibernation")
	switch {
	case c.annotation("cnpg.io/reconciliationLoop") == "disabled":
		return suspended("its reconciliation is disabled")
	case hibernation.isTrue():
		return suspended("it is hibernated")
	case hibernation.isFalse():
		return degraded("it is going into hibernation: " + hibernation.explanation())
	}

	code := cmp.Or(cloudNativePGPhases[c.phase], v1alpha1.HealthUnknown)
	return c.stateStatus(code, "phase", c.phase)
}

// crunchyPostgres counts instances, because the kind has no condition that sums it up.
func crunchyPostgres(c *custom) Status {
	if c.get("spec.paused") == true || c.get("spec.shutdown") == true {
		return suspended("it is paused or shut down")
	}
	sets := c.entries(c.status, "instances")
	if len(sets) == 0 {
		return unobserved
	}

	var wanted, done int64
	for _, set := range c.list("spec.instances") {
		wanted += max(set.number("replicas"), 1)
	}
	for _, set := range sets {
		done += min(typed[int64](c, set, "readyReplicas"), typed[int64](c, set, "updatedReplicas"))
	}
	if done < wanted {
		return progressing("%d of %d instances are updated and ready", done, wanted)
	}
	return healthy
}

// Percona's conditions are a log in which old errors stay true, so only the state counts.
var perconaStates = states{
	"ready":  v1alpha1.HealthHealthy,
	"error":  v1alpha1.HealthDegraded,
	"paused": v1alpha1.HealthSuspended,
}

func strimzi(c *custom) Status {
	notReady := c.conditions.find("NotReady")
	if notReady.isTrue() && notReady.Reason == "Creating" {
		return progressing("it is being created")
	}
	return kafkaTopic(c)
}

func kafkaTopic(c *custom) Status {
	notReady := c.conditions.find("NotReady")
	if notReady.isTrue() {
		return degraded(notReady.explanation())
	}
	return c.conditions.requireAll("Ready")
}

// For all of Elastic's kinds but Elasticsearch, red means only that no Pod is ready yet.
var elasticColours = states{"green": v1alpha1.HealthHealthy}

func elasticsearch(c *custom) Status {
	var wanted int64
	for _, nodeSet := range c.list("spec.nodeSets") {
		wanted += nodeSet.number("count")
	}
	available := typed[int64](c, c.status, "availableNodes")
	colour := typed[string](c, c.status, "health")
	isSettled := available == wanted && c.phase == "Ready"

	switch {
	case c.isSilent():
		return unobserved
	case available < wanted:
		return progressing("%d of %d nodes are available", available, wanted)
	case c.phase == "ApplyingChanges", c.phase == "MigratingData":
		return c.stateStatus(v1alpha1.HealthProgressing, "phase", c.phase)
	case available == wanted && c.phase == "Invalid":
		return c.stateStatus(v1alpha1.HealthDegraded, "phase", c.phase)
	case isSettled && colour == "green":
		return healthy
	case isSettled && colour == "yellow":
		return c.stateStatus(v1alpha1.HealthProgressing, "health", colour)
	case isSettled && colour == "red":
		return c.stateStatus(v1alpha1.HealthDegraded, "health", colour)
	}
	return unknown("phase is " + cmp.Or(c.phase, "not set") + ", and health is " + cmp.Or(colour, "not set"))
}

func rabbitMQ(c *custom) Status {
	reconciled := c.conditions.find("ReconcileSuccess")
	if reconciled.isFalse() {
		return degraded(reconciled.explanation())
	}
	return c.conditions.requireAll("ClusterAvailable", "AllReplicasReady")
}

var flinkJobStates = states{
	"RUNNING":  v1alpha1.HealthHealthy,
	"FINISHED": v1alpha1.HealthHealthy,
	"FAILING":  v1alpha1.HealthDegraded,
	"FAILED":   v1alpha1.HealthDegraded,
}

var flinkJobManagerStates = states{
	"READY": v1alpha1.HealthHealthy,
	"ERROR": v1alpha1.HealthDegraded,
}

func flink(c *custom) Status {
	lifecycle := typed[string](c, c.status, "lifecycleState")
	failure := typed[string](c, c.status, "error")
	job := c.decideByState("jobStatus.state", flinkJobStates)
	jobManager := c.decideByState("jobManagerDeploymentStatus", flinkJobManagerStates)

	switch {
	case c.text("spec.job.state") == "suspended":
		return suspended("its job is suspended")
	case lifecycle == "FAILED", lifecycle == "ROLLED_BACK", jobManager.Status == v1alpha1.HealthDegraded:
		return degraded(cmp.Or(failure, "its last deployment failed"))
	case failure != "" && job != healthy:
		// The error of a job that has since recovered stays in the status.
		return degraded(failure)
	case lifecycle == "UPGRADING", lifecycle == "ROLLING_BACK":
		return c.stateStatus(v1alpha1.HealthProgressing, "lifecycleState", lifecycle)
	case c.has("spec.job"), c.status.text("jobStatus.state") != "":
		return job
	}
	// A session cluster has no job of its own.
	return jobManager
}

var sparkStates = states{
	"RUNNING":           v1alpha1.HealthHealthy,
	"COMPLETED":         v1alpha1.HealthHealthy,
	"FAILED":            v1alpha1.HealthDegraded,
	"SUBMISSION_FAILED": v1alpha1.HealthDegraded,
	"SUSPENDED":         v1alpha1.HealthSuspended,
}

// spark calls a running application Healthy, because one that streams never completes.
func spark(c *custom) Status {
	c.message = c.status.text("applicationState.errorMessage")
	status := c.decideByState("applicationState.state", sparkStates)
	if c.status.text("applicationState.state") != "RUNNING" || c.get("spec.dynamicAllocation.enabled") == true {
		return status
	}

	var started int64
	for _, state := range typed[map[string]any](c, c.status, "executorState") {
		if state == "RUNNING" || state == "COMPLETED" {
			started++
		}
	}
	wanted := c.number("spec.executor.instances")
	if started < wanted {
		return progressing("%d of %d executors are running", started, wanted)
	}
	return status
}

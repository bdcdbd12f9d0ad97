package health

import "strings"

var unobserved = progressing("waiting for its controller to observe the change")

func deployment(f fields) Status {
	wanted := f.number("spec.replicas")
	updated := f.number("status.updatedReplicas")
	progress := f.condition("Progressing")

	switch {
	case f.get("spec.paused") == true:
		return suspended("the Deployment is paused")
	case f.statusIsStale():
		return unobserved
	case progress.text("reason") == "ProgressDeadlineExceeded":
		return degraded("the rollout exceeded its progress deadline")
	case updated < wanted:
		return progressing("%d of %d replicas are updated", updated, wanted)
	case f.number("status.replicas") > updated:
		return progressing("%d old replicas are still running", f.number("status.replicas")-updated)
	case f.number("status.availableReplicas") < updated:
		return progressing("%d of %d updated replicas are available", f.number("status.availableReplicas"), updated)
	}
	return healthy
}

func statefulSet(f fields) Status {
	wanted := f.number("spec.replicas")
	updated := f.number("status.updatedReplicas")
	const rolling = "spec.updateStrategy.rollingUpdate"
	switch {
	case f.statusIsStale():
		return unobserved
	case f.number("status.readyReplicas") < wanted:
		return progressing("%d of %d replicas are ready", f.number("status.readyReplicas"), wanted)
	case f.has(rolling+".partition") && updated < wanted-f.number(rolling+".partition"):
		return progressing("%d of %d replicas are updated", updated, wanted-f.number(rolling+".partition"))
	case f.has(rolling), f.text("spec.updateStrategy.type") == "OnDelete":
		return healthy
	case f.text("status.updateRevision") != f.text("status.currentRevision"):
		return progressing("rolling out revision %s", f.text("status.updateRevision"))
	}
	return healthy
}

func daemonSet(f fields) Status {
	wanted := f.number("status.desiredNumberScheduled")
	done := min(f.number("status.updatedNumberScheduled"), f.number("status.numberAvailable"))
	switch {
	case f.statusIsStale():
		return unobserved
	case f.text("spec.updateStrategy.type") != "OnDelete" && done < wanted:
		return progressing("%d of %d Pods are updated and available", done, wanted)
	}
	return healthy
}

func replicaSet(f fields) Status {
	failure := f.condition("ReplicaFailure")
	switch {
	case f.statusIsStale():
		return unobserved
	case failure.isTrue():
		return degraded(failure.explanation())
	case f.number("status.availableReplicas") < f.number("spec.replicas"):
		return progressing("%d of %d replicas are available", f.number("status.availableReplicas"), f.number("spec.replicas"))
	}
	return healthy
}

func job(f fields) Status {
	failed := f.condition("Failed")
	paused := f.condition("Suspended")

	switch {
	case failed != nil:
		return degraded(failed.explanation())
	case paused.isTrue():
		return suspended(paused.explanation())
	case f.condition("Complete") != nil, paused != nil:
		return healthy
	}
	return progressing("waiting for the Job to complete")
}

func cronJob(f fields) Status {
	// Both are RFC 3339 in UTC, which sorts as text.
	succeeded := f.text("status.lastSuccessfulTime")
	scheduled := f.text("status.lastScheduleTime")

	switch {
	case !f.has("status"):
		return progressing("waiting for the CronJob's status")
	case f.get("spec.suspend") != true && len(f.list("status.active")) == 0 && succeeded != "" && succeeded < scheduled:
		return degraded("its last run did not succeed")
	}
	return healthy
}

func pod(f fields) Status {
	restarts := f.text("spec.restartPolicy") == "Always"
	var crashed bool
	for _, container := range f.list("status.containerStatuses") {
		reason := container.text("state.waiting.reason")
		if restarts && isContainerFailure(reason) {
			return degraded("container " + container.text("name") + ": " + reason)
		}
		crashed = crashed || container.has("lastState.terminated")
	}

	phase := f.text("status.phase")
	switch {
	case phase == "Succeeded", phase == "Running" && restarts && f.condition("Ready").isTrue():
		return healthy
	case phase == "Failed":
		return degraded(strings.TrimSpace("the Pod failed. " + f.text("status.message")))
	case phase == "Running" && restarts && crashed:
		return degraded("a container has terminated, and the Pod is not ready")
	case phase == "Running", phase == "Pending":
		return progressing("the Pod is %s", phase)
	}
	return unknown(f.text("status.message"))
}

// isContainerFailure tells a reason such as ErrImagePull or CrashLoopBackOff from one such as ContainerCreating.
func isContainerFailure(reason string) bool {
	return strings.HasPrefix(reason, "Err") || strings.HasSuffix(reason, "Error") || strings.HasSuffix(reason, "BackOff")
}

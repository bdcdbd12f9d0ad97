package health

import "slices"

// rules holds the built-in checks of Kubernetes' kinds and Flotilla's own, by group and kind. checks holds the rest.
var rules = map[string]func(fields) Status{
	"Pod":                                 pod,
	"Service":                             service,
	"PersistentVolumeClaim":               volumeClaim,
	"apps/Deployment":                     deployment,
	"apps/StatefulSet":                    statefulSet,
	"apps/DaemonSet":                      daemonSet,
	"apps/ReplicaSet":                     replicaSet,
	"batch/Job":                           job,
	"batch/CronJob":                       cronJob,
	"networking.k8s.io/Ingress":           loadBalancer,
	"autoscaling/HorizontalPodAutoscaler": autoscaler,
	"policy/PodDisruptionBudget":          disruptionBudget,
	"apiregistration.k8s.io/APIService":   apiService,
	"argoproj.io/Workflow":                workflow,
	"argoproj.io/Application":             application,
	"argoproj.io/ApplicationSet":          applicationSet,
	"flotilla.dev/AppsSource":             appsSource,

	"apiextensions.k8s.io/CustomResourceDefinition": customResourceDefinition,
}

func service(f fields) Status {
	if f.text("spec.type") == "LoadBalancer" {
		return loadBalancer(f)
	}
	return healthy
}

func loadBalancer(f fields) Status {
	if len(f.list("status.loadBalancer.ingress")) == 0 {
		return progressing("waiting for a load balancer's address")
	}
	return healthy
}

func volumeClaim(f fields) Status {
	switch f.text("status.phase") {
	case "Bound":
		return healthy
	case "Pending":
		return progressing("waiting for a volume")
	case "Lost":
		return degraded("its volume is lost")
	}
	return unknown("")
}

var scalingFailures = []string{
	"FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "FailedGetObjectMetric",
	"FailedGetPodsMetric", "FailedGetExternalMetric", "FailedComputeMetricsReplicas", "InvalidSelector",
}

func autoscaler(f fields) Status {
	for _, condition := range f.list("status.conditions") {
		if slices.Contains(scalingFailures, condition.text("reason")) {
			return degraded(condition.explanation())
		}
	}
	if f.condition("AbleToScale").isTrue() || f.condition("ScalingLimited").isTrue() {
		return healthy
	}
	return progressing("waiting to be able to scale")
}

func disruptionBudget(f fields) Status {
	conditions := f.list("status.conditions")
	if len(conditions) == 0 {
		return unobserved
	}
	for _, condition := range conditions {
		if condition.text("status") == "False" && condition.text("reason") != "InsufficientPods" {
			return degraded(condition.explanation())
		}
	}
	return healthy
}

func apiService(f fields) Status {
	if available := f.condition("Available"); !available.isTrue() {
		return progressing("waiting to be available. %s", available.explanation())
	}
	return healthy
}

func customResourceDefinition(f fields) Status {
	names := f.condition("NamesAccepted")
	established := f.condition("Established")
	nonStructural := f.condition("NonStructuralSchema")

	switch {
	case names.text("status") == "False":
		return degraded(names.explanation())
	case nonStructural.isTrue():
		return degraded(nonStructural.explanation())
	case established == nil, established.text("reason") == "Installing", f.condition("Terminating").isTrue():
		return progressing("waiting for the API server to serve it")
	case !established.isTrue():
		return degraded(established.explanation())
	}
	return healthy
}

func workflow(f fields) Status {
	switch f.text("status.phase") {
	case "", "Pending", "Running":
		return progressing("waiting for the Workflow to finish")
	case "Succeeded":
		return healthy
	case "Failed", "Error":
		return degraded(f.text("status.message"))
	}
	return unknown(f.text("status.message"))
}

package health

import (
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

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

	"apiextensions.k8s.io/CustomResourceDefinition": definition,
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
	return Status{Status: v1alpha1.HealthUnknown}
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

func definition(f fields) Status {
	names, established, structure := f.condition("NamesAccepted"), f.condition("Established"), f.condition("NonStructuralSchema")
	switch {
	case names.text("status") == "False":
		return degraded(names.explanation())
	case structure.isTrue():
		return degraded(structure.explanation())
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
	return Status{Status: v1alpha1.HealthUnknown, Message: f.text("status.message")}
}

// application trusts a child's own health only once that describes its current spec.
func application(f fields) Status {
	for _, condition := range f.list("status.conditions") {
		if strings.HasSuffix(condition.text("type"), "Error") {
			return degraded(condition.text("message"))
		}
	}
	if !f.has("status.health.status") || !comparedToSpec(f) {
		return unobserved
	}
	automated := f.has("spec.syncPolicy.automated") && f.get("spec.syncPolicy.automated.enabled") != false
	own := v1alpha1.HealthStatusCode(f.text("status.health.status"))
	if own != v1alpha1.HealthDegraded && (f.has("operation") || (automated && own == v1alpha1.HealthMissing)) {
		return progressing("waiting for the Application to sync")
	}
	return Status{Status: own}
}

func comparedToSpec(f fields) bool {
	source := "source"
	if len(f.list("spec.sources")) > 0 {
		source = "sources"
	}
	return diff.Equivalent(f.get("spec."+source), f.get("status.sync.comparedTo."+source)) &&
		diff.Equivalent(f.get("spec.destination"), f.get("status.sync.comparedTo.destination"))
}

// OfChild is how a child's health counts in its parent's: one that has yet to be deployed is on its way.
func OfChild(code v1alpha1.HealthStatusCode) v1alpha1.HealthStatusCode {
	if code == "" || code == v1alpha1.HealthMissing || code == v1alpha1.HealthUnknown {
		return v1alpha1.HealthProgressing
	}
	return code
}

func appsSource(f fields) Status {
	if f.number("status.observedGeneration") < f.number("metadata.generation") {
		return unobserved
	}
	return Status{Status: OfChild(v1alpha1.HealthStatusCode(f.text("status.health.status"))), Message: f.text("status.health.message")}
}

// applicationSet is as healthy as the set itself and the worst of its children.
func applicationSet(f fields) Status {
	switch own := v1alpha1.HealthStatusCode(f.text("status.health.status")); own {
	case "", v1alpha1.HealthUnknown:
		return unobserved
	case v1alpha1.HealthHealthy:
	default:
		return Status{Status: own, Message: f.text("status.health.message")}
	}
	worst := healthy
	for _, app := range f.list("status.resources") {
		code := OfChild(v1alpha1.HealthStatusCode(app.text("health.status")))
		if Worse(worst.Status, code) != worst.Status {
			worst = Status{Status: code, Message: "Application " + app.text("name") + " is " + string(code)}
		}
	}
	return worst
}

func customResource(f fields) Status {
	ready, stalled := f.condition("Ready"), f.condition("Stalled")
	// Some operators report the generation as a string or a hash, which says nothing.
	_, reportsGeneration := f.get("status.observedGeneration").(int64)
	switch {
	case reportsGeneration && f.stale(), ready.has("observedGeneration") && ready.number("observedGeneration") < f.number("metadata.generation"):
		return unobserved
	case stalled.isTrue():
		return degraded(stalled.explanation())
	case ready == nil && stalled == nil:
		return Status{}
	case ready != nil && !ready.isTrue():
		return progressing("waiting to be Ready. %s", ready.explanation())
	}
	return healthy
}

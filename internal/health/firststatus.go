package health

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/internal/diff"
)

// FirstStatusTimeout is how long after its creation a silent object is waited for. The wait must end,
// because many CRDs declare a status that no controller ever writes.
const FirstStatusTimeout = 5 * time.Minute

// AwaitingFirstStatus is the health of a silent object of a kind that reports status, until FirstStatusTimeout is over.
var AwaitingFirstStatus = progressing("waiting for its first status, for up to 5 minutes after its creation")

// MayBeSilent reports whether Assess can call an object of this kind silent, so that its CRD is worth reading.
func (c *Checker) MayBeSilent(kind schema.GroupVersionKind) bool {
	hasOwnAnswer := rules[kindName(kind.GroupKind())] != nil || checks[kindName(kind.GroupKind())] != nil
	if hasOwnAnswer || diff.IsBuiltIn(kind.GroupVersion().String()) {
		return false
	}
	return c.ScriptFor(kind.GroupKind()) == nil && !neverReports(kind.GroupKind())
}

// ReportsStatus reports whether objects of a kind are expected to get a status that tells their health.
// The CRD is nil if it is not at hand. Then, or if its schema is open, the answer is what is known of the API group.
func ReportsStatus(kind schema.GroupVersionKind, crd *unstructured.Unstructured) bool {
	if crd == nil {
		return isKnownToReport(kind.GroupKind())
	}
	for _, version := range fields(crd.Object).list("spec.versions") {
		if version.text("name") == kind.Version {
			return versionReportsStatus(kind.GroupKind(), version)
		}
	}
	return isKnownToReport(kind.GroupKind())
}

func versionReportsStatus(kind schema.GroupKind, version fields) bool {
	const keepsUnknown = ".x-kubernetes-preserve-unknown-fields"
	const root = "schema.openAPIV3Schema"
	const status = root + ".properties.status"

	declared, _ := version.get(status + ".properties").(map[string]any)
	for name := range declared {
		if tellsHealth(name) {
			// A few operators write their status without the subresource.
			return version.has("subresources.status") || isKnownToReport(kind)
		}
	}

	switch {
	case version.get(status+keepsUnknown) == true:
		return version.has("subresources.status")
	case !version.has(status) && version.get(root+keepsUnknown) == true:
		return isKnownToReport(kind)
	}
	return false
}

// tellsHealth reports whether the general rule reads a field of the status.
func tellsHealth(name string) bool {
	return isStateField(name) || slices.Contains([]string{"conditions", "ready", "readyToUse", "readyReplicas", "parents", "ancestors"}, name)
}

// silentDomains and silentKinds declare a status, but get none in a usual installation, or only when they fail.
var (
	silentDomains = []string{
		"networking.istio.io", "security.istio.io", "telemetry.istio.io", "extensions.istio.io",
		"cilium.io", "projectcalico.org", "configuration.konghq.com", "getambassador.io", "generators.external-secrets.io",
	}
	silentKinds = []string{
		"argoproj.io/AppProject", "argoproj.io/CronWorkflow",
		"monitoring.coreos.com/ServiceMonitor", "monitoring.coreos.com/PodMonitor", "monitoring.coreos.com/Probe",
		"monitoring.coreos.com/PrometheusRule", "monitoring.coreos.com/ScrapeConfig", "monitoring.coreos.com/AlertmanagerConfig",
		"notification.toolkit.fluxcd.io/Alert", "notification.toolkit.fluxcd.io/Provider",
		"keda.sh/TriggerAuthentication", "keda.sh/ClusterTriggerAuthentication",
		"kyverno.io/CleanupPolicy", "kyverno.io/ClusterCleanupPolicy", "kyverno.io/PolicyException",
		"operators.coreos.com/OperatorGroup", "opentelemetry.io/Instrumentation",
		"projectcontour.io/TLSCertificateDelegation", "velero.io/VolumeSnapshotLocation",
	}
)

func neverReports(kind schema.GroupKind) bool {
	// Crossplane writes the status of a provider's configuration only once something uses it.
	if isCrossplane(kind.Group) {
		return strings.HasSuffix(kind.Kind, "ProviderConfig") || kind.Kind == "StoreConfig"
	}
	return inAnyDomain(kind.Group, silentDomains) || slices.Contains(silentKinds, kindName(kind))
}

// reportingDomains are the API groups of popular operators that write a status on what they manage.
var reportingDomains = strings.Fields(`
	acid.zalan.do actions.summerwind.dev aiven.io apps.kruise.io apps.openshift.io argoproj.io atlas.mongodb.com
	azure.com camel.apache.org cassandra.datastax.com cdi.kubevirt.io ceph.rook.io cert-manager.io clickhouse.altinity.com
	cluster.redpanda.com cluster.x-k8s.io cnrm.cloud.google.com coralogix.com datadoghq.com db.atlasgo.io dragonflydb.io
	external-secrets.io fluxcd.controlplane.io grafana.integreatly.org install.istio.io jaegertracing.io jetstream.nats.io
	k8s.elastic.co k8s.keycloak.org k8s.mariadb.com k8s.nginx.org kafka.strimzi.io karpenter.k8s.aws karpenter.sh
	keycloak.org knative.dev kubeflow.org kubevirt.io mongodbcommunity.mongodb.com monitoring.coreos.com numaproj.io
	operator.openshift.io operator.tigera.io operator.victoriametrics.com operators.coreos.com percona.com pingcap.com
	platform.confluent.io policy.open-cluster-management.io postgresql.cnpg.io projectcontour.io pulumi.com rabbitmq.com
	ray.io rollouts.kruise.io scylla.scylladb.com services.k8s.aws serving.kserve.io solo.io sparkoperator.k8s.io
	toolkit.fluxcd.io velero.io`)

// passiveNouns end the names of kinds that only hold settings for others, such as AnalysisTemplate.
var passiveNouns = []string{
	"template", "class", "config", "configuration", "binding", "catalog", "runtime", "preference", "instancetype", "profile",
}

func isKnownToReport(kind schema.GroupKind) bool {
	return inAnyDomain(kind.Group, reportingDomains) && !slices.Contains(passiveNouns, lastWord(kind.Kind))
}

func inAnyDomain(group string, domains []string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return inDomain(group, domain) })
}

// isStaticHelmRepository tells Flux's OCI repositories, which get no status although others of their kind do.
func isStaticHelmRepository(kind schema.GroupKind, c *custom) bool {
	return kind.Group == "source.toolkit.fluxcd.io" && kind.Kind == "HelmRepository" &&
		c.text("spec.type") == "oci" && len(c.conditions) == 0
}

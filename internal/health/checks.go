package health

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// check is the built-in check of one kind of custom resource.
type check func(*custom) Status

// checks holds the kinds that the general rule would get wrong, by group and kind. docs/health.md lists them.
var checks = map[string]check{
	// Delivery.
	"argoproj.io/Rollout":               rollout,
	"argoproj.io/AnalysisRun":           byState("phase", analysisPhases),
	"argoproj.io/Experiment":            byState("phase", analysisPhases),
	"flagger.app/Canary":                byState("phase", canaryPhases),
	"apps.kruise.io/CloneSet":           kruiseWorkload("spec.updateStrategy"),
	"apps.kruise.io/StatefulSet":        kruiseWorkload("spec.updateStrategy.rollingUpdate"),
	"apps.kruise.io/DaemonSet":          kruiseDaemonSet,
	"serving.knative.dev/Service":       knativeService,
	"keda.sh/ScaledObject":              scaledObject,
	"keda.sh/ScaledJob":                 scaledObject,
	"operators.coreos.com/Subscription": subscription,

	// Certificates, secrets and policy.
	"cert-manager.io/Certificate":            certificate,
	"cert-manager.io/Issuer":                 byCondition("Ready"),
	"cert-manager.io/ClusterIssuer":          byCondition("Ready"),
	"external-secrets.io/ExternalSecret":     byCondition("Ready"),
	"external-secrets.io/SecretStore":        byCondition("Ready"),
	"external-secrets.io/ClusterSecretStore": byCondition("Ready"),
	"bitnami.com/SealedSecret":               byCondition("Synced"),
	"kyverno.io/Policy":                      kyvernoPolicy,
	"kyverno.io/ClusterPolicy":               kyvernoPolicy,

	// Networking.
	"gateway.networking.k8s.io/Gateway":   gateway,
	"gateway.networking.k8s.io/HTTPRoute": gatewayRoute,
	"gateway.networking.k8s.io/GRPCRoute": gatewayRoute,
	"route.openshift.io/Route":            openShiftRoute,

	// Databases, queues and data processing.
	"postgresql.cnpg.io/Cluster":                        cloudNativePG,
	"postgres-operator.crunchydata.com/PostgresCluster": crunchyPostgres,
	"pxc.percona.com/PerconaXtraDBCluster":              byState("state", perconaStates),
	"psmdb.percona.com/PerconaServerMongoDB":            byState("state", perconaStates),
	"kafka.strimzi.io/Kafka":                            strimzi,
	"kafka.strimzi.io/KafkaTopic":                       kafkaTopic,
	"elasticsearch.k8s.elastic.co/Elasticsearch":        elasticsearch,
	"kibana.k8s.elastic.co/Kibana":                      byState("health", elasticColours),
	"apm.k8s.elastic.co/ApmServer":                      byState("health", elasticColours),
	"beat.k8s.elastic.co/Beat":                          byState("health", elasticColours),
	"agent.k8s.elastic.co/Agent":                        byState("health", elasticColours),
	"logstash.k8s.elastic.co/Logstash":                  byState("health", elasticColours),
	"rabbitmq.com/RabbitmqCluster":                      rabbitMQ,
	"flink.apache.org/FlinkDeployment":                  flink,
	"flink.apache.org/FlinkSessionJob":                  flink,
	"sparkoperator.k8s.io/SparkApplication":             spark,

	// Monitoring.
	"monitoring.coreos.com/Prometheus":        prometheus,
	"opentelemetry.io/OpenTelemetryCollector": collector,
	"kiali.io/Kiali":                          ansibleOperator,

	// Infrastructure and storage.
	"cluster.x-k8s.io/Cluster":               clusterAPI,
	"karpenter.sh/NodePool":                  byCondition("Ready"),
	"snapshot.storage.k8s.io/VolumeSnapshot": volumeSnapshot,
	"cdi.kubevirt.io/DataVolume":             byState("phase", dataVolumePhases),
	"ceph.rook.io/CephCluster":               cephCluster,
	"longhorn.io/Volume":                     longhornVolume,
	"minio.min.io/Tenant":                    minioTenant,
	"awx.ansible.com/AWX":                    ansibleOperator,
}

// checkFor gives nil for a kind that is left to the general rule.
func checkFor(kind schema.GroupKind) check {
	if isCrossplane(kind.Group) {
		return crossplane
	}
	return checks[kindName(kind)]
}

// run applies what holds for every built-in check: neither a malformed status nor an old one is Healthy.
func (ch check) run(c *custom) Status {
	status := ch(c)
	if c.malformed != "" {
		return unknown("its status is malformed: " + c.malformed + " has the wrong type")
	}
	// An old failure still counts, because some operators advance observedGeneration only when they succeed.
	if status.Status == v1alpha1.HealthHealthy && c.isBehind(c.observedGeneration) {
		return unobserved
	}
	return status
}

// byCondition is for kinds on which one condition decides, and is false only after a failure.
func byCondition(conditionType string) check {
	return func(c *custom) Status { return c.decideBy(conditionType) }
}

func (c *custom) decideBy(conditionType string) Status {
	decider := c.conditions.find(conditionType)
	switch {
	case c.isBehind(decider.ObservedGeneration):
		return unobserved
	case decider.isTrue():
		return healthy
	case decider.isFalse():
		return degraded(decider.explanation())
	}
	return c.conditions.waitingFor(conditionType)
}

// states gives the health for each value of a field such as status.phase.
type states map[string]v1alpha1.HealthStatusCode

// byState is for kinds on which one field of the status decides. A value that is not listed is Progressing.
func byState(field string, known states) check {
	return func(c *custom) Status { return c.decideByState(field, known) }
}

func (c *custom) decideByState(field string, known states) Status {
	state := typed[string](c, c.status, field)
	code, isKnown := known[state]
	if !isKnown {
		code = v1alpha1.HealthProgressing
	}
	return c.stateStatus(code, field, state)
}

// inDomain reports whether an API group is the domain, or is below it.
func inDomain(group, domain string) bool {
	prefix, found := strings.CutSuffix(group, domain)
	return found && (prefix == "" || strings.HasSuffix(prefix, "."))
}

package takeover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
)

func surveyOf(t *testing.T, text string) (lost, kept []string) {
	in := &Installation{Namespace: "argocd", Checker: health.NewChecker(nil, nil)}
	require.NoError(t, yaml.Unmarshal([]byte(text), in))
	for _, finding := range Survey(in) {
		line := fmt.Sprint(finding.Topic, ": ", finding.What)
		if finding.IsLost() {
			lost = append(lost, line)
		} else {
			kept = append(kept, line)
		}
	}
	return lost, kept
}

func TestDefaultsOfArgoCDsInstallersLoseNothing(t *testing.T) {
	lost, _ := surveyOf(t, `
configMaps:
  argocd-cm: {admin.enabled: "true", application.instanceLabelKey: argocd.argoproj.io/instance, exec.enabled: "false", url: "https://cd.example.com",
    statusbadge.enabled: "false", timeout.hard.reconciliation: 0s, timeout.reconciliation: 120s, resource.exclusions: "[{kinds: [Lease]}]",
    server.rbac.log.enforce.enable: "false", resource.customizations.ignoreResourceUpdates.all: "jsonPointers: [/status]"}
  argocd-rbac-cm: {policy.csv: "", policy.default: "", policy.matchMode: glob, scopes: "[groups]"}
  argocd-cmd-params-cm: {redis.server: "redis:6379", hydrator.enabled: "false", controller.sync.timeout.seconds: "0", otlp.address: ""}
workloads:
- {name: argocd-server, isStopped: true}
- {name: argocd-repo-server, pod: {initContainers: [{name: copyutil}], containers: [{name: repo-server}]}}
apps: [{status: {resources: [{group: cert-manager.io, kind: Certificate}, {group: example.com, kind: Widget}, {group: argoproj.io, kind: ApplicationSet}]}}]
unserved: [{metadata: {namespace: other}, status: {controllerNamespace: other}}]`)
	assert.Empty(t, lost)
}

func TestEachLossIsNamed(t *testing.T) {
	for installation, want := range map[string]string{
		`workloads: [{name: cd-server, labels: {app.kubernetes.io/name: argocd-server}}]`:                       "api-server: Argo CD's API server",
		`configMaps: {argocd-cm: {oidc.config: "{clientSecret: hunter2, azure: {useWorkloadIdentity: true}}"}}`: "sso: single sign-on",
		`configMaps: {argocd-cm: {dex.config: "connectors: [x]"}}`:                                              "sso: single sign-on",
		`configMaps: {argocd-cm: {accounts.ci: apiKey}}`:                                                        "rbac: local accounts",
		`configMaps: {argocd-cm: {extension.config.costs: x}}`:                                                  "extensions: proxy",
		`configMaps: {argocd-cm: {resource.customizations.actions.apps_Deployment: x}}`:                         "actions: resource actions",
		`configMaps: {argocd-cm: {resource.customizations: "a/B:\n  actions: x"}}`:                              "actions: resource actions",
		`configMaps: {argocd-cm: {invented.next.year: x}}`:                                                      "settings: settings that Flotilla does not read",
		`configMaps: {argocd-cmd-params-cm: {hydrator.enabled: "true"}}`:                                        "hydrator: the source hydrator",
		`configMaps: {argocd-rbac-cm: {policy.team.csv: "g, a, role:admin"}}`:                                   "rbac: the RBAC policy",
		`configMaps: {argocd-image-updater-config: {applications_api: argocd}}`:                                 "image-updater: ",
		`projects: [{metadata: {name: shop}, spec: {roles: [{name: ci}]}}]`:                                     "rbac: the roles of AppProject shop",
		`notifications: {data: {service.pigeon: "{}"}}`:                                                         "notifications: ",
		`apps: [{status: {resources: [{group: iam.cnrm.cloud.google.com, kind: IAMPolicy}]}}]`:                  "health: Argo CD's bundled",
		`unserved: [{metadata: {namespace: team, name: a}, status: {controllerNamespace: argocd}}]`:             "namespaces: ",
		`workloads: [{name: argocd-repo-server, pod: {initContainers: [{name: install-ksops}]}}]`:               "plugins: tools",
		`workloads: [{name: argocd-applicationset-controller, pod: {containers: [{args: [--dry-run]}]}}]`:       "settings: the flag --dry-run",

		`workloads: [{name: argocd-repo-server, pod: {containers: [{name: avp, command: [/var/run/argocd/argocd-cmp-server]}]}}]`: "plugins: the plugin sidecar avp",

		`configMaps: {argocd-cmd-params-cm: {reposerver.plugin.tar.exclusions: "docs/*"}}`:     "plugins: files that are kept from plugins",
		`configMaps: {argocd-cmd-params-cm: {applicationsetcontroller.scm.root.ca.path: /ca}}`: "settings: a certificate authority",
		`workloads: [{name: gitops-server, pod: {containers: [{name: argocd-server}]}}]`:       "api-server: Argo CD's API server",
	} {
		lost, _ := surveyOf(t, installation)
		require.Len(t, lost, 1, installation)
		assert.True(t, strings.HasPrefix(lost[0], want), lost[0])
		assert.NotContains(t, lost[0], "hunter2")
	}
}

func TestWhatFlotillasPodHasAlreadyIsCarriedOver(t *testing.T) {
	lost, kept := surveyOf(t, `workloads:
- {name: argocd-repo-server, pod: {containers: [{name: avp, command: [/var/run/argocd/argocd-cmp-server]}]}}
- {name: argocd-applicationset-controller, pod: {containers: [{args: [--policy, create-only]}]}}
- {name: argocd-image-updater}
- {name: flotilla, labels: {app.kubernetes.io/name: flotilla}, pod: {containers: [{args: [--policy=create-only, --enable-policy-override=false]}, {name: avp}]}}`)
	assert.Empty(t, lost)
	assert.Len(t, kept, 2)
}

func TestOnlyAChangeOfHealthAtRestIsReported(t *testing.T) {
	for before, want := range map[v1alpha1.HealthStatusCode]int{"Healthy": 1, "Degraded": 0, "Progressing": 0, "": 0} {
		app := &v1alpha1.Application{}
		app.Status.Health.Status = before
		judged := map[*v1alpha1.Application]v1alpha1.AppHealthStatus{app: {Status: v1alpha1.HealthDegraded}}
		assert.Len(t, Survey(&Installation{Apps: []*v1alpha1.Application{app}, Health: judged}), want, before)
	}
}

func TestFlotillasPodMustRepeatWhatDecidesDeletions(t *testing.T) {
	const (
		policy = "env: [{name: ARGOCD_APPLICATIONSET_CONTROLLER_POLICY, value: create-only}]"
		token  = "env: [{name: GITHUB_TOKEN, valueFrom: {secretKeyRef: {name: a, key: b}}}]"
		binds  = "--enable-policy-override=false"
	)
	for _, c := range []struct{ argo, flotilla, lost string }{
		{"args: [--policy, create-only]", "args: [--policy=sync, " + binds + "]", "--policy"},
		{"args: [--policy, create-only]", "args: [--policy=create-only]", "--enable-policy-override"},
		{"args: [--policy, create-only, --enable-policy-override]", "args: [--policy=create-only]", ""},
		{policy, "args: [" + binds + "]", "--policy"},
		{policy, "args: [--policy, create-only, " + binds + "]", ""},
		{"args: [--token-ref-strict-mode=false, --dry-run=false]", "", ""},
		{"env: [{name: ARGOCD_APPLICATIONSET_CONTROLLER_DRY_RUN, value: 'true'}]", "", "--dry-run"},
		{"env: [{name: ARGOCD_APPLICATIONSET_CONTROLLER_POLICY, valueFrom: {configMapKeyRef: {name: argocd-cmd-params-cm}}}]", "", ""},
		{token, "", "GITHUB_TOKEN"},
		{token, token, ""},
	} {
		lost, _ := surveyOf(t, fmt.Sprintf(`workloads:
- {name: argocd-applicationset-controller, pod: {containers: [{%s}]}}
- {name: flotilla, labels: {app.kubernetes.io/name: flotilla}, pod: {containers: [{%s}]}}`, c.argo, c.flotilla))
		if c.lost == "" {
			assert.Empty(t, lost, c)
		} else if assert.Len(t, lost, 1, c) {
			assert.Contains(t, lost[0], c.lost+" of ")
		}
	}
}

package takeover

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// keyGroup is keys of a ConfigMap that are lost together.
type keyGroup struct {
	prefixes []string
	topic    Topic
	// feature is empty for keys that Flotilla reads, or has no need of.
	feature, remedy string
}

const useBuiltInActions = "restart, scale and the like are built in: see flotilla app actions list. Run others with kubectl"

// mainKeys sorts the keys of argocd-cm. The first group that matches counts.
var mainKeys = []keyGroup{
	// signIn reports this one.
	{prefixes: []string{"oidc.config"}},
	{[]string{"oidc."}, SSO, "settings of single sign-on (SSO)", "the provider's certificate is always checked: give oidc.config a rootCA"},
	{[]string{"dex."}, SSO, "single sign-on (SSO) through the built-in Dex", "run Dex by itself, and name it in oidc.config: docs/sign-in.md"},
	{[]string{"accounts."}, RBAC, "local accounts", "make a ServiceAccount for each: docs/ci.md"},
	{[]string{"extension.config"}, Extensions, "proxy extensions", "use those tools' own dashboards"},
	{[]string{"resource.customizations.actions."}, Actions, "resource actions written in Lua", useBuiltInActions},
	{
		[]string{"ui.", "help.", "ga.", "exec.", "statusbadge.", "users.", "resource.links", "application.links", "project.links"},
		APIServer, "settings of the web interface", useCommands,
	},
	{[]string{"sourceHydrator."}, Hydrator, "the source hydrator", dropHydrator},
	{[]string{"configManagementPlugins"}, Plugins, "plugins without a sidecar", "give each a plugin.yaml and a sidecar: docs/plugins.md"},
	{
		[]string{"kustomize.path.", "kustomize.version.", "kustomize.buildOptions."},
		Settings, "other versions of Kustomize", "the built-in one renders those apps: see that their first writes below are harmless",
	},
	{[]string{"repositories", "repository.credentials"}, Settings, "repositories that are not in Secrets", "give each a Secret: docs/sources.md"},
	{prefixes: []string{
		// Flotilla reads these.
		"application.instanceLabelKey", "application.resourceTrackingMethod", "application.sync.impersonation.", "installationID",
		"cluster.inClusterEnabled", "globalProjects", "helm.enable", "helm.valuesFileSchemes", "jsonnet.enable", "kustomize.enable",
		"kustomize.buildOptions", "resource.compareoptions", "resource.customizations", "resource.exclusions", "resource.inclusions",
		"timeout.reconciliation", "webhook.maxPayloadSizeMB",
		// These go with the API server, or tune what Flotilla does not have.
		"url", "additionalUrls", "admin.enabled", "server.", "resource.ignoreResourceUpdatesEnabled", "resource.respectRBAC",
	}},
	{[]string{""}, Settings, "settings that Flotilla does not read", "see whether you can do without them"},
}

// paramKeys sorts the keys of argocd-cmd-params-cm that Flotilla does not read. Those not named here tune or connect Argo CD's own processes.
var paramKeys = []keyGroup{
	{[]string{"hydrator.enabled"}, Hydrator, "the source hydrator", dropHydrator},
	{[]string{"server.enable.proxy.extension"}, Extensions, "proxy extensions", "use those tools' own dashboards"},
	{[]string{"controller.sync.timeout"}, Settings, "a time limit on syncs", "give hooks an activeDeadlineSeconds. A newer commit replaces a sync that waits"},
	{
		[]string{"reposerver.plugin.tar.exclusions"}, Plugins, "files that are kept from plugins",
		"plugins get all but .git. To send less, use --plugin-use-manifest-generate-paths: docs/plugins.md",
	},
	{[]string{"applicationsetcontroller.scm.root.ca.path"}, Settings, "a certificate authority for scans", "give each generator a caRef"},
	{[]string{"otlp.address"}, Settings, "tracing", "use the logs and the metrics: docs/monitoring.md"},
}

// isOff is true of the values with which installers write out a default.
func isOff(value string) bool {
	return slices.Contains([]string{"", "false", "0", "0s", "[]", "{}"}, strings.ToLower(strings.TrimSpace(value)))
}

func (s *survey) loseKeys(configMap string, groups []keyGroup) {
	data := s.ConfigMaps[configMap]
	keysOf := make([][]string, len(groups))
	for _, key := range slices.Sorted(maps.Keys(data)) {
		i := slices.IndexFunc(groups, func(group keyGroup) bool {
			return slices.ContainsFunc(group.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		if i >= 0 && !isOff(data[key]) {
			keysOf[i] = append(keysOf[i], key)
		}
	}
	for i, group := range groups {
		if group.feature != "" && len(keysOf[i]) > 0 {
			s.lose(group.topic, group.feature+" in "+configMap+" ("+guard.Names(keysOf[i])+")", group.remedy)
		}
	}
}

func (s *survey) mainConfig() {
	const name = "argocd-cm"
	s.loseKeys(name, mainKeys)
	if strings.Contains(s.ConfigMaps[name]["resource.customizations"], "actions:") {
		s.lose(Actions, "resource actions written in Lua in argocd-cm (resource.customizations)", useBuiltInActions)
	}
}

func (s *survey) signIn() {
	config := s.ConfigMaps["argocd-cm"]["oidc.config"]
	var parsed struct {
		Azure struct{ UseWorkloadIdentity, EnableUserGroupOverageClaim bool }
	}
	_ = yaml.Unmarshal([]byte(config), &parsed) // The server reports one that is malformed.
	switch {
	case isOff(config):
	case parsed.Azure.UseWorkloadIdentity || parsed.Azure.EnableUserGroupOverageClaim:
		s.lose(SSO, "single sign-on (SSO) with the azure block of oidc.config",
			"give it a clientSecret, and have Entra ID send only the groups that are assigned to the application: docs/sign-in.md")
	default:
		s.keep(SSO, "single sign-on (SSO) by oidc.config, once you install with --server: docs/sign-in.md")
	}
}

func (s *survey) params() { s.loseKeys(settings.ParamsName, paramKeys) }

package takeover

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// option is a flag of one of Argo CD's programs, and the variable that may stand for it.
type option struct{ flag, variable string }

const ofSets = "ARGOCD_APPLICATIONSET_CONTROLLER_"

var (
	policy         = option{"--policy", ofSets + "POLICY"}
	policyOverride = option{"--enable-policy-override", ofSets + "ENABLE_POLICY_OVERRIDE"}
)

// optionsToRepeat decide what is served, written or deleted.
var optionsToRepeat = []option{
	policy,
	{"--preserved-annotations", ofSets + "GLOBAL_PRESERVED_ANNOTATIONS"},
	{"--preserved-labels", ofSets + "GLOBAL_PRESERVED_LABELS"},
	{"--allowed-scm-providers", ofSets + "ALLOWED_SCM_PROVIDERS"},
	{"--enable-new-git-file-globbing", ofSets + "ENABLE_NEW_GIT_FILE_GLOBBING"},
	{"--token-ref-strict-mode", ofSets + "TOKENREF_STRICT_MODE"},
	{"--application-namespaces", "ARGOCD_APPLICATION_NAMESPACES"},
	{"--include-hidden-directories", "ARGOCD_REPO_SERVER_INCLUDE_HIDDEN_DIRECTORIES"},
	{"--plugin-use-manifest-generate-paths", "ARGOCD_REPO_SERVER_PLUGIN_USE_MANIFEST_GENERATE_PATHS"},
	{"--self-service-notification-enabled", "ARGOCD_NOTIFICATION_CONTROLLER_SELF_SERVICE_NOTIFICATION_ENABLED"},
}

// optionsWithNoMatch do that too, and Flotilla lacks them.
var optionsWithNoMatch = []option{
	{"--dry-run", ofSets + "DRY_RUN"},
	{"--sync-timeout", "ARGOCD_APPLICATION_CONTROLLER_SYNC_TIMEOUT"},
	{"--plugin-tar-exclude", "ARGOCD_REPO_SERVER_PLUGIN_TAR_EXCLUSIONS"},
}

// tokenVariables log in the scans that name no token. Without one, a scan lists only what is public, and the other apps are deleted.
var tokenVariables = []string{"GITHUB_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"}

// flagValue is empty if the flag is not given, and true if it has no value.
func flagValue(pod corev1.PodSpec, flag string) string {
	var value string
	for _, container := range pod.Containers {
		line := words(container)
		for i, word := range line {
			name, attached, hasValue := strings.Cut(word, "=")
			switch {
			case name != flag:
			case hasValue:
				value = attached
			case i+1 < len(line) && !strings.HasPrefix(line[i+1], "-"):
				value = line[i+1]
			default:
				value = "true"
			}
		}
	}
	return value
}

func findVariable(pod corev1.PodSpec, name string) (corev1.EnvVar, bool) {
	for _, container := range pod.Containers {
		if i := slices.IndexFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == name }); i >= 0 {
			return container.Env[i], true
		}
	}
	return corev1.EnvVar{}, false
}

// valueIn leaves out a variable that is a reference. The installers point those at argocd-cmd-params-cm, which Flotilla reads.
func (o option) valueIn(pod corev1.PodSpec) string {
	variable, _ := findVariable(pod, o.variable)
	return cmp.Or(flagValue(pod, o.flag), variable.Value)
}

func (s *survey) flags(w *Workload) {
	own := s.flotillaPod()
	repeat := func(o option, value string) {
		s.lose(Settings, "the flag "+o.flag+" of "+w.Name, "give Flotilla's controller "+o.flag+"="+value)
	}
	for _, o := range optionsToRepeat {
		if value := o.valueIn(w.Pod); !isOff(value) && value != flagValue(own, o.flag) {
			repeat(o, value)
		}
	}
	// Argo CD's policy binds every set unless that is turned off, and Flotilla's only if it is turned on.
	if policy.valueIn(w.Pod) != "" && isOff(policyOverride.valueIn(w.Pod)) && flagValue(own, policyOverride.flag) != "false" {
		repeat(policyOverride, "false")
	}
	for _, o := range optionsWithNoMatch {
		if !isOff(o.valueIn(w.Pod)) {
			s.lose(Settings, "the flag "+o.flag+" of "+w.Name, "Flotilla has no such flag: read the first writes below, and remove it")
		}
	}
}

func (s *survey) scanTokens(w *Workload) {
	for _, name := range tokenVariables {
		_, argoHas := findVariable(w.Pod, name)
		_, flotillaHas := findVariable(s.flotillaPod(), name)
		if argoHas && !flotillaHas {
			s.lose(Settings, "the variable "+name+" of "+w.Name+", without which a scan finds only public repositories",
				"give Flotilla's controller the same variable, or each generator a tokenRef")
		}
	}
}

package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ParamsName is the ConfigMap from which Argo CD's programs take their flags.
const ParamsName = "argocd-cmd-params-cm"

// Params is that ConfigMap, with defaults filled in.
type Params struct {
	// Flags are what the keys make of Flotilla's flags. A flag that is given wins.
	Flags []ParamFlag
	// Submodules fetches git submodules.
	Submodules bool
	// SCMProviders permits the generators scmProvider and pullRequest.
	SCMProviders bool
	// Ignored lists the keys that are set and have no meaning here, sorted.
	Ignored []string
	// Err says what could not be read.
	Err error
}

// ParamFlag is a key, and the value that it gives a flag.
type ParamFlag struct{ Key, Flag, Value string }

const (
	keyPolicy       = "applicationsetcontroller.policy"
	keyOverride     = "applicationsetcontroller.enable.policy.override"
	keySCMProviders = "applicationsetcontroller.enable.scm.providers"
	keyDryRun       = "applicationsetcontroller.dryrun"
	keySubmodules   = "reposerver.enable.git.submodule"
	keyRenderTime   = "controller.repo.server.timeout.seconds"
)

// paramFlags gives the flag for each key, and how the key's value is spelled for it.
var paramFlags = map[string]struct {
	name  string
	spell func(string) string
}{
	"application.namespaces": {"application-namespaces", plainList},
	"controller.log.format":  {"log-format", strings.ToLower},
	"controller.log.level":   {"log-level", logLevel},
	keyRenderTime:            {"plugin-timeout", func(seconds string) string { return seconds + "s" }},
	keyPolicy:                {"policy", strings.ToLower},
	keyOverride:              {"enable-policy-override", strings.ToLower},

	"controller.metrics.application.conditions": {"metrics-application-conditions", plainList},
	"controller.metrics.application.labels":     {"metrics-application-labels", plainList},
	"controller.metrics.cluster.labels":         {"metrics-cluster-labels", plainList},

	"applicationsetcontroller.allowed.scm.providers":        {"allowed-scm-providers", plainList},
	"applicationsetcontroller.enable.new.git.file.globbing": {"enable-new-git-file-globbing", strings.ToLower},
	"applicationsetcontroller.enable.tokenref.strict.mode":  {"token-ref-strict-mode", strings.ToLower},
	"applicationsetcontroller.global.preserved.annotations": {"preserved-annotations", plainList},
	"applicationsetcontroller.global.preserved.labels":      {"preserved-labels", plainList},
	"notificationscontroller.selfservice.enabled":           {"self-service-notification-enabled", strings.ToLower},
	"reposerver.plugin.use.manifest.generate.paths":         {"plugin-use-manifest-generate-paths", strings.ToLower},
	"reposerver.include.hidden.directories":                 {"include-hidden-directories", strings.ToLower},
	"reposerver.max.combined.directory.manifests.size":      {"max-combined-directory-manifests-size", strings.TrimSpace},
}

func plainList(text string) string { return strings.Join(splitList(text), ",") }

// logLevel also takes the levels that only Argo CD's logger has.
func logLevel(text string) string {
	switch level := strings.ToLower(text); level {
	case "trace":
		return "debug"
	case "warning":
		return "warn"
	case "fatal", "panic":
		return "error"
	default:
		return level
	}
}

// ReadParams takes the ConfigMap's data, which is nil if there is none.
func ReadParams(data map[string]string) Params {
	r := &configReader{data: data}
	params := Params{
		Submodules:   readKey(r, keySubmodules, true, strconv.ParseBool),
		SCMProviders: readKey(r, keySCMProviders, true, strconv.ParseBool),
	}
	if readKey(r, keyDryRun, false, strconv.ParseBool) {
		r.fail(keyDryRun, errors.New("sets have no dry run here, and would be acted on: remove it, and preview with flotilla generate"))
	}

	for _, key := range slices.Sorted(maps.Keys(data)) {
		value := r.text(key, "")
		flag, isFlag := paramFlags[key]
		switch {
		case value == "" || key == keySubmodules || key == keySCMProviders || key == keyDryRun:
		case key == keyOverride && r.text(keyPolicy, "") == "":
			// With no policy to override, Argo CD lets every set have its own.
		case key == keyRenderTime && value == "0":
			// To Argo CD that means no limit, and a plugin always has one here.
		case isFlag:
			params.Flags = append(params.Flags, ParamFlag{Key: key, Flag: flag.name, Value: flag.spell(value)})
		default:
			params.Ignored = append(params.Ignored, key)
		}
	}
	// A policy that is set binds every set, unless the other key says otherwise.
	if r.text(keyPolicy, "") != "" && r.text(keyOverride, "") == "" {
		params.Flags = append(params.Flags, ParamFlag{Key: keyPolicy, Flag: paramFlags[keyOverride].name, Value: "false"})
	}

	if len(r.problems) > 0 {
		params.Err = fmt.Errorf("correct ConfigMap %s: %w", ParamsName, errors.Join(r.problems...))
	}
	return params
}

package resource

import (
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Options are the sync options of an operation or an object, as Key=value.
type Options []string

// The options that switch something on or off.
const (
	PruneLast                   = "PruneLast=true"
	NoValidation                = "Validate=false"
	SkipDryRunOnMissingResource = "SkipDryRunOnMissingResource=true"
	NoClientSideApplyMigration  = "ClientSideApplyMigration=false"
	Replace                     = "Replace=true"
	Force                       = "Force=true"
	ApplyOutOfSyncOnly          = "ApplyOutOfSyncOnly=true"
	RespectIgnoreDifferences    = "RespectIgnoreDifferences=true"
	FailOnSharedResource        = "FailOnSharedResource=true"
	CreateNamespace             = "CreateNamespace=true"
)

// The options that have several values, and those values.
const (
	OptionPrune       = "Prune"
	OptionDelete      = "Delete"
	OptionPropagation = "PrunePropagationPolicy"

	Never   = "false"
	Confirm = "confirm"
)

var (
	onOrOff      = []string{"true", "false"}
	optionValues = map[string][]string{
		OptionPrune:       {"true", Never, Confirm},
		OptionDelete:      {"true", Never, Confirm},
		OptionPropagation: {"foreground", "background", "orphan"},

		"PruneLast": onOrOff, "Validate": onOrOff, "SkipDryRunOnMissingResource": onOrOff,
		"ServerSideApply": onOrOff, "ClientSideApplyMigration": onOrOff, "Replace": onOrOff, "Force": onOrOff,
		"ApplyOutOfSyncOnly": onOrOff, "RespectIgnoreDifferences": onOrOff, "FailOnSharedResource": onOrOff,
		"CreateNamespace": onOrOff,
	}
)

// OptionsOf returns the options in an Application's syncPolicy.
func OptionsOf(app *v1alpha1.Application) Options {
	if app.Spec.SyncPolicy == nil {
		return nil
	}
	return app.Spec.SyncPolicy.SyncOptions
}

// Has reports whether the exact option is set.
func (o Options) Has(option string) bool { return slices.Contains(o, option) }

// Value is the first value given for a key, or empty.
func (o Options) Value(key string) string {
	for _, option := range o {
		if name, value, _ := strings.Cut(option, "="); name == key {
			return value
		}
	}
	return ""
}

// Only returns the options that have a key.
func (o Options) Only(key string) Options {
	return slices.DeleteFunc(slices.Clone(o), func(option string) bool { return !strings.HasPrefix(option, key+"=") })
}

// Unknown lists the options that have no effect, which are usually typos.
func (o Options) Unknown() []string {
	return slices.DeleteFunc(slices.Clone(o), func(option string) bool {
		key, value, _ := strings.Cut(option, "=")
		return slices.Contains(optionValues[key], value)
	})
}

package controllers

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Options configures the controllers. Only Namespace is required.
type Options struct {
	// Namespace is the control plane.
	Namespace string
	// ApplicationNamespaces are globs, or /regular expressions/, of the other namespaces to serve.
	ApplicationNamespaces []string
	// ServiceAccount is the controller's own, which is given rights in those namespaces. It is flotilla by default.
	ServiceAccount string
	// AllowedSCMProviders are the only api addresses that tenants may name. If there are any, they bind the control plane too.
	AllowedSCMProviders []string
	// StrictTokens lets a tokenRef name only a Secret of the type scm-creds.
	StrictTokens bool
	// RevisionCatchUpRate is how many apps a second report a commit that did not touch them. Zero means none.
	RevisionCatchUpRate float64
	// GenerateOnly leaves the syncing of Applications to another controller.
	GenerateOnly bool
	// SelfServiceNotifications lets each team have an argocd-notifications-cm and a Secret of its own.
	SelfServiceNotifications bool
	// LeaderElection makes this process one of several replicas, which share the clusters and elect a leader.
	LeaderElection bool
	// MetricsAddress, ProbeAddress and PprofAddress are where those are served. "0" means nowhere.
	MetricsAddress, ProbeAddress, PprofAddress string
	// WebhookAddress is where pushes are received. Empty means nowhere.
	WebhookAddress string
	// HealthChecks holds Lua scripts, laid out as <group>/<Kind>/health.lua.
	HealthChecks fs.FS

	// Policy is for the sets that have no applicationsSync, or with ForcePolicy for all.
	Policy      v1alpha1.ApplicationsSyncPolicy
	ForcePolicy bool
	// Preserved adds to the preservedFields of every set.
	Preserved v1alpha1.PreservedFields
	// HiddenDirectories and DoublestarFiles change how git generators match paths.
	HiddenDirectories, DoublestarFiles bool

	// Release is the binary's version. An app whose memo another release wrote is rendered in the background.
	Release string

	Metrics MetricsOptions
	Plugins Plugins
	Limits  Limits
	// Ready, if set, is called once the control plane has been read, before the first reconcile.
	// It is given a function that says how many apps this process serves at the time, or is about to.
	Ready func(countApps func() int)
	// TakingOver, if set, is called some seconds before this replica expects to get the clusters of one that has died.
	TakingOver func()
	// Log receives all that the controllers say. It is slog.Default() if it is nil.
	Log *slog.Logger
}

// Plugins says where the sidecars of config management plugins are.
type Plugins struct {
	// Sockets is the folder that is shared with them. Empty means that there are none.
	Sockets string
	// Pod is the controller's own. If it has a name, the controller waits for each container that shares the folder.
	Pod types.NamespacedName
	// SendListedPaths gives a plugin only the paths of an app's manifest-generate-paths.
	SendListedPaths bool
}

// complete checks the options, and fills in the defaults.
func (o *Options) complete() error {
	if o.Namespace == "" {
		return errors.New("name the control plane's namespace")
	}
	o.Log = cmp.Or(o.Log, slog.Default())
	o.ServiceAccount = cmp.Or(o.ServiceAccount, "flotilla")
	o.Policy = cmp.Or(o.Policy, v1alpha1.PolicySync)
	switch o.Policy {
	case v1alpha1.PolicySync, v1alpha1.PolicyCreateOnly, v1alpha1.PolicyCreateUpdate, v1alpha1.PolicyCreateDelete:
	default:
		return fmt.Errorf("the policy is %q: use sync, create-only, create-update or create-delete", o.Policy)
	}
	for _, pattern := range o.ApplicationNamespaces {
		if err := settings.CheckNamespacePattern(pattern); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) plane() controlplane.Options {
	return controlplane.Options{
		Namespace:             o.Namespace,
		ServesOtherNamespaces: len(o.ApplicationNamespaces) > 0,
		Policy:                o.Policy,
		ForcePolicy:           o.ForcePolicy,
		Preserved:             o.Preserved,
		Log:                   o.Log,
	}
}

// Limits bound what a source can make the controllers do. Zero means the default.
type Limits struct {
	FetchTime, RenderTime, PluginTime time.Duration
	// These are in bytes. A negative Directory means no limit.
	RenderMemory, File, Fetch, Archive, Directory int64
}

func (l Limits) fetch() source.Limits {
	usual := source.DefaultLimits()
	return source.Limits{
		FetchTime:    cmp.Or(l.FetchTime, usual.FetchTime),
		FileBytes:    cmp.Or(l.File, usual.FileBytes),
		PackBytes:    cmp.Or(l.Fetch, usual.PackBytes),
		ArchiveBytes: cmp.Or(l.Archive, usual.ArchiveBytes),
	}
}

func (l Limits) render() manifests.Limits {
	usual := manifests.DefaultLimits()
	return manifests.Limits{
		Limits:         worker.Limits{Time: cmp.Or(l.RenderTime, usual.Time), MemoryBytes: cmp.Or(l.RenderMemory, usual.MemoryBytes)},
		DirectoryBytes: max(cmp.Or(l.Directory, usual.DirectoryBytes), 0),
		Plugins:        manifests.PluginOptions{Time: cmp.Or(l.PluginTime, usual.Plugins.Time)},
	}
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/flotilla-cd/flotilla/controllers"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// off is the address that turns a server off.
const off = "0"

type controllerFlags struct {
	inputFlags
	options        controllers.Options
	cluster        clusterFlags
	healthChecks   string
	policyOverride bool
	logLevel       string
	logFormat      string
}

func controllerCommand() *cobra.Command {
	var f controllerFlags
	command := &cobra.Command{
		Use:   "controller",
		Short: "Run the controllers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), cmd.Flags()) },
	}
	flags := command.Flags()
	f.bindInputs(flags)
	f.cluster.bindConnection(flags)
	flags.StringVar(&f.options.MetricsAddress, "metrics-bind-address", metricsserver.DefaultBindAddress,
		"where /metrics is served; 0 for nowhere")
	flags.StringSliceVar(&f.options.Metrics.AppLabels, "metrics-application-labels", nil, "labels of Applications to serve in argocd_app_labels")
	flags.StringSliceVar(&f.options.Metrics.AppConditions, "metrics-application-conditions", nil,
		"types of conditions to serve in argocd_app_condition")
	flags.StringSliceVar(&f.options.Metrics.SetLabels, "metrics-applicationset-labels", nil, "labels of sets to serve in argocd_appset_labels")
	flags.StringSliceVar(&f.options.Metrics.ClusterLabels, "metrics-cluster-labels", nil, "labels of clusters to serve in argocd_cluster_labels")
	flags.StringVar(&f.options.ProbeAddress, "health-probe-bind-address", ":8081", "where /healthz and /readyz are served; 0 for nowhere")
	flags.StringVar(&f.options.WebhookAddress, "webhook-bind-address", ":7000", "where /api/webhook is served; 0 for nowhere")
	flags.StringVar(&f.options.PprofAddress, "pprof-bind-address", off, "where /debug/pprof is served; 0 for nowhere")
	flags.StringSliceVar(&f.options.ApplicationNamespaces, "application-namespaces", nil,
		"other namespaces to serve, as globs or /regular expressions/")
	flags.StringVar(&f.options.ServiceAccount, "service-account", "flotilla",
		"the controller's own ServiceAccount, which gets a Role in each served namespace")
	flags.BoolVar(&f.options.LeaderElection, "leader-elect", false, "share the clusters with the other replicas, and elect a leader for the sets")
	flags.BoolVar(&f.options.GenerateOnly, "generate-only", false, "keep the Applications of sets, and leave syncing to Argo CD")
	flags.BoolVar(&f.options.SelfServiceNotifications, "self-service-notification-enabled", false,
		"also read argocd-notifications-cm and its Secret in each team's namespace")
	flags.Float64Var(&f.options.RevisionCatchUpRate, "revision-catch-up-rate", 0,
		"how many apps a second put a commit that did not touch them in status.sync.revision; 0 for none")
	flags.StringVar(&f.healthChecks, "health-checks", "", "a folder of Lua health checks, laid out as <group>/<Kind>/health.lua")
	flags.StringVar((*string)(&f.options.Policy), "policy", "sync", "applicationsSync for the sets that have none")
	flags.BoolVar(&f.policyOverride, "enable-policy-override", true, "let a set's applicationsSync beat --policy")
	flags.StringSliceVar(&f.options.Preserved.Annotations, "preserved-annotations", nil, "annotations that no set changes on its children")
	flags.StringSliceVar(&f.options.Preserved.Labels, "preserved-labels", nil, "labels that no set changes on its children")
	flags.StringVar(&f.options.Plugins.Sockets, "plugin-sockets", "", "the folder of the plugins' sockets; by default $"+socketsVariable)
	flags.StringVar(&f.options.Plugins.Pod.Name, "pod", "", "the controller's own pod, whose plugins it waits for; by default $POD_NAME")
	flags.StringVar(&f.logLevel, "log-level", "info", "the least that is logged: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "the format of log lines: text or json")
	return command
}

func (f *controllerFlags) run(ctx context.Context, flags *pflag.FlagSet) error {
	// A mistake in a flag is reported before the cluster is needed.
	if _, err := newLogHandler(f.logLevel, f.logFormat); err != nil {
		return err
	}
	config, err := f.cluster.loadKubeconfig()
	if err != nil {
		return err
	}
	params, err := fetchParams(ctx, config, f.namespace)
	if err != nil {
		return err
	}
	fromParams, err := applyParams(flags, params)
	if err != nil {
		return err
	}

	handler, err := newLogHandler(f.logLevel, f.logFormat)
	if err != nil {
		return err
	}
	logger := logr.FromSlogHandler(handler)
	log.SetLogger(logger)
	klog.SetLogger(logger)
	for _, param := range fromParams {
		logger.Info("Took a flag from "+settings.ParamsName, "key", param.Key, "flag", "--"+param.Flag+"="+param.Value)
	}
	if len(params.Ignored) > 0 {
		logger.Info("Ignoring keys of "+settings.ParamsName, "keys", strings.Join(params.Ignored, ","))
	}

	limitMemory(logger)
	if f.options.PprofAddress == off {
		// Go would keep 2 MiB of samples for a heap profile that nobody can fetch.
		runtime.MemProfileRate = 0
	}
	options := f.controllerOptions()
	options.Log = slog.New(handler)
	pace := newControllerPace()
	options.Ready = pace.noteStarted
	options.TakingOver = pace.noteTakeover
	logger.Info("Starting", "version", version())
	return controllers.Run(logr.NewContext(ctx, logger), config, options)
}

func newLogHandler(levelName, format string) (slog.Handler, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(levelName)); err != nil {
		return nil, fmt.Errorf("--log-level is %q: use debug, info, warn or error", levelName)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.NewTextHandler(os.Stderr, options), nil
	case "json":
		return slog.NewJSONHandler(os.Stderr, options), nil
	}
	return nil, fmt.Errorf("--log-format is %q: use text or json", format)
}

func (f *controllerFlags) controllerOptions() controllers.Options {
	options := f.options
	options.Namespace = f.namespace
	options.Release = version()
	options.ForcePolicy = !f.policyOverride
	options.AllowedSCMProviders = f.allowedAPIs
	options.StrictTokens = f.strictTokens
	options.HiddenDirectories = f.git.HiddenDirectories
	options.DoublestarFiles = f.git.DoublestarFiles
	options.Plugins.Sockets = cmp.Or(options.Plugins.Sockets, os.Getenv(socketsVariable))
	options.Plugins.Pod.Name = cmp.Or(options.Plugins.Pod.Name, os.Getenv("POD_NAME"))
	options.Plugins.Pod.Namespace = cmp.Or(os.Getenv("POD_NAMESPACE"), f.namespace)
	options.Plugins.SendListedPaths = f.render.Plugins.SendListedPaths
	options.Limits = controllers.Limits{
		FetchTime:    f.fetch.FetchTime,
		File:         f.fetch.FileBytes,
		Fetch:        f.fetch.PackBytes,
		Archive:      f.fetch.ArchiveBytes,
		RenderTime:   f.render.Time,
		PluginTime:   f.render.Plugins.Time,
		RenderMemory: f.render.MemoryBytes,
		// The flag's 0 means no limit, and that of Limits means the default.
		Directory: cmp.Or(f.render.DirectoryBytes, -1),
	}
	if options.WebhookAddress == off {
		options.WebhookAddress = ""
	}
	if f.healthChecks != "" {
		options.HealthChecks = os.DirFS(f.healthChecks)
	}
	return options
}

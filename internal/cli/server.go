package cli

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/signin"
	"github.com/flotilla-cd/flotilla/internal/ui"
)

type serverFlags struct {
	cluster             clusterFlags
	inputs              inputFlags
	naming              signin.Naming
	address, url        string
	sessionDuration     time.Duration
	logLevel, logFormat string
}

func serverCommand() *cobra.Command {
	var f serverFlags
	command := &cobra.Command{
		Use:     "server",
		Short:   "Serve the dashboard to everyone who signs in, each with their own Kubernetes rights",
		Args:    cobra.NoArgs,
		PreRunE: f.cluster.connect,
		RunE:    f.run,
	}
	flags := command.Flags()
	f.cluster.bindConnection(flags)
	f.inputs.bindLimits(flags)
	bindSignInPrefix(flags, &f.naming.Prefix)
	flags.StringVarP(&f.cluster.namespace, "namespace", "n", defaultControlPlane, "the control plane's namespace")
	flags.StringVar(&f.address, "address", ":8080", "the address to listen on, for plain HTTP from a proxy that ends TLS")
	flags.StringVar(&f.url, "url", "", "the address that people open; by default the url of argocd-cm")
	flags.StringVar(&f.naming.UsernameClaim, "username-claim", "email", "the claim that holds a person's name")
	flags.StringSliceVar(&f.naming.GroupsClaims, "groups-claims", []string{"groups"}, "the claims that hold a person's groups")
	flags.DurationVar(&f.sessionDuration, "session-duration", 8*time.Hour, "how long a sign-in lasts, and with it the groups that it brought")
	flags.StringVar(&f.logLevel, "log-level", "info", "the least that is logged: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "the format of log lines: text or json")
	return command
}

func bindSignInPrefix(flags *pflag.FlagSet, prefix *string) {
	flags.StringVar(prefix, "sign-in-prefix", "sso:", "what the server puts before the name and groups of a person who signs in")
}

func (f *serverFlags) run(command *cobra.Command, _ []string) error {
	ctx := command.Context()
	if strings.HasPrefix(f.naming.Prefix, "system:") {
		return fmt.Errorf("--sign-in-prefix is %q, and such names are reserved for Kubernetes: use another, such as the default", f.naming.Prefix)
	}
	if f.sessionDuration < time.Second {
		return fmt.Errorf("--session-duration is %s: give one such as 8h", f.sessionDuration)
	}
	handler, err := newLogHandler(f.logLevel, f.logFormat)
	if err != nil {
		return err
	}
	logger := slog.New(handler)
	log.SetLogger(logr.FromSlogHandler(handler))
	klog.SetSlogLogger(logger)
	limitMemory(logr.FromSlogHandler(handler))

	client, controlPlane := f.cluster.client, f.cluster.namespace
	config, err := signin.ReadConfig(ctx, client.Core.CoreV1(), controlPlane, f.url)
	if err != nil {
		return err
	}
	signIn, err := signin.New(ctx, signin.Options{Config: config, Naming: f.naming, SessionDuration: f.sessionDuration, Log: logger})
	if err != nil {
		return err
	}
	// The server must render as the controller does, which takes these from the same ConfigMap.
	params, err := fetchParams(ctx, client.Config, controlPlane)
	if err != nil {
		return err
	}
	if _, err := applyParams(command.Flags(), params); err != nil {
		return err
	}

	// The control plane is never taken from an app's status, which its team can write.
	rendering := inspect.Options{ControlPlane: controlPlane, Fetch: f.inputs.fetch, Render: f.inputs.render, Git: f.inputs.git, OnBehalf: true}
	return ui.ServeShared(ctx, ui.Options{
		Address:      f.address,
		Client:       client,
		ControlPlane: controlPlane,
		Inspect:      func(*v1alpha1.Application) (inspect.Options, error) { return rendering, nil },
		Ready:        func(url string) { logger.Info("Serving the dashboard", "url", url, "version", version()) },
		Log:          logger,
	}, signIn)
}

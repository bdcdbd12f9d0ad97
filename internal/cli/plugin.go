package cli

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/plugin"
)

const (
	pluginServerName = "plugin-server"
	// socketsVariable names the folder that the controller shares with its sidecars.
	socketsVariable = "ARGOCD_PLUGINSOCKFILEPATH"
)

// arguments makes the binary a plugin's server when it is run by the name that sidecars know.
func arguments() []string {
	if filepath.Base(os.Args[0]) == plugin.ServerName {
		return append([]string{pluginServerName}, os.Args[1:]...)
	}
	return os.Args[1:]
}

type pluginServerFlags struct {
	configDir, logLevel, logFormat string
}

func pluginServerCommand() *cobra.Command {
	var f pluginServerFlags
	command := &cobra.Command{
		Use:   pluginServerName,
		Short: "Serve a config management plugin in a sidecar, where this binary is named " + plugin.ServerName,
		Args:  cobra.NoArgs,
		RunE:  f.run,
	}
	flags := command.Flags()
	flags.StringVar(&f.configDir, "config-dir-path", "/home/argocd/cmp-server/config", "the folder of plugin.yaml")
	flags.StringVar(&f.logLevel, "loglevel", "info", "the least that is logged: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "logformat", "text", "the format of log lines: text or json")
	// Sidecars that were written for Argo CD may pass these.
	flags.String("otlp-address", "", "ignored")
	flags.Bool("otlp-insecure", true, "ignored")
	flags.String("otlp-headers", "", "ignored")
	flags.String("otlp-attrs", "", "ignored")

	command.AddCommand(&cobra.Command{
		Use:   "copy DIR",
		Short: "Copy this binary into the folder from which sidecars run it",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return plugin.CopyServer(args[0]) },
	})
	return command
}

func (f *pluginServerFlags) run(command *cobra.Command, _ []string) error {
	// Argo CD's server has a few more names for its levels.
	level := cmp.Or(map[string]string{"trace": "debug", "warning": "warn", "fatal": "error", "panic": "error"}[f.logLevel], f.logLevel)
	handler, err := newLogHandler(level, f.logFormat)
	if err != nil {
		return err
	}
	config, err := plugin.Load(filepath.Join(f.configDir, "plugin.yaml"))
	if err != nil {
		return err
	}
	server := &plugin.Server{
		Config:    config,
		SocketDir: cmp.Or(os.Getenv(socketsVariable), "/home/argocd/cmp-server/plugins"),
		WorkDir:   filepath.Join(cmp.Or(os.Getenv("ARGOCD_CMP_WORKDIR"), os.TempDir()), "_cmp_server"),
		Log:       slog.New(handler),
	}
	return server.Serve(command.Context())
}

func (f *inputFlags) bindLocalPlugins(flags *pflag.FlagSet) {
	flags.Var(&localPlugins{options: &f.render.Plugins}, "plugin", "run the plugin of this plugin.yaml on this machine, as you; may be repeated")
}

// localPlugins is a flag that adds a plugin each time it is given.
type localPlugins struct {
	options *manifests.PluginOptions
	set     plugin.Set
}

func (*localPlugins) Type() string   { return "FILE" }
func (*localPlugins) String() string { return "" }

func (p *localPlugins) Set(file string) error {
	p.options.Provider = &p.set
	return p.set.Add(file)
}

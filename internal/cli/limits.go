package cli

import (
	"errors"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// inputFlags are the same for the controller and for previews, so that both give the same result.
type inputFlags struct {
	namespace    string
	fetch        source.Limits
	render       manifests.Limits
	allowedAPIs  []string
	strictTokens bool
	git          generators.GitOptions
}

func (f *inputFlags) bindInputs(flags *pflag.FlagSet) {
	flags.StringVar(&f.namespace, "namespace", defaultControlPlane, "the control plane's namespace")
	flags.BoolVar(&f.strictTokens, "token-ref-strict-mode", false, "let a tokenRef name only a Secret with the secret-type scm-creds")
	flags.StringSliceVar(&f.allowedAPIs, "allowed-scm-providers", nil,
		"the only api addresses that tenants' generators may name; if set, everyone's")
	f.bindLimits(flags)
}

func (f *inputFlags) bindLimits(flags *pflag.FlagSet) {
	f.fetch = source.DefaultLimits()
	f.render = manifests.DefaultLimits()
	flags.BoolVar(&f.git.HiddenDirectories, "include-hidden-directories", false,
		"let git directory generators match folders that start with a dot")
	flags.BoolVar(&f.git.DoublestarFiles, "enable-new-git-file-globbing", false,
		"make * stop at a slash, and ** span folders, in git file generators")
	flags.DurationVar(&f.fetch.FetchTime, "fetch-timeout", f.fetch.FetchTime, "time limit of one fetch")
	flags.DurationVar(&f.render.Time, "render-timeout", f.render.Time, "time limit of one render")
	flags.DurationVar(&f.render.Plugins.Time, "plugin-timeout", f.render.Plugins.Time, "time limit of one run of a plugin")
	flags.BoolVar(&f.render.Plugins.SendListedPaths, "plugin-use-manifest-generate-paths", false,
		"give a plugin only the paths of an app's manifest-generate-paths, and not the whole repository")
	flags.Var(size{bytes: &f.render.MemoryBytes, least: 256 << 20}, "render-memory", "memory limit of one render")
	flags.Var(size{bytes: &f.fetch.FileBytes, least: 1}, "max-file-size", "size limit of one file")
	flags.Var(size{bytes: &f.fetch.PackBytes, least: 1}, "max-fetch-size", "size limit of one git download")
	flags.Var(size{bytes: &f.fetch.ArchiveBytes, least: 1}, "max-archive-size",
		"size limit of one chart, artifact or index, packed or unpacked")
	flags.Var(size{bytes: &f.render.DirectoryBytes, least: 0}, "max-combined-directory-manifests-size",
		"size limit of one directory source's manifests; 0 for none")
}

// size is a flag that takes a quantity, such as 512Mi.
type size struct {
	bytes *int64
	least int64
}

func (size) Type() string { return "size" }

func (s size) String() string { return formatSize(*s.bytes) }

func (s size) Set(text string) error {
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Value() < s.least {
		return errors.New("give a size such as 512Mi, of at least " + formatSize(s.least))
	}
	*s.bytes = quantity.Value()
	return nil
}

func formatSize(bytes int64) string {
	if bytes%1024 == 0 {
		return resource.NewQuantity(bytes, resource.BinarySI).String()
	}
	return resource.NewQuantity(bytes, resource.DecimalSI).String()
}

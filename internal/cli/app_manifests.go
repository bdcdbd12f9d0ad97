package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

type appManifestsFlags struct {
	renderFlags
	destinationFlags
	format, source, revision string
}

func (a *appCommands) manifestsCommand() *cobra.Command {
	var f appManifestsFlags
	command := &cobra.Command{
		Use:   "manifests NAME",
		Short: "Print an app's objects as its sources or its cluster have them, with Secret values masked",
		Args:  cobra.ExactArgs(1),
		RunE:  func(command *cobra.Command, args []string) error { return a.printManifests(command, args[0], &f) },
	}
	flags := command.Flags()
	f.bindRendering(flags)
	f.bindDestination(flags)
	flags.StringVarP(&f.format, "output", "o", "yaml", "yaml for a stream of documents, or json for one List")
	flags.StringVar(&f.source, "source", "git", "git for what the app renders to, or live for what its cluster has")
	flags.StringVar(&f.revision, "revision", "", "render this revision instead")
	return command
}

func (f *appManifestsFlags) validate() error {
	switch {
	case f.source != "git" && f.source != "live":
		return fmt.Errorf("--source is %q: use git or live", f.source)
	case f.source == "live" && f.revision != "":
		return errors.New("live objects have no revision: leave out --revision, or --source live")
	case f.source == "git" && f.destinationContext != "":
		return errors.New("--destination-context is only for --source live")
	}
	return checkFormat(f.format, "yaml", "json")
}

func (a *appCommands) printManifests(command *cobra.Command, name string, f *appManifestsFlags) error {
	if err := f.validate(); err != nil {
		return err
	}
	app, err := a.client.App(command.Context(), a.parseName(name))
	if err != nil {
		return err
	}
	read := a.renderedManifests
	if f.source == "live" {
		read = a.liveManifests
	}
	// Some live objects may be readable although others are not.
	objects, readErr := read(command, app, f)
	if readErr != nil && len(objects) == 0 {
		return readErr
	}

	if f.format == "json" {
		return errors.Join(printData(command, f.format, listOf(objects)), readErr)
	}
	for _, object := range objects {
		if err := printData(command, f.format, object); err != nil {
			return err
		}
	}
	return readErr
}

func (a *appCommands) renderedManifests(command *cobra.Command, app *v1alpha1.Application, f *appManifestsFlags) ([]map[string]any, error) {
	app, err := atRevision(command, app, f.revision)
	if err != nil {
		return nil, err
	}
	options, err := f.inspectOptions(controlPlaneOf(app))
	if err != nil {
		return nil, err
	}
	objects, warnings, err := inspect.Manifests(command.Context(), a.client, app, options)
	printWarnings(command, warnings)
	return objects, err
}

func (a *appCommands) liveManifests(command *cobra.Command, app *v1alpha1.Application, f *appManifestsFlags) ([]map[string]any, error) {
	destination, err := a.connectToDestination(command, app, f.destinationFlags)
	if err != nil {
		return nil, err
	}
	options, err := f.inspectOptions(controlPlaneOf(app))
	if err != nil {
		return nil, err
	}
	decrypted, err := inspect.FindDecrypted(command.Context(), a.client, app, options)
	if err != nil {
		printWarnings(command, []string{"all values are masked, since the app does not render and some may be from encrypted files: " + err.Error()})
	}
	return destination.Manifests(command.Context(), app, decrypted)
}

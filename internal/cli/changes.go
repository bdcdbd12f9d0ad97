package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotilla-cd/flotilla/internal/change"
)

// changeFlags are those of the commands that show changes.
type changeFlags struct {
	output   string
	exitCode bool
}

func (f *changeFlags) bindChanges(flags *pflag.FlagSet) {
	flags.StringVarP(&f.output, "output", "o", "text", "text, markdown for a pull request, or json")
	flags.BoolVar(&f.exitCode, exitCodeFlag, false, "exit with 1 if there are differences, and 2 on an error")
}

func (f *changeFlags) validate() error { return checkFormat(f.output, "text", "markdown", "json") }

// showFailure returns an error that left nothing to compare. A pull request's comment says so too, after the failures that led to it.
func (f *changeFlags) showFailure(command *cobra.Command, earlier []error, err error) error {
	if f.output == "markdown" {
		fmt.Fprint(command.OutOrStdout(), change.Markdown(nil, append(earlier, err)))
	}
	return err
}

// show prints the changes and the failures. Its result sets the exit code.
func (f *changeFlags) show(command *cobra.Command, items []change.Item, failures []error) error {
	var err error
	switch f.output {
	case "json":
		err = printData(command, f.output, emptyIfNil(items))
	case "markdown":
		_, err = fmt.Fprint(command.OutOrStdout(), change.Markdown(items, failures))
	default:
		_, err = fmt.Fprint(command.OutOrStdout(), change.Text(items, usesColour()))
	}
	for _, failure := range failures {
		command.PrintErrln("error:", failure)
	}

	switch {
	case err != nil:
		return err
	case len(failures) > 0:
		return incompleteOutput(len(failures))
	case f.exitCode && len(items) > 0:
		return errDifferences
	}
	return nil
}

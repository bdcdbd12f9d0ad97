package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/signin"
	"github.com/flotilla-cd/flotilla/internal/takeover"
)

// printTranslatedRBAC puts its notes in comments, so that they stay with the file.
func (f *checkFlags) printTranslatedRBAC(command *cobra.Command) error {
	names := takeover.SignIn{Prefix: f.signInPrefix, Everyone: f.signInPrefix + signin.Everyone}
	translation, err := inspect.TranslateRBAC(command.Context(), f.cluster.client, f.cluster.namespace, names)
	if err != nil {
		return err
	}
	out := command.OutOrStdout()
	if len(translation.Objects) == 0 {
		fmt.Fprintf(out, "# Nothing in namespace %s grants a right that can be carried over.\n", f.cluster.namespace)
	}
	fmt.Fprintln(out, "# Apply this file, if it has objects. Then revoke what only earlier runs granted:")
	fmt.Fprintf(out, "#   kubectl delete rolebindings,roles --all-namespaces -l '%s'\n", translation.StaleSelector)
	if len(translation.Notes) > 0 {
		fmt.Fprintln(out, "# Not carried over, or changed:")
	}
	for _, note := range translation.Notes {
		fmt.Fprintln(out, "# -", change.Printable(note))
	}
	for _, object := range translation.Objects {
		err := printData(command, "yaml", object)
		if err != nil {
			return err
		}
	}
	return nil
}

package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

type approveFlags struct {
	clusterFlags
	yes    bool
	digest string
}

func approveCommand() *cobra.Command {
	var f approveFlags
	command := &cobra.Command{
		Use:               "approve [KIND/]NAME",
		Short:             "Show the held deletion of a set, a source or an app-of-apps, and release it",
		Example:           "  flotilla approve appset/fleet\n  flotilla approve appset/fleet --digest 6f1c0a9e4b7d2c35",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: f.completeNodeNames,
		PreRunE:           f.connect,
		RunE:              f.run,
	}
	flags := command.Flags()
	f.bindNamespace(flags)
	flags.BoolVarP(&f.yes, "yes", "y", false, "approve whatever is held now, without asking")
	flags.StringVar(&f.digest, "digest", "", "approve without asking, but only the hold that has this digest")
	return command
}

func (f *approveFlags) run(command *cobra.Command, args []string) error {
	ctx := command.Context()
	holder, err := f.findHolder(command, args[0])
	if err != nil {
		return err
	}
	name := holder.NamespacedName()
	hold, err := f.client.Hold(ctx, holder.Kind, name)
	if err != nil {
		return err
	}
	if err := printHold(command, holder, hold); err != nil {
		return err
	}

	digest := hold.Digest
	switch {
	case command.Flags().Changed("digest"):
		// An empty value counts too, so that a script's unset variable approves nothing.
		digest = f.digest
	case !f.yes:
		if err := confirm(command, "Delete them?", "--yes, or --digest "+change.Printable(hold.Digest)); err != nil {
			return err
		}
	}

	if err := f.client.Approve(ctx, holder.Kind, name, digest); err != nil {
		return err
	}
	return announce(command, name, "approved")
}

// findHolder picks, among the objects of a name, the one that waits for an approval.
func (f *approveFlags) findHolder(command *cobra.Command, text string) (operate.Node, error) {
	nodes, err := f.findNodes(command, text)
	if err != nil {
		return operate.Node{}, err
	}
	var holders []operate.Node
	for _, node := range nodes {
		if node.Digest != "" {
			holders = append(holders, node)
		}
	}
	if len(holders) == 1 {
		return holders[0], nil
	}
	if len(holders) > 1 {
		kind := strings.ToLower(holders[0].Kind)
		return operate.Node{}, fmt.Errorf("more than one object of that name holds a deletion: write it as %s/%s", kind, text)
	}

	for _, node := range nodes {
		if node.Held != "" {
			return operate.Node{}, fmt.Errorf("%s holds no deletion that an approval releases: %s", text, change.Printable(node.Held))
		}
	}
	return operate.Node{}, fmt.Errorf("%s holds no deletion, so there is nothing to approve", text)
}

func printHold(command *cobra.Command, holder operate.Node, hold *guard.HeldDeletion) error {
	out := newTable(command)
	out.row(fmt.Sprintf("%s %s holds a deletion, because %s.", holder.Kind, holder.NamespacedName(), hold.Cause))
	out.row()
	out.row("KIND", "NAME", "REASON")
	for _, item := range hold.Items {
		out.row(item.Kind, item.Namespace+"/"+item.Name, item.Reason)
	}
	out.row()
	if unlisted := hold.Count - len(hold.Items); unlisted > 0 {
		const why = "another installation serves them, or the list is too long to store"
		out.row(fmt.Sprintf("%d more would go that are not listed: %s.", unlisted, why))
	}
	out.row(fmt.Sprintf("%d in all. Digest: %s", hold.Count, hold.Digest))
	return out.Flush()
}

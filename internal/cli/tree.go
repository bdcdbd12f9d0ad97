package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/flotilla-cd/flotilla/internal/operate"
)

// treeInterval lets a rollout's many changes share one printing.
const treeInterval = time.Second

type treeFlags struct {
	clusterFlags
	format string
	watch  bool
	// roots are the IDs of the nodes that were named. With none, every node that has no parent is a root.
	roots []string
	// warned holds the refusals that have been printed.
	warned []string
}

func treeCommand() *cobra.Command {
	var f treeFlags
	command := &cobra.Command{
		Use:               "tree [[KIND/]NAME]",
		Short:             "Show sources, sets and apps, each beneath what made it",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: f.completeNodeNames,
		PreRunE:           f.connect,
		RunE:              f.run,
	}
	f.bindNamespace(command.Flags())
	f.bindSelection(command.Flags())
	command.Flags().StringVarP(&f.format, "output", "o", "table", "table, yaml or json")
	command.Flags().BoolVarP(&f.watch, "watch", "w", false, "print it again after each change")
	return command
}

func (f *treeFlags) run(command *cobra.Command, args []string) error {
	if err := checkFormat(f.format, "table", "yaml", "json"); err != nil {
		return err
	}
	if len(args) > 0 {
		nodes, err := f.findNodes(command, args[0])
		if err != nil {
			return err
		}
		for _, node := range nodes {
			f.roots = append(f.roots, node.ID)
		}
		f.namespace = nodes[0].Namespace
	}

	hierarchy, err := f.client.Hierarchy(command.Context(), f.selection())
	if err != nil {
		return err
	}
	f.warnOfRefusals(command, hierarchy)
	if err := f.print(command, hierarchy.Nodes()); err != nil {
		return err
	}
	if !f.watch {
		return nil
	}
	return f.printChanges(command, hierarchy)
}

func (f *treeFlags) printChanges(command *cobra.Command, hierarchy *operate.Hierarchy) error {
	printed := hierarchy.Nodes()
	group, ctx := errgroup.WithContext(command.Context())
	group.Go(func() error { return f.client.Track(ctx, f.selection(), hierarchy) })
	for {
		select {
		case <-ctx.Done():
			return unlessInterrupted(command.Context(), group.Wait())
		case <-time.After(treeInterval):
		}
		f.warnOfRefusals(command, hierarchy)
		nodes := hierarchy.Nodes()
		if slices.Equal(nodes, printed) {
			continue
		}
		if err := f.print(command, nodes); err != nil {
			return err
		}
		printed = nodes
	}
}

func (f *treeFlags) warnOfRefusals(command *cobra.Command, hierarchy *operate.Hierarchy) {
	for _, refusal := range hierarchy.Refusals("") {
		if !slices.Contains(f.warned, refusal.Error()) {
			f.warned = append(f.warned, refusal.Error())
			command.PrintErrln("warning: the tree is incomplete:", refusal)
		}
	}
}

func (f *treeFlags) print(command *cobra.Command, nodes []operate.Node) error {
	rows := f.layOut(nodes)
	if isData(f.format) {
		inOrder := []operate.Node{}
		for _, row := range rows {
			inOrder = append(inOrder, row.node)
		}
		return printData(command, f.format, inOrder)
	}

	out := newTable(command)
	out.row("NAME", "KIND", "SYNC", "HEALTH", "REASON")
	for _, row := range rows {
		node := row.node
		name := node.Name
		if f.allNamespaces {
			name = node.NamespacedName().String()
		}
		out.row(row.branch+name, node.Kind, string(node.Sync), string(node.Health), node.Reason)
	}
	return out.Flush()
}

// treeRow is a node, and the lines that are drawn to its left.
type treeRow struct {
	node   operate.Node
	branch string
}

// layOut lists the roots, each followed by all that is beneath it.
func (f *treeFlags) layOut(nodes []operate.Node) []treeRow {
	var roots []operate.Node
	childrenOf := map[string][]operate.Node{}
	for _, node := range nodes {
		switch {
		case slices.Contains(f.roots, node.ID):
			node.Parent = ""
			roots = append(roots, node)
		case node.Parent != "":
			childrenOf[node.Parent] = append(childrenOf[node.Parent], node)
		case len(f.roots) == 0:
			roots = append(roots, node)
		}
	}

	var rows []treeRow
	var visit func(node operate.Node, branch, indent string)
	visit = func(node operate.Node, branch, indent string) {
		rows = append(rows, treeRow{node: node, branch: branch})
		children := childrenOf[node.ID]
		for i, child := range children {
			if i == len(children)-1 {
				visit(child, indent+"└─ ", indent+"   ")
			} else {
				visit(child, indent+"├─ ", indent+"│  ")
			}
		}
	}
	for _, root := range roots {
		visit(root, "", "")
	}
	return rows
}

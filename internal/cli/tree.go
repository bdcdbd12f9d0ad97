package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/flotilla-cd/flotilla/internal/operate"
)

var kindNames = map[string]string{
	"app": "Application", "application": "Application", "appset": "ApplicationSet", "applicationset": "ApplicationSet", "appssource": "AppsSource",
}

// find takes NAME or NAMESPACE/NAME, either of which may follow KIND/.
func (f *clusterFlags) find(command *cobra.Command, text string) ([]operate.Node, error) {
	prefix, rest, qualified := strings.Cut(text, "/")
	kind := kindNames[strings.ToLower(prefix)]
	if !qualified || kind == "" {
		kind, rest = "", text
	}
	name := f.name(rest)
	hierarchy, err := f.client.Hierarchy(command.Context(), operate.Selection{Namespace: name.Namespace, Name: name.Name})
	if err != nil {
		return nil, err
	}
	nodes := slices.DeleteFunc(slices.Clone(hierarchy.Nodes()), func(n operate.Node) bool { return kind != "" && n.Kind != kind })
	if len(nodes) == 0 {
		return nil, fmt.Errorf("there is no %s %s: see flotilla tree -A", cmp.Or(kind, "Application, ApplicationSet or AppsSource"), name)
	}
	return nodes, nil
}

type treeFlags struct {
	clusterFlags
	format string
	watch  bool
	// roots are IDs. With none, every node that has no parent is one.
	roots []string
}

func treeCommand() *cobra.Command {
	var f treeFlags
	command := &cobra.Command{
		Use: "tree [[KIND/]NAME]", Short: "Show sources, sets and apps, each beneath what made it", Args: cobra.MaximumNArgs(1),
		PreRunE: f.connect, ValidArgsFunction: f.completeNames(true), RunE: f.run,
	}
	f.bindNamespace(command.Flags())
	f.bindSelection(command.Flags())
	command.Flags().StringVarP(&f.format, "output", "o", "table", "table, yaml or json")
	command.Flags().BoolVarP(&f.watch, "watch", "w", false, "print it again after each change")
	return command
}

func (f *treeFlags) run(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		nodes, err := f.find(command, args[0])
		if err != nil {
			return err
		}
		for _, node := range nodes {
			f.roots, f.namespace = append(f.roots, node.ID), node.Namespace
		}
	}
	hierarchy, err := f.client.Hierarchy(command.Context(), f.selection())
	if err = cmp.Or(oneOf(f.format, "table", "yaml", "json"), err); err != nil {
		return err
	}
	shown := hierarchy.Nodes()
	if err := f.print(command, shown); err != nil || !f.watch {
		return err
	}
	group, ctx := errgroup.WithContext(command.Context())
	group.Go(func() error { return f.client.Track(ctx, f.selection(), hierarchy) })
	for ; ctx.Err() == nil && err == nil; time.Sleep(time.Second) {
		if nodes := hierarchy.Nodes(); !slices.Equal(nodes, shown) {
			shown, err = nodes, f.print(command, nodes)
		}
	}
	if err != nil {
		return err
	}
	return unlessInterrupted(command.Context(), group.Wait())
}

func (f *treeFlags) print(command *cobra.Command, nodes []operate.Node) error {
	below := map[string][]operate.Node{}
	for _, node := range nodes {
		if slices.Contains(f.roots, node.ID) {
			node.Parent = ""
		} else if node.Parent == "" && len(f.roots) > 0 {
			continue
		}
		below[node.Parent] = append(below[node.Parent], node)
	}
	out, visited := newTable(command), []operate.Node{}
	out.row("NAME", "KIND", "SYNC", "HEALTH", "REASON")
	var visit func(node operate.Node, branch, indent string)
	visit = func(node operate.Node, branch, indent string) {
		name := node.Name
		if visited = append(visited, node); f.allNamespaces {
			name = node.Namespace + "/" + name
		}
		if !isData(f.format) {
			out.row(branch+name, node.Kind, string(node.Sync), string(node.Health), node.Reason)
		}
		for i, child := range below[node.ID] {
			if i == len(below[node.ID])-1 {
				visit(child, indent+"└─ ", indent+"   ")
			} else {
				visit(child, indent+"├─ ", indent+"│  ")
			}
		}
	}
	for _, root := range below[""] {
		visit(root, "", "")
	}
	if isData(f.format) {
		return printData(command, f.format, visited)
	}
	return out.Flush()
}

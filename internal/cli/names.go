package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

var kindsByPrefix = map[string]string{
	"app":            v1alpha1.KindApplication,
	"application":    v1alpha1.KindApplication,
	"appset":         v1alpha1.KindApplicationSet,
	"applicationset": v1alpha1.KindApplicationSet,
	"appssource":     flotilla.KindAppsSource,
}

// parseName takes NAME or NAMESPACE/NAME.
func (f *clusterFlags) parseName(text string) types.NamespacedName {
	namespace, name, hasNamespace := strings.Cut(text, "/")
	if !hasNamespace {
		return types.NamespacedName{Namespace: f.namespace, Name: text}
	}
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// cutKind splits off a leading KIND/. The kind is empty if there is none.
func cutKind(text string) (kind, rest string) {
	prefix, rest, hasPrefix := strings.Cut(text, "/")
	kind = kindsByPrefix[strings.ToLower(prefix)]
	if !hasPrefix || kind == "" {
		return "", text
	}
	return kind, rest
}

// findNodes takes NAME or NAMESPACE/NAME, either of which may follow KIND/. It fails if nothing has that name.
func (f *clusterFlags) findNodes(command *cobra.Command, text string) ([]operate.Node, error) {
	kind, rest := cutKind(text)
	name := f.parseName(rest)
	hierarchy, err := f.client.Hierarchy(command.Context(), operate.Selection{Namespace: name.Namespace, Name: name.Name})
	if err != nil {
		return nil, err
	}

	var nodes []operate.Node
	for _, node := range hierarchy.Nodes() {
		if kind == "" || node.Kind == kind {
			nodes = append(nodes, node)
		}
	}
	if refusals := hierarchy.Refusals(kind); len(nodes) == 0 && len(refusals) > 0 {
		return nil, fmt.Errorf("cannot look for %s: %w", text, errors.Join(refusals...))
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("there is no %s %s: see flotilla tree -A", cmp.Or(kind, "Application, ApplicationSet or AppsSource"), name)
	}
	return nodes, nil
}

func (f *clusterFlags) checkNamesOrSelector(args []string) error {
	hasNames := len(args) > 0
	hasSelector := f.selector != "" || len(f.projects) > 0
	if hasNames == hasSelector {
		return errors.New("give either the names of apps, or --selector or --project")
	}
	return nil
}

// selectApps returns the names that were given, or else those that the selector matches.
func (f *clusterFlags) selectApps(command *cobra.Command, args []string) ([]types.NamespacedName, error) {
	if err := f.checkNamesOrSelector(args); err != nil {
		return nil, err
	}

	var names []types.NamespacedName
	if len(args) > 0 {
		for _, arg := range args {
			names = append(names, f.parseName(arg))
		}
		return names, nil
	}

	apps, err := f.listApps(command)
	if err != nil {
		return nil, err
	}
	if len(apps) == 0 {
		return nil, errors.New("no Application matches: see flotilla app list -A")
	}
	for _, app := range apps {
		names = append(names, types.NamespacedName{Namespace: app.Namespace, Name: app.Name})
	}
	return names, nil
}

func (f *clusterFlags) completeAppNames(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return f.complete(command, v1alpha1.KindApplication, typed)
}

// completeNodeNames offers sets and sources too.
func (f *clusterFlags) completeNodeNames(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return f.complete(command, "", typed)
}

// complete offers the names of one kind, or with none, of all.
func (f *clusterFlags) complete(command *cobra.Command, kind, typed string) ([]string, cobra.ShellCompDirective) {
	if err := f.connect(command, nil); err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	prefix := f.parseName(typed)
	hierarchy, err := f.client.Hierarchy(command.Context(), operate.Selection{Namespace: prefix.Namespace})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}

	var names []string
	for _, node := range hierarchy.Nodes() {
		rest, matches := strings.CutPrefix(node.Name, prefix.Name)
		if matches && (kind == "" || node.Kind == kind) {
			names = append(names, typed+rest)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/takeover"
)

type checkFlags struct {
	cluster               clusterFlags
	rendering             renderFlags
	applicationNamespaces []string
	healthChecks          string
	accepted              []string
	printRBAC             bool
	signInPrefix          string
}

func checkCommand() *cobra.Command {
	var f checkFlags
	command := &cobra.Command{
		Use:     "check",
		Short:   "Report what a cluster that runs Argo CD would lose by moving to Flotilla, and the first writes",
		Args:    cobra.NoArgs,
		PreRunE: f.cluster.connect,
		RunE:    f.run,
	}
	flags := command.Flags()
	f.cluster.bindConnection(flags)
	f.rendering.bindRendering(flags)
	flags.StringVarP(&f.cluster.namespace, "namespace", "n", defaultControlPlane, "Argo CD's namespace")
	flags.StringSliceVar(&f.applicationNamespaces, "application-namespaces", nil, "the other namespaces that the controller will serve")
	flags.StringVar(&f.healthChecks, "health-checks", "", "the folder of Lua health checks that the controller will have")
	flags.StringSliceVar(&f.accepted, "accept", nil, "topics whose losses do not fail the check: "+topicNames())
	flags.BoolVar(&f.printRBAC, "print-rbac", false, "only print Roles and bindings for argocd-rbac-cm and the projects' roles")
	bindSignInPrefix(flags, &f.signInPrefix)
	return command
}

func topicNames() string {
	names := make([]string, len(takeover.Topics))
	for i, topic := range takeover.Topics {
		names[i] = string(topic)
	}
	return strings.Join(names, ", ")
}

func (f *checkFlags) run(command *cobra.Command, _ []string) error {
	if f.printRBAC {
		return f.printTranslatedRBAC(command)
	}
	for _, name := range f.accepted {
		if !slices.Contains(takeover.Topics, takeover.Topic(name)) {
			return fmt.Errorf("--accept has %q: use any of %s", name, topicNames())
		}
	}
	params, err := fetchParams(command.Context(), f.cluster.client.Config, f.cluster.namespace)
	if err != nil {
		return err
	}
	if _, err := applyParams(command.Flags(), params); err != nil {
		return err
	}
	options, err := f.rendering.inspectOptions(f.cluster.namespace)
	if err != nil {
		return err
	}
	options.HealthScripts, err = loadHealthChecks(f.healthChecks)
	if err != nil {
		return err
	}
	report, err := inspect.Check(command.Context(), f.cluster.client, f.applicationNamespaces, options)
	if err != nil {
		return err
	}
	f.printReport(command.OutOrStdout(), report)
	if len(report.Blocked) > 0 {
		return fmt.Errorf("some apps or sets would be blocked (problems: %d)", len(report.Blocked))
	}
	isRefused := func(finding takeover.Finding) bool { return finding.IsLost() && !f.accepts(finding) }
	if slices.ContainsFunc(report.Findings, isRefused) {
		return errors.New("something would be lost or change: follow its remedy, or name its topic with --accept")
	}
	return nil
}

func (f *checkFlags) accepts(finding takeover.Finding) bool {
	return slices.Contains(f.accepted, string(finding.Topic))
}

func (f *checkFlags) printReport(out io.Writer, report *inspect.Report) {
	var blocked, lost, kept []string
	for _, err := range report.Blocked {
		blocked = append(blocked, change.Printable(err.Error()))
	}
	for _, finding := range report.Findings {
		line := fmt.Sprintf("%s: %s", finding.Topic, change.Printable(finding.What))
		switch {
		case !finding.IsLost():
			kept = append(kept, line)
		case f.accepts(finding):
			lost = append(lost, line+" (accepted)")
		default:
			lost = append(lost, line+"\n    Remedy: "+change.Printable(finding.Remedy))
		}
	}

	fmt.Fprintf(out, "Applications: %d. ApplicationSets: %d. Nothing was written.\n", report.Apps, report.Sets)
	printSection(out, "Not supported, or failing", blocked)
	printSection(out, "Would be lost, or change", lost)
	printSection(out, "Carried over", kept)
	printSection(out, "Ignored", report.Ignored)
	fmt.Fprint(out, "\nFirst writes:\n", change.Text(report.Writes, usesColour()))
}

func printSection(out io.Writer, title string, lines []string) {
	fmt.Fprintf(out, "\n%s: %d\n", title, len(lines))
	for _, line := range lines {
		fmt.Fprintln(out, " ", line)
	}
}

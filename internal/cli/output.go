package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/change"
)

func checkFormat(format string, known ...string) error {
	if !slices.Contains(known, format) {
		return fmt.Errorf("--output is %q: use %s", format, strings.Join(known, " or "))
	}
	return nil
}

// table aligns its cells when it is flushed.
type table struct{ *tabwriter.Writer }

func newTable(command *cobra.Command) table {
	return table{tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)}
}

func (t table) row(cells ...string) {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		cells[i] = change.Printable(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// list has the shape of a List that kubectl prints.
type list[T any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Items      []T    `json:"items"`
}

func listOf[T any](items []T) list[T] {
	return list[T]{APIVersion: "v1", Kind: "List", Items: emptyIfNil(items)}
}

// emptyIfNil makes a slice encode as [], and never as null.
func emptyIfNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func isData(format string) bool { return format == "yaml" || format == "json" }

func printData(command *cobra.Command, format string, value any) error {
	if format == "json" {
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "---\n%s", text)
	return err
}

func printWarnings[T any](command *cobra.Command, warnings []T) {
	for _, warning := range warnings {
		command.PrintErrln("warning:", warning)
	}
}

func incompleteOutput(problems int) error {
	return fmt.Errorf("the output is incomplete (problems: %d)", problems)
}

func usesColour() bool { return os.Getenv("NO_COLOR") == "" && isTerminal(os.Stdout) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

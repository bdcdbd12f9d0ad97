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

func oneOf(format string, known ...string) error {
	if !slices.Contains(known, format) {
		return fmt.Errorf("--output is %q: use %s", format, strings.Join(known, " or "))
	}
	return nil
}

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

type list[T any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Items      []T    `json:"items"`
}

func listOf[T any](items []T) list[T] { return list[T]{"v1", "List", append([]T{}, items...)} }

func isData(format string) bool { return format == "yaml" || format == "json" }

func printData(command *cobra.Command, format string, value any) error {
	if format == "json" {
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(command.OutOrStdout(), "---\n%s", text)
	}
	return err
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

package harness

import (
	"encoding/json"
	"os/exec"
	"strings"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// Promtool runs the real program, and fails the test if that fails.
func Promtool(t scope.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Fatalf("promtool is not on PATH: run this through make, which installs it")
	}
	output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// BoardQueries lists the queries of the Grafana board, with Grafana's variables filled in.
func BoardQueries(t scope.T) []string {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text := scope.ReadFile(t, scope.Root(t), "config", "monitoring", "dashboard.json")
	scope.Check(t, json.Unmarshal([]byte(text), &board))
	var queries []string
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	return queries
}

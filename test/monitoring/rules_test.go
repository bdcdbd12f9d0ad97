// Package monitoring_test checks the alert rules with Prometheus's own promtool.
package monitoring_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestAlertsFireOnlyWhenTheyShould(t *testing.T) {
	rules := filepath.Join(scope.Root(t), "config", "monitoring", "alerts.yaml")
	cases := filepath.Join("testdata", "alerts.yaml")
	harness.Promtool(t, "check", "rules", "--lint-fatal", rules)
	harness.Promtool(t, "test", "rules", cases)

	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(scope.ReadFile(t, rules), -1)
	require.NotEmpty(t, alerts)
	tested := scope.ReadFile(t, cases)
	manual := scope.ReadFile(t, scope.Root(t), "docs", "monitoring.md")
	for _, alert := range alerts {
		name := alert[1]
		assert.Contains(t, tested, "alertname: "+name+", exp_alerts: []", "a case in which it is quiet")
		assert.Contains(t, tested, "alertname: "+name+"\n", "a case in which it fires")
		assert.Contains(t, manual, "`"+name+"`")
	}
}

package health

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func runScript(t *testing.T, source string) (Status, error) {
	checker := NewChecker(map[string]settings.HealthScript{"example.com/Widget": {Source: source, UseOpenLibs: true}}, nil)
	assessment, err := checker.Check(t.Context(), object(t, "example.com/v1 Widget", ""), nil)
	return assessment.Health, err
}

func TestARunawayScriptFailsAlone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux enforces the memory limit")
	}
	const megabyte = `local s = string.rep("x", 1e6) `
	for name, source := range map[string]string{
		"doubling":       `local s = "x" while true do s = s .. s end`,
		"within a pcall": `local s = "x" while true do pcall(function() s = s .. s end) end`,
		"string.rep":     `local t = {} while true do t[#t + 1] = string.rep("x", 1e6) end`,
		"gsub":           megabyte + `return string.gsub(s, "x", s)`,
		"table growth":   `local t = {} while true do t = {t, {}, {}, {}} end`,
		"table.concat":   megabyte + `local t = {} for i = 1, 1e4 do t[i] = s end return table.concat(t)`,
		"backtracking":   `return string.find(string.rep("a", 200), string.rep("a*", 30) .. "b")`,
	} {
		t.Run(name, func(t *testing.T) {
			status, err := runScript(t, source)
			require.ErrorContains(t, err, "than the limit")
			require.NotErrorIs(t, err, ErrWorkerLost)
			assert.Equal(t, v1alpha1.HealthUnknown, status.Status)

			status, err = runScript(t, `return {status = "Healthy"}`)
			require.NoError(t, err)
			assert.Equal(t, healthy, status)
		})
	}
}

func TestAScriptsErrorIsCutShort(t *testing.T) {
	status, err := runScript(t, `error(string.rep("x", 1e6))`)
	require.Error(t, err)
	assert.Less(t, len(status.Message), 2*maxMessage)
}

func TestAKilledWorkerIsNotTheScriptsFault(t *testing.T) {
	worker, err := startProcess()
	require.NoError(t, err)
	worker.kill()

	_, err = worker.run(checkRequest{Source: "return nil", Object: []byte("{}")})
	assert.ErrorIs(t, err, ErrWorkerLost)
}

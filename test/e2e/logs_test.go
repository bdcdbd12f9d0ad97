package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

// logLine has the keys that docs/operating.md promises.
type logLine struct{ Msg, App, Parent, Object, Commit, Cause, To string }

// awaitLog waits for a line that has all the fields that are set. Its cause need only contain the one given.
func (w *world) awaitLog(want logLine) {
	w.Helper()
	want.App = w.expand(want.App)
	want.Parent = w.expand(want.Parent)
	want.Object = w.expand(want.Object)
	w.await(func() error {
		for text := range strings.Lines(w.controller.Log()) {
			var line logLine
			if strings.HasSuffix(text, "\n") {
				require.NoError(w, json.Unmarshal([]byte(text), &line), text)
			}
			if strings.Contains(line.Cause, want.Cause) {
				line.Cause = want.Cause
			}
			if line == want {
				return nil
			}
		}
		return fmt.Errorf("no line is %+v", want)
	})
}

func TestLogAndEventsSayWhatWasDone(t *testing.T) {
	w := newWorld(t, "--log-format=json")
	const app, set = "$PLANE/a", "$PLANE/fleet"
	first := w.commit(files{"apps/a/web.yaml": deployment("web"), "apps/a/old.yaml": configMap("old", "1"), "apps/b/c.yaml": configMap("b", "1")})
	w.plane.apply(folderSet("metadata: {annotations: {flotilla.dev/max-deletions: '0'}}"))
	w.awaitLog(logLine{Msg: "Created", Parent: set, Object: "Application $PLANE/a", Commit: first, Cause: "generated"})
	w.awaitLog(logLine{Msg: "Sync started", App: app, Commit: first, Cause: "never been synced"})
	w.awaitLog(logLine{Msg: "Applied", App: app, Object: "Deployment $NS/web", Commit: first, Cause: "missing"})
	w.awaitLog(logLine{Msg: "Sync ended", App: app, Commit: first, Cause: "successfully"})

	second := w.push(files{"apps/a/old.yaml": removed, "apps/b": removed})
	w.awaitLog(logLine{Msg: "Deleted", App: app, Object: "ConfigMap $NS/old", Commit: second, Cause: "left git"})
	w.plane.awaitEvent("a", "Deleted ConfigMap $NS/old")
	w.awaitLog(logLine{Msg: "Deletion held", Parent: set, Commit: second, Cause: "max-deletions"})
	w.plane.edit("applicationsets/fleet", approve(w.awaitHold("applicationsets/fleet", 1)))
	w.awaitLog(logLine{Msg: "Deleted", Parent: set, Object: "Application $PLANE/b", Commit: second, Cause: "no longer generated"})
	w.plane.awaitEvent("fleet", "Deleted Application $PLANE/b")
	w.plane.awaitEvent("b", "Deleted ConfigMap $NS/b")

	w.setStatus("deployments/web", `{observedGeneration: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`)
	w.awaitLog(logLine{Msg: "Health changed", App: app, Commit: second, Cause: "web", To: string(v1alpha1.HealthDegraded)})
	w.plane.awaitEvent("a", "Deployment $NS/web is Degraded")

	w.push(files{"apps/a/bad.yaml": configMap("Not A Name", "1")})
	w.plane.awaitEvent("a", "Not A Name")
	assert.NotContains(t, w.controller.Log(), "DEBUG")
}

func TestBadLogFlagsNameTheChoices(t *testing.T) {
	for flag, choices := range map[string]string{"--log-level=loud": "debug, info, warn or error", "--log-format=xml": "text or json"} {
		output := harness.Run(t, binary, t.TempDir(), "controller", "--kubeconfig", cluster.Kubeconfig, flag)
		assert.Equal(t, 1, output.ExitCode)
		assert.Contains(t, output.Stderr, choices)
	}
}

func TestLogSaysWhereAnObjectMovedFrom(t *testing.T) {
	w := newWorld(t, "--log-format=json")
	w.commit(files{"apps/a/x.yaml": configMap("x", "1")})
	w.launch([]string{"a", "b"})

	moved := w.push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "1")})

	w.awaitLog(logLine{Msg: "Applied", App: "$PLANE/b", Object: "ConfigMap $NS/x", Commit: moved, Cause: "moved here from Application a"})
}

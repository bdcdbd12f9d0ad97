package preview_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestHealthCommand(t *testing.T) {
	dir := t.TempDir()
	for name, content := range (files{
		"rollout.json": `{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web", "namespace": "shop"},
			"status": {"phase": "Degraded", "message": "aborted"}}`,
		"widget.yaml": "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}",
		"crd.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, subresources: {status: {}},
    schema: {openAPIV3Schema: {properties: {status: {properties: {phase: {type: string}}}}}}}]}}`,
		"cm.yaml":                              setting("argocd-cm", values{"resource.customizations.health.example.com_Widget": `return {status = "Suspended"}`}),
		"bad-cm.yaml":                          setting("argocd-cm", values{"resource.customizations.health.example.com_Widget": "return ("}),
		"checks/example.com/Widget/health.lua": `return {status = "Healthy"}`,
		"empty.yaml":                           "",
		"broken.yaml":                          "kind: [",
		"versionless.yaml":                     "{kind: Widget, metadata: {name: one}}",
	}) {
		scope.WriteFile(t, dir, name, content)
	}
	run := func(args string) harness.Output {
		return harness.Run(t, binary, dir, strings.Fields("health "+args)...)
	}

	t.Run("the table names the rule", func(t *testing.T) {
		for args, row := range map[string]string{
			"rollout.json":                       "Rollout.argoproj.io shop web Degraded built-in check phase is Degraded: aborted",
			"widget.yaml":                        "one - none no status yet: add its CRD",
			"widget.yaml crd.yaml":               "one Progressing general rule waiting for its first status",
			"widget.yaml --health-checks checks": "one Healthy Lua check of --health-checks",
			"widget.yaml crd.yaml cm.yaml --health-checks checks": "one Suspended Lua check of argocd-cm",
		} {
			output := run(args)
			assert.Zero(t, output.ExitCode, output.Stderr)
			assert.Contains(t, strings.Join(strings.Fields(output.Stdout), " "), row, args)
		}
	})

	t.Run("a List and another document on standard input", func(t *testing.T) {
		command := exec.CommandContext(t.Context(), binary, "health", "-", "-o", "json")
		command.Stdin = strings.NewReader(`{apiVersion: v1, kind: List, items: [
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: shop, generation: 2}, status: {observedGeneration: 1}}]}
---
` + configMap("plain", "1"))
		output, err := command.Output()
		require.NoError(t, err)
		assert.JSONEq(t, `[
			{"group": "example.com", "kind": "Widget", "namespace": "shop", "name": "one", "status": "Progressing",
			 "message": "waiting for its controller to observe the change"},
			{"group": "", "kind": "ConfigMap", "namespace": "", "name": "plain", "status": "", "message": ""}]`, string(output))
	})

	t.Run("no objects", func(t *testing.T) {
		assert.JSONEq(t, "[]", run("empty.yaml -o json").Stdout)
	})

	t.Run("bad input", func(t *testing.T) {
		for args, want := range map[string]string{
			"":                                 "name one, or - for standard input",
			"absent.yaml":                      "cannot read absent.yaml: no such file or directory: name a YAML or JSON file",
			"checks":                           "cannot read checks: is a directory",
			"broken.yaml":                      "broken.yaml",
			"versionless.yaml":                 "versionless.yaml: Widget one: its apiVersion is missing",
			"widget.yaml bad-cm.yaml":          "widget.yaml: Widget one: correct the health script",
			"widget.yaml -o xml":               "use table or json",
			"widget.yaml --health-checks none": "holds no <group>/<Kind>/health.lua",
		} {
			output := run(args)
			assert.Equal(t, 1, output.ExitCode, args)
			assert.Contains(t, output.Stderr, want, args)
		}
		assert.Contains(t, run("broken.yaml rollout.json").Stdout, "Degraded", "the other files are still judged")
	})
}

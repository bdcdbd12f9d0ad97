// Package conformance_test holds the offline commands to answers recorded from Argo CD.
package conformance_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

type object = map[string]any

func TestRecordedAnswers(t *testing.T) {
	binary := harness.Build(t)
	for command, shape := range map[string]func(object) any{"generate": application, "manifests": manifest} {
		cases, err := filepath.Glob(filepath.Join("testdata", command, "*.txtar"))
		require.NoError(t, err)
		require.NotEmpty(t, cases)
		for _, file := range cases {
			t.Run(command+"/"+strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
				t.Parallel()
				check(t, binary, command, file, shape)
			})
		}
	}
}

func check(t *testing.T, binary, command, file string, shape func(object) any) {
	archive, err := txtar.ParseFile(file)
	require.NoError(t, err)
	dir := t.TempDir()
	wanted := map[string][]byte{}
	for _, entry := range archive.Files {
		if strings.HasPrefix(entry.Name, "want") {
			wanted[entry.Name] = entry.Data
		} else {
			scope.WriteFile(t, dir, entry.Name, string(entry.Data))
		}
	}

	args := []string{command, "input.yaml", "-o", "json"}
	for _, repo := range []string{"repo", "repo2"} {
		if _, err := os.Stat(filepath.Join(dir, repo)); err == nil {
			args = append(args, "--repo=https://git.example.com/org/"+repo+".git="+repo)
		}
	}

	output := harness.Run(t, binary, dir, args...)
	if words, fails := wanted["want-error.txt"]; fails {
		assert.NotZero(t, output.ExitCode)
		assert.NotContains(t, output.Stderr, "goroutine ")
		for word := range strings.Lines(string(words)) {
			assert.Contains(t, strings.ToLower(output.Stderr), strings.ToLower(strings.TrimSuffix(word, "\n")))
		}
		return
	}

	require.Zero(t, output.ExitCode, output.Stderr)
	var got struct{ Items []object }
	var want []object
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &got))
	require.NoError(t, yaml.Unmarshal(wanted["want.yaml"], &want))
	assert.Equal(t, canonical(t, want, shape), canonical(t, got.Items, shape))
}

func canonical(t *testing.T, objects []object, shape func(object) any) string {
	var documents []string
	for _, o := range objects {
		encoded, err := yaml.Marshal(shape(o))
		require.NoError(t, err)
		documents = append(documents, string(encoded))
	}
	return strings.Join(slices.Sorted(slices.Values(documents)), "---\n")
}

func application(app object) any {
	metadata := app["metadata"].(object)
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return !slices.Contains([]string{"name", "namespace", "labels", "annotations", "finalizers"}, key)
	})
	return withoutZeroValues(object{"metadata": metadata, "spec": app["spec"]})
}

func withoutZeroValues(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = withoutZeroValues(v[i])
		}
	case object:
		for key := range v {
			if !slices.Contains([]string{"labels", "annotations", "valuesObject"}, key) {
				v[key] = withoutZeroValues(v[key])
			}
			// An empty automated and an enabled that is false both mean something.
			meaningful := (key == "automated" || key == "enabled") && v[key] != nil
			if isZero(v[key]) && !meaningful {
				delete(v, key)
			}
		}
	}
	return value
}

func isZero(value any) bool {
	encoded, _ := json.Marshal(value)
	return slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(encoded))
}

func manifest(o object) any {
	metadata := o["metadata"].(object)
	annotations, _ := metadata["annotations"].(object)
	delete(annotations, v1alpha1.AnnotationTrackingID)
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return isZero(value) })
	return o
}

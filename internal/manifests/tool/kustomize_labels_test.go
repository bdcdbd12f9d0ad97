package tool

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestLabelsComeOutAsKustomizeAloneGivesThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := fstest.MapFS{"base/objects.yaml": {Data: labelledObjects()}}
		for _, folder := range []struct {
			name string
			types.Kustomization
		}{
			{"app", types.Kustomization{Resources: []string{"../base"}, Components: []string{"../part"}}},
			{"base", types.Kustomization{Resources: []string{"objects.yaml"}}},
			{"part", types.Kustomization{TypeMeta: types.TypeMeta{Kind: types.ComponentKind}, NameSuffix: "-part"}},
		} {
			drawLabels(t, &folder.Kustomization)
			text, err := json.Marshal(folder.Kustomization)
			require.NoError(t, err)
			files[folder.name+"/kustomization.yaml"] = &fstest.MapFile{Data: text}
			files[folder.name+"/fields.yaml"] = &fstest.MapFile{Data: []byte("labels: [{path: spec/extra, create: true}]")}
		}
		output := Run(Job{
			Sources: []v1alpha1.ApplicationSource{{Path: "app"}},
			Refs:    []source.Ref{{}},
			Tools:   settings.Tools{KustomizeEnabled: true},
		}, hostOf(files))
		require.Empty(t, output.Error)
		want := buildWithKustomize(t, files, "app")
		require.Len(t, output.Objects, len(want))
		for i, object := range output.Objects {
			require.JSONEq(t, want[i], string(object.JSON))
		}
	})
}

func labelledObjects() (stream []byte) {
	for _, kind := range []string{
		"v1 Service", "apps/v1 Deployment", "apps/v1 StatefulSet", "batch/v1 CronJob", "example.com/v1 Widget",
	} {
		version, kind, _ := strings.Cut(kind, " ")
		stream = fmt.Appendf(
			stream,
			"---\n{apiVersion: %s, kind: %s, metadata: {name: web}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}\n",
			version,
			kind,
		)
	}
	return stream
}

func drawLabels(t *rapid.T, k *types.Kustomization) {
	pairs := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"x", "y", "true", ""}), 0, 2)
	seldom := func(name string) bool {
		return rapid.SampledFrom([]bool{false, false, false, false, false, true}).Draw(t, name)
	}
	for range rapid.IntRange(0, 2).Draw(t, "entries") {
		entry := types.Label{
			Pairs: pairs.Draw(t, "pairs"), IncludeSelectors: !seldom("no selectors"), IncludeTemplates: seldom("templates"),
		}
		if seldom("fields") {
			entry.FieldSpecs = []types.FieldSpec{{Path: "spec/own", CreateIfNotPresent: true}}
		}
		k.Labels = append(k.Labels, entry)
	}
	if seldom("commonLabels") {
		k.CommonLabels = pairs.Draw(t, "common") //nolint:staticcheck // Users still write it.
	}
	if seldom("configurations") {
		k.Configurations = []string{"fields.yaml"}
	}
	if seldom("buildMetadata") {
		k.BuildMetadata = []string{types.TransformerAnnotations}
	}
}

func hostOf(files fs.FS) Host {
	return func(question Question) Answer {
		if question.Topic == AskOpen || question.Topic == AskFiles {
			return AnswerFiles(question, 0, hostOf(files))
		}
		info, err := fs.Stat(files, question.Path)
		if err != nil {
			return Answer{Error: err.Error(), Absent: true}
		}
		data, _ := fs.ReadFile(files, question.Path) // A folder has none.
		return Answer{Text: question.Path, IsDir: info.IsDir(), Data: data}
	}
}

func buildWithKustomize(t *rapid.T, files fstest.MapFS, dir string) (objects []string) {
	memory := filesys.MakeFsInMemory()
	for name, file := range files {
		require.NoError(t, memory.WriteFile("/"+name, file.Data))
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	resources, err := krusty.MakeKustomizer(options).Run(memory, "/"+dir)
	require.NoError(t, err)
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		require.NoError(t, err)
		objects = append(objects, string(data))
	}
	return objects
}

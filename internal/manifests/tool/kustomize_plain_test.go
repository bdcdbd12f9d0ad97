package tool

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // It is the only way to Kustomize's own transformers.
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const workloads = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: &labels {tier: front}}
spec:
  replicas: 1
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      serviceAccountName: web
      imagePullSecrets: null
      containers:
      - {name: web, image: "nginx:1", args: [$(NAME)], envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]}
      volumes: [{name: a, configMap: {name: settings}}, {name: b, projected: {sources: [{secret: {name: login}}]}}]
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
`

var extraObjects = []string{
	`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: web, volumeClaimTemplates: [{metadata: {name: a}}]}}`,
	`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web}, subjects: [{kind: ServiceAccount, name: web}],
	  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: web}}`,
	`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: web}, rules: [{resources: [secrets], resourceNames: [login]}]}`,
	`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web, annotations: {nginx.ingress.kubernetes.io/auth-secret: login}},
	  spec: {defaultBackend: {service: {name: web}}}}`,
	`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: {kind: Deployment, name: web}}}`,
	`{apiVersion: batch/v1, kind: CronJob, metadata: {name: job, namespace: own}, spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: web}}}}}}`,
	`{apiVersion: v1, kind: Service, metadata: {name: a, namespace: zz}}`,
	`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a},
	  webhooks: [{clientConfig: {service: {name: web, namespace: default}}}]}`,
	`{apiVersion: v1, kind: Namespace, metadata: {name: own}}`,
	`{apiVersion: v1, kind: List, items: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: web, annotations: {count: 1}}}]}`,
	"# A comment.\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}\ndata:\n  a: |\n    two\n     lines\n  b: 2001-01-01\n  c: 1.0\n",
}

// plainFields holds the ways in which each field is drawn.
var plainFields = map[string][]string{
	"namePrefix":        {`a-`, `"1"`},
	"nameSuffix":        {`-z`, `-y`},
	"namespace":         {`one`, `own`},
	"commonLabels":      {`{tier: back}`, `{a: "true", b: ""}`},
	"commonAnnotations": {`{note: "two\n lines"}`, `{a: "1", b: "on"}`},
	"labels": {
		`[{pairs: {a: x}, includeSelectors: true}]`, `[{pairs: {tier: "1"}}, {pairs: {}}]`,
		`[{pairs: {a: z}, includeTemplates: true, includeVolumeClaimTemplates: true}]`,
	},
	"images":           {`[{name: nginx, newTag: "2"}]`, `[{name: nginx, newName: other}, {name: other, digest: "sha256:1"}]`},
	"replicas":         {`[{name: web, count: 0}]`, `[{name: web, count: 3}]`},
	"generatorOptions": {`{disableNameSuffixHash: true}`, `{labels: {made: "yes"}}`},
	"patches": {
		`[{path: patch.yaml}]`,
		`[{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/metadata/labels/a", "value": "patched"}]'}]`,
		`[{target: {kind: Service}, patch: '{$patch: delete, kind: Service, metadata: {name: any}}'}]`,
		`[{target: {kind: ServiceAccount}, options: {allowNameChange: true}, patch: '{kind: ServiceAccount, metadata: {name: renamed}}'}]`,
	},
}

// oddFields are left to Kustomize's driver, or fail.
var oddFields = []string{
	`vars: [{name: NAME, objref: {apiVersion: v1, kind: Service, name: web}}]`,
	`configurations: [fields.yaml]`,
	`buildMetadata: [originAnnotations, transformerAnnotations]`,
	`sortOptions: {order: fifo}`,
	`replacements: [{source: {kind: Service}, targets: [{select: {kind: Deployment}, fieldPaths: [metadata.labels.tier]}]}]`,
	`bases: [local.yaml]`,
	`bases: [../base/workloads.yaml]`,
	`bases: [../app]`,
	`bases: [absent]`,
	`bases: [../part]`,
}

func drawKustomization(t *rapid.T, lines ...string) []byte {
	for _, field := range slices.Sorted(maps.Keys(plainFields)) {
		if rapid.IntRange(0, 2).Draw(t, "has "+field) == 1 {
			lines = append(lines, field+": "+rapid.SampledFrom(plainFields[field]).Draw(t, field))
		}
	}
	if rapid.IntRange(0, 15).Draw(t, "is odd") == 7 {
		lines = append(lines, rapid.SampledFrom(oddFields).Draw(t, "odd"))
	}
	return []byte(strings.Join(lines, "\n"))
}

func drawRepository(t *rapid.T) fstest.MapFS {
	files := fstest.MapFS{}
	write := func(name string, content []byte) { files[name] = &fstest.MapFile{Data: content} }
	extras := rapid.SliceOfDistinct(rapid.SampledFrom(extraObjects), rapid.ID).Draw(t, "objects")
	write("base/workloads.yaml", []byte(workloads+"---\n"+strings.ReplaceAll(strings.Join(extras, "\n---\n"), "\t", "")))
	for _, dir := range []string{"app", "other", "middle", "base", "part"} {
		value := rapid.SampledFrom([]string{"x", "z"}).Draw(t, "value")
		write(dir+"/a.env", []byte(dir+"="+value))
		write(dir+"/patch.yaml", []byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {a: `+value+`}}}`))
		write(dir+"/fields.yaml", []byte(`namePrefix: [{kind: Deployment, path: metadata/labels/tier}]`))
		write(dir+"/local.yaml", []byte(`{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {config.kubernetes.io/local-config: "true"}}}`))
	}
	const merging = `configMapGenerator: [{name: settings, behavior: merge, envs: [a.env]}]`
	write("base/kustomization.yaml", drawKustomization(t, `resources: [workloads.yaml]`,
		`configMapGenerator: [{name: settings, literals: [a=1]}]`, `secretGenerator: [{name: login, files: [key=a.env]}]`))
	write("part/kustomization.yaml", drawKustomization(t, `kind: Component`, merging))
	write("middle/kustomization.yaml", drawKustomization(t, `resources: [../base]`, `components: [../part]`))
	write("app/kustomization.yaml", drawKustomization(t, `resources: [../middle]`, merging))
	write("other/kustomization.yaml", drawKustomization(t, `resources: [../base]`))
	return files
}

// outcome is a build's objects, and the questions that make its read set.
type outcome struct {
	objects []string
	asked   map[Question]bool
}

// recordingSession notes in asked each question about a single path, even if it travels with others.
func recordingSession(files fs.FS, dir string, asked map[Question]bool) *session {
	var host Host
	host = func(question Question) Answer {
		if question.Topic == AskOpen || question.Topic == AskFiles {
			return AnswerFiles(question, 0, host)
		}
		asked[question] = true
		return hostOf(files)(question)
	}
	return &session{Job: jobFor(dir), host: host, trees: map[source.Ref]*tree{}}
}

func buildWith(files fs.FS, dir string, run func(*build) ([]Object, error)) (outcome, error) {
	result := outcome{asked: map[Question]bool{}}
	f, err := recordingSession(files, dir, result.asked).openFolder(0)
	if err != nil {
		return result, err
	}
	objects, err := run(f.newBuild(labelShortcut{unsafe: true}))
	for _, object := range objects {
		result.objects = append(result.objects, string(object.JSON))
	}
	return result, err
}

func jobFor(dir string) Job {
	return Job{Sources: []v1alpha1.ApplicationSource{{Path: dir}}, Refs: []source.Ref{{}}, Tools: settings.Tools{KustomizeEnabled: true}}
}

func withDriver(b *build) ([]Object, error) { return b.run(b.root()) }

func withLayers(b *build) ([]Object, error) {
	b.onlyPlain = true
	return b.runPlain()
}

func TestPlainBuildsAndKeptBasesGiveKustomizesOwnBytes(t *testing.T) {
	builds, plainBuilds := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		files := drawRepository(t)
		compare := func(dir string) {
			builds++
			want, wantErr := buildWith(files, dir, withDriver)
			// A base is built twice, and then copied.
			for round := range 3 {
				got, err := buildWith(files, dir, withLayers)
				if err != nil {
					require.Zero(t, round, err)
					return
				}
				require.NoError(t, wantErr)
				require.Equal(t, want, got)
			}
			require.Equal(t, buildWithKustomize(t, files, dir), want.objects)
			plainBuilds++
		}
		compare("app")
		compare("other")
		changed := rapid.SampledFrom([]string{"base/a.env", "part/a.env", "base/patch.yaml", "base/workloads.yaml"}).Draw(t, "changed")
		files[changed].Data = []byte(strings.NewReplacer("=", "=new", "{a: ", "{b: ", "80", "81").Replace(string(files[changed].Data)))
		compare("app")
	})
	t.Logf("%d of %d builds were plain", plainBuilds, builds)
	assert.Greater(t, plainBuilds, builds/3)
}

func TestBaseIsBuiltTwiceAtMostWithinTheLimitOfSize(t *testing.T) {
	factory := resmap.NewFactory(provider.NewDepProvider().GetResourceFactory())
	text := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: %s}}", strings.Repeat("a", maxKeptBaseBytes/4))
	cache := newBaseCache()
	for base := range byte(5) {
		builds := 0
		for range 4 {
			objects, err := cache.get([sha256.Size]byte{base}, func() (resmap.ResMap, error) {
				builds++
				return factory.NewResMapFromBytes(text)
			})
			require.NoError(t, err)
			require.Equal(t, "a", objects.Resources()[0].GetName())
			require.NoError(t, objects.Resources()[0].SetName("changed"))
		}
		assert.Equal(t, 2, builds)
	}
	assert.Equal(t, 3, cache.entries.Len())
}

func TestJSONIsKustomizesOwn(t *testing.T) {
	text := rapid.OneOf(
		rapid.SampledFrom([]string{"", "true", "True", "null", "~", "1", "01", "0x1", "1_0", "1e3", "2001-01-01", "on", "<<", "=", "a: b", "inf", "a\n"}),
		rapid.StringMatching(`[a-z][ -~]{0,6}`), rapid.StringMatching(`[ -~]{0,200}`),
	)
	scalar := rapid.Custom(func(t *rapid.T) *kyaml.Node {
		return &kyaml.Node{
			Kind:  kyaml.ScalarNode,
			Value: text.Draw(t, "text"),
			Tag:   rapid.SampledFrom([]string{"!!str", "", "!!int", "!!bool", "!!null"}).Draw(t, "tag"),
			Style: rapid.SampledFrom([]kyaml.Style{0, kyaml.SingleQuotedStyle, kyaml.DoubleQuotedStyle}).Draw(t, "style"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			value := scalar.Draw(t, "scalar")
			other := kyaml.NewStringRNode("a").YNode()
			list := &kyaml.Node{Kind: kyaml.SequenceNode, Content: []*kyaml.Node{value}}
			content := rapid.SampledFrom([][]*kyaml.Node{{other, value}, {value, other}, {other, list}, {other, value, other, value}}).Draw(t, "place")
			style := rapid.SampledFrom([]kyaml.Style{0, kyaml.FlowStyle}).Draw(t, "flow")
			object := kyaml.NewRNode(&kyaml.Node{Kind: kyaml.MappingNode, Style: style, Content: content})

			got, err := toJSON(object)
			want, wantErr := json.Marshal(object)
			require.Equal(t, wantErr != nil, err != nil, wantErr)
			require.Equal(t, string(want), string(got))
		}
	})
}

func TestSimpleTextsComeThroughYAMLUnchanged(t *testing.T) {
	words := rapid.SampledFrom([]string{"y", "no", "on", "null", "true", "-", "---", "-1", "-0x1", "-1e3", "-.inf", "-1_0", "-0o7", "-0b1", "e1"})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(words, rapid.StringMatching(simpleText.String())).Draw(t, "text")
		labels := builtins.LabelTransformerPlugin{Labels: map[string]string{text: text}}
		require.NoError(t, configure(&labels, nil, labels))
		assert.Equal(t, map[string]string{text: text}, labels.Labels)
		prefix := builtins.PrefixTransformerPlugin{Prefix: text, FieldSpecs: types.FsSlice{{}}}
		require.NoError(t, configure(&prefix, nil, prefix))
		assert.Equal(t, text, prefix.Prefix)
	})
}

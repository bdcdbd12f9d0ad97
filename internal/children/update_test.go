package children

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

type ignoreRules = []v1alpha1.IgnoreApplicationDifferences

// ignoring makes one rule of each path. A JSON pointer starts with a slash, and a jq expression does not.
func ignoring(paths ...string) ignoreRules {
	var rules ignoreRules
	for _, path := range paths {
		if strings.HasPrefix(path, "/") {
			rules = append(rules, v1alpha1.IgnoreApplicationDifferences{JSONPointers: []string{path}})
		} else {
			rules = append(rules, v1alpha1.IgnoreApplicationDifferences{JQPathExpressions: []string{path}})
		}
	}
	return rules
}

func setWith(rules ignoreRules) *Parent {
	return &Parent{
		Reference: metav1.OwnerReference{Kind: v1alpha1.KindApplicationSet, Name: "fleet", UID: "1", Controller: new(true)},
		Namespace: "argocd",
		Policy:    v1alpha1.PolicySync,
		Ignore:    rules,
	}
}

func childWith(t *testing.T, spec string) *v1alpha1.Application {
	app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "web", ResourceVersion: "7"}}
	app.OwnerReferences = []metav1.OwnerReference{setWith(nil).Reference}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &app.Spec))
	return app
}

func plannedWrites(t *testing.T, parent *Parent, desired, live *v1alpha1.Application) []Write {
	writes, failures := parent.Writes([]*v1alpha1.Application{desired}, Existing{NameOf(live): live})
	require.Empty(t, failures)
	return writes
}

// patched does with a write what the API server would, apart from checking the resource version.
func patched(t *testing.T, live *v1alpha1.Application, write Write) *v1alpha1.Application {
	content, err := json.Marshal(live)
	require.NoError(t, err)
	steps, err := jsonpatch.DecodePatch(write.Patch)
	if err == nil {
		content, err = steps.Apply(content)
	} else {
		content, err = jsonpatch.MergePatch(content, write.Patch)
	}
	require.NoError(t, err)
	result := &v1alpha1.Application{}
	require.NoError(t, json.Unmarshal(content, result))
	return result
}

// afterUpdate also checks that a second update has nothing to do.
func afterUpdate(t *testing.T, parent *Parent, desired, live *v1alpha1.Application) *v1alpha1.Application {
	for _, write := range plannedWrites(t, parent, desired, live) {
		live = patched(t, live, write)
	}
	for _, write := range plannedWrites(t, parent, desired, live) {
		t.Errorf("a second update sends %s", write.Patch)
	}
	return live
}

func specText(t *testing.T, app *v1alpha1.Application) string {
	text, err := yaml.Marshal(app.Spec)
	require.NoError(t, err)
	return string(text)
}

func TestUpdateKeepsIgnoredFields(t *testing.T) {
	const revisionOfA = `.spec.sources[] | select(.repoURL == "a") | .targetRevision`
	const tagParameter = `.spec.source.helm.parameters[] | select(.name == "tag")`
	for name, c := range map[string]struct {
		rules                ignoreRules
		live, template, want string
	}{
		"another source changes": {
			ignoring("/spec/sources/0/targetRevision"),
			"sources: [{repoURL: a, targetRevision: fix}, {repoURL: b, targetRevision: v1}]",
			"sources: [{repoURL: a, targetRevision: v1}, {repoURL: b, targetRevision: v2}]",
			"sources: [{repoURL: a, targetRevision: fix}, {repoURL: b, targetRevision: v2}]",
		},
		"the same source changes its path": {
			ignoring(revisionOfA),
			"sources: [{repoURL: a, path: old, targetRevision: fix}]",
			"sources: [{repoURL: a, path: new, targetRevision: v1}]",
			"sources: [{repoURL: a, path: new, targetRevision: fix}]",
		},
		"sources are added, removed and reordered": {
			ignoring(".spec.sources[].targetRevision"),
			"sources: [{repoURL: a, targetRevision: fix-a}, {repoURL: b, targetRevision: fix-b}, {repoURL: c, targetRevision: fix-c}]",
			"sources: [{repoURL: c, targetRevision: v1}, {repoURL: d, targetRevision: v1}, {repoURL: a, targetRevision: v1}]",
			"sources: [{repoURL: c, targetRevision: fix-c}, {repoURL: d, targetRevision: v1}, {repoURL: a, targetRevision: fix-a}]",
		},
		"another chart does not inherit a version": {
			ignoring(".spec.sources[].targetRevision"),
			"sources: [{repoURL: a, chart: redis, targetRevision: v9}]",
			"sources: [{repoURL: a, chart: valkey, targetRevision: v1}]",
			"sources: [{repoURL: a, chart: valkey, targetRevision: v1}]",
		},
		"what identifies a source is ignored": {
			ignoring("/spec/sources/0/repoURL"),
			"sources: [{repoURL: fork, targetRevision: v1}]",
			"sources: [{repoURL: a, targetRevision: v2}]",
			"sources: [{repoURL: fork, targetRevision: v2}]",
		},
		"a pointer moves with its source": {
			ignoring("/spec/sources/1/targetRevision"),
			"sources: [{repoURL: a, targetRevision: fix}, {repoURL: b, targetRevision: v1}]",
			"sources: [{repoURL: b, targetRevision: v2}, {repoURL: a, targetRevision: v1}]",
			"sources: [{repoURL: b, targetRevision: v2}, {repoURL: a, targetRevision: fix}]",
		},
		"a position counts from the end": {
			ignoring(".spec.sources[-1].targetRevision"),
			"sources: [{repoURL: a, targetRevision: fix}]",
			"sources: [{repoURL: b}, {repoURL: a, targetRevision: v1}]",
			"sources: [{repoURL: b}, {repoURL: a, targetRevision: fix}]",
		},
		"a parameter that only the child has": {
			ignoring(tagParameter),
			"source: {helm: {parameters: [{name: size, value: s}, {name: tag, value: fix}]}}",
			"source: {helm: {parameters: [{name: size, value: m}]}}",
			"source: {helm: {parameters: [{name: size, value: m}, {name: tag, value: fix}]}}",
		},
		"the list around a parameter is dropped": {
			ignoring(tagParameter),
			"source: {helm: {releaseName: web, parameters: [{name: size, value: s}, {name: tag, value: fix}]}}",
			"source: {}",
			"source: {helm: {parameters: [{name: tag, value: fix}]}}",
		},
		"an image among others": {
			ignoring(`.spec.source.kustomize.images[] | select(startswith("web="))`),
			"source: {kustomize: {images: ['web=mirror:5000/web:2', 'db:1']}}",
			"source: {kustomize: {images: ['db:2', 'web:1']}}",
			"source: {kustomize: {images: ['db:2', 'web=mirror:5000/web:2']}}",
		},
		"one rule does not shift the positions of the next": {
			ignoring("/spec/info/0", "/spec/info/1"),
			"info: [{name: a, value: fix}, {name: b, value: fix}, {name: c, value: old}]",
			"info: [{name: a, value: new}, {name: b, value: new}, {name: c, value: new}]",
			"info: [{name: a, value: fix}, {name: b, value: fix}, {name: c, value: new}]",
		},
		"the child lacks the field": {
			ignoring("/spec/syncPolicy/automated", revisionOfA),
			"sources: [{repoURL: a}]",
			"sources: [{repoURL: a, path: new, targetRevision: v1}], syncPolicy: {automated: {}, syncOptions: [A=b]}",
			"sources: [{repoURL: a, path: new}], syncPolicy: {syncOptions: [A=b]}",
		},
		"an ignored field does not keep automation on": {
			ignoring("/spec/syncPolicy/automated/prune"),
			"syncPolicy: {automated: {prune: true, selfHeal: true}}",
			"",
			"syncPolicy: {automated: {prune: true, enabled: false}}",
		},
		"source gives way to sources": {
			ignoring("/spec/source/targetRevision"),
			"source: {repoURL: a, targetRevision: fix}",
			"sources: [{repoURL: a}]",
			"sources: [{repoURL: a}]",
		},
		"rules go by name": {
			ignoreRules{
				{Name: "web", JSONPointers: []string{"/spec/sources/0/path"}},
				{Name: "db", JSONPointers: []string{"/spec/sources/0/targetRevision"}},
			},
			"sources: [{repoURL: a, path: fix, targetRevision: fix}]",
			"sources: [{repoURL: a, path: new, targetRevision: v1}]",
			"sources: [{repoURL: a, path: fix, targetRevision: v1}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := afterUpdate(t, setWith(c.rules), childWith(t, c.template), childWith(t, c.live))
			assert.Equal(t, specText(t, childWith(t, c.want)), specText(t, got))
		})
	}
}

func TestUpdateDropsNothingOfTheTemplate(t *testing.T) {
	values := func(text string) string { return "source: {helm: {valuesObject: {" + text + "}}}" }
	for name, c := range map[string]struct{ live, template string }{
		"a new null":           {values("a: 1"), values("a: 1, b: null")},
		"a value becomes null": {values("a: {b: 1}"), values("a: {b: null}")},
		"a null goes":          {values("a: 1, b: null"), values("a: 1")},
		"a null in a list":     {"sources: [{repoURL: a}]", "sources: [{repoURL: a, helm: {valuesObject: {a: null}}}]"},
		"zero values":          {values("a: 1, b: true, c: x, d: [1], e: {f: 1}"), values("a: 0, b: false, c: '', d: [], e: {}")},
		"a large number":       {values("a: 9007199254740992"), values("a: 9007199254740993")},
		"empty blocks":         {"", "syncPolicy: {automated: {}, retry: {limit: 0}, managedNamespaceMetadata: {}}"},
		"optional zeros":       {"syncPolicy: {automated: {}}", "revisionHistoryLimit: 0, syncPolicy: {automated: {enabled: false}}"},
	} {
		t.Run(name, func(t *testing.T) {
			template := childWith(t, c.template)
			got := afterUpdate(t, setWith(nil), template, childWith(t, c.live))
			assert.Equal(t, specText(t, template), specText(t, got))
		})
	}
}

func TestUpdateIsLockedIfItCouldUndoAnEditOfAnIgnoredField(t *testing.T) {
	live := childWith(t, "sources: [{repoURL: a, path: old}]")
	template := childWith(t, "sources: [{repoURL: a, path: new}]")
	edited := live.DeepCopy()
	edited.ResourceVersion = "8"

	// The API server answers with a conflict if a patch leaves the object with an older version.
	locked := plannedWrites(t, setWith(ignoring("/spec/sources/0/targetRevision")), template, live)
	assert.Equal(t, "7", patched(t, edited, locked[0]).ResourceVersion)

	unlocked := plannedWrites(t, setWith(nil), template, live)
	assert.Equal(t, "8", patched(t, edited, unlocked[0]).ResourceVersion)
}

func TestIgnoredMetadataDoesNotFreeAChild(t *testing.T) {
	parent := setWith(ignoring("/metadata", "/spec/source/targetRevision"))
	parent.Annotations = map[string]string{v1alpha1.AnnotationConfinedTo: "team"}
	template := childWith(t, "source: {targetRevision: v1}")
	template.Annotations = parent.Annotations

	got := afterUpdate(t, parent, template, childWith(t, "source: {targetRevision: fix}"))
	assert.Equal(t, "team", got.Annotations[v1alpha1.AnnotationConfinedTo])
	assert.Equal(t, "fix", got.Spec.Source.TargetRevision)

	orphan := got.DeepCopy()
	orphan.OwnerReferences = nil
	assert.True(t, parent.Owns(afterUpdate(t, parent, template, orphan)))
}

// randomSources gives some of four sources, in any order, each with some of four parameters.
func randomSources(random *rand.Rand) []v1alpha1.ApplicationSource {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var sources []v1alpha1.ApplicationSource
	for _, id := range random.Perm(4)[:1+random.IntN(4)] {
		helm := &v1alpha1.ApplicationSourceHelm{}
		for _, parameter := range random.Perm(4)[:random.IntN(5)] {
			helm.Parameters = append(helm.Parameters, v1alpha1.HelmParameter{Name: fmt.Sprint("p", parameter), Value: pick("", "x", "y")})
		}
		value := pick("null", "0", "false", `""`, "[]", "{}", `{"b":null}`, "9007199254740993")
		helm.ValuesObject = &runtime.RawExtension{Raw: []byte(`{"a":` + value + "}")}
		sources = append(sources, v1alpha1.ApplicationSource{
			RepoURL:        fmt.Sprint("repo", id),
			Path:           fmt.Sprint(pick("old", "new"), id),
			TargetRevision: pick("", "v1", "v2"),
			Helm:           helm,
		})
	}
	return sources
}

// takeParameter removes the parameter p0 from a source, and returns it.
func takeParameter(source *v1alpha1.ApplicationSource) *v1alpha1.HelmParameter {
	for i, parameter := range source.Helm.Parameters {
		if parameter.Name == "p0" {
			source.Helm.Parameters = slices.Delete(source.Helm.Parameters, i, i+1)
			return &parameter
		}
	}
	return nil
}

func TestUpdateGivesIgnoredFieldsOfTheChildAndTheRestOfTheTemplate(t *testing.T) {
	parent := setWith(ignoring(".spec.sources[].targetRevision", `.spec.sources[].helm.parameters[]? | select(.name == "p0")`))
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		live := childWith(t, "")
		live.Spec.Sources = randomSources(random)
		template := childWith(t, "")
		template.Spec.Sources = randomSources(random)

		got := afterUpdate(t, parent, template, live).DeepCopy()
		require.Len(t, got.Spec.Sources, len(template.Spec.Sources), "seed %d", seed)
		for i := range template.Spec.Sources {
			wanted := &template.Spec.Sources[i]
			old := slices.IndexFunc(live.Spec.Sources, func(s v1alpha1.ApplicationSource) bool { return s.RepoURL == wanted.RepoURL })
			if old < 0 {
				continue
			}
			require.Equal(t, takeParameter(&live.Spec.Sources[old]), takeParameter(&got.Spec.Sources[i]), "seed %d", seed)
			takeParameter(wanted)
			wanted.TargetRevision = live.Spec.Sources[old].TargetRevision
		}
		require.Equal(t, specText(t, template), specText(t, got), "seed %d", seed)
	}
}

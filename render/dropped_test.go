package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/render"
)

// renderSet renders one row of a set with this spec, with the template of its first generator if that is a list.
func renderSet(t *testing.T, spec string) (*v1alpha1.Application, []string) {
	set := &v1alpha1.ApplicationSet{}
	require.NoError(t, yaml.Unmarshal([]byte("{metadata: {namespace: argocd}, spec: {"+spec+"}}"), set))
	var override *v1alpha1.ApplicationSetTemplate
	if len(set.Spec.Generators) > 0 && set.Spec.Generators[0].List != nil {
		override = set.Spec.Generators[0].List.Template
	}

	engine, err := render.New(true, nil)
	require.NoError(t, err)
	template, err := engine.Template(set, override)
	require.NoError(t, err)
	app, err := template.Application(render.Row{"name": "web"})
	require.NoError(t, err)
	return app, engine.Warnings()
}

func overriding(spec string) string {
	return "generators: [{list: {template: {spec: {" + spec + "}}}}]"
}

func TestWhatATemplateLosesIsNamed(t *testing.T) {
	const base = "template: {spec: {revisionHistoryLimit: 3, syncPolicy: {automated: {prune: true}, syncOptions: [A=b]}}}, "
	for name, c := range map[string]struct{ spec, want string }{
		"null in values":      {"template: {spec: {source: {helm: {valuesObject: {a: {b: null}}}}}}", "valuesObject.a.b is null"},
		"keys that collide":   {"template: {metadata: {labels: {web: a, '{{.name}}': b}}}", "metadata.labels.web is given twice"},
		"another namespace":   {"template: {metadata: {namespace: shop}}", "metadata.namespace is ignored"},
		"misspelt override":   {overriding("syncPolicy: {automatd: {}}"), `unknown field "spec.syncPolicy.automatd"`},
		"false override":      {base + overriding("syncPolicy: {automated: {prune: false}}"), "spec.syncPolicy.automated.prune"},
		"empty list override": {base + overriding("syncPolicy: {syncOptions: []}"), "spec.syncPolicy.syncOptions"},
		"zero override":       {base + overriding("revisionHistoryLimit: 0"), "spec.revisionHistoryLimit"},
		"nested template":     {"generators: [{matrix: {" + overriding("project: shop") + "}}]", "inside a matrix or a merge"},
		"misspelt patch":      {"templatePatch: 'spec: {syncPolicy: {automatd: {}}}'", `unknown field "spec.syncPolicy.automatd"`},
		"patched project":     {"templatePatch: 'spec: {project: shop}'", "cannot change spec.project"},
		"patched namespace":   {"templatePatch: 'metadata: {namespace: shop}'", "cannot change metadata.namespace"},
		"patched status":      {"templatePatch: 'status: {sourceType: Helm}'", "cannot change status"},
		"second document":     {`templatePatch: "spec: {}\n---\nspec: {revisionHistoryLimit: 1}"`, "only the first"},
		"null in a patch":     {"templatePatch: 'spec: {source: {helm: {valuesObject: {a: null}}}}'", "valuesObject.a is null"},
		"null in a patch's list": {
			"templatePatch: 'spec: {sources: [{helm: {valuesObject: {a: null}}}]}'", "spec.sources.0.helm.valuesObject.a is null",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, warnings := renderSet(t, c.spec)
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], c.want)
		})
	}
}

func TestTemplateKeepsWhatLooksEmpty(t *testing.T) {
	const values = `source: {helm: {valuesObject: {a: 0, b: false, c: "", d: [], e: {}, f: 9007199254740993}}}`
	const blocks = "revisionHistoryLimit: 0, syncPolicy: {automated: {}, retry: {limit: 0}, managedNamespaceMetadata: {}}"
	const spec = values + ", " + blocks
	var want v1alpha1.ApplicationSpec
	require.NoError(t, yaml.Unmarshal([]byte("{"+spec+"}"), &want))

	for name, set := range map[string]string{
		"template":             "template: {metadata: {namespace: argocd}, spec: {" + spec + "}}",
		"generator's template": overriding(spec),
		"patch":                "templatePatch: 'spec: {" + spec + "}'",
		"patch that removes a value": "template: {spec: {source: {helm: {valuesObject: {gone: 1}}}}}, " +
			"templatePatch: 'spec: {" + strings.Replace(spec, "a: 0", "gone: null, a: 0", 1) + "}'",
	} {
		t.Run(name, func(t *testing.T) {
			app, warnings := renderSet(t, set)
			assert.Empty(t, warnings)
			wantText, err := yaml.Marshal(want)
			require.NoError(t, err)
			gotText, err := yaml.Marshal(app.Spec)
			require.NoError(t, err)
			assert.Equal(t, string(wantText), string(gotText))
		})
	}
}

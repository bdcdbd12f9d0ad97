package desired_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func newTarget(t *testing.T, namespace string, texts ...string) (*desired.Target, error) {
	rendered := &manifests.Result{}
	for _, text := range texts {
		data, err := yaml.YAMLToJSON([]byte(text))
		require.NoError(t, err)
		var object manifests.Object
		object.JSON = data
		object.File = "all.yaml"
		rendered.Objects = append(rendered.Objects, object)
	}

	scope := func(kind schema.GroupKind) (namespaced, known bool) {
		return kind.Kind != "Namespace" && kind.Kind != "CustomResourceDefinition", kind.Group != "example.com"
	}
	config := settings.New(controlPlane, nil, nil).Config
	return desired.NewTarget(rendered, desired.Placement{Instance: "shop", Namespace: namespace, Config: &config, Scope: scope})
}

const (
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`
	widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
	  spec: {group: example.com, scope: Cluster, names: {kind: Widget}, versions: [{name: v1, served: true}, {name: v0}]}}`
)

func TestNamespacesAndMarkers(t *testing.T) {
	for name, c := range map[string]struct{ object, namespace, owner string }{
		"the destination is the default": {configMap, "prod", "shop"},
		"its own namespace wins":         {`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: own}}`, "own", "shop"},
		"a cluster-scoped kind has none": {`{apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: own}}`, "", "shop"},
		"a CRD gives its kind's scope":   {`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}`, "", "shop"},
		"a CRD goes unmarked":            {widgetCRD, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			target, err := newTarget(t, "prod", widgetCRD, c.object)
			require.NoError(t, err)
			object := target.Objects[len(target.Objects)-1]
			content, err := object.Content()
			require.NoError(t, err)

			assert.Equal(t, c.namespace, object.Namespace)
			assert.Equal(t, c.namespace, content.GetNamespace())
			assert.Equal(t, c.owner, object.Marker.Owner())
		})
	}
}

func TestObjectsThatAreRefused(t *testing.T) {
	const child = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a, namespace: x}, spec: {project: `
	for want, objects := range map[string][]string{
		"has no namespace":     {configMap},
		"must be strings":      {`{apiVersion: v1, kind: ConfigMap, metadata: {name: 1}}`},
		"put it in quotes":     {`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: x, labels: {v: 1}}}`},
		"has no metadata.name": {`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: x}, name: a}`},
		"only a hook may use":  {`{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a, namespace: x}}`},
		"declared differently": {child + `one}}`, child + `two}}`},
	} {
		_, err := newTarget(t, "", objects...)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheLastOfARepeatedObjectWins(t *testing.T) {
	target, err := newTarget(t, "prod", configMap, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {last: "yes"}}`)
	require.NoError(t, err)

	require.Len(t, target.Objects, 1)
	assert.Len(t, target.Repeated, 1)
	content, err := target.Objects[0].Content()
	require.NoError(t, err)
	assert.Contains(t, content.Object, "data")
}

// Applications store the digest, so another value would make every app sync after an upgrade.
func TestTheDigestKeepsItsValue(t *testing.T) {
	target, err := newTarget(t, "prod", configMap)
	require.NoError(t, err)
	assert.Equal(t, "bee2360fe9a24e63651736acbf8fc1ac", target.Digest)
}

func TestDefines(t *testing.T) {
	target, err := newTarget(t, "prod", widgetCRD)
	require.NoError(t, err)
	widget := schema.GroupKind{Group: "example.com", Kind: "Widget"}

	assert.True(t, target.Defines(widget.WithVersion("v1")))
	assert.False(t, target.Defines(widget.WithVersion("v0")), "it is not served")
}

func TestWhatIsReadFromAnObject(t *testing.T) {
	target, err := newTarget(t, "prod",
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a},
		  spec: {replicas: 2, template: {spec: {initContainers: [{image: init}], containers: [{image: main}]}}}}`,
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a},
		  spec: {tls: [{hosts: [a.example.com]}], rules: [{host: a.example.com, http: {paths: [{path: /shop}]}}]}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a},
		  webhooks: [{clientConfig: {caBundle: Cg==}}]}`,
	)
	require.NoError(t, err)

	assert.True(t, target.Objects[0].SetsReplicas)
	assert.Equal(t, []string{"init", "main"}, target.Objects[0].Images)
	assert.Equal(t, []string{"https://a.example.com/shop"}, target.Objects[1].URLs)
	assert.Equal(t, []string{"/webhooks/0/clientConfig/caBundle"}, target.Objects[2].Injected)
}

func TestAdmit(t *testing.T) {
	const (
		source = `source: {repoURL: r, path: a}`
		toBlue = `destination: {name: blue, namespace: team-a}`
	)
	for name, c := range map[string]struct{ spec, want string }{
		"a valid app":             {`project: team, ` + source + `, ` + toBlue, ""},
		"no source":               {`project: team, ` + toBlue, "has no source"},
		"no path":                 {`project: team, source: {repoURL: r}, ` + toBlue, "needs a path or a chart"},
		"a chart with no version": {`project: team, sources: [{repoURL: r, chart: c}], ` + toBlue, "spec.sources[0].targetRevision"},
		"no such project":         {`project: other, ` + source + `, ` + toBlue, "does not exist"},
		"a forbidden cluster":     {`project: team, ` + source + `, destination: {name: red, namespace: team-a}`, "not permitted"},
	} {
		t.Run(name, func(t *testing.T) {
			world := newWorld(t, teamProject(onlyBlue))
			app := parse[v1alpha1.Application](t, `{metadata: {name: a, namespace: team}, spec: {`+c.spec+`}}`)

			_, cluster, err := desired.Admit(app, world.Settings, world.Projects)

			if c.want != "" {
				require.ErrorContains(t, err, c.want)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, "blue", cluster.Secret)
		})
	}
}

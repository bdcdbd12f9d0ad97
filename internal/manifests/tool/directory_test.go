package tool

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// manifestStyles holds one manifest, in the ways that people and their tools write it.
var manifestStyles = map[string]string{
	"block":         "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n",
	"indented":      "  apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: web\n",
	"aligned":       "apiVersion : v1\nkind       : ConfigMap\nmetadata   :\n  name: web\n",
	"double quotes": "\"apiVersion\": \"v1\"\n\"kind\": \"ConfigMap\"\n\"metadata\":\n  \"name\": \"web\"\n",
	"single quotes": "'apiVersion': 'v1'\n'kind': 'ConfigMap'\n'metadata':\n  'name': 'web'\n",
	"flow":          "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}\n",
	"JSON":          "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"ConfigMap\",\n  \"metadata\": {\n    \"name\": \"web\"\n  }\n}\n",
	"compact JSON":  `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"web"}}` + "\n",
}

// listStyles holds a List as people write it, with no metadata of its own.
var listStyles = map[string]string{
	"block": "apiVersion: v1\nkind: List\nitems:\n" +
		"- {apiVersion: v1, kind: Secret, metadata: {name: a}}\n- {apiVersion: v1, kind: Secret, metadata: {name: b}}\n",
	"quoted": "'apiVersion': v1\n'kind': List\n'items':\n" +
		"- " + manifestStyles["compact JSON"] + "- " + manifestStyles["compact JSON"],
	"JSON": `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"}}]}`,
}

// singleSlips drops each character, types another before each, and drops each line of several.
func singleSlips(manifest string) []string {
	var slips []string
	for i := range len(manifest) {
		slips = append(slips, manifest[:i]+manifest[i+1:])
		for _, typed := range " \t\nx-:,\"'{}[|" {
			slips = append(slips, manifest[:i]+string(typed)+manifest[i:])
		}
	}
	for line := range strings.Lines(manifest) {
		if line != manifest {
			slips = append(slips, strings.Replace(manifest, line, "", 1))
		}
	}
	return slips
}

// A manifest that is passed over has its object pruned.
func TestNoSingleSlipMakesAManifestPassForAnotherFile(t *testing.T) {
	for style, manifest := range manifestStyles {
		for _, text := range singleSlips(manifest) {
			objects, err := (&folder{session: &session{}}).yamlManifests("web.yaml", []byte(text))
			if len(objects) == 0 {
				assert.ErrorContains(t, err, "web.yaml", "%s: %q", style, text)
			}
		}
	}
}

func TestNoSingleSlipMakesAListPassForAnotherFile(t *testing.T) {
	for style, list := range listStyles {
		for _, text := range singleSlips(list) {
			_, err := ParseObjects("web.yaml", []byte(text))
			if err != nil {
				assert.True(t, resemblesManifest("web.yaml", []byte(text)), "%s: %q", style, text)
			}
		}
	}
}

func TestListsNeedASeparator(t *testing.T) {
	manifest, list := manifestStyles["block"], listStyles["block"]
	const emptyList = "apiVersion: v1\nkind: List\nitems:\n"
	cases := map[string]string{
		"an object, then a List":        manifest + list,
		"a List, then an object":        list + manifest,
		"two Lists":                     list + list,
		"an object, then an empty List": manifest + emptyList,
		"after a short document":        "kind: List\nitems: []\n---\n" + manifest + emptyList,
	}
	for name, text := range cases {
		_, err := (&folder{session: &session{}}).yamlManifests("web.yaml", []byte(text))
		assert.ErrorContains(t, err, "web.yaml: one document has kind and apiVersion twice", name)
	}
}

func TestAnObjectMayRepeatOneKey(t *testing.T) {
	for _, line := range []string{"apiVersion: v1\n", "kind: ConfigMap\n", "metadata: {name: web}\n"} {
		objects, err := ParseObjects("web.yaml", []byte(manifestStyles["block"]+line))
		require.NoError(t, err, line)
		assert.Len(t, objects, 1, line)
	}
}

func TestYAMLThatResemblesAManifestBlocksWithAHint(t *testing.T) {
	cases := map[string]string{
		"a mistyped kind":             "apiVersion: v1\nknd: ConfigMap\nmetadata: {name: web}\n",
		"broken syntax":               manifestStyles["block"] + "\t- x\n",
		"manifests in a bare list":    "- " + manifestStyles["compact JSON"],
		"a manifest after other YAML": "colour: red\n---\n" + manifestStyles["double quotes"],
		"all three keys further down": "extraObjects:\n- " + manifestStyles["flow"],
	}
	for name, text := range cases {
		_, err := (&folder{session: &session{}}).yamlManifests("web.yaml", []byte(text))
		assert.ErrorContains(t, err, "directory.exclude", name)
	}
}

func TestManifestsOfAnyStyleNeedASeparator(t *testing.T) {
	for style, manifest := range manifestStyles {
		_, err := (&folder{session: &session{}}).yamlManifests("web.yaml", []byte(manifest+manifest))
		require.ErrorContains(t, err, "web.yaml", style)

		objects, err := (&folder{session: &session{}}).yamlManifests("web.yaml", []byte(manifest+"---\n"+manifest))
		require.NoError(t, err, style)
		assert.Len(t, objects, 2, style)
	}
}

func TestYAMLThatIsNoManifestIsPassedOver(t *testing.T) {
	cases := map[string]string{
		"a chart's metadata":          "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"values that name a workload": "scaleTarget:\n  apiVersion: apps/v1\n  kind: Deployment\n",
		"settings that do not parse":  "colours: [red, green\n",

		"a JSON 6902 patch": "- op: add\n  path: /spec/scaleTargetRef\n  value: {apiVersion: apps/v1, kind: Deployment}\n",
		"Kustomize replacements": "- source: {kind: ConfigMap, fieldPath: metadata.name}\n" +
			"  targets:\n  - select: {apiVersion: apps/v1, kind: Deployment}\n",
		"an Ansible playbook":       "- hosts: all\n  tasks:\n  - k8s_info: {kind: Pod}\n  - ec2: {metadata: x}\n",
		"a longer key in values":    "target: {apiVersion: apps/v1, kind: Deployment}\nextra_metadata: {}\n",
		"longer keys in a template": "apiVersion: 1\nurl: {{ .url }}/x\nspan_kind: a\nspan-kind: b\nspan.kind: c\nx.io/kind: d\n",
		"JSON in a string":          "controller: {kind: Deployment}\npolicy: '{\"apiVersion\": \"v1\", \"metadata\": {}}'\n",
		"an OpenAPI schema":         "openapi: 3.0.0\nproperties:\n  'apiVersion': {}\n  'kind': {}\n  'metadata': {}\n",
	}
	for name, text := range cases {
		t.Run(name, func(t *testing.T) {
			objects, err := (&folder{session: &session{}}).yamlManifests("other.yaml", []byte(text))
			require.NoError(t, err)
			assert.Empty(t, objects)
		})
	}
}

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
	}
	for name, text := range cases {
		t.Run(name, func(t *testing.T) {
			objects, err := (&folder{session: &session{}}).yamlManifests("other.yaml", []byte(text))
			require.NoError(t, err)
			assert.Empty(t, objects)
		})
	}
}

package tool

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A manifest that is passed over has its object pruned.
func TestNoSingleSlipMakesAManifestPassForAnotherFile(t *testing.T) {
	const manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
	var slips []string
	for i := range len(manifest) {
		slips = append(slips, manifest[:i]+manifest[i+1:], manifest[:i]+" "+manifest[i:])
	}
	for line := range strings.Lines(manifest) {
		slips = append(slips, strings.Replace(manifest, line, "", 1))
	}

	for _, text := range slips {
		objects, err := (&folder{session: &session{}}).yamlManifests("web.yaml", []byte(text))
		if len(objects) == 0 {
			assert.ErrorContains(t, err, "web.yaml", "%q", text)
		}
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

package forecast

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinksOfAFile(t *testing.T) {
	for name, c := range map[string]struct {
		text             string
		included, values []string
	}{
		"a kustomization": {
			text:     "resources: [../base]\npatches: [{path: ../patch.yaml, options: {allowNameChange: true}}]",
			included: []string{"../base"}, values: []string{"../base", "../patch.yaml"},
		},
		"a field in another case": {text: "Components: [../tls]", included: []string{"../tls"}, values: []string{"../tls"}},
		"JSON":                    {text: `{"bases": ["../base"]}`, included: []string{"../base"}, values: []string{"../base"}},
		"an alias":                {text: "x: &b ../base\nresources: [*b]", included: []string{"../base"}, values: []string{"../base", "../base"}},
		"a merge":                 {text: "<<: {resources: [../base]}", included: []string{"../base"}, values: []string{"../base"}},
		"no Helm chart":           {text: "helmCharts: []"},
		"a chart": {
			text:     "dependencies: [{name: lib, repository: 'file://../lib'}, {name: own}]",
			included: []string{"../lib"}, values: []string{"lib", "file://../lib", "own"},
		},
	} {
		found := parseLinks([]byte(c.text))
		require.NotNil(t, found, name)
		assert.ElementsMatch(t, c.included, found.included, name)
		assert.ElementsMatch(t, c.values, found.values, name)
	}
}

func TestOnlyARenderCanTellTheLinksOfSomeFiles(t *testing.T) {
	for _, text := range []string{"", "resources: [", "- a list", "---\n---\nresources: [../base]", "helmCharts: [{name: web}]"} {
		assert.Nil(t, parseLinks([]byte(text)), text)
	}
}

func TestAliasesCannotMakeAScanEndless(t *testing.T) {
	const mebibyte = 1 << 20
	text := "long: &long " + strings.Repeat("x", mebibyte) + "\nagain: [" + strings.Repeat("*long, ", maxLinkBytes/mebibyte) + "]"
	assert.Nil(t, parseLinks([]byte(text)))
}

package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/render"
)

func TestValueInAJSONStringOfAMessageStaysInsideIt(t *testing.T) {
	row := render.Row{"text": "a \"b\"\n", "list": []string{"x", "y"}}
	for template, want := range map[string]string{
		`{"m": "{{.text}}"}`:                       `{"m": "a \"b\"\n"}`,
		`[{"m": "\"{{.text}}"}]`:                   `[{"m": "\"a \"b\"\n"}]`,
		`{"m": {{toJson .text}}}`:                  `{"m": "a \"b\"\n"}`,
		`{"m": "{{toJson .text | trimAll "\""}}"}`: `{"m": "a \"b\"\n"}`,
		`{"m": ["{{join "\", \"" .list}}"]}`:       `{"m": ["x", "y"]}`,
		`[prod] "{{.text}}"`:                       "[prod] \"a \"b\"\n\"",
	} {
		got, err := render.ForMessages().String(template, row)
		require.NoError(t, err)
		assert.Equal(t, want, got, template)
	}
}

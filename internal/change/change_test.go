package change

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/flotilla-cd/flotilla/internal/diff"
)

func secret(t *testing.T, fields string) map[string]any {
	var decoded map[string]any
	require.NoError(t, yaml.Unmarshal([]byte("apiVersion: v1\nkind: Secret\n"+fields), &decoded))
	return decoded
}

func configMap(value string) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"value": value}}
}

func knowing(value string) *diff.Redactor {
	redactor := diff.NewRedactor()
	redactor.AddObject(map[string]any{"apiVersion": "v1", "kind": "Secret", "stringData": map[string]any{"key": value}})
	return redactor
}

func TestAMalformedSecretShowsNoValue(t *testing.T) {
	for _, fields := range []string{
		"stringData: {password: {hunter2}}",
		"stringData: {password: [hunter2]}",
		"stringData: {'password:hunter2': null}",
		"stringData: hunter2",
		"data: [hunter2]",
		"stringdata: {password: hunter2}",
		"Data: {password: hunter2}",
		"password: hunter2",
		"metadata: {stringData: {password: hunter2}}",
		"metadata: {annotations: {copy: hunter2}}\nstringData: {password: hunter2}",
	} {
		t.Run(fields, func(t *testing.T) {
			for _, shown := range []string{Between(nil, secret(t, fields)), Between(secret(t, fields), nil)} {
				assert.Contains(t, shown, "kind: Secret")
				assert.NotContains(t, shown, "hunter2")
			}
		})
	}
}

func TestASecretShowsWhichKeysDiffer(t *testing.T) {
	shown := Between(secret(t, "stringData: {same: one, other: two}"), secret(t, "stringData: {same: one, other: three}"))
	assert.Contains(t, shown, "-  other: '*** (before)'\n+  other: '*** (after)'\n   same: '***'\n")
}

func TestACopiedValueIsMasked(t *testing.T) {
	const lines = "first hunter2 line\n  second \"hunter2\" line\nthird hunter2's line\n"
	long := strings.Repeat("a hunter2 phrase ", 12) + "ends"
	tests := map[string]struct{ value, copied string }{
		"several lines":        {lines, lines},
		"one of the lines":     {lines, "key: first hunter2 line"},
		"indented":             {lines, "key: |\n    " + strings.ReplaceAll(lines, "\n", "\n    ")},
		"escaped":              {lines, strconv.Quote(lines)},
		"escaped twice":        {lines, strconv.Quote(strconv.Quote(lines))},
		"with other line ends": {lines, strings.ReplaceAll(lines, "\n", "\r\n")},
		"quoted by YAML":       {"*hunter2's", "*hunter2's"},
		"quoted in the copy":   {"*hunter2's", "key: '*hunter2''s'"},
		"folded by YAML":       {long, long},
		"in a query":           {"hunter2&more/", "https://example.com/?password=hunter2%26more%2F"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			shown := Between(nil, configMap(test.copied), knowing(test.value))
			assert.Contains(t, shown, "***")
			assert.NotContains(t, shown, "hunter2")
		})
	}
}

func TestAChangeBetweenMaskedValuesStillShows(t *testing.T) {
	redactor := knowing("new-password").With(knowing("old-password"))
	shown := Between(configMap("user: a\npassword: old-password\n"), configMap("user: a\npassword: new-password\n"), redactor)
	assert.Contains(t, shown, "     user: a\n-    password: ***\n+    password: ***\n")
	assert.Empty(t, Between(configMap("old-password"), configMap("old-password"), redactor))
}

func TestASecretsLinesDoNotMaskTheShapeOfOtherObjects(t *testing.T) {
	shown := Between(nil, configMap("plain"), knowing("apiVersion: v1\nkind: Config\ndata:\n"))
	assert.Contains(t, shown, "+apiVersion: v1\n+data:\n+  value: plain\n+kind: ConfigMap\n")
}

func TestBookkeepingIsNotShown(t *testing.T) {
	noted := secret(t, "metadata: {annotations: {flotilla.dev/memo: a, flotilla.dev/report: b, own: c}}")
	plain := secret(t, "metadata: {annotations: {own: c}}")
	assert.Empty(t, Between(noted, plain))
	assert.Equal(t, plain, Masked(noted, diff.NewRedactor()))
}

package preview_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGeneratorsCompose(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		generator, template string
		want                []string
	}{
		"each child sees all before it": {
			`matrix: {generators: [{list: {elements: [{a: p}, {a: q}]}}, {list: {elements: [{b: "{{.a}}1"}]}},
        {matrix: {generators: [{list: {elements: [{c: "{{.b}}2"}]}},
          {matrix: {generators: [{list: {elements: [{d: r}]}}, {list: {elements: [{e: "{{.a}}{{.c}}{{.d}}"}]}}]}}]}}]}`,
			"{{.e}}", []string{"pp12r", "qq12r"},
		},
		"dotted merge keys": {
			`merge: {mergeKeys: [app.name], generators: [{list: {elements: [{app: {name: p, size: s}}, {app: {name: q, size: s}}]}},
        {list: {elements: [{app: {name: q, size: l}}]}}]}`,
			"{{.app.name}}{{.app.size}}", []string{"ps", "ql"},
		},
		"rows share no maps": {
			`matrix: {generators: [{list: {elements: [{shared: {seen: p}}]}}, {list: {elements: [{b: q}, {b: r}]}}]}`,
			"{{.shared.seen}}{{.b}}{{$_ := set .shared `seen` .b}}", []string{"pq", "pr"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			set := strings.NewReplacer("{{.name}}", c.template, "{{.path.path}}", ".").Replace(folderSet(c.generator))
			made := run(t, files{"input.yaml": set}, "generate")
			assert.Empty(t, made.Stderr)
			assert.ElementsMatch(t, c.want, slices.Collect(maps.Keys(made.values())))
		})
	}
}

package document

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestErrorsCiteNoValue(t *testing.T) {
	for _, text := range []string{
		"key: *hunter2", "key: !!int hunter2", "key: !!int hun`ter2`hunter2", "{[hunter2]: 1}", "{{ hunter2 }}: 1",
	} {
		_, err := First("secret.yaml", []byte(text))
		require.ErrorContains(t, err, "secret.yaml", text)
		assert.NotContains(t, err.Error(), "ter2")
	}
}

func TestQuotedNullIsAString(t *testing.T) {
	for text, want := range map[string]string{"'null'": `"null"`, "---\n\"~\"": `"~"`, "~": ""} {
		got, err := First("file.yaml", []byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, string(got), text)
	}
}

func TestRepeatedKeys(t *testing.T) {
	cases := map[string][]string{
		"a: 1\nb: 2\n":                       nil,
		"a: 1\nb: 2\n'a': 3\nb:\na: 4\n":     {"a", "b"},
		"a: 'null'\na: 1\n":                  {"a"},
		"a: {b: 1, b: 2}\n":                  nil,
		"base: &x {a: 1}\n<<: *x\na: 2\n":    nil,
		"- a\n- a\n":                         nil,
		`{"a": {"b": 1}, "b": "\/", "a": 2}`: {"a"},
		`["a", 1, "a", 2]`:                   nil,
	}
	for text, want := range cases {
		var got []string
		for document, err := range EachWithRepeatedKeys("file.yaml", []byte(text)) {
			require.NoError(t, err, text)
			got = append(got, document.RepeatedKeys...)
		}
		assert.Equal(t, want, got, text)
	}
}

func FuzzEach(f *testing.F) {
	for _, seed := range []string{"a: &x [1, 2]\nb: *x\n---\n1: yes", "\xff\xfea\x00:\x00 \x001\x00", `{"a": "\/"}`, "a: .nan"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for document, err := range Each("file.yaml", data) {
			if err != nil {
				require.ErrorContains(t, err, "file.yaml")
			} else {
				require.True(t, json.Valid(document))
			}
		}
		if document, err := JSON("file.json", data); err == nil {
			require.True(t, json.Valid(document))
		}
	})
}

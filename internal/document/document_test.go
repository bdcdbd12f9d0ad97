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

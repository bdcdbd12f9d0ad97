package diff

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func object(t *testing.T, text string) (decoded map[string]any) {
	require.NoError(t, yaml.Unmarshal([]byte(text), &decoded))
	return decoded
}

func TestKeepLiveFollowsListElementsByName(t *testing.T) {
	desired := object(t, "{spec: {replicas: 1, containers: [{name: main, image: new, size: 1}]}}")
	live := object(t, "{spec: {replicas: 7, containers: [{name: sidecar, image: proxy}, {name: main, image: live, size: 2}]}}")
	kept, err := Ignore{}.With("/spec/replicas", "/spec/containers/0/image", "/spec/absent").KeepLive(desired, live)
	require.NoError(t, err)
	assert.Equal(t, object(t, "{spec: {replicas: 7, containers: [{name: main, image: live, size: 1}]}}"), kept)
}

func TestEndlessQueryIsStopped(t *testing.T) {
	paths, err := NewPaths(nil, []string{"def f: f; f"})
	require.NoError(t, err)
	_, err = paths.Remove(map[string]any{})
	assert.ErrorContains(t, err, "exceeds the limit")
	assert.ErrorIs(t, err, ErrTimeout)
}

func FuzzPointer(f *testing.F) {
	f.Add("/list/0/a~1b")
	f.Fuzz(func(t *testing.T, pointer string) {
		const text = "{list: [{a/b: 1}, 2], map: {'': 3, '0': 4}}"
		original := object(t, text)
		paths, err := NewPaths([]string{pointer}, nil)
		require.NoError(t, err)
		left, err := paths.Remove(original)
		require.NoError(t, err)
		require.Equal(t, object(t, text), original, "the input is left alone")
		require.Equal(t, resolvePointer(original, pointer) == nil, Sum(left) == Sum(original))
	})
}

func FuzzRedactor(f *testing.F) {
	f.Add("correct-horse\nbattery", "Invalid value")
	f.Fuzz(func(t *testing.T, value, context string) {
		value = strings.TrimSpace(value)
		if len(value) < shortValue || strings.Contains(value, "*") {
			return
		}
		redactor := NewRedactor()
		redactor.AddObject(map[string]any{"apiVersion": "v1", "kind": "Secret", "stringData": map[string]any{"key": value}})
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		shown := redactor.Text(fmt.Sprintf("%s %s %q %s %#v", context, value, value, encoded, []byte(value)))
		require.NotContains(t, shown, value)
		require.NotContains(t, shown, encoded)
	})
}

package controlplane

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func tolerantOfArgoKinds(t *testing.T) runtime.Decoder {
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	return newTolerantDecoder(scheme)
}

func TestWatchedSetEqualsAListedOne(t *testing.T) {
	tolerant := tolerantOfArgoKinds(t)
	for name, fields := range map[string]string{
		"no status": `"spec":{"generators":[{"list":{"elements":[{"n":1.0,"big":9007199254740993,"none":null}]}}]}`,
		"children": `"spec":{"generators":[]},"status":{"resourcesCount":2,"resources":[
			{"kind":"Application","name":"a","health":{"status":"Healthy"}},{"kind":"Application","name":"b"}]}`,
		"nulls and Helm values": `"spec":{"templatePatch":null,"template":{"metadata":{"labels":{"a":null}},
			"spec":{"sources":[{"helm":{"valuesObject":{"b":null,"a":[1.50]}}}],"syncPolicy":{"automated":{}}}}}`,
		"a field in another case":      `"spec":{"GoTemplate":true}`,
		"an unknown generator":         `"spec":{"generators":[{"matrix":{"generators":[{"lisst":{}}]}}]}`,
		"a number that is too large":   `"spec":{"template":{"spec":{"revisionHistoryLimit":1e30}}}`,
		"a status that is of no shape": `"spec":{"goTemplate":true},"status":{"resources":7}`,
	} {
		data := []byte(`{"apiVersion":"argoproj.io/v1alpha1","kind":"ApplicationSet","metadata":{"name":"shop"},` + fields + `}`)
		decoded, err := runtime.Decode(tolerant, data)
		require.NoError(t, err, name)
		want := decoded.(*v1alpha1.ApplicationSet)
		want.TypeMeta = metav1.TypeMeta{}

		got, err := decodeSet(data, tolerant)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestAnotherKindIsNoSet(t *testing.T) {
	_, err := decodeSet([]byte(`{"apiVersion":"argoproj.io/v1alpha1","kind":"AppProject"}`), tolerantOfArgoKinds(t))
	assert.ErrorContains(t, err, "in place of an ApplicationSet")
}

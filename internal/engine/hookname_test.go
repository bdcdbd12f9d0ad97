package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func jobHookName(prefix string, namesakes int, phase v1alpha1.SyncPhase, startedAt int64) string {
	hook := &desired.Object{Key: resource.Key{Group: "batch", Kind: "Job"}, GenerateName: prefix, Namesakes: namesakes}
	return hookKey(hook, phase, "0123456789abcdef", startedAt).Name
}

func TestShortHookNameHasArgoCDsForm(t *testing.T) {
	assert.Equal(t, "migrate-0123456-presync-1767225600", jobHookName("migrate-", 0, v1alpha1.PhasePreSync, 1767225600))
}

func TestHookNamesAreValidAndDistinctAtAnyLength(t *testing.T) {
	names := sets.New[string]()
	for length := range 100 {
		prefix := strings.Repeat("a-", 50)[:length+1]
		for _, name := range []string{
			jobHookName(prefix, 0, v1alpha1.PhasePreSync, 1767225600),
			jobHookName(prefix, 1, v1alpha1.PhasePreSync, 1767225600),
			jobHookName(prefix, 0, v1alpha1.PhasePostSync, 1767225600),
			jobHookName(prefix, 0, v1alpha1.PhasePreSync, 1767225601),
		} {
			assert.Empty(t, validation.IsDNS1123Label(name), name)
			assert.False(t, names.Has(name), name)
			names.Insert(name)
		}
	}
}

package diff_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/diff"
)

// randomOwned makes a value, and managedFields that name some of it and some that it lacks.
func randomOwned(random *rand.Rand, depth int) (value any, owned map[string]any) {
	owned = map[string]any{}
	switch form := random.IntN(4); {
	case depth == 0 || form == 0:
		return []any{nil, "text", int64(1), true}[random.IntN(4)], owned
	case form == 1:
		var list []any
		for position := range random.IntN(4) {
			item, fields := randomOwned(random, depth-1)
			name := fmt.Sprint("item-", position)
			list = append(list, map[string]any{"name": name, "value": item})
			if random.IntN(3) > 0 {
				owned[fmt.Sprintf(`k:{"name":%q}`, name)] = map[string]any{".": map[string]any{}, "f:value": fields}
			}
		}
		return list, owned
	}

	object := map[string]any{}
	for range random.IntN(20) {
		name := fmt.Sprint("field-", random.IntN(30))
		item, fields := randomOwned(random, depth-1)
		if random.IntN(4) > 0 {
			object[name] = item
		}
		if random.IntN(4) > 0 {
			owned["f:"+name] = fields
		}
	}
	return object, owned
}

// An object is taken to equal git if these digests are the same.
func TestSumAppliedIsTheDigestOfWhatWasApplied(t *testing.T) {
	for seed := range uint64(500) {
		spec, owned := randomOwned(rand.New(rand.NewPCG(seed, 0)), 3)
		live := map[string]any{"apiVersion": "v1", "kind": "Thing", "spec": spec, "metadata": map[string]any{
			"name": "a",
			"managedFields": []any{
				map[string]any{"manager": "us", "operation": "Apply", "apiVersion": "v1", "fieldsV1": map[string]any{"f:spec": owned}},
			},
		}}

		applied, _ := diff.Applied(live, "us")
		digest, _, isApplied := diff.SumApplied(live, "us")

		require.True(t, isApplied)
		require.Equal(t, diff.Sum(applied), digest, "seed %d", seed)
	}
}

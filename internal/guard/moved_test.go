package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestBrokenChildThatIsPruned(t *testing.T) {
	brokenKey := resource.NewKey(resource.Application, otherApp.Namespace, otherApp.Name)
	broken := owned(brokenKey)
	sibling := owned(resource.NewKey(resource.Application, "argocd", "sibling"))
	parentOfBroken := owned(resource.NewKey(resource.Set, "argocd", "set"))
	parentOfBroken.Descendants.Items = []Item{{UID: broken.UID}}
	namesake := edited(broken, func(o *Object) { o.UID = "in another cluster" })
	held := ruling{Hold, "MayHaveMoved"}

	cases := map[string]struct {
		objects []Object
		want    []ruling
	}{
		"holds neither itself nor a sibling": {[]Object{broken, sibling}, []ruling{deleted, deleted}},
		"does not hold its own parent":       {[]Object{parentOfBroken}, []ruling{deleted}},
		"holds other kinds":                  {[]Object{broken, owned(secretKey)}, []ruling{deleted, held}},
		"holds another app of its name":      {[]Object{namesake}, []ruling{held}},
		"holds a sibling if it may stay": {
			[]Object{owned(brokenKey, "Prune=confirm"), sibling},
			[]ruling{{Confirm, "NeedsApproval"}, held},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			removal := Removal{Neighbours: neighbour{broken: true}, StayingChildren: 10}
			var got []ruling
			for _, verdict := range judge(removal, c.objects...).Verdicts {
				got = append(got, rulingOf(verdict))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

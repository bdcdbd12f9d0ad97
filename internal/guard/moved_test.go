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
		cascade bool
	}{
		"holds neither itself nor a sibling": {objects: []Object{broken, sibling}, want: []ruling{deleted, deleted}},
		"does not hold its own parent":       {objects: []Object{parentOfBroken}, want: []ruling{deleted}},
		"holds its parent's sibling":         {objects: []Object{parentOfBroken, sibling}, want: []ruling{deleted, held}},
		"holds other kinds":                  {objects: []Object{broken, owned(secretKey)}, want: []ruling{deleted, held}},
		"holds no other kind in a cascade":   {objects: []Object{broken, owned(secretKey)}, want: []ruling{deleted, deleted}, cascade: true},
		"holds another app of its name":      {objects: []Object{namesake}, want: []ruling{held}},
		"holds a sibling if it may stay": {
			objects: []Object{owned(brokenKey, "Prune=confirm"), sibling},
			want:    []ruling{{Confirm, "NeedsApproval"}, held},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			removal := Removal{Neighbours: neighbour{broken: true}, StayingChildren: 10, Cascade: c.cascade}
			var got []ruling
			for _, verdict := range judge(removal, c.objects...).Verdicts {
				got = append(got, rulingOf(verdict))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestObjectInTheFileOfABrokenApp(t *testing.T) {
	brokenKey := resource.NewKey(resource.Application, otherApp.Namespace, otherApp.Name)
	held := ruling{Hold, "MovedToBrokenApp"}

	cases := map[string]struct {
		inFile  resource.Key
		objects []Object
		want    []ruling
		cascade bool
	}{
		"is held, and no other":               {inFile: secretKey, objects: []Object{owned(secretKey), owned(elsewhereKey)}, want: []ruling{held, deleted}},
		"is held in a cascade":                {inFile: secretKey, objects: []Object{owned(secretKey)}, want: []ruling{held}, cascade: true},
		"goes with that app in a cascade":     {inFile: secretKey, objects: []Object{owned(brokenKey), owned(secretKey)}, want: []ruling{deleted, deleted}, cascade: true},
		"is pruned if it is that app in turn": {inFile: brokenKey, objects: []Object{owned(brokenKey)}, want: []ruling{deleted}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			removal := Removal{Neighbours: neighbour{hasInFile: c.inFile}, StayingChildren: 10, Cascade: c.cascade}
			var got []ruling
			for _, verdict := range judge(removal, c.objects...).Verdicts {
				got = append(got, rulingOf(verdict))
			}
			assert.Equal(t, c.want, got)
		})
	}
}

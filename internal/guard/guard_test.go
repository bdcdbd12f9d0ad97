package guard

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// answers is a fleet in which one other app does what its fields say.
type answers struct{ pending, heir, broken, occupant bool }

var other = types.NamespacedName{Name: "other"}

func (a answers) Settled(bool) bool                              { return !a.pending }
func (a answers) Heir(resource.Key) (types.NamespacedName, bool) { return other, a.heir }
func (a answers) BrokenAlongside() (types.NamespacedName, bool)  { return other, a.broken }
func (a answers) Occupant(func(resource.Key) bool) (types.NamespacedName, bool) {
	return other, a.occupant
}

func TestObjectGuards(t *testing.T) {
	namespace, crd := resource.NewKey(resource.Namespace, "", "shop"), resource.NewKey(resource.CRD, "", "widgets")
	for n, c := range []struct {
		guard string
		edit  func(*Object)
	}{
		{"", func(*Object) {}},
		{"NotOwned", func(o *Object) { o.Owned = false }},
		{"Itself", func(o *Object) { o.IsApp = true }},
		{"ProjectForbids", func(o *Object) { o.Forbidden = errors.New("no") }},
		{"Hook", func(o *Object) { o.Directives.Hook = true }},
		{"", func(o *Object) { o.Directives.Hook, o.Cascade = true, true }},
		{"Definition", func(o *Object) { o.Key, o.Cascade = crd, true }},
		{"DeleteDisabled", func(o *Object) { o.Directives.Keep, o.Cascade = true, true }},
		{"", func(o *Object) { o.Directives.Keep = true }},
		{"PruneDisabled", func(o *Object) { o.AppOptions = resource.Options{"Prune=false"} }},
		{"", func(o *Object) { o.AppOptions, o.Cascade = resource.Options{"Prune=false"}, true }},
		{"", func(o *Object) {
			o.AppOptions, o.Directives.Options = resource.Options{"Prune=false"}, resource.Options{"Prune=true"}
		}},
		{"Paused", func(o *Object) { o.Paused = true }},
		{"RendersPending", func(o *Object) { o.Fleet = answers{pending: true, heir: true} }},
		{"HandedOver", func(o *Object) { o.Fleet = answers{heir: true, broken: true} }},
		{"MayHaveMoved", func(o *Object) { o.Fleet = answers{broken: true} }},
		{"InUse", func(o *Object) { o.Key, o.Fleet = namespace, answers{occupant: true} }},
		{"", func(o *Object) { o.Fleet = answers{occupant: true} }},
		{"NeedsApproval", func(o *Object) { o.AppOptions, o.Cascade = resource.Options{"Prune=confirm"}, true }},
		{"", func(o *Object) { o.AppOptions, o.Approved = resource.Options{"Prune=confirm"}, true }},
	} {
		object := Object{Owned: true, Directives: &resource.Directives{}, Fleet: answers{}}
		c.edit(&object)
		assert.Equal(t, c.guard, object.Judge().Guard, "case %d", n)
	}
}

func doomed(count int) []Doomed {
	var list []Doomed
	for i := range count {
		list = append(list, Doomed{Name: fmt.Sprint("app-", i), UID: types.UID(fmt.Sprint(i))})
	}
	return list
}

func TestBrake(t *testing.T) {
	for _, c := range []struct {
		setting      string
		count, total int
		held         bool
	}{
		{"", 5, 6, false}, {"", 6, 7, true}, {"", 10, 100, false}, {"", 11, 100, true}, {"", 1, 1, false}, {"", 2, 2, true},
		{"2", 2, 2, false}, {"0", 1, 100, true}, {"0", 0, 100, false}, {"50%", 5, 10, false}, {"50%", 6, 10, true}, {"lots", 1, 100, true},
	} {
		verdict := Brake(map[string]string{v1alpha1.AnnotationMaxDeletions: c.setting}, doomed(c.count), c.total, c.count == c.total)
		assert.Equal(t, c.held, verdict.Outcome == Hold, "%+v", c)
	}
}

func TestApprovalCoversExactlyTheListShown(t *testing.T) {
	digest := regexp.MustCompile(`approve-deletion=(\w+)`).FindStringSubmatch(Brake(nil, doomed(7), 9, false).Message)[1]
	approved := map[string]string{v1alpha1.AnnotationApproveDeletion: digest}
	assert.Equal(t, Delete, Brake(approved, doomed(7), 9, false).Outcome)
	assert.Equal(t, Hold, Brake(approved, doomed(8), 9, false).Outcome)
	assert.Equal(t, Hold, Brake(approved, doomed(6), 9, false).Outcome)
}

func TestEveryGuardIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/deletion.md")
	require.NoError(t, err)
	names := []string{MassDeletion}
	for _, g := range objectGuards {
		names = append(names, g.name)
	}
	for _, g := range childGuards {
		names = append(names, g.name)
	}
	for _, name := range names {
		assert.Contains(t, string(page), "| "+name+" |")
	}
}

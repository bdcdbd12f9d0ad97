package guard

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// parent is a set or an app-of-apps, with what it stores between reconciles.
type parent struct {
	metav1.ObjectMeta
	staying int
	// failed is true while a generator fails.
	failed bool
	shown  []string
	now    time.Time
}

func parentWithLimit(limit string) *parent {
	p := &parent{staying: 10}
	resource.Annotate(p, v1alpha1.AnnotationMaxDeletions, limit)
	return p
}

func (p *parent) brake() Brake {
	p.now = p.now.Add(time.Second)
	return Brake{Annotations: p.Annotations, Shown: p.shown, Now: p.now}
}

// drop is one reconcile of a set that no longer generates some children. It returns how many of them go.
func (p *parent) drop(children ...Child) int {
	surplus := Surplus{Children: children, Brake: p.brake(), StayingChildren: p.staying, SetFailed: p.failed}
	judgement := surplus.Judge()
	StoreHold(p, judgement.Hold)
	return countDeleted(judgement)
}

// prune is drop for an app-of-apps.
func (p *parent) prune(removal Removal, objects ...Object) Judgement {
	removal.Brake = p.brake()
	removal.StayingChildren = p.staying
	judgement := judge(removal, objects...)
	StoreHold(p, judgement.Hold)
	return judgement
}

func (p *parent) hold() *HeldDeletion { return ReadHold(p.Annotations) }

func (p *parent) approve(digest string) {
	resource.Annotate(p, v1alpha1.AnnotationApproveDeletion, digest)
}

func countDeleted(judgement Judgement) int {
	count := 0
	for _, verdict := range judgement.Verdicts {
		if verdict.Outcome == Delete {
			count++
		}
	}
	return count
}

func someChildren(count int) []Child {
	children := make([]Child, count)
	for i := range children {
		children[i].Application = application(fmt.Sprint("app-", i))
	}
	return children
}

func someDescendants(count int) Descendants {
	var descendants Descendants
	for i := range count {
		name := fmt.Sprint("below-", i)
		descendants.Items = append(descendants.Items, Item{Kind: "Application", Namespace: "argocd", Name: name, UID: types.UID(name)})
	}
	return descendants
}

func childWith(descendants Descendants) Child {
	return Child{Application: application("top"), Descendants: descendants}
}

func someApplications(count int, options ...string) []Object {
	objects := make([]Object, count)
	for i := range objects {
		name := fmt.Sprint("app-", i, strings.Join(options, ""))
		objects[i] = owned(resource.NewKey(resource.Application, "argocd", name), options...)
	}
	return objects
}

func TestBrakeLimits(t *testing.T) {
	cases := map[string]struct {
		limit            string
		dropped, staying int
		held             bool
	}{
		"five by default":                     {dropped: 5, staying: 1},
		"six by default":                      {dropped: 6, staying: 1, held: true},
		"a tenth of a large set":              {dropped: 10, staying: 90},
		"more than a tenth":                   {dropped: 11, staying: 89, held: true},
		"the only child":                      {dropped: 1},
		"both children":                       {dropped: 2, held: true},
		"both children, within a given limit": {limit: "2", dropped: 2},
		"a limit of zero":                     {limit: "0", dropped: 1, staying: 99, held: true},
		"a limit of zero, and nothing to do":  {limit: "0", staying: 100},
		"at a percentage":                     {limit: "50%", dropped: 5, staying: 5},
		"above a percentage":                  {limit: "50%", dropped: 6, staying: 4, held: true},
		"a limit that is no number":           {limit: "lots", dropped: 1, staying: 99, held: true},
		"a negative limit":                    {limit: "-1", dropped: 1, staying: 99, held: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			want := c.dropped
			if c.held {
				want = 0
			}
			set := parentWithLimit(c.limit)
			set.staying = c.staying
			assert.Equal(t, want, set.drop(someChildren(c.dropped)...))
			assert.Equal(t, c.held, set.hold() != nil)

			app := parentWithLimit(c.limit)
			app.staying = c.staying
			assert.Equal(t, want, countDeleted(app.prune(Removal{}, someApplications(c.dropped)...)))
			assert.Equal(t, c.held, app.hold() != nil)
		})
	}
}

func TestSetOfPullRequestsMayBecomeEmpty(t *testing.T) {
	surplus := Surplus{Children: someChildren(2), MayEmpty: true}
	assert.Equal(t, 2, countDeleted(surplus.Judge()))
}

func TestBrakeCountsAndListsDescendants(t *testing.T) {
	descendants := someDescendants(3)
	descendants.Unlisted = 2

	set := parentWithLimit("5")
	assert.Zero(t, set.drop(childWith(descendants)))
	assert.Equal(t, 6, set.hold().Count)
	assert.Len(t, set.hold().Items, 4)

	app := parentWithLimit("5")
	top := someApplications(1)[0]
	top.Descendants = descendants
	assert.Zero(t, countDeleted(app.prune(Removal{}, top)))
	assert.Equal(t, 6, app.hold().Count)
	assert.Len(t, app.hold().Items, 4)
}

func TestBrakeCountsAllThatMayGo(t *testing.T) {
	terminating := someApplications(1, "Prune=true")
	terminating[0].Terminating = true
	cases := map[string]struct {
		others []Object
		held   bool
	}{
		"one that awaits Prune=confirm": {others: someApplications(1, "Prune=confirm"), held: true},
		"a set":                         {others: []Object{owned(resource.NewKey(resource.Set, "argocd", "set"))}, held: true},
		"not one with Prune=false":      {others: someApplications(1, "Prune=false")},
		"not one that is going already": {others: terminating},
		"not an ordinary object":        {others: []Object{owned(secretKey)}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			judgement := parentWithLimit("2").prune(Removal{}, slices.Concat(someApplications(2), c.others)...)
			assert.Equal(t, c.held, judgement.Verdicts[0].Outcome == Hold)
		})
	}
}

func TestListThatWaitsIsHeldOnceItIsComplete(t *testing.T) {
	app := parentWithLimit("2")

	waiting := app.prune(Removal{Neighbours: neighbour{pending: true}}, someApplications(3)...)
	assert.Equal(t, ruling{Wait, MassDeletion}, rulingOf(waiting.Verdicts[0]), "the brake counts what only waits")
	assert.Nil(t, app.hold(), "nobody is asked about a list that may yet change")

	complete := app.prune(Removal{}, someApplications(3)...)
	assert.Equal(t, ruling{Hold, MassDeletion}, rulingOf(complete.Verdicts[0]))
}

func TestHoldSparesTheNamespaceOfItsApplicationsAndNothingElse(t *testing.T) {
	theirNamespace := owned(resource.NewKey(resource.Namespace, "", "argocd"))

	judgement := parentWithLimit("0").prune(Removal{}, someApplications(1)[0], theirNamespace, owned(secretKey))

	assert.Equal(t, ruling{Hold, InUse}, rulingOf(judgement.Verdicts[1]))
	assert.Equal(t, deleted, rulingOf(judgement.Verdicts[2]))
}

func TestCascadeIsNotBraked(t *testing.T) {
	judgement := parentWithLimit("0").prune(Removal{Cascade: true}, someApplications(9)...)
	assert.Equal(t, 9, countDeleted(judgement))
}

func TestHoldKeepsItsDigest(t *testing.T) {
	set := parentWithLimit("2")
	children := someChildren(3)
	set.drop(children...)
	shown := set.hold()

	set.failed = true
	set.drop(someChildren(9)...)
	assert.Equal(t, shown, set.hold(), "while a generator fails")

	set.failed = false
	slices.Reverse(children)
	set.drop(children...)
	assert.Equal(t, shown.Digest, set.hold().Digest, "in whatever order the children come")
}

func TestApprovalCoversExactlyTheListShown(t *testing.T) {
	recreated := someChildren(4)
	recreated[0].Application.UID = "recreated"
	withDescendant := someChildren(4)
	withDescendant[0].Descendants = someDescendants(1)
	withUnlisted := someChildren(4)
	withUnlisted[0].Descendants.Unlisted = 1
	cases := map[string]struct {
		now         []Child
		wantDeleted int
	}{
		"the same list":                        {now: someChildren(4), wantDeleted: 4},
		"one more":                             {now: someChildren(5)},
		"one fewer":                            {now: someChildren(3)},
		"another child of the same name":       {now: recreated},
		"a new descendant":                     {now: withDescendant},
		"a descendant in another installation": {now: withUnlisted},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			set := parentWithLimit("2")
			set.drop(someChildren(4)...)
			set.approve(set.hold().Digest)

			assert.Equal(t, c.wantDeleted, set.drop(c.now...))
			assert.NotContains(t, set.Annotations, v1alpha1.AnnotationApproveDeletion)
		})
	}
}

// approvedParent has begun to delete a list that was held and then approved.
func approvedParent(t *testing.T, children ...Child) (set *parent, digest string) {
	t.Helper()
	set = parentWithLimit("2")
	require.Zero(t, set.drop(children...))
	digest = set.hold().Digest
	set.approve(digest)
	require.Equal(t, len(children), set.drop(children...))
	return set, digest
}

func TestRemainderOfAnApprovedListStaysApproved(t *testing.T) {
	set, _ := approvedParent(t, someChildren(6)...)

	assert.Equal(t, 6, set.drop(someChildren(6)...), "every request failed")
	assert.Equal(t, 4, set.drop(someChildren(4)...), "two have gone")
	assert.Zero(t, set.drop(someChildren(6)...), "those two were taken off the list, and are dropped again")
}

func TestApprovedListCannotGrow(t *testing.T) {
	set, _ := approvedParent(t, someChildren(4)...)
	assert.Zero(t, set.drop(someChildren(5)...))

	set, _ = approvedParent(t, childWith(Descendants{Unlisted: 4}))
	assert.Equal(t, 1, set.drop(childWith(Descendants{Unlisted: 3})))
	assert.Zero(t, set.drop(childWith(Descendants{Unlisted: 40})))
}

func TestApprovalIsUsedOnce(t *testing.T) {
	set, digest := approvedParent(t, someChildren(4)...)
	set.drop()
	assert.Nil(t, set.hold())

	set.approve(digest)
	assert.Zero(t, set.drop(someChildren(4)...))
	set.approve(digest)
	assert.Zero(t, set.drop(someChildren(4)...))
}

func TestApprovalLapsesWithItsHold(t *testing.T) {
	set := parentWithLimit("2")
	set.drop(someChildren(4)...)
	set.approve(set.hold().Digest)

	set.drop()

	assert.Equal(t, map[string]string{v1alpha1.AnnotationMaxDeletions: "2"}, set.Annotations)
}

func TestApprovalOfALiftedHoldDoesNotReleaseALaterOne(t *testing.T) {
	set := parentWithLimit("2")
	set.drop(someChildren(4)...)
	lifted := set.hold().Digest
	set.drop()

	set.approve(lifted)
	assert.Zero(t, set.drop(someChildren(4)...), "approved before the second hold")
	set.approve(lifted)
	assert.Zero(t, set.drop(someChildren(4)...), "approved during the second hold")
}

func TestRaisingTheLimitLiftsAHold(t *testing.T) {
	set := parentWithLimit("2")
	set.drop(someChildren(4)...)

	resource.Annotate(set, v1alpha1.AnnotationMaxDeletions, "4")

	assert.Equal(t, 4, set.drop(someChildren(4)...))
	assert.Nil(t, set.hold())
}

// showVersion1Hold stores a hold as format version 1 did: in a condition, with a digest of the children's UIDs alone.
func (p *parent) showVersion1Hold(children ...Child) (digest string) {
	var uids []string
	for _, child := range children {
		uids = append(uids, string(child.Application.UID))
	}
	slices.Sort(uids)
	sum := sha256.Sum256([]byte(strings.Join(uids, ",")))
	digest = fmt.Sprintf("%x", sum[:8])
	p.shown = []string{"deleting them is held, because they are many: to go ahead, annotate with flotilla.dev/approve-deletion=" + digest}
	return digest
}

func TestDigestOfFormatVersion1StaysValid(t *testing.T) {
	set := parentWithLimit("2")
	digest := set.showVersion1Hold(someChildren(4)...)

	assert.Zero(t, set.drop(someChildren(4)...))
	assert.Equal(t, digest, set.hold().Digest)

	set.shown = nil
	set.approve(digest)
	assert.Equal(t, 4, set.drop(someChildren(4)...))
}

func TestDigestOfFormatVersion1ReleasesNothingThatWasNotShown(t *testing.T) {
	withDescendant := someChildren(4)
	withDescendant[0].Descendants = someDescendants(1)
	cases := map[string]struct {
		now        []Child
		holdLifted bool
	}{
		"its hold had lifted":          {now: someChildren(4), holdLifted: true},
		"the list has grown":           {now: someChildren(5)},
		"it did not name a descendant": {now: withDescendant},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			set := parentWithLimit("2")
			set.approve(set.showVersion1Hold(someChildren(4)...))
			if c.holdLifted {
				set.shown = nil
			}
			assert.Zero(t, set.drop(c.now...))
		})
	}
}

// Format version 1 took its tenth of a set's children alone. Now descendants count too, so the limit can be higher.
func TestUpgradeReleasesNoHold(t *testing.T) {
	top := childWith(someDescendants(10))
	set := &parent{staying: 200}
	set.showVersion1Hold(top)

	set.failed = true
	assert.Zero(t, set.drop(top))
	set.shown = nil
	set.failed = false
	assert.Zero(t, set.drop(top))
	assert.Zero(t, set.drop(top))

	set.approve(set.hold().Digest)
	assert.Equal(t, 1, set.drop(top))
}

func TestNothingBeyondTheLimitGoesWithoutAMatchingApproval(t *testing.T) {
	const limit = 2
	rapid.Check(t, func(t *rapid.T) {
		set := parentWithLimit(fmt.Sprint(limit))
		children := someChildren(5)
		var dropped []Child
		digestsEverShown := []string{"made-up"}
		// approved is the list that a person saw, and approved while it was held.
		var approved sets.Set[string]

		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				dropped = slices.Clone(children[:rapid.IntRange(0, len(children)).Draw(t, "dropped")])
				if len(dropped) > 0 {
					dropped[0].Descendants = someDescendants(rapid.IntRange(0, 2).Draw(t, "descendants"))
				}
			},
			"a generator fails or recovers": func(*rapid.T) { set.failed = !set.failed },
			"approve": func(t *rapid.T) {
				digest := rapid.SampledFrom(digestsEverShown).Draw(t, "digest")
				set.approve(digest)
				hold := set.hold()
				if hold != nil && !hold.Approved && hold.Digest == digest {
					approved = namesIn(hold.Items)
				}
			},
			"reconcile": func(t *rapid.T) {
				going := sets.New[string]()
				for _, child := range dropped {
					going.Insert(child.Application.Name)
					going = going.Union(namesIn(child.Descendants.Items))
				}

				count := set.drop(dropped...)

				if count > 0 && going.Len() > limit {
					require.True(t, approved.IsSuperset(going), "%v go, and %v were approved", sets.List(going), sets.List(approved))
				}
				hold := set.hold()
				if hold == nil {
					approved = nil
				} else if !slices.Contains(digestsEverShown, hold.Digest) {
					approved = nil
					digestsEverShown = slices.Insert(digestsEverShown, 0, hold.Digest)
				}
			},
		})
	})
}

func namesIn(items []Item) sets.Set[string] {
	names := sets.New[string]()
	for _, item := range items {
		names.Insert(item.Name)
	}
	return names
}

package guard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func atHour(hour int) metav1.Time { return metav1.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC) }

func createdAt(hour int) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{CreationTimestamp: atHour(hour)}
}

func terminating(uid types.UID) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{UID: uid, DeletionTimestamp: new(atHour(5))}
}

func TestOriginGuards(t *testing.T) {
	owner := &metav1.OwnerReference{Kind: "ApplicationSet", Name: "shops", UID: "set"}
	set := &metav1.ObjectMeta{UID: "set"}
	definitionRemoved := ruling{Leave, "DefinitionRemoved"}
	namespaceRemoved := ruling{Leave, "NamespaceRemoved"}

	// The app was made at 2 o'clock and deleted at 5. Its CRD and its namespace were made at 1.
	cases := map[string]struct {
		edit func(*Origin)
		want ruling
	}{
		"a person deleted it":                     {func(*Origin) {}, deleted},
		"its CRD is being deleted":                {func(o *Origin) { o.Definition = terminating("") }, definitionRemoved},
		"its CRD is gone":                         {func(o *Origin) { o.Definition = nil }, definitionRemoved},
		"its CRD was forced away and reinstalled": {func(o *Origin) { o.Definition = createdAt(6) }, definitionRemoved},
		"its CRD was reinstalled within a second": {func(o *Origin) { o.Definition = createdAt(5) }, definitionRemoved},
		"it was deleted after a reinstallation":   {func(o *Origin) { o.Definition = createdAt(4) }, deleted},
		"its namespace is being deleted":          {func(o *Origin) { o.Namespace = terminating("") }, namespaceRemoved},
		"its namespace is gone":                   {func(o *Origin) { o.Namespace = nil }, namespaceRemoved},
		"its namespace was made again":            {func(o *Origin) { o.Namespace = createdAt(6) }, namespaceRemoved},
		"its set has yet to be restored":          {func(o *Origin) { o.Owner = owner }, ruling{Restore, "OwnerLost"}},
		"its set was restored with a new UID": {
			func(o *Origin) {
				o.Owner = owner
				o.Parent = &metav1.ObjectMeta{UID: "restored"}
			},
			ruling{Restore, "OwnerLost"},
		},
		"it is not restored into a namespace that is going": {
			func(o *Origin) {
				o.Owner = owner
				o.Namespace = terminating("")
			},
			namespaceRemoved,
		},
		"its set was deleted on purpose": {
			func(o *Origin) {
				o.Owner = owner
				o.Parent = terminating("set")
			},
			deleted,
		},
		"the garbage collector took a paused child with its set": {
			func(o *Origin) {
				o.Owner = owner
				o.Parent = terminating("set")
				o.OutlivesParent = "it is paused"
			},
			ruling{Restore, "OutlivesParent"},
		},
		"a person deleted a paused child": {
			func(o *Origin) {
				o.Owner = owner
				o.Parent = set
				o.OutlivesParent = "it is paused"
			},
			deleted,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			app := &metav1.ObjectMeta{CreationTimestamp: atHour(2), DeletionTimestamp: new(atHour(5))}
			origin := Origin{Deleted: app, Definition: createdAt(1), Namespace: createdAt(1)}
			c.edit(&origin)
			assert.Equal(t, c.want, rulingOf(origin.Judge()))
		})
	}
}

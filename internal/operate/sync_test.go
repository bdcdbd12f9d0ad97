package operate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func TestWhichVersionARollbackGoesBackTo(t *testing.T) {
	for name, c := range map[string]struct {
		history  string
		isPinned bool
		want     string
	}{
		"the one before":                       {history: "a b c", want: "b"},
		"not one that was only synced again":   {history: "a b c c c", want: "b"},
		"none, if there has been only one":     {history: "a a"},
		"none, with no history":                {},
		"further back, after a rollback":       {history: "a b c b", isPinned: true, want: "a"},
		"never forward to the one that failed": {history: "a b a", isPinned: true},
		"the one before a revert in git":       {history: "a b a", want: "b"},
	} {
		app := &v1alpha1.Application{}
		for revision := range strings.FieldsSeq(c.history) {
			app.Status.History = append(app.Status.History, v1alpha1.RevisionHistory{Revision: revision})
		}
		if c.isPinned {
			resource.Annotate(app, v1alpha1.AnnotationPin, "any")
		}
		got := ""
		if past := FindPastSync(app, nil); past != nil {
			got = past.Revision
		}
		assert.Equal(t, c.want, got, name)
	}
}

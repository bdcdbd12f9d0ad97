package engine

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/source"
)

func TestNotesLastAsLongAsTheirEntries(t *testing.T) {
	revision := func(i int) string { return fmt.Sprintf("%012d%028d", i, 0) }
	for limit, want := range map[int64]int{3: 3, 1000: maxNotes} {
		app := &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{Source: &v1alpha1.ApplicationSource{}, RevisionHistoryLimit: &limit}}
		operation := OperationOf(app)
		const syncs = 2 * maxNotes
		for i := range syncs {
			app.Operation = &v1alpha1.Operation{Info: []v1alpha1.Info{{Name: v1alpha1.InfoRollback, Value: "0"}}}
			operation.Start(Inputs{Output: "digest"}, app.Spec.AllSources(), []string{revision(i)})
			operation.NoteCommits(map[string]source.Commit{revision(i): {Subject: fmt.Sprint(i)}})
			operation.succeed("")

			app.Operation = &v1alpha1.Operation{}
			operation.Refuse("it is frozen")
		}

		notes := NotesOf(app)
		assert.Len(t, notes.Commits, want)
		assert.Len(t, notes.Rollbacks, want)
		oldest, _ := notes.Commit(revision(syncs - want))
		assert.Equal(t, fmt.Sprint(syncs-want), oldest.Subject)
	}
}

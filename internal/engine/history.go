package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	// maxNotes bounds the commits, and the rollbacks, that HistoryNotes keep. The oldest go first.
	maxNotes = 50
	// commitKeyLength is enough to tell the commits of one history apart.
	commitKeyLength = 12
)

// HistoryNotes are what the entries of status.history have no field for. Each operation hands them on to the
// next, in its info. There they cost no write of their own, and unlike an annotation they wake no parent.
type HistoryNotes struct {
	Commits map[string]source.Commit `json:"commits,omitempty"`
	// Rollbacks gives, by the ID of an entry, the ID that it went back to.
	Rollbacks map[int64]int64 `json:"rollbacks,omitempty"`
}

// NotesOf returns no notes if they cannot be read. Anyone who may edit the app may have written them.
func NotesOf(app *v1alpha1.Application) HistoryNotes {
	var notes HistoryNotes
	state := app.Status.OperationState
	if state == nil || json.Unmarshal([]byte(info(state, infoHistory)), &notes) != nil {
		return HistoryNotes{}
	}
	return notes
}

// Commit finds what is known of a revision.
func (n HistoryNotes) Commit(revision string) (source.Commit, bool) {
	commit, found := n.Commits[commitKey(revision)]
	return commit, found
}

func commitKey(revision string) string { return revision[:min(len(revision), commitKeyLength)] }

// NoteCommits records, by revision, the commits that the operation under way deploys.
func (o Operation) NoteCommits(commits map[string]source.Commit) {
	notes := NotesOf(o.app)
	known := map[string]source.Commit{}
	maps.Copy(known, notes.Commits)
	for revision, commit := range commits {
		known[commitKey(revision)] = commit
	}
	notes.Commits = known
	o.storeNotes(notes)
}

// noteEntry follows each addition to the history.
func (o Operation) noteEntry(id int64, request *v1alpha1.Operation) {
	notes := NotesOf(o.app)
	rollbacks := map[int64]int64{}
	maps.Copy(rollbacks, notes.Rollbacks)
	// IDs start again if someone clears the history.
	delete(rollbacks, id)

	text, _ := request.InfoNamed(v1alpha1.InfoRollback)
	earlier, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		rollbacks[id] = earlier
	}
	notes.Rollbacks = rollbacks
	o.storeNotes(notes)
}

// storeNotes keeps those that the last operation or an entry of the history refers to.
func (o Operation) storeNotes(notes HistoryNotes) {
	state := o.app.Status.OperationState
	kept := HistoryNotes{Commits: map[string]source.Commit{}, Rollbacks: map[int64]int64{}}
	revisions := slices.Clone(v1alpha1.RevisionList(state.SyncResult.Revision, state.SyncResult.Revisions))
	for _, entry := range slices.Backward(o.app.Status.History) {
		revisions = append(revisions, v1alpha1.RevisionList(entry.Revision, entry.Revisions)...)
		earlier, isRollback := notes.Rollbacks[entry.ID]
		if isRollback && len(kept.Rollbacks) < maxNotes {
			kept.Rollbacks[entry.ID] = earlier
		}
	}
	for _, revision := range revisions {
		commit, found := notes.Commit(revision)
		if found && len(kept.Commits) < maxNotes {
			kept.Commits[commitKey(revision)] = commit
		}
	}

	if len(kept.Commits) == 0 && len(kept.Rollbacks) == 0 {
		dropInfo(state, infoHistory)
		return
	}
	encoded, _ := json.Marshal(kept) // Strings and numbers always encode.
	setInfo(state, infoHistory, string(encoded))
}

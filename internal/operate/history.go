package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// maxIDsListed keeps an error short for an app with a long history.
const maxIDsListed = 20

// PastSync is an entry of an app's history, with all that is known of it.
type PastSync struct {
	v1alpha1.RevisionHistory
	// StartedBy is a user's name, "automated", or "someone" for a request that names nobody.
	StartedBy string `json:"startedBy"`
	// Commits has one entry for each distinct revision that is a known commit.
	Commits []PastCommit `json:"commits,omitempty"`
	// RollbackTo is the ID of the entry that a rollback went back to.
	RollbackTo *int64 `json:"rollbackTo,omitempty"`
}

// PastCommit is a commit that was synced.
type PastCommit struct {
	Revision string `json:"revision"`
	source.Commit
}

// History lists an app's syncs that succeeded, oldest first.
func History(app *v1alpha1.Application) []PastSync {
	notes := engine.NotesOf(app)
	var history []PastSync
	for _, entry := range app.Status.History {
		past := PastSync{RevisionHistory: entry, StartedBy: initiatorOf(entry)}
		for _, revision := range v1alpha1.RevisionList(entry.Revision, entry.Revisions) {
			commit, found := notes.Commit(revision)
			described := PastCommit{Revision: revision, Commit: commit}
			if found && !slices.Contains(past.Commits, described) {
				past.Commits = append(past.Commits, described)
			}
		}
		if earlier, isRollback := notes.Rollbacks[entry.ID]; isRollback {
			past.RollbackTo = &earlier
		}
		history = append(history, past)
	}
	return history
}

func initiatorOf(entry v1alpha1.RevisionHistory) string {
	if entry.InitiatedBy.Automated {
		return cmp.Or(entry.InitiatedBy.Username, "automated")
	}
	return cmp.Or(entry.InitiatedBy.Username, "someone")
}

// By says who started the sync, and whether as a rollback.
func (p PastSync) By() string {
	if p.RollbackTo == nil {
		return p.StartedBy
	}
	return fmt.Sprintf("%s (rollback to %d)", p.StartedBy, *p.RollbackTo)
}

// AuthorsAndSubjects joins those of the commits.
func (p PastSync) AuthorsAndSubjects() (authors, subjects string) {
	var allAuthors, allSubjects []string
	for _, commit := range p.Commits {
		allAuthors = append(allAuthors, commit.Author)
		allSubjects = append(allSubjects, commit.Subject)
	}
	return strings.Join(allAuthors, ", "), strings.Join(allSubjects, "; ")
}

func errNoSuchEntry(name types.NamespacedName, id int64, history []v1alpha1.RevisionHistory) error {
	if len(history) == 0 {
		return fmt.Errorf("%s has no history yet: name a commit with flotilla app sync --revision", name)
	}
	var ids []string
	if len(history) > maxIDsListed {
		ids = append(ids, "…")
		history = history[len(history)-maxIDsListed:]
	}
	for _, entry := range history {
		ids = append(ids, strconv.FormatInt(entry.ID, 10))
	}
	return fmt.Errorf("the history of %s has no ID %d, only %s: see flotilla app history", name, id, strings.Join(ids, ", "))
}

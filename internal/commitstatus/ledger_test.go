package commitstatus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/source"
)

var mainBranch = source.Ref{URL: "https://user:hunter2@git.example.com/org/repo.git", Revision: "main"}

// look takes one letter for the commit.
func look(commit, content string) Reading {
	hash := strings.Repeat(commit, 40)
	return Reading{Ref: mainBranch, Commit: hash, readAt: hash, Fingerprint: content}
}

var (
	live     = Outcome{IsLive: true}
	onItsWay = Outcome{}
)

// story drives a ledger as a parent would, with a host that accepts everything.
type story struct {
	*Ledger
	Situation
	// shows holds what the host shows, by the commit's letter and the environment.
	shows map[string]string
}

// newStory starts with apps that are live at commit 0.
func newStory(apps ...string) *story {
	s := &story{Ledger: Restore(""), shows: map[string]string{}}
	s.Name = "AppsSource shop"
	s.Now = time.Unix(0, 0)
	s.Generators = []Reading{look("0", "folders")}
	for _, name := range apps {
		old := look("0", name)
		old.IsOld = true
		_, environment, _ := strings.Cut(name, "/")
		s.Children = append(s.Children, Child{Name: name, Environment: environment, Readings: []Reading{old}, Outcome: live})
	}
	s.pass()
	return s
}

func (s *story) child(name string) *Child {
	return &s.Children[slices.IndexFunc(s.Children, func(child Child) bool { return child.Name == name })]
}

func (s *story) commit(letter string, apps ...string) {
	for _, name := range apps {
		s.child(name).Readings = []Reading{look(letter, name+letter)}
		s.child(name).Outcome = onItsWay
	}
}

func (s *story) pass() map[string]string {
	s.Advance(s.Situation)
	shown := map[Key]State{}
	for _, report := range s.Reports() {
		shown[report.Key] = report.State
		s.shows[strings.TrimSpace(report.Commit[:1]+" "+report.Environment)] = fmt.Sprint(report.State, ": ", report.Description)
	}
	s.NoteShown(shown)
	for i := range s.Children {
		s.Children[i].IsWritten = false
	}
	return s.shows
}

func (s *story) passAfterGrace() map[string]string {
	s.pass()
	s.Now = s.Now.Add(grace)
	return s.pass()
}

func (s *story) restart() { s.Ledger = Restore(s.Encode()) }

func TestStatusCoversOnlyTheTouchedAppsOfItsEnvironment(t *testing.T) {
	s := newStory("a/staging", "a/prod", "broken/staging")
	s.child("broken/staging").Outcome = Outcome{Failure: "long since"}
	assert.Empty(t, s.passAfterGrace())

	s.commit("1", "a/staging", "a/prod")
	assert.Equal(t, map[string]string{"1 staging": "pending: Deploying", "1 prod": "pending: Deploying"}, s.pass())
	s.child("a/staging").Outcome = live
	s.child("a/prod").Outcome = Outcome{Wait: "promote it"}
	assert.Equal(t, map[string]string{"1 staging": "success: Live: 1 app changed", "1 prod": "pending: a/prod: promote it"}, s.passAfterGrace())
	assert.NotContains(t, s.Encode(), "hunter2")
	s.child("a/prod").Outcome = live
	assert.Equal(t, "success: Live: 1 app changed", s.pass()["1 prod"])
	assert.Empty(t, s.Encode())
}

func TestSuccessWaitsForEveryAppToRender(t *testing.T) {
	s := newStory("a", "b")
	s.commit("1", "a")
	s.child("a").Outcome = live
	s.IsRendering = true
	assert.Equal(t, "pending: Deploying", s.pass()["1"])
	s.commit("1", "b")
	s.IsRendering = false
	assert.Equal(t, "pending: Deploying", s.pass()["1"])
	s.child("b").Outcome = live
	assert.Equal(t, "success: Live: 2 apps changed", s.pass()["1"])
}

func TestFailureMustLastAndMayBeMadeGood(t *testing.T) {
	s := newStory("a", "b", "c")
	s.commit("1", "a", "b", "c")
	s.child("c").Outcome = Outcome{Failure: "worse"}
	s.child("b").Outcome = Outcome{Failure: "bad"}
	assert.Equal(t, "pending: Deploying", s.pass()["1"])
	assert.Equal(t, "failure: 2 apps, first b: bad", s.passAfterGrace()["1"])

	s.restart()
	for _, name := range []string{"a", "b", "c"} {
		assert.Contains(t, s.pass()["1"], "failure")
		s.child(name).Outcome = live
	}
	assert.Equal(t, "success: Live: 3 apps changed", s.pass()["1"])
}

func TestOvertakenCommitEndsAndAFailureStays(t *testing.T) {
	s := newStory("a", "b")
	s.commit("1", "a")
	s.commit("2", "b")
	s.child("b").Outcome = Outcome{Failure: "bad"}
	s.passAfterGrace()
	s.commit("3", "a", "b")
	assert.Equal(t, map[string]string{
		"1": "overtaken: Overtaken by 3333333 before it was live", "2": "failure: b: bad", "3": "pending: Deploying",
	}, s.pass())
	assert.Len(t, s.entries, 1)
}

func TestRestartNeitherRepeatsNorForgetsAPendingStatus(t *testing.T) {
	s := newStory("a")
	s.commit("1", "a")
	s.pass()
	s.restart()
	// The new process finds the same files at a later commit.
	s.child("a").Readings = []Reading{look("2", "a1")}
	assert.Equal(t, map[string]string{"1": "pending: Deploying"}, s.pass())
	s.child("a").Outcome = live
	assert.Equal(t, map[string]string{"1": "success: Live: 1 app changed"}, s.pass())
}

func TestCommitOfManyAppsIsStoredSmallAndNeverSucceedsEarly(t *testing.T) {
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprint("app-", i))
	}
	s := newStory(names...)
	s.commit("1", names...)
	s.pass()
	assert.Less(t, len(s.Encode()), 200)
	s.restart()
	for _, name := range names {
		s.child(name).Readings[0].IsOld = true
		s.child(name).Outcome = live
	}
	s.child("app-7").Outcome = onItsWay
	assert.Equal(t, "pending: Deploying", s.pass()["1"])
	s.child("app-7").Outcome = live
	assert.Equal(t, "success: Live: 1000 apps changed", s.pass()["1"])
}

func TestCommitToWhatTheGeneratorsRead(t *testing.T) {
	s := newStory("a", "b", "c")
	s.Generators = []Reading{look("1", "other folders")}
	s.child("a").IsWritten = true
	s.child("b").IsLeaving = true
	s.child("b").Outcome = Outcome{Wait: "approve it"}
	assert.Equal(t, "pending: b: approve it", s.passAfterGrace()["1"])
	s.restart()
	s.pass()
	s.Children = slices.DeleteFunc(s.Children, func(child Child) bool { return child.IsLeaving })
	assert.Equal(t, "success: Live: 2 apps changed", s.pass()["1"])

	s.Generators = []Reading{look("2", "a bad file")}
	s.Failure = "it is no YAML"
	assert.Equal(t, "failure: AppsSource shop: it is no YAML", s.passAfterGrace()["2"])
	s.restart()
	s.Generators = []Reading{look("3", "a bad file")}
	assert.NotContains(t, s.passAfterGrace(), "3")
	s.Generators = []Reading{look("4", "a good file")}
	s.Failure = ""
	assert.Contains(t, s.pass()["2"], "failure")
	assert.Empty(t, s.Encode())
}

func TestForgedAnnotationReachesNoOtherRepository(t *testing.T) {
	s := newStory("a")
	s.Ledger = Restore(`[{"repository": "git.example.com/other/repo", "commit": "` + strings.Repeat("f", 40) + `"},
		{"repository": "git.example.com/org/repo", "commit": "../../hooks"}]`)
	assert.Empty(t, s.pass())
	assert.Empty(t, s.Encode())
}

func TestClosingEndsWhatIsPending(t *testing.T) {
	s := newStory("a")
	s.commit("1", "a")
	s.pass()
	s.Close(s.Situation)
	assert.Equal(t, Status{Overtaken, "AppsSource shop no longer reports on commits"}, s.Reports()[0].Status)
}

func TestReadingKeepsTheCommitThatChangedIt(t *testing.T) {
	var readings Readings
	for _, step := range []struct{ commit, content, want string }{
		{"1", "x", "1"}, {"2", "x", "1"}, {"3", "y", "3"},
		{"4", "y", "3"},
		// An edit of the app changes what it reads, with no new commit.
		{"4", "z", "3"}, {"5", "z", "3"},
	} {
		readings.Note("app", []Reading{look(step.commit, step.content)}, nil)
		assert.Equal(t, step.want, readings.Of("app")[0].Commit[:1], step)
	}
}

func TestCommitThatArrivesDuringAReconcileWaitsForItsNewApps(t *testing.T) {
	s := newStory("a", "b")
	// The generators read commit 0, and by the end of the reconcile the branch is at 1.
	s.Generators = []Reading{look("1", "folders")}
	s.IsBehind = true
	s.commit("1", "a")
	s.child("a").Outcome = live
	assert.Equal(t, "pending: Deploying", s.pass()["1"])

	s.Generators = []Reading{look("1", "other folders")}
	s.IsBehind = false
	s.child("b").IsWritten = true
	s.child("b").Outcome = onItsWay
	assert.Equal(t, "pending: Deploying", s.pass()["1"])
	s.child("b").Outcome = live
	assert.Equal(t, "success: Live: 2 apps changed", s.pass()["1"])
}

func TestChildThatIsWrittenAtTheSecondTryStillCounts(t *testing.T) {
	s := newStory("a")
	s.Generators = []Reading{look("1", "other values")}
	s.Failure = "cannot update a"
	s.RetriesWrites = true
	s.pass()

	s.Failure = ""
	s.RetriesWrites = false
	s.child("a").IsWritten = true
	s.child("a").Outcome = onItsWay
	assert.Equal(t, "pending: Deploying", s.pass()["1"])
	s.child("a").Outcome = live
	assert.Equal(t, "success: Live: 1 app changed", s.pass()["1"])
}

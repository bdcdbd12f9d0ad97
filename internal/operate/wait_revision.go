package operate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	// shortestCommit is the fewest digits that name a commit, as in a targetRevision.
	shortestCommit = 7
	// unknownLife is how long it is believed that a repository lacks a commit, which may be about to be pushed.
	unknownLife = 5 * time.Second
)

// ancestryCache lets the apps of one wait share their questions, since most of them run the same commit.
type ancestryCache struct {
	mu      sync.Mutex
	answers map[v1alpha1.Ancestry]ancestryAnswer
	// foundIn has the repositories that are known to have the revision.
	foundIn sets.Set[string]
}

type ancestryAnswer struct {
	text string
	at   time.Time
}

// lacksRevision is empty if a Synced app runs the goal's revision, or a descendant. Otherwise it ends the app's state.
func (a *appWait) lacksRevision(ctx context.Context, app *v1alpha1.Application) (string, error) {
	sync := &app.Status.Sync
	sources := v1alpha1.SourceList(sync.ComparedTo.Source, sync.ComparedTo.Sources)
	revisions := v1alpha1.RevisionList(sync.Revision, sync.Revisions)
	isElsewhere := true
	for i := range min(len(sources), len(revisions)) {
		answer, err := a.descends(ctx, sources[i], revisions[i])
		if err != nil || answer == v1alpha1.AncestryYes {
			return "", err
		}
		isElsewhere = isElsewhere && answer == v1alpha1.AncestryUnknown
	}

	// A parent or a selector may stand for apps of other repositories too, which the commit cannot concern.
	if isElsewhere && !a.isNamed && a.ancestry.isFoundOnlyOutside(sources) {
		return "", nil
	}
	if isElsewhere {
		return fmt.Sprintf("; it runs %s, and its repository does not have %s", Revision(app), a.Goal.Revision), nil
	}
	return fmt.Sprintf("; it runs %s, which does not include %s", Revision(app), a.Goal.Revision), nil
}

// isFoundOnlyOutside does not go by an app's own answer alone, which may be from just before the push.
func (c *ancestryCache) isFoundOnlyOutside(sources []v1alpha1.ApplicationSource) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	hasIt := func(from v1alpha1.ApplicationSource) bool { return c.foundIn.Has(settings.NormalizeURL(from.RepoURL)) }
	return len(c.foundIn) > 0 && !slices.ContainsFunc(sources, hasIt)
}

func (c *ancestryCache) noteFoundIn(repoURL string) {
	if c.foundIn == nil {
		c.foundIn = sets.New[string]()
	}
	c.foundIn.Insert(settings.NormalizeURL(repoURL))
}

// descends gives one of the answers of an Ancestry.
func (a *appWait) descends(ctx context.Context, from v1alpha1.ApplicationSource, running string) (string, error) {
	cache := &a.ancestry
	cache.mu.Lock()
	defer cache.mu.Unlock()
	wanted := a.Goal.Revision
	if running == wanted || (len(wanted) >= shortestCommit && strings.HasPrefix(running, strings.ToLower(wanted))) {
		cache.noteFoundIn(from.RepoURL)
		return v1alpha1.AncestryYes, nil
	}
	if !(source.Ref{URL: from.RepoURL, Chart: from.Chart}).IsGit() {
		return v1alpha1.AncestryUnknown, nil
	}
	// Without the controller's help, only the very commit will do.
	if a.mayNotRefresh {
		return v1alpha1.AncestryNo, nil
	}

	question := v1alpha1.Ancestry{RepoURL: from.RepoURL, Commit: running, Ancestor: wanted}
	known, isKnown := cache.answers[question]
	if isKnown && (known.text != v1alpha1.AncestryUnknown || time.Since(known.at) < unknownLife) {
		return known.text, nil
	}
	answer, err := a.Client.askAncestry(ctx, a.name, question)
	if err != nil {
		return "", err
	}
	if cache.answers == nil {
		cache.answers = map[v1alpha1.Ancestry]ancestryAnswer{}
	}
	cache.answers[question] = ancestryAnswer{text: answer, at: time.Now()}
	if answer != v1alpha1.AncestryUnknown {
		cache.noteFoundIn(from.RepoURL)
	}
	return answer, nil
}

// askAncestry puts a question to the controller, by way of an app that reads the repository.
func (c *Client) askAncestry(ctx context.Context, name types.NamespacedName, question v1alpha1.Ancestry) (string, error) {
	encoded, _ := json.Marshal(question) // Strings always encode.
	var answer string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		app, err := c.App(ctx, name)
		if err != nil {
			return false, err
		}
		var stored v1alpha1.Ancestry
		_ = json.Unmarshal([]byte(app.Annotations[v1alpha1.AnnotationAncestry]), &stored) // Anything else is replaced.
		storedAnswer := stored.Answer
		stored.Answer = ""
		switch {
		case stored == question:
			answer = storedAnswer
			return answer != "", nil
		case stored.Commit != "" && storedAnswer == "":
			// Another wait's question is answered first, or the two would replace each other's for ever.
			return false, nil
		}
		_, err = c.ask(ctx, name, v1alpha1.AnnotationAncestry, string(encoded))
		return false, err
	})
	if err != nil {
		return "", err
	}

	var removal mergePatch
	removal.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationAncestry: nil}
	if err := c.patch(ctx, v1alpha1.KindApplication, name, removal); err != nil {
		return "", err
	}
	switch answer {
	case v1alpha1.AncestryYes, v1alpha1.AncestryNo, v1alpha1.AncestryUnknown:
		return answer, nil
	}
	return "", fmt.Errorf("cannot tell whether %s of %s includes %s: %s",
		ShortRevisions(question.Commit, nil), settings.DisplayURL(question.RepoURL), question.Ancestor, change.Printable(answer))
}

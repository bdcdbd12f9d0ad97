package tenancy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/flotilla-cd/flotilla/internal/source"
)

const (
	// sealTrailer, in the message of a commit with a permitted signature, vouches for all of its ancestors.
	sealTrailer        = "argocd-gpg-seal:"
	maxUnsealedCommits = 100_000
	maxProblems        = 10
	rememberedVerdicts = 10_000
)

// fetchHistory fetches a commit with all of its ancestors. It may fail with source.ErrPending.
type fetchHistory func(commit string) (*source.Snapshot, error)

// verdictKey is all that the verdict on a history depends on. A commit's hash stands for every ancestor, in any repository.
type verdictKey struct{ commit, keys, keyring string }

// verdicts holds a *verdict for each verdictKey. It outlives the settings, or the edit of any Secret would fetch every history again.
var verdicts = lru.New(rememberedVerdicts)

// verdict has no problems if the history passes.
type verdict struct{ problems []string }

// judging lets the many apps of one repository share the work on a new commit.
var judging sync.Map

// historyCheck is the mode strict: every commit that no seal vouches for needs a permitted signature.
type historyCheck struct {
	*rules
	keys []string
}

func (c historyCheck) key(commit string) verdictKey {
	return verdictKey{commit: commit, keys: strings.Join(c.keys, ","), keyring: c.settings.Keyring.Digest}
}

func (c historyCheck) known(commit string) *verdict {
	found, _ := verdicts.Get(c.key(commit))
	known, _ := found.(*verdict)
	return known
}

func (c historyCheck) check(snapshot *source.Snapshot, history fetchHistory) error {
	found, err := c.verdict(snapshot, history)
	if err != nil || len(found.problems) == 0 {
		return err
	}
	return fmt.Errorf("project %q requires a signature by one of its keys on all of the history, but %s. "+
		"Review that, and then add a signed commit with the trailer Argocd-gpg-seal", c.name, strings.Join(found.problems, "; "))
}

func (c historyCheck) verdict(snapshot *source.Snapshot, history fetchHistory) (*verdict, error) {
	target := snapshot.CommitHash()
	lock, _ := judging.LoadOrStore(c.key(target), &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	defer judging.Delete(c.key(target))
	if known := c.known(target); known != nil {
		return known, nil
	}

	found := &verdict{}
	if !c.passesAsFetched(snapshot) {
		whole, err := history(target)
		if err != nil {
			return nil, fmt.Errorf("the history, which the mode strict needs: %w", err)
		}
		found.problems, err = c.problemsIn(whole)
		if err != nil {
			return nil, err
		}
	}
	verdicts.Add(c.key(target), found)
	return found, nil
}

// walk visits commits and their ancestors, each once. visit reports whether to go on to a commit's parents.
func walk(from *source.Snapshot, start []string, skip func(string) bool, visit func(source.SignedCommit) (bool, error)) error {
	seen := sets.New(start...)
	queue := slices.Clone(start)
	for len(queue) > 0 {
		hash := queue[0]
		queue = queue[1:]
		if skip(hash) {
			continue
		}
		commit, err := from.SignedCommit(hash)
		if err != nil {
			return err
		}
		goOn, err := visit(commit)
		if err != nil {
			return err
		}
		for _, parent := range commit.Parents {
			if goOn && !seen.Has(parent) {
				seen.Insert(parent)
				queue = append(queue, parent)
			}
		}
	}
	return nil
}

// passesAsFetched is true if good signatures lead back to seals, or to commits that have passed. A usual push then costs no other fetch.
func (c historyCheck) passesAsFetched(snapshot *source.Snapshot) bool {
	hasPassed := func(hash string) bool {
		known := c.known(hash)
		return known != nil && len(known.problems) == 0
	}
	checked := 0
	err := walk(snapshot, []string{snapshot.CommitHash()}, hasPassed, func(commit source.SignedCommit) (bool, error) {
		checked++
		if checked > maxUnsealedCommits {
			return false, errTooManyCommits
		}
		return !claimsToSeal(commit), c.checkCommit(commit)
	})
	return err == nil
}

var errTooManyCommits = errors.New("the history exceeds the limit of 100,000 commits that no seal vouches for: " +
	"add a signed commit with the trailer Argocd-gpg-seal")

func claimsToSeal(commit source.SignedCommit) bool {
	return strings.Contains(strings.ToLower(commit.Message), sealTrailer)
}

func (c historyCheck) checkCommit(commit source.SignedCommit) error {
	fingerprints, err := c.settings.Keyring.Signer(commit.Payload, commit.Signature)
	if err == nil && !permits(c.keys, fingerprints) {
		return fmt.Errorf("its key %s is not permitted", fingerprints[0])
	}
	return err
}

// problemsIn names the newest commit for each cause.
func (c historyCheck) problemsIn(whole *source.Snapshot) ([]string, error) {
	sealed, err := c.sealedIn(whole)
	if err != nil {
		return nil, err
	}

	var problems []string
	causes := sets.New[string]()
	checked := 0
	err = walk(whole, []string{whole.CommitHash()}, sealed.Has, func(commit source.SignedCommit) (bool, error) {
		checked++
		if checked > maxUnsealedCommits {
			return false, errTooManyCommits
		}
		problem := c.checkCommit(commit)
		if problem != nil && !causes.Has(problem.Error()) && len(problems) < maxProblems {
			causes.Insert(problem.Error())
			problems = append(problems, fmt.Sprintf("commit %s by %q fails: %s", commit.Hash, commit.Author, problem))
		}
		return len(problems) < maxProblems, nil
	})
	if errors.Is(err, errTooManyCommits) {
		return append(problems, err.Error()), nil
	}
	return problems, err
}

// sealedIn gives the seals and all their ancestors. A branch that began before a seal can lead to those by another way.
func (c historyCheck) sealedIn(whole *source.Snapshot) (sets.Set[string], error) {
	never := func(string) bool { return false }
	var seals []string
	err := walk(whole, []string{whole.CommitHash()}, never, func(commit source.SignedCommit) (bool, error) {
		isSeal := claimsToSeal(commit) && c.checkCommit(commit) == nil
		if isSeal {
			seals = append(seals, commit.Hash)
		}
		return !isSeal, nil
	})
	if err != nil {
		return nil, err
	}

	sealed := sets.New[string]()
	err = walk(whole, seals, never, func(commit source.SignedCommit) (bool, error) {
		sealed.Insert(commit.Hash)
		return true, nil
	})
	return sealed, err
}

package source

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	branchPrefix = "refs/heads/"
	remotePrefix = "refs/remotes/"
)

// mergeTarget takes the place of the commit of the branch that a change merges into.
var mergeTarget = plumbing.Hash{0: 0xff}

// Merge says what a working tree is compared with, and where it will go.
type Merge struct {
	// Base is any revision that git understands.
	Base string
	// Into is the branch that the change merges into. If it is empty, that is the branch
	// that Base names, or else LikelyInto, or else the repository's default branch.
	Into, LikelyInto string
	// DefaultBranch is the one that HEAD means, for a clone that does not say.
	DefaultBranch string
}

// branches is the remote, as far as a clone knows it.
type branches struct {
	remote string
	// refs has mergeTarget for the branch named into.
	refs listing
	// checkedOut is empty if HEAD is detached.
	into, checkedOut, defaultBranch string
	// intoIsGuess and defaultIsGuess say that nothing has named those branches.
	intoIsGuess, defaultIsGuess bool
}

func (c *clone) readBranches(merge Merge) (*branches, error) {
	all := map[string]*plumbing.Reference{}
	refs, err := c.storage.IterReferences()
	if err == nil {
		err = refs.ForEach(func(ref *plumbing.Reference) error {
			all[ref.Name().String()] = ref
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the refs of the clone at %s: %w", c.top, err)
	}

	remote, baseBranch := branchNamed(merge.Base, all)
	b := &branches{remote: cmp.Or(remote, "origin"), checkedOut: linkTarget(all["HEAD"], branchPrefix)}
	b.refs = remoteListing(all, b.remote)
	tracking := remotePrefix + b.remote + "/"
	into := strings.TrimPrefix(strings.TrimPrefix(merge.Into, branchPrefix), b.remote+"/")
	into = cmp.Or(into, baseBranch, merge.LikelyInto)

	b.defaultBranch = cmp.Or(linkTarget(all[tracking+"HEAD"], tracking), merge.DefaultBranch)
	if b.defaultBranch == "" {
		b.defaultIsGuess = true
		b.defaultBranch = cmp.Or(b.firstKnown("main", "master"), into, b.checkedOut, "main")
	}
	b.intoIsGuess = into == ""
	b.into = cmp.Or(into, b.defaultBranch)
	b.refs[branchPrefix+b.into] = mergeTarget
	if head, isKnown := b.refs[branchPrefix+b.defaultBranch]; isKnown {
		b.refs["HEAD"] = head
	}
	return b, nil
}

// branchNamed gives no branch for a revision such as HEAD, a tag or a commit, and no remote for a local branch.
func branchNamed(revision string, all map[string]*plumbing.Reference) (remote, branch string) {
	for _, prefix := range []string{"", "refs/", "refs/tags/", branchPrefix, remotePrefix} {
		name := prefix + revision
		if all[name] == nil {
			continue
		}
		if local, isLocal := strings.CutPrefix(name, branchPrefix); isLocal {
			return "", local
		}
		tracked, isRemote := strings.CutPrefix(name, remotePrefix)
		if !isRemote {
			return "", ""
		}
		remote, branch, _ = strings.Cut(tracked, "/")
		if branch == "HEAD" {
			branch = linkTarget(all[name], remotePrefix+remote+"/")
		}
		return remote, branch
	}
	return "", ""
}

// linkTarget is empty unless the ref, which may be nil, is a symbolic one.
func linkTarget(ref *plumbing.Reference, prefix string) string {
	if ref == nil {
		return ""
	}
	return strings.TrimPrefix(ref.Target().String(), prefix)
}

// remoteListing prefers what was last fetched of a branch to the local one, because the controller sees only what is pushed.
func remoteListing(all map[string]*plumbing.Reference, remote string) listing {
	refs := listing{}
	fetched := listing{}
	for name, ref := range all {
		branch, isFetched := strings.CutPrefix(name, remotePrefix+remote+"/")
		switch {
		case ref.Type() != plumbing.HashReference || name == "HEAD":
		case isFetched:
			fetched[branchPrefix+branch] = ref.Hash()
		case !strings.HasPrefix(name, remotePrefix):
			refs[name] = ref.Hash()
		}
	}
	maps.Copy(refs, fetched)
	return refs
}

func (b *branches) firstKnown(names ...string) string {
	for _, name := range names {
		if _, isKnown := b.refs[branchPrefix+name]; isKnown {
			return name
		}
	}
	return ""
}

// doubts are the reasons to think that the wrong branch was taken, given the revisions that apps follow.
func (b *branches) doubts(followed []string, intoIsFollowed bool) []string {
	var doubts []string
	followsCheckedOut := slices.Contains(followed, b.checkedOut) || slices.Contains(followed, branchPrefix+b.checkedOut)
	switch {
	case b.intoIsGuess && b.checkedOut != b.into && followsCheckedOut:
		doubts = append(doubts,
			fmt.Sprintf("the change is taken to merge into %s: for the apps that follow %s, pass --into %[2]s", b.into, b.checkedOut))
	case len(followed) > 0 && !intoIsFollowed:
		doubts = append(doubts,
			fmt.Sprintf("nothing follows %s, which the change is taken to merge into: if that is wrong, pass --into BRANCH", b.into))
	}
	if b.defaultIsGuess && b.into != b.firstKnown("main", "master") && slices.Contains(followed, "HEAD") {
		doubts = append(doubts, fmt.Sprintf("the clone does not say which branch HEAD is, so %s is taken: run git remote set-head %s --auto",
			b.defaultBranch, b.remote))
	}
	return doubts
}

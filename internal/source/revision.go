package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/go-git/go-git/v5/plumbing"
)

var (
	fullCommit        = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	abbreviatedCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)
)

// listing maps a remote's full ref names, and HEAD, to peeled commits.
type listing map[string]plumbing.Hash

// A listing has two more kinds of entry. Their prefixes hold a space, which no ref's name can.
const (
	// tagObject starts the entry that gives an annotated tag itself.
	tagObject = "tag "
	// headBranch starts the entry that names the default branch.
	headBranch = "HEAD refs/heads/"
)

func (l listing) defaultBranches() []string {
	var names []string
	for entry := range l {
		if name, found := strings.CutPrefix(entry, headBranch); found {
			names = append(names, name)
		}
	}
	return names
}

// names reports whether any ref points at the hash.
func (l listing) names(hash plumbing.Hash) bool {
	for _, named := range l {
		if named == hash {
			return true
		}
	}
	return false
}

// branchAt gives one branch whose tip is a commit, or nil.
func (l listing) branchAt(commit plumbing.Hash) listing {
	for name, tip := range l {
		if tip == commit && strings.HasPrefix(name, "refs/heads/") {
			return listing{name: tip}
		}
	}
	return nil
}

// resolve finds the commit, or the annotated tag, of a revision that names a ref or a range of tags.
func (l listing) resolve(revision, tagPrefix string) (plumbing.Hash, bool) {
	if revision == "" {
		revision = "HEAD"
	}
	if isVersion(revision) {
		revision = tagPrefix + revision
	} else if revision != "HEAD" {
		var tags []string
		for name := range l {
			if tag, found := strings.CutPrefix(name, "refs/tags/"+tagPrefix); found {
				tags = append(tags, tag)
			}
		}
		if tag, found := highest(revision, tags); found {
			revision = "refs/tags/" + tagPrefix + tag
		}
	}
	// As in git itself, a tag comes before a branch of the same name.
	for _, prefix := range []string{"", "refs/tags/", "refs/heads/", "refs/"} {
		if hash, found := l[prefix+revision]; found {
			return cmp.Or(l[tagObject+prefix+revision], hash), true
		}
	}
	return plumbing.ZeroHash, false
}

func (l listing) tagsOf(commit plumbing.Hash) []string {
	var tags []string
	for name, hash := range l {
		if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag && hash == commit {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return tags
}

// tips lists the commits of all branches and tags.
func (l listing) tips() []plumbing.Hash {
	var tips []plumbing.Hash
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if name == "HEAD" || strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
			tips = append(tips, l[name])
		}
	}
	return tips
}

func isVersion(text string) bool {
	_, err := semver.NewVersion(text)
	return err == nil
}

// highest picks the highest of the versions that satisfy a constraint.
func highest(constraint string, versions []string) (string, bool) {
	wanted, err := semver.NewConstraint(constraint)
	if err != nil {
		return "", false
	}
	var best *semver.Version
	for _, text := range slices.Sorted(slices.Values(versions)) {
		version, err := semver.NewVersion(text)
		if err != nil || !wanted.Check(version) {
			continue
		}
		if best == nil || !version.LessThan(best) {
			best = version
		}
	}
	if best == nil {
		return "", false
	}
	return best.Original(), true
}

// revisionError is a revision that the remote does not have.
type revisionError struct{ revision, kinds string }

func (e *revisionError) Error() string {
	return fmt.Sprintf("revision %q is no %s there: correct it, or push it", e.revision, e.kinds)
}

// IsUnknownRevision reports whether an error is the remote's answer that it has no such revision.
func IsUnknownRevision(err error) bool {
	_, isUnknown := errors.AsType[*revisionError](err)
	return isUnknown
}

package source

import (
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	maxAuthorLength  = 64
	maxSubjectLength = 120
)

// Commit says who made a commit, and why. Each field is one short line, with no control characters.
type Commit struct {
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
}

// Commit describes the snapshot's own commit, or an earlier one that it still holds.
func (s *Snapshot) Commit(revision string) (Commit, bool) {
	if !s.IsGit() || !fullCommit.MatchString(revision) {
		return Commit{}, false
	}
	if revision == s.revision {
		return s.commit, true
	}
	commit, err := s.storage.(store).commit(plumbing.NewHash(revision))
	if err != nil {
		return Commit{}, false
	}
	return describeCommit(commit), true
}

func describeCommit(commit *object.Commit) Commit {
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	return Commit{Author: shortLine(commit.Author.Name, maxAuthorLength), Subject: shortLine(subject, maxSubjectLength)}
}

// shortLine also replaces what is not UTF-8, and the marks that reverse the direction of text.
func shortLine(text string, maxLength int) string {
	var line []rune
	for _, character := range strings.TrimSpace(text) {
		if len(line) == maxLength {
			line[maxLength-1] = '…'
			break
		}
		if unicode.In(character, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			character = ' '
		}
		line = append(line, character)
	}
	return string(line)
}

package source

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	maxAuthorLength  = 64
	maxSubjectLength = 120
	maxMessageBytes  = 16 << 10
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

// CommitDetails is a whole commit, as its author wrote it. Its field names are those that notification templates use.
type CommitDetails struct {
	Message, Author string
	Date            time.Time
	// Tags are those that named it when it was fetched.
	Tags []string
}

// Details describes the snapshot's own commit.
func (s *Snapshot) Details() (*CommitDetails, error) {
	from, isGit := s.storage.(store)
	if !isGit {
		return nil, errors.New("it is no commit of a git repository")
	}
	commit, err := from.commit(plumbing.NewHash(s.revision))
	if err != nil {
		return nil, err
	}
	message := strings.ToValidUTF8(commit.Message[:min(len(commit.Message), maxMessageBytes)], "")
	return &CommitDetails{Message: message, Author: commit.Author.String(), Date: commit.Author.When, Tags: slices.Clone(s.tags)}, nil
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

package tool

import (
	"errors"
	"io/fs"

	"github.com/flotilla-cd/flotilla/internal/decrypt"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Host answers a render's questions. It decides what may be read, and records what was.
type Host func(Question) Answer

// Topic is what a Question is about.
type Topic uint8

// The topics. Those before AskOpen are about a tree that has been opened.
const (
	AskStat Topic = iota
	AskRead
	AskList
	AskRevision
	AskOpen
	AskCapabilities
	AskLookup
	AskPlugin
	AskDataKey
)

// Question is one request to the Host.
type Question struct {
	Topic Topic
	// Ref is the source to open. Its URL may be @name, for a configured repository.
	Ref *source.Ref
	// Tree is the number that AskOpen gave.
	Tree   int
	Path   string
	Query  *Query
	Plugin *PluginCall
	// Recipients hold the data key of an encrypted file.
	Recipients *[]decrypt.WrappedKey
}

// Answer holds the fields that suit its Question.
type Answer struct {
	Error string
	// Absent says that Error is a path that is known not to exist.
	Absent bool
	Tree   int
	// Text is a path with its links followed, or a revision.
	Text         string
	IsDir        bool
	Data         []byte
	Entries      []Entry
	Capabilities *Capabilities
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	Type fs.FileMode
}

// Capabilities describes an API server.
type Capabilities struct {
	KubeVersion string
	// APIVersions holds each group/version and group/version/Kind, sorted.
	APIVersions []string
}

// Query is the arguments of one lookup. An empty name asks for a list.
type Query struct {
	APIVersion, Kind, Namespace, Name string
}

type absentError string

func (e absentError) Error() string      { return string(e) }
func (absentError) Is(target error) bool { return target == fs.ErrNotExist }

func (a *Answer) err() error {
	switch {
	case a.Absent:
		return absentError(a.Error)
	case a.Error != "":
		return errors.New(a.Error)
	}
	return nil
}

package tool

import (
	"errors"
	"io/fs"

	"k8s.io/utils/ptr"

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
	// AskFiles stands for AskStat of several paths, and AskRead of those that are files.
	AskFiles
	// AskOpen is also an AskFiles of the tree that it opens. That ends at the first file, which may make the others needless.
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
	Paths  *[]string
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
	// Files answers for the question's Paths, in order. It may end early.
	Files []FileAnswer
}

// FileAnswer is what is known of one path. Read is nil if there is no file.
type FileAnswer struct {
	Stat Answer
	Read *Answer
}

// maxBatchBytes ends a batch of files, whose message is held in memory whole.
const maxBatchBytes = 1 << 20

// AnswerFiles answers for the paths of a question, in the given tree, with a Host that knows only single paths.
func AnswerFiles(question Question, tree int, host Host) Answer {
	var files []FileAnswer
	size := 0
	for _, name := range ptr.Deref(question.Paths, nil) {
		file := FileAnswer{Stat: host(Question{Topic: AskStat, Tree: tree, Path: name})}
		if file.Stat.err() == nil && !file.Stat.IsDir {
			file.Read = new(host(Question{Topic: AskRead, Tree: tree, Path: file.Stat.Text}))
			size += len(file.Read.Data)
		}
		files = append(files, file)
		hasOpenedWithAFile := question.Topic == AskOpen && file.Read != nil
		if hasOpenedWithAFile || size > maxBatchBytes {
			break
		}
	}
	return Answer{Tree: tree, Files: files}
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

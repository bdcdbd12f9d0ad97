package tool

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// tree is one source's files, as an fs.FS that asks the Host each question once.
type tree struct {
	host    Host
	number  int
	answers map[Question]*Answer
}

// open also asks about the paths that will be read first, unless the tree is open already.
func (s *session) open(ref source.Ref, firstPaths ...string) (*tree, error) {
	if opened := s.trees[ref]; opened != nil {
		return opened, nil
	}
	answer := s.host(Question{Topic: AskOpen, Ref: &ref, Paths: &firstPaths})
	if err := answer.err(); err != nil {
		return nil, err
	}
	opened := &tree{host: s.host, number: answer.Tree, answers: map[Question]*Answer{}}
	opened.keep(firstPaths, answer.Files)
	s.trees[ref] = opened
	return opened, nil
}

func (s *session) download(url string) ([]byte, error) {
	file, err := s.open(source.Ref{URL: url, File: true})
	if err != nil {
		return nil, err
	}
	return file.text(source.FileName)
}

func (t *tree) ask(topic Topic, name string) (*Answer, error) {
	question := Question{Topic: topic, Tree: t.number, Path: name}
	answer := t.answers[question]
	if answer == nil {
		answer = new(t.host(question))
		t.answers[question] = answer
	}
	return answer, answer.err()
}

// fetch asks about several paths in one message, which spares both processes a wake-up for each.
// They all enter the read set, so pass only those that will be read if they exist.
func (t *tree) fetch(names []string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		stat := t.answers[Question{Topic: AskStat, Tree: t.number, Path: name}]
		return stat != nil && (stat.err() != nil || stat.IsDir || t.contentIfRead(name) != nil)
	})
	if len(names) == 0 {
		return
	}
	answer := t.host(Question{Topic: AskFiles, Tree: t.number, Paths: &names})
	t.keep(names, answer.Files)
}

func (t *tree) keep(names []string, files []FileAnswer) {
	for i, file := range files {
		t.answers[Question{Topic: AskStat, Tree: t.number, Path: names[i]}] = &file.Stat
		// A path that is absent cannot be read either, so nobody need ask.
		if file.Stat.Absent {
			t.answers[Question{Topic: AskRead, Tree: t.number, Path: names[i]}] = &file.Stat
		}
		if file.Read != nil {
			t.answers[Question{Topic: AskRead, Tree: t.number, Path: file.Stat.Text}] = file.Read
		}
	}
}

// filesRead returns the content of the files that the render has read so far, by path.
func (t *tree) filesRead() map[string][]byte {
	contents := map[string][]byte{}
	for question, answer := range t.answers {
		if question.Topic == AskRead {
			contents[question.Path] = answer.Data
		}
	}
	return contents
}

// contentIfRead asks the Host nothing, so that it adds nothing to the read set.
func (t *tree) contentIfRead(name string) []byte {
	if resolved := t.answers[Question{Topic: AskStat, Tree: t.number, Path: name}]; resolved != nil {
		name = resolved.Text
	}
	if answer := t.answers[Question{Topic: AskRead, Tree: t.number, Path: name}]; answer != nil {
		return answer.Data
	}
	return nil
}

// resolve gives the path that links lead to.
func (t *tree) resolve(name string) (resolved string, isDir bool, err error) {
	answer, err := t.ask(AskStat, name)
	return answer.Text, answer.IsDir, err
}

func (t *tree) exists(name string) (bool, error) {
	_, _, err := t.resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// text reads a file as UTF-8, whatever its byte-order mark says.
func (t *tree) text(name string) ([]byte, error) {
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return document.Text(data)
}

// readByType decodes the files that tools parse, and leaves those that they may embed as they are.
func (t *tree) readByType(name string) ([]byte, error) {
	switch path.Ext(name) {
	case ".yaml", ".yml", ".json", ".tpl", ".env", ".lock":
		return t.text(name)
	}
	return t.ReadFile(name)
}

func (t *tree) ReadFile(name string) ([]byte, error) {
	answer, err := t.ask(AskRead, name)
	return answer.Data, err
}

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	_, isDir, err := t.resolve(name)
	if err != nil {
		return nil, err
	}
	entry := Entry{Name: path.Base(name)}
	if isDir {
		entry.Type = fs.ModeDir
	}
	return entryInfo{entry}, nil
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	answer, err := t.ask(AskList, name)
	entries := make([]fs.DirEntry, len(answer.Entries))
	for i, entry := range answer.Entries {
		entries[i] = fs.FileInfoToDirEntry(entryInfo{entry})
	}
	return entries, err
}

func (t *tree) Open(name string) (fs.File, error) {
	data, err := t.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return openFile{bytes.NewReader(data), name}, nil
}

type openFile struct {
	*bytes.Reader
	name string
}

func (f openFile) Stat() (fs.FileInfo, error) { return entryInfo{Entry{Name: path.Base(f.name)}}, nil }
func (openFile) Close() error                 { return nil }

type entryInfo struct{ entry Entry }

func (e entryInfo) Name() string      { return e.entry.Name }
func (e entryInfo) Mode() fs.FileMode { return e.entry.Type }
func (e entryInfo) IsDir() bool       { return e.entry.Type.IsDir() }
func (entryInfo) Size() int64         { return 0 }
func (entryInfo) ModTime() time.Time  { return time.Time{} }
func (entryInfo) Sys() any            { return nil }

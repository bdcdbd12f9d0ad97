package source

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// go-git decodes the entries of a split or a sparse index, and then stops at the extension that gives them their
// meaning. This file does the rest. The formats are in gitformat-index(5).

const (
	hashBytes = len(plumbing.ZeroHash)
	// extensionHeaderBytes holds an extension's signature and its length.
	extensionHeaderBytes = 8
	// sparseExtension is a whole extension, since that one has no content.
	sparseExtension = "sdir\x00\x00\x00\x00"
)

var errMalformedIndex = errors.New("it is malformed")

// indexedFiles lists the files that git tracks, in no order.
func (c *clone) indexedFiles() ([]*index.Entry, error) {
	entries, err := c.readIndex()
	if err != nil {
		return nil, fmt.Errorf("cannot read the index of the checkout at %s: %w", c.top, err)
	}
	// A sparse index has one entry for a whole folder that is not checked out.
	var files []*index.Entry
	for i := 0; i < len(entries); i++ {
		if entries[i].Mode != filemode.Dir {
			files = append(files, entries[i])
			continue
		}
		tree, err := c.tree(entries[i].Hash)
		if err != nil {
			return nil, err
		}
		for _, e := range tree.Entries {
			entries = append(entries, &index.Entry{Name: path.Join(entries[i].Name, e.Name), Mode: e.Mode, Hash: e.Hash, SkipWorktree: true})
		}
	}
	return files, nil
}

func (c *clone) readIndex() ([]*index.Entry, error) {
	data, err := os.ReadFile(filepath.Join(c.gitDir, "index"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, err := decodeIndex(data)
	if !errors.Is(err, index.ErrUnknownExtension) {
		return entries, err
	}

	if shared, bitmaps := c.findSharedIndex(data); shared != nil {
		return mergeSplitIndex(shared, entries, bitmaps)
	}
	if bytes.Contains(data, []byte(sparseExtension)) {
		return entries, nil
	}
	return nil, fmt.Errorf("%w: run git update-index --no-split-index", err)
}

func decodeIndex(data []byte) ([]*index.Entry, error) {
	var decoded index.Index
	err := index.NewDecoder(bytes.NewReader(data)).Decode(&decoded)
	// With index.skipHash, git writes zeros for the checksum.
	if errors.Is(err, index.ErrInvalidChecksum) && bytes.HasSuffix(data, plumbing.ZeroHash[:]) {
		err = nil
	}
	return decoded.Entries, err
}

// findSharedIndex reads the file that the extension "link" names, and returns what follows that name.
// The decoder does not say where the extensions begin, so the word counts only if a shared index's hash comes after it.
func (c *clone) findSharedIndex(data []byte) (shared, bitmaps []byte) {
	for {
		at := bytes.Index(data, []byte("link"))
		if at < 0 || len(data) < at+extensionHeaderBytes+hashBytes {
			return nil, nil
		}
		content := data[at+extensionHeaderBytes:]
		//nolint:gosec // The name is hexadecimal, and so cannot leave the folder.
		shared, err := os.ReadFile(filepath.Join(c.gitDir, "sharedindex."+hex.EncodeToString(content[:hashBytes])))
		if err == nil {
			return shared, content[hashBytes:]
		}
		data = data[at+1:]
	}
}

// mergeSplitIndex applies an index's own entries to the shared ones. The first of them replace some, and the rest are new.
func mergeSplitIndex(sharedData []byte, own []*index.Entry, bitmaps []byte) ([]*index.Entry, error) {
	shared, err := decodeIndex(sharedData)
	if err != nil {
		return nil, err
	}
	deleted, bitmaps, err := readBitmap(bitmaps, len(shared))
	if err != nil {
		return nil, err
	}
	replaced, _, err := readBitmap(bitmaps, len(shared))
	if err != nil {
		return nil, err
	}

	var merged []*index.Entry
	for i, entry := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil, errMalformedIndex
			}
			own[0].Name = entry.Name
			entry = own[0]
			own = own[1:]
		}
		if !deleted[i] {
			merged = append(merged, entry)
		}
	}
	return append(merged, own...), nil
}

// readBitmap decodes so many bits of an EWAH bitmap, and returns what follows it.
func readBitmap(data []byte, count int) (bits []bool, rest []byte, err error) {
	const headerBytes, wordBytes, trailerBytes = 8, 8, 4
	if len(data) < headerBytes {
		return nil, nil, errMalformedIndex
	}
	end := headerBytes + wordBytes*int(binary.BigEndian.Uint32(data[4:]))
	if len(data) < end+trailerBytes {
		return nil, nil, errMalformedIndex
	}

	appendWord := func(word uint64) {
		for i := range 64 {
			bits = append(bits, word>>i&1 == 1)
		}
	}
	var literals uint64
	for at := headerBytes; at < end; at += wordBytes {
		word := binary.BigEndian.Uint64(data[at:])
		if literals > 0 {
			appendWord(word)
			literals--
			continue
		}
		// A marker word holds a bit, how many words repeat that bit, and how many literal words follow.
		for run := word >> 1 & (1<<32 - 1); run > 0 && len(bits) < count; run-- {
			appendWord(-(word & 1))
		}
		literals = word >> 33
	}
	for len(bits) < count {
		appendWord(0)
	}
	return bits, data[end+trailerBytes:], nil
}

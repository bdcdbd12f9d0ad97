package readset

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/flotilla-cd/flotilla/internal/intern"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// ErrChanged says that the reads of an Outline no longer give the same answers.
var ErrChanged = errors.New("what was read has changed")

// Outline is a Set in a form that is small enough to store. It names each read, and has one digest for all the answers.
type Outline struct {
	Sources []SourceOutline `json:"sources"`
	Digest  string          `json:"digest"`
}

// SourceOutline is what was read of one Ref.
type SourceOutline struct {
	// Ref is nil for one of the reader's own Refs, whose position is then Own.
	Ref *source.Ref `json:"ref,omitempty"`
	Own int         `json:"own,omitempty"`
	// Reads has a letter for each aspect, the number of bytes that the path shares with the one before, a colon, and the rest of the path.
	Reads []string `json:"reads"`
}

// Outline is false for a Set that depends on more than hashes.
func (s *Set) Outline(own []source.Ref) (Outline, bool) {
	outline := Outline{Digest: s.exactDigest()}
	for _, reads := range s.sources {
		if reads.failure != "" || reads.tolerances != nil {
			return Outline{}, false
		}
		part := SourceOutline{Own: slices.Index(own, reads.ref.Value())}
		if part.Own < 0 {
			part = SourceOutline{Ref: new(reads.ref.Value())}
		}
		before := ""
		for _, r := range reads.reads {
			shared := sharedPrefix(before, r.path)
			part.Reads = append(part.Reads, fmt.Sprintf("%c%d:%s", 'a'+r.aspect, shared, r.path[shared:]))
			before = r.path
		}
		outline.Sources = append(outline.Sources, part)
	}
	return outline, true
}

// sharedPrefix never ends within a character, whose rest JSON could not hold.
func sharedPrefix(a, b string) int {
	for i, character := range b {
		if !strings.HasPrefix(a[i:], string(character)) {
			return i
		}
	}
	return len(b)
}

// Reread makes the reads again, without opening a file, and fails with ErrChanged unless all answers are the same.
// With source.ErrPending it still gives a Set, which the fetch will touch.
func (o Outline) Reread(ctx context.Context, provider source.Provider, own []source.Ref) (*Set, error) {
	set := &Set{}
	var failure error
	for _, part := range o.Sources {
		ref := part.Ref
		if ref == nil && part.Own >= 0 && part.Own < len(own) {
			ref = &own[part.Own]
		}
		if ref == nil {
			return nil, ErrChanged
		}

		reads := &sourceReads{ref: unique.Make(*ref)}
		set.sources = append(set.sources, reads)
		snapshot, err := provider.Snapshot(ctx, *ref)
		if err != nil {
			reads.failure = err.Error()
			failure = errors.Join(failure, err)
			continue
		}
		reads.heldAt.Store(unique.Make(snapshot.Version()))
		reads.reads, err = reread(snapshot, part.Reads)
		if err != nil {
			return nil, err
		}
	}
	if failure == nil && set.exactDigest() != o.Digest {
		return nil, ErrChanged
	}
	return set, failure
}

func reread(snapshot *source.Snapshot, entries []string) ([]read, error) {
	reads := make([]read, len(entries))
	before := ""
	for i, entry := range entries {
		head, rest, _ := strings.Cut(entry, ":")
		if head == "" {
			return nil, ErrChanged
		}
		shared, err := strconv.Atoi(head[1:])
		if err != nil || shared < 0 || shared > len(before) {
			return nil, ErrChanged
		}
		before = intern.String(before[:shared] + rest)
		reads[i] = read{path: before, aspect: source.Aspect(head[0] - 'a')}
		reads[i].hash, err = snapshot.Hash(reads[i].fact())
		if err != nil {
			return nil, err
		}
	}
	return reads, nil
}

// exactDigest depends on the order of the sources, which an Outline keeps.
func (s *Set) exactDigest() string {
	const length = 16
	var all []byte
	for _, reads := range s.sources {
		for _, r := range reads.reads {
			all = append(all, r.path...)
			all = append(all, 0, byte(r.aspect))
			all = append(all, r.hash[:]...)
		}
		all = append(all, 0)
	}
	sum := sha256.Sum256(all)
	return base64.RawURLEncoding.EncodeToString(sum[:length])
}

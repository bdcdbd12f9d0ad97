package source

import (
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// IsGit reports whether the snapshot is of a fetched commit, rather than a chart, an artifact or a local folder.
func (s *Snapshot) IsGit() bool { return !s.named.IsZero() }

// Signature gives the signature of a git snapshot's commit, or of the annotated
// tag that named it, and the bytes that were signed. It is empty if there is none.
func (s *Snapshot) Signature() (payload []byte, signature string, err error) {
	encoded, err := s.storage.(store).object(s.named)
	if err != nil {
		return nil, "", err
	}
	var signed interface {
		Decode(plumbing.EncodedObject) error
		EncodeWithoutSignature(plumbing.EncodedObject) error
	}
	var commit object.Commit
	var tag object.Tag
	if signed = &commit; encoded.Type() == plumbing.TagObject {
		signed = &tag
	}
	bare := &plumbing.MemoryObject{}
	if err := signed.Decode(encoded); err != nil {
		return nil, "", err
	}
	if err := signed.EncodeWithoutSignature(bare); err != nil {
		return nil, "", err
	}
	reader, err := bare.Reader()
	if err == nil {
		payload, err = io.ReadAll(reader)
	}
	return payload, commit.PGPSignature + tag.PGPSignature, err
}

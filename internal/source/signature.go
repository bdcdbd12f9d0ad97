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

	if encoded.Type() == plumbing.TagObject {
		var tag object.Tag
		if err := tag.Decode(encoded); err != nil {
			return nil, "", err
		}
		payload, err = signedBytes(tag.EncodeWithoutSignature)
		return payload, tag.PGPSignature, err
	}

	var commit object.Commit
	if err := commit.Decode(encoded); err != nil {
		return nil, "", err
	}
	payload, err = signedBytes(commit.EncodeWithoutSignature)
	return payload, commit.PGPSignature, err
}

// CommitHash is the commit of a git snapshot. Unlike Revision, it does not make the reader depend on it.
func (s *Snapshot) CommitHash() string { return s.revision }

// SignedCommit is a commit, with all that is needed to verify it.
type SignedCommit struct {
	Hash, Author, Message string
	Parents               []string
	// Signature is of Payload. It is empty if there is none.
	Payload   []byte
	Signature string
}

// SignedCommit reads a git snapshot's own commit, or an ancestor. It fails for one that has not been fetched.
func (s *Snapshot) SignedCommit(hash string) (SignedCommit, error) {
	commit, err := s.storage.(store).commit(plumbing.NewHash(hash))
	if err != nil {
		return SignedCommit{}, err
	}
	signed := SignedCommit{Hash: hash, Author: describeCommit(commit).Author, Message: commit.Message, Signature: commit.PGPSignature}
	for _, parent := range commit.ParentHashes {
		signed.Parents = append(signed.Parents, parent.String())
	}
	signed.Payload, err = signedBytes(commit.EncodeWithoutSignature)
	return signed, err
}

func signedBytes(encodeWithoutSignature func(plumbing.EncodedObject) error) ([]byte, error) {
	unsigned := &plumbing.MemoryObject{}
	if err := encodeWithoutSignature(unsigned); err != nil {
		return nil, err
	}
	reader, err := unsigned.Reader()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

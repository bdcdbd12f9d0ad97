// Package source fetches git repositories, charts and OCI artifacts, and hands
// out their content as immutable snapshots.
package source

import (
	"context"
	"errors"
	"strings"
	"time"
)

// ErrPending says that the answer is still being fetched. A Change follows.
// It lets a reconciler move on, so that a slow host holds no worker.
var ErrPending = errors.New("waiting for the first fetch")

// Ref names content that may move, as one project sees it.
type Ref struct {
	// URL is an OCI artifact if it starts with oci://, otherwise a chart
	// repository if Chart is set, and otherwise a git repository.
	URL string
	// Revision is a targetRevision: a branch, tag, commit, version, range or digest.
	Revision  string
	TagPrefix string
	Chart     string
	// Project selects the credentials. Empty means the unscoped ones alone.
	Project string
	// Anonymous withholds all credentials.
	Anonymous bool
	// PassCredentials lets a chart repository's credentials follow its downloads to other hosts.
	PassCredentials bool
	// File says that URL is one file to download, which the snapshot holds as FileName.
	File bool
	// DescendsFrom, if set, is a git revision that Revision must be or come after. Otherwise the answer is ErrNoDescendant.
	DescendsFrom string
	// WithHistory is set by WholeHistory.
	WithHistory bool

	// isPrefetch is set by Hub.Prefetch. Nobody is given the answer to such a Ref.
	isPrefetch bool
}

// IsGit reports whether the Ref names a git repository.
func (r Ref) IsGit() bool { return r.Chart == "" && !r.File && !strings.HasPrefix(r.URL, "oci://") }

// FileName is the only entry in the snapshot of a Ref with File set.
const FileName = "file"

// Provider resolves a Ref to its newest known snapshot.
type Provider interface {
	Snapshot(ctx context.Context, ref Ref) (*Snapshot, error)
}

// Aspect is what can be learned about a path.
type Aspect uint8

// The aspects.
const (
	// Presence is whether the path exists, and as a file, directory or link.
	Presence Aspect = iota
	// Content is the bytes of a file, or the target of a link.
	Content
	// Names is the names and types in a directory.
	Names
	// Revision is the snapshot's revision. It has no path.
	Revision
	// Subtree is a path and all below it.
	Subtree
	// LFS is whether files in Git LFS are fetched. It has no path.
	LFS
	// LFSGaps is which files the server of Git LFS lacks. It has no path, and only a read that fails for it depends on it.
	LFSGaps
)

// Fact is one thing that a reader can depend on. Its path passes through no link.
type Fact struct {
	Aspect Aspect
	Path   string
}

// Change says that a Provider's answer for a Ref is no longer what it was.
type Change struct {
	Ref   Ref
	Facts []Fact
	// Everything is set in place of Facts when there are no two trees to
	// compare: after the first fetch, a failure, or a recovery.
	Everything bool
}

// Limits bound what a remote host can make Flotilla do.
type Limits struct {
	FetchTime time.Duration
	// FileBytes bounds one file, PackBytes one git download, and ArchiveBytes
	// one chart, artifact or index, both packed and unpacked.
	FileBytes, PackBytes, ArchiveBytes int64
}

// DefaultLimits are set above real use.
func DefaultLimits() Limits {
	return Limits{FetchTime: 3 * time.Minute, FileBytes: 32 << 20, PackBytes: 2 << 30, ArchiveBytes: 256 << 20}
}

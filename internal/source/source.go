// Package source fetches git repositories, charts and OCI artifacts, and hands
// out their content as immutable snapshots.
package source

import (
	"context"
	"errors"
	"io/fs"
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
}

// FileName is the only entry in the snapshot of a Ref with File set.
const FileName = "file"

// Snapshot is a tree of files that never changes. It is safe for concurrent use.
//
// Links are followed only while they stay inside the tree. Only a path that is
// known to be absent gives fs.ErrNotExist: a failed read never does.
type Snapshot interface {
	fs.ReadFileFS
	fs.ReadDirFS
	fs.StatFS
	fs.ReadLinkFS
	// Revision is the commit, chart version or digest.
	Revision() string
}

// Provider resolves a Ref to its newest known snapshot.
type Provider interface {
	Snapshot(ctx context.Context, ref Ref) (Snapshot, error)
}

// Change says that a Provider's answer for a Ref is no longer what it was.
type Change struct {
	Ref Ref
	// Paths lists the files that were changed, added or removed, and the
	// directories that were added, removed, or whose list of names changed.
	Paths []string
	// Everything is set in place of Paths when there are no two trees to
	// compare: after the first fetch, a failure, or a recovery.
	Everything bool
}

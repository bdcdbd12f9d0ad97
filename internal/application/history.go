package application

import (
	"context"

	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// commitsOf describes, by revision, the commits that were rendered. It fetches nothing.
func (p *pass) commitsOf(ctx context.Context, rendered engine.Rendered) map[string]source.Commit {
	commits := map[string]source.Commit{}
	for _, ref := range rendered.Result.Reads.Refs() {
		snapshot, err := p.Hub.Snapshot(ctx, ref)
		if err != nil {
			continue
		}
		for _, revision := range rendered.Revisions {
			commit, found := snapshot.Commit(revision)
			if found {
				commits[revision] = source.Commit{Author: p.redact(commit.Author), Subject: p.redact(commit.Subject)}
			}
		}
	}
	return commits
}

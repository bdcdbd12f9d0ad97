package manifests

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// LacksAllFolders reports whether a request names folders, none of which exists, and has no chart to render either.
// A source that does not answer may have its folder.
func LacksAllFolders(ctx context.Context, request *Request, sources source.Provider) bool {
	namesFolder := false
	for i, ref := range request.Refs() {
		spec := &request.Sources[i]
		if spec.OnlyLendsFiles() {
			continue
		}
		if !lacksFolder(ctx, spec, ref, sources) {
			return false
		}
		namesFolder = true
	}
	return namesFolder
}

func lacksFolder(ctx context.Context, spec *v1alpha1.ApplicationSource, ref source.Ref, sources source.Provider) bool {
	if spec.Chart != "" {
		return false
	}
	snapshot, err := sources.Snapshot(ctx, ref)
	if err != nil {
		return false
	}
	_, _, err = snapshot.Resolve(path.Clean(spec.Path))
	return errors.Is(err, fs.ErrNotExist)
}

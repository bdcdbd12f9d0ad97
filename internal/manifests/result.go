package manifests

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Result is a render and all that it depended on. It is immutable.
type Result struct {
	Objects  []Object
	Types    []v1alpha1.SourceType
	Warnings []string
	// Inputs is the digest of the spec's options and the content that was read.
	Inputs string
	Reads  *readset.Set
	// Err is source.ErrPending while a fetch is under way.
	Err error
	// NoPath says that Err is a source folder that does not exist.
	NoPath bool
	// Transient says that Err may pass with no change to any input.
	Transient bool
	// RetryAt is set if the render ran out of time. Until then, Render does not try the same inputs again.
	RetryAt time.Time

	jobDigest [sha256.Size]byte
	consulted consulted
	// timeouts counts the renders of these inputs that ran out of time.
	timeouts int
}

// hasSameInputs reports whether a new render would be given all that this one was.
func (r *Result) hasSameInputs(ctx context.Context, jobDigest [sha256.Size]byte, request *Request, sources source.Provider) bool {
	return r.jobDigest == jobDigest && r.Reads.IsCurrent(ctx, sources) && r.consulted.holds(ctx, request)
}

// HoldsInCluster reports whether the cluster and the settings would answer the render's questions as they did.
func (r *Result) HoldsInCluster(ctx context.Context, request *Request) bool {
	return r.consulted.holds(ctx, request)
}

// inputsDigest leaves out how the content was reached, and what the cluster
// said: neither a new tag on the same files nor an upgrade may change a password.
func inputsDigest(job tool.Job, reads *readset.Set) string {
	sources := slices.Clone(job.Sources)
	for i := range sources {
		sources[i].RepoURL = ""
		sources[i].TargetRevision = ""
		sources[i].TagPrefix = ""
	}
	// This cannot fail, because the whole job was encoded before.
	encoded, _ := json.Marshal([]any{job.Instance, job.Namespace, sources, reads.Digest()})
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%x", sum[:16])
}

// Literal is the Result for manifests that are given in place of sources.
func Literal(texts []string) *Result {
	result := &Result{}
	for i, text := range texts {
		objects, err := tool.ParseObjects(fmt.Sprintf("operation.sync.manifests[%d]", i), []byte(text))
		if err != nil {
			return &Result{Err: err}
		}
		result.Objects = append(result.Objects, objects...)
	}
	return result
}

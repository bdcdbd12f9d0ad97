package manifests

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/readset"
)

// Result is a render and all that it depended on. It is immutable.
type Result struct {
	Objects  []Object
	Types    []v1alpha1.SourceType
	Warnings []string
	// Decrypted knows the values that came from encrypted files. It is nil if there were none.
	Decrypted *diff.Redactor
	// Unopened names the encrypted files whose values are stand-ins.
	Unopened []string
	// Inputs is the digest of the spec's options and the content that was read.
	Inputs string
	// Reads has what was read. After a failure it also has all that could have been: see RecordReach.
	Reads *readset.Set
	// Err is source.ErrPending while a fetch or a plugin is under way.
	Err error
	// LacksFolder says that Err is a source folder that does not exist.
	LacksFolder bool
	// LacksAllFolders says that no source has anything to render, so that no object can have moved into the app.
	LacksAllFolders bool
	// Transient says that Err may pass with no change to any input.
	Transient bool
	// RetryAt is set if the render ran out of time, or a plugin failed. Until then, Render does not try the same inputs again.
	RetryAt time.Time

	jobDigest [sha256.Size]byte
	consulted consulted
	claims    claims
	// timeouts and pluginFailures count the renders of these inputs that ended so.
	timeouts, pluginFailures int
}

// fill takes the output of a job that has succeeded.
func (r *Result) fill(output *tool.Output) {
	r.Objects = output.Objects
	r.Types = output.Types
	r.Warnings = slices.Compact(output.Warnings)
	r.Unopened = output.Unopened
	if len(output.Decrypted) == 0 {
		return
	}
	r.Decrypted = diff.NewRedactor()
	r.Decrypted.AddValues(output.Decrypted...)
	for i, warning := range r.Warnings {
		r.Warnings[i] = r.Decrypted.Text(warning)
	}
}

// hasSameInputs reports whether a new render would be given all that this one was. The result may be nil.
func (r *Result) hasSameInputs(ctx context.Context, jobDigest [sha256.Size]byte, request *Request, now *attempt) bool {
	if r == nil || r.jobDigest != jobDigest || r.claims.lackPlugin(request.Plugins) != errors.Is(r.Err, errLacksPlugin) {
		return false
	}
	return r.Reads.IsCurrent(ctx, now.sources) && r.consulted.pluginsHold(now.plugins) && r.consulted.holds(ctx, request)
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

package manifests

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

var renders = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "flotilla_renders_total", Help: "Requests for an app's manifests, by result: success, error, or cached.",
}, []string{"result"})

// Limits bound one render.
type Limits struct {
	worker.Limits
	// DirectoryBytes bounds the manifests of one directory source. Zero means no bound.
	DirectoryBytes int64
}

// DefaultLimits are set above real use.
func DefaultLimits() Limits {
	return Limits{Limits: worker.Limits{Time: 30 * time.Second, MemoryBytes: 1 << 30}, DirectoryBytes: 10_000_000}
}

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

	job       [sha256.Size]byte
	consulted consulted
}

// Renderer is safe for concurrent use.
type Renderer struct {
	sources source.Provider
	limits  Limits
	pool    *worker.Pool
}

// NewRenderer makes a Renderer. The program must call worker.RunIfAsked as it starts.
func NewRenderer(sources source.Provider, limits Limits) *Renderer {
	return &Renderer{sources: sources, limits: limits, pool: worker.NewPool(limits.Limits)}
}

// Close ends the workers.
func (r *Renderer) Close() { r.pool.Close() }

// Render gives back previous, which may be nil, if nothing that it depended on
// has changed. The revisions are those for which the result holds.
func (r *Renderer) Render(ctx context.Context, request Request, previous *Result) (result *Result, revisions []string) {
	job := tool.Job{
		Name: request.Name, Instance: request.Instance, Project: request.Project, Namespace: request.Namespace,
		Sources: request.Sources, Refs: request.Refs(), Multiple: request.Multiple,
		Tools: request.Settings.Config.Tools, MaxDirectoryBytes: r.limits.DirectoryBytes,
	}
	encoded, err := json.Marshal(job)
	if err != nil {
		return &Result{Err: err}, nil
	}
	sources := &pinned{provider: r.sources, answers: map[source.Ref]pinnedAnswer{}}
	revisions = make([]string, len(job.Refs))
	for i, ref := range job.Refs {
		if snapshot, err := sources.Snapshot(ctx, ref); err == nil {
			revisions[i] = snapshot.Revision()
		}
	}
	if refusal := verify(ctx, &request, sources); refusal != nil {
		return refusal, revisions
	}
	key := sha256.Sum256(encoded)
	if previous != nil && previous.job == key && !previous.Transient && previous.Reads.Holds(ctx, sources) && previous.consulted.holds(ctx, &request) {
		renders.WithLabelValues("cached").Inc()
		return previous, revisions
	}
	h := newHost(ctx, &request, readset.NewRecorder(sources))
	result = r.run(h, job, encoded)
	result.job, result.Reads, result.consulted = key, h.recorder.Set(), h.consulted
	if result.Err == nil {
		result.Inputs = inputsDigest(job, result.Reads)
		renders.WithLabelValues("success").Inc()
	} else if !errors.Is(result.Err, source.ErrPending) {
		renders.WithLabelValues("error").Inc()
	}
	return result, revisions
}

// verify stands outside the cache, so that a signed commit renders only the apps
// that it touches. A refusal depends on the revision, and any commit may lift it.
func verify(ctx context.Context, request *Request, sources source.Provider) *Result {
	if request.Verify == nil {
		return nil
	}
	recorder := readset.NewRecorder(sources)
	for _, ref := range request.Refs() {
		if snapshot, err := recorder.Snapshot(ctx, ref); err == nil {
			if err := request.Verify(ref.URL, snapshot); err != nil {
				return &Result{Err: fmt.Errorf("revision %s: %w", snapshot.Revision(), err), Reads: recorder.Set()}
			}
		}
	}
	return nil
}

func (r *Renderer) run(h *host, job tool.Job, encoded []byte) *Result {
	// All are opened, and so recorded and fetched together, before a worker is taken.
	var unopened error
	for _, ref := range job.Refs {
		if _, err := h.recorder.Snapshot(h.ctx, ref); err != nil && (unopened == nil || errors.Is(err, source.ErrPending)) {
			unopened = err
		}
	}
	if unopened != nil {
		return &Result{Err: unopened}
	}
	output, err := r.pool.Run(h.ctx, encoded, h.answer)
	switch {
	case h.pending:
		return &Result{Err: source.ErrPending}
	case h.clusterErr != nil:
		return &Result{Err: h.clusterErr, Transient: true}
	case err != nil:
		return &Result{Err: err, Transient: errors.Is(err, worker.ErrLost)}
	case output.Error != "":
		return &Result{Err: errors.New(h.redactor.Text(document.HideValues(output.Error))), NoPath: output.NoPath}
	}
	return &Result{Objects: output.Objects, Types: output.Types, Warnings: slices.Compact(output.Warnings)}
}

// inputsDigest leaves out how the content was reached, and what the cluster
// said: neither a new tag on the same files nor an upgrade may change a password.
func inputsDigest(job tool.Job, reads *readset.Set) string {
	sources := slices.Clone(job.Sources)
	for i := range sources {
		sources[i].RepoURL, sources[i].TargetRevision, sources[i].TagPrefix = "", "", ""
	}
	encoded, _ := json.Marshal([]any{job.Instance, job.Namespace, sources, reads.Digest()}) // The whole job was encoded before.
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

// pinned gives one answer for each Ref, so that the revisions reported are those that were read.
type pinned struct {
	provider source.Provider
	answers  map[source.Ref]pinnedAnswer
}

type pinnedAnswer struct {
	snapshot *source.Snapshot
	err      error
}

func (p *pinned) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	answer, asked := p.answers[ref]
	if !asked {
		answer.snapshot, answer.err = p.provider.Snapshot(ctx, ref)
		p.answers[ref] = answer
	}
	return answer.snapshot, answer.err
}

package manifests

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

var renders = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "flotilla_renders_total",
	Help: "Requests for an app's manifests, by result: success, error, or cached.",
}, []string{"result"})

// maxBackoffDoublings caps the wait after a timeout at 64 times the time limit.
const maxBackoffDoublings = 6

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

// Renderer is safe for concurrent use.
type Renderer struct {
	sources source.Provider
	limits  Limits
	pool    *worker.Pool
	// retrying is held while a render that timed out is tried again, so that endless ones take one worker between them.
	retrying sync.Mutex
}

// NewRenderer makes a Renderer. The program must call worker.RunIfAsked as it starts.
func NewRenderer(sources source.Provider, limits Limits) *Renderer {
	return &Renderer{sources: sources, limits: limits, pool: worker.NewPool(limits.Limits)}
}

// Reading returns a Renderer that shares these workers, and reads from other sources. It needs no Close.
func (r *Renderer) Reading(sources source.Provider) *Renderer {
	return &Renderer{sources: sources, limits: r.limits, pool: r.pool}
}

// Close ends the workers.
func (r *Renderer) Close() { r.pool.Close() }

// Render gives back previous, which may be nil, if nothing that it depended on
// has changed. The revisions are those for which the result holds.
func (r *Renderer) Render(ctx context.Context, request Request, previous *Result) (result *Result, revisions []string) {
	job := r.newJob(&request)
	encoded, err := json.Marshal(job)
	if err != nil {
		return &Result{Err: err}, nil
	}

	sources := &pinned{provider: r.sources, answers: map[source.Ref]pinnedAnswer{}}
	revisions = sources.revisions(ctx, job.Refs)
	if refusal := verify(ctx, &request, sources); refusal != nil {
		return refusal, revisions
	}

	jobDigest := sha256.Sum256(encoded)
	earlierTimeouts := 0
	if previous != nil && previous.hasSameInputs(ctx, jobDigest, &request, sources) {
		if !previous.Transient || time.Now().Before(previous.RetryAt) {
			renders.WithLabelValues("cached").Inc()
			return previous, revisions
		}
		earlierTimeouts = previous.timeouts
	}
	if earlierTimeouts > 0 {
		if !r.retrying.TryLock() {
			return r.postpone(previous), revisions
		}
		defer r.retrying.Unlock()
	}

	h := newHost(ctx, &request, readset.NewRecorder(sources))
	result = r.run(h, job, encoded)
	result.jobDigest = jobDigest
	result.Reads = h.recorder.Set()
	result.consulted = h.consulted
	if errors.Is(result.Err, worker.ErrTimeout) {
		result.timeouts = earlierTimeouts + 1
		result.RetryAt = time.Now().Add(r.limits.Time << min(earlierTimeouts, maxBackoffDoublings))
	}

	if result.Err == nil {
		result.Inputs = inputsDigest(job, result.Reads)
		renders.WithLabelValues("success").Inc()
	} else if !errors.Is(result.Err, source.ErrPending) {
		renders.WithLabelValues("error").Inc()
	}
	return result, revisions
}

func (r *Renderer) newJob(request *Request) tool.Job {
	return tool.Job{
		Name:              request.Name,
		Instance:          request.Instance,
		Project:           request.Project,
		Namespace:         request.Namespace,
		Sources:           request.Sources,
		Refs:              request.Refs(),
		Multiple:          request.Multiple,
		Tools:             request.Settings.Config.Tools,
		MaxDirectoryBytes: r.limits.DirectoryBytes,
	}
}

// postpone moves a retry to a time by which the one that is running has ended.
func (r *Renderer) postpone(timedOut *Result) *Result {
	postponed := *timedOut
	postponed.RetryAt = time.Now().Add(r.limits.Time)
	return &postponed
}

// verify stands outside the cache, so that a signed commit renders only the apps
// that it touches. A refusal depends on the revision, and any commit may lift it.
func verify(ctx context.Context, request *Request, sources source.Provider) *Result {
	if request.Verify == nil {
		return nil
	}
	recorder := readset.NewRecorder(sources)
	for _, ref := range request.Refs() {
		snapshot, err := recorder.Snapshot(ctx, ref)
		if err != nil {
			// The render reports it.
			continue
		}
		if err := request.Verify(ref.URL, snapshot); err != nil {
			return &Result{Err: fmt.Errorf("revision %s: %w", snapshot.Revision(), err), Reads: recorder.Set()}
		}
	}
	return nil
}

func (r *Renderer) run(h *host, job tool.Job, encoded []byte) *Result {
	if err := h.openAll(job.Refs); err != nil {
		return &Result{Err: err}
	}
	output, err := r.pool.Run(h.ctx, encoded, h.answer)
	switch {
	case h.pending:
		return &Result{Err: source.ErrPending}
	case h.clusterErr != nil:
		return &Result{Err: h.clusterErr, Transient: true}
	case err != nil:
		return &Result{Err: err, Transient: errors.Is(err, worker.ErrLost) || errors.Is(err, worker.ErrTimeout)}
	case output.Error != "":
		message := h.redactor.Text(document.HideValues(output.Error))
		return &Result{Err: errors.New(message), NoPath: output.NoPath}
	}
	return &Result{Objects: output.Objects, Types: output.Types, Warnings: slices.Compact(output.Warnings)}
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

// revisions leaves the entry of a source that cannot be opened empty.
func (p *pinned) revisions(ctx context.Context, refs []source.Ref) []string {
	revisions := make([]string, len(refs))
	for i, ref := range refs {
		if snapshot, err := p.Snapshot(ctx, ref); err == nil {
			revisions[i] = snapshot.Revision()
		}
	}
	return revisions
}

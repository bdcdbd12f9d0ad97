package manifests

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/plugin"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

var renders = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "flotilla_renders_total",
	Help: "Requests for an app's manifests, by result: success, error, or cached.",
}, []string{"result"})

const (
	// maxBackoffDoublings caps the wait after a failure at 64 times the first.
	maxBackoffDoublings = 6
	// firstPluginRetry is short, because plugins ask services that may be back in a moment.
	firstPluginRetry = 5 * time.Second
)

// Limits bound one render.
type Limits struct {
	worker.Limits
	// DirectoryBytes bounds the manifests of one directory source. Zero means no bound.
	DirectoryBytes int64
	Plugins        PluginOptions
}

// DefaultLimits are set above real use.
func DefaultLimits() Limits {
	return Limits{
		Limits:         worker.Limits{Time: 30 * time.Second, MemoryBytes: 1 << 30},
		DirectoryBytes: 10_000_000,
		Plugins:        PluginOptions{Time: time.Minute},
	}
}

// Renderer is safe for concurrent use.
type Renderer struct {
	sources  source.Provider
	limits   Limits
	pool     *worker.Pool
	attempts *attempts
	// retrying is held while a render that timed out is tried again, so that endless ones take one worker between them.
	retrying sync.Mutex
}

// NewRenderer makes a Renderer. The program must call worker.RunIfAsked as it starts.
func NewRenderer(sources source.Provider, limits Limits) *Renderer {
	return &Renderer{sources: sources, limits: limits, pool: worker.NewPool(limits.Limits), attempts: newAttempts()}
}

// Reading returns a Renderer that shares these workers, and reads from other sources. It runs no plugin, and needs no Close.
func (r *Renderer) Reading(sources source.Provider) *Renderer {
	limits := r.limits
	limits.Plugins.Provider = nil
	return &Renderer{sources: sources, limits: limits, pool: r.pool, attempts: newAttempts()}
}

// Warm has a worker ready for a render that is about to come.
func (r *Renderer) Warm() { r.pool.Warm() }

// Close ends the workers, and the calls to plugins.
func (r *Renderer) Close() {
	r.attempts.dropAll()
	r.pool.Close()
}

// Render gives back previous, which may be nil, if nothing that it depended on
// has changed. The revisions are those for which the result holds.
func (r *Renderer) Render(ctx context.Context, request Request, previous *Result) (result *Result, revisions []string) {
	current := &attempt{
		began:   time.Now(),
		sources: &pinned{provider: r.sources, answers: map[source.Ref]pinnedAnswer{}},
		plugins: r.plugins(),
	}
	job := &encodedJob{Job: r.newJob(&request, current.plugins)}
	var err error
	job.encoded, err = json.Marshal(job.Job)
	if err != nil {
		return &Result{Err: err}, nil
	}
	job.digest = sha256.Sum256(job.encoded)

	current.revisions = current.sources.revisions(ctx, job.Refs)
	if refusal := verify(ctx, &request, current.sources); refusal != nil {
		return refusal, current.revisions
	}

	// An attempt is taken up only by a caller that has seen no result since, or else an app could go back to an older commit.
	isOfThisJob := previous != nil && previous.jobDigest == job.digest
	isAwaited := previous == nil || (isOfThisJob && errors.Is(previous.Err, source.ErrPending))
	earlier, isParked := r.attempts.find(job.digest, request.NotBefore)
	switch {
	case !isParked:
	case earlier.result != nil && (isAwaited || !isOfThisJob):
		previous = earlier.result
	case isAwaited && earlier.cancel != nil:
		return awaitPlugin(ctx, job, current), current.revisions
	case isAwaited:
		if result := r.advance(ctx, &request, job, earlier.attempt); result != nil {
			return result, earlier.revisions
		}
		return awaitPlugin(ctx, job, current), current.revisions
	}

	if previous.hasSameInputs(ctx, job.digest, &request, current) {
		if !previous.Transient || time.Now().Before(previous.RetryAt) {
			renders.WithLabelValues("cached").Inc()
			return previous, current.revisions
		}
		current.earlier = previous
	}
	if current.earlier != nil && current.earlier.timeouts > 0 {
		if !r.retrying.TryLock() {
			return r.postpone(previous), current.revisions
		}
		defer r.retrying.Unlock()
	}
	if result := r.advance(ctx, &request, job, current); result != nil {
		return result, current.revisions
	}
	return awaitPlugin(ctx, job, current), current.revisions
}

// awaitPlugin depends on every commit after the newest, because what the app reads is not known yet.
// Until the attempt ends, no other app may then prune what such a commit has moved here.
func awaitPlugin(ctx context.Context, job *encodedJob, newest *attempt) *Result {
	recorder := readset.NewRecorder(newest.sources)
	for _, ref := range job.Refs {
		if snapshot, err := recorder.Snapshot(ctx, ref); err == nil {
			snapshot.Revision()
		}
	}
	return &Result{Err: source.ErrPending, Transient: true, Reads: recorder.Set(), jobDigest: job.digest}
}

func (r *Renderer) newJob(request *Request, plugins *plugin.Set) tool.Job {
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
		Plugins:           pluginsForJob(plugins, request.Plugins),
		SkipPlugins:       request.Plugins.SkipDiscovery,
		SkipDecryption:    request.SkipDecryption,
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
		if err := request.Verify(ctx, recorder, ref, snapshot); err != nil {
			return &Result{Err: fmt.Errorf("revision %s: %w", snapshot.Revision(), err), Reads: recorder.Set()}
		}
	}
	return nil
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

package manifests

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// encodedJob is a job with the form in which a worker gets it.
type encodedJob struct {
	tool.Job
	encoded []byte
	digest  [sha256.Size]byte
}

// advance runs a job until it ends. It returns nil if the job needs a plugin for which the caller will not wait.
func (r *Renderer) advance(ctx context.Context, request *Request, job *encodedJob, current *attempt) *Result {
	for {
		h := newHost(ctx, request, &job.Job, current, r.limits.Plugins)
		result := r.run(h, job)
		if h.needed == nil {
			r.complete(result, h, job)
			return result
		}

		if current.outcomes == nil {
			current.outcomes = map[string]pluginOutcome{}
		}
		if request.Wake != nil {
			r.attempts.callInBackground(ctx, job.digest, &parked{attempt: current}, h.needed, request.Wake)
			return nil
		}
		current.outcomes[h.needed.key] = r.attempts.call(ctx, h.needed)
	}
}

// complete adds to a result what it depended on, and when it is worth another try.
func (r *Renderer) complete(result *Result, h *host, job *encodedJob) {
	hasFailed := result.Err != nil && !errors.Is(result.Err, source.ErrPending)
	if hasFailed {
		RecordReach(h.ctx, h.request, h.recorder)
	}
	result.jobDigest = job.digest
	result.Reads = h.recorder.Set()
	result.consulted = h.consulted

	earlier := cmp.Or(h.attempt.earlier, &Result{})
	if errors.Is(result.Err, worker.ErrTimeout) {
		result.timeouts = earlier.timeouts + 1
		result.RetryAt = time.Now().Add(r.limits.Time << min(earlier.timeouts, maxBackoffDoublings))
	} else if h.pluginFailed {
		result.Transient = true
		result.pluginFailures = earlier.pluginFailures + 1
		result.RetryAt = time.Now().Add(firstPluginRetry << min(earlier.pluginFailures, maxBackoffDoublings))
	}

	if result.Err == nil {
		result.Inputs = inputsDigest(job.Job, result.Reads)
		renders.WithLabelValues("success").Inc()
	} else if hasFailed {
		renders.WithLabelValues("error").Inc()
	}

	if h.request.Wake != nil && len(h.attempt.outcomes) > 0 {
		r.attempts.park(job.digest, &parked{attempt: &attempt{began: h.attempt.began}, result: result})
	}
}

func (r *Renderer) run(h *host, job *encodedJob) *Result {
	if err := h.openAll(job.Refs); err != nil {
		return &Result{Err: err}
	}
	output, err := r.execute(h, job)
	switch {
	case h.pending:
		return &Result{Err: source.ErrPending}
	case h.clusterErr != nil:
		return &Result{Err: h.clusterErr, Transient: true}
	case err != nil:
		return &Result{Err: err, Transient: errors.Is(err, worker.ErrLost) || errors.Is(err, worker.ErrTimeout)}
	case output.LacksPlugins && h.attempt.plugins.Starting:
		return &Result{Err: source.ErrPending, Transient: true}
	}

	result := &Result{}
	// A render of several sources that fails may not have come to the one that is a plugin's.
	if output.Error == "" || len(job.Sources) == 1 {
		result.claims = claimsOf(&output)
	}
	switch {
	case result.claims.lackPlugin(h.request.Plugins):
		result.Err = errLacksPlugin
	case output.Error != "":
		result.Err = errors.New(h.redactor.Text(document.HideValues(output.Error)))
		result.LacksFolder = output.LacksFolder
		result.LacksAllFolders = output.LacksFolder && LacksAllFolders(h.ctx, h.request, h.attempt.sources)
	default:
		result.fill(&output)
	}
	return result
}

// execute starts no worker for a folder that has gone. That job ends at its first question, before it reads any file.
func (r *Renderer) execute(h *host, job *encodedJob) (tool.Output, error) {
	if len(job.Sources) == 1 && LacksAllFolders(h.ctx, h.request, h.attempt.sources) {
		return tool.Run(job.Job, h.answer), nil
	}
	return r.pool.Run(h.ctx, job.encoded, h.answer)
}

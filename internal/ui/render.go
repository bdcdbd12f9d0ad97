package ui

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"runtime/debug"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// rendersAtOnce bounds the server's memory, since each render has a worker and a download of its own.
const rendersAtOnce = 4

// renderer is one of the functions of inspect that render an app.
type renderer[T any] func(context.Context, *operate.Client, *v1alpha1.Application, inspect.Options) (T, error)

// render waits for a slot, and shares the result with those who ask the same meanwhile. They must not change it.
func render[T any](ctx context.Context, s *server, question string, app *v1alpha1.Application, run renderer[T]) (T, error) {
	var none T
	options, err := s.Inspect(app)
	if err != nil {
		return none, err
	}
	key := digestOf([]any{question, app.UID, app.ResourceVersion, app.Annotations})
	results := s.renders.DoChan(key, func() (result any, err error) {
		// This runs outside the request's goroutine, where a panic would end the server for everyone.
		defer func() {
			if cause := recover(); cause != nil {
				s.Log.Error("A render panicked", "app", app.Namespace+"/"+app.Name, "cause", cause, "stack", string(debug.Stack()))
				result, err = none, errors.New("the render failed through a fault of Flotilla's: see the server's log")
			}
		}()
		// The first to ask may close their page, and the others still want the answer.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		select {
		case s.renderSlots <- struct{}{}:
			defer func() { <-s.renderSlots }()
			return run(ctx, s.Client, app, options)
		case <-ctx.Done():
			return none, errors.New("the server is busy with other renders: try again")
		}
	})
	select {
	case result := <-results:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func digestOf(value any) string {
	encoded, _ := json.Marshal(value) // All that is given came from JSON.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

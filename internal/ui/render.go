package ui

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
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
	results := s.renders.DoChan(key, func() (any, error) {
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

// comparedRevisions is nil unless the status has one for each source that the app runs.
func comparedRevisions(app *v1alpha1.Application) []string {
	running, _ := promotion.Running(app)
	revisions := v1alpha1.RevisionList(app.Status.Sync.Revision, app.Status.Sync.Revisions)
	if len(revisions) != len(running.Spec.AllSources()) || slices.Contains(revisions, "") {
		return nil
	}
	return revisions
}

// atRevisions gives a copy of an app that renders at those revisions. With none it gives the app.
func atRevisions(app *v1alpha1.Application, revisions []string) *v1alpha1.Application {
	if len(revisions) == 0 {
		return app
	}
	running, _ := promotion.Running(app)
	return pinned(app, running.Spec.AllSources(), revisions)
}

func pinned(app *v1alpha1.Application, sources []v1alpha1.ApplicationSource, revisions []string) *v1alpha1.Application {
	encoded, _ := json.Marshal(v1alpha1.Pin{Sources: sources, Revisions: revisions}) // Its sources were decoded from JSON.
	app = app.DeepCopy()
	resource.Annotate(app, v1alpha1.AnnotationPin, string(encoded))
	return app
}

// asInHistory gives a copy of an app that renders as an entry of its history did.
func asInHistory(app *v1alpha1.Application, id int64) (*v1alpha1.Application, error) {
	past := operate.FindPastSync(app, &id)
	if past == nil {
		return nil, fmt.Errorf("the history of %s no longer has the sync %d", app.Name, id)
	}
	return pinned(app, v1alpha1.SourceList(past.Source, past.Sources), v1alpha1.RevisionList(past.Revision, past.Revisions)), nil
}

func (s *server) preview(ctx context.Context, app *v1alpha1.Application) (inspect.Preview, error) {
	preview, err := render(ctx, s, "preview", app, inspect.PreviewSync)
	for _, warning := range preview.Warnings {
		if err != nil {
			err = fmt.Errorf("%w; %s", err, warning)
		}
	}
	return preview, err
}

// diff compares the cluster with an entry of the history, with the revisions given, or else with those that the controller compared.
func (s *server) diff(r appRequest) (any, error) {
	query := r.URL.Query()
	compared := comparedRevisions(r.app)
	app := atRevisions(r.app, compared)
	if query.Has("revision") {
		app = atRevisions(r.app, query["revision"])
	}
	if query.Has("history") {
		id, err := strconv.ParseInt(query.Get("history"), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%q is no ID of a sync", query.Get("history"))
		}
		app, err = asInHistory(r.app, id)
		if err != nil {
			return nil, err
		}
	}

	preview, err := s.preview(r.Context(), app)
	if preview.Approximate && !query.Has("history") && slices.Equal(preview.Revisions, compared) {
		preview.Objects = withoutSynced(preview.Objects, r.app)
	}
	return preview, err
}

// withoutSynced takes the controller's word over a comparison that lacked its rights, and so may see differences that are none.
func withoutSynced(objects []change.Item, app *v1alpha1.Application) []change.Item {
	return slices.DeleteFunc(slices.Clone(objects), func(item change.Item) bool {
		return slices.ContainsFunc(app.Status.Resources, func(listed v1alpha1.ResourceStatus) bool {
			return listed.Status == v1alpha1.SyncStatusSynced && isListed(item, listed)
		})
	})
}

func isListed(item change.Item, listed v1alpha1.ResourceStatus) bool {
	return listed.Group == item.Group && listed.Kind == item.Kind && listed.Namespace == item.Namespace && listed.Name == item.Name
}

func (s *server) desiredManifest(r appRequest) (any, error) {
	manifests := func(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options inspect.Options) ([]map[string]any, error) {
		objects, _, err := inspect.Manifests(ctx, client, app, options)
		return objects, err
	}
	objects, err := render(r.Context(), s, "manifests", atRevisions(r.app, comparedRevisions(r.app)), manifests)
	if err != nil {
		return nil, err
	}
	for _, content := range objects {
		object := unstructured.Unstructured{Object: content}
		key := resource.NewKey(object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName())
		if inspect.ObjectID(key) == r.FormValue("object") {
			return asManifest(content)
		}
	}
	return nil, errors.New("the app's sources do not have this object")
}

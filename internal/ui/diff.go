package ui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// preview is for the names of what would change. Only diff may show the text of its items.
func (s *server) preview(ctx context.Context, app *v1alpha1.Application) (inspect.Preview, error) {
	return withWarnings(render(ctx, s, "preview", app, inspect.PreviewSync))
}

// withWarnings adds to an error the warnings that may explain it.
func withWarnings(preview inspect.Preview, err error) (inspect.Preview, error) {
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
		if err := r.viewer.checkMayChoose(r.Context(), r.app, query["revision"]); err != nil {
			return nil, err
		}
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

	// A revision from before a file was encrypted must not show what the cluster has from that file.
	inCluster, err := s.findDecrypted(r.Context(), r.app, app)
	if err != nil {
		return nil, err
	}
	preview, err := withWarnings(render(r.Context(), s, "diff", app,
		func(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options inspect.Options) (inspect.Preview, error) {
			options.InCluster = inCluster
			return inspect.PreviewSync(ctx, client, app, options)
		}))
	if preview.Approximate && !query.Has("history") && slices.Equal(preview.Revisions, compared) {
		preview.Objects = withoutSynced(preview.Objects, r.app)
		preview = preview.WithOutOfSync(r.app)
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

package desired

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/render"
)

// Generate makes a set's children.
func Generate(ctx context.Context, set *v1alpha1.ApplicationSet, world World) *Children {
	return Regenerate(ctx, set, world, nil)
}

// Regenerate is Generate, but reuses the children of unchanged rows. previous is nil, or came from the same spec and annotations.
func Regenerate(ctx context.Context, set *v1alpha1.ApplicationSet, world World, previous *Children) *Children {
	b := newBrood(ctx, set, &world)
	engine, err := render.New(set.Spec.GoTemplate, set.Spec.GoTemplateOptions)
	if PlacesChildren(set) && b.isTenant() {
		err = fmt.Errorf("the annotation %s is not permitted outside the control plane, or beneath a confined project: remove it", v1alpha1.AnnotationTemplateNamespace)
	}
	if err = cmp.Or(v1alpha1.Malformed(set), err); err != nil {
		b.fail(v1alpha1.ReasonRenderTemplateError, err)
		return b.done()
	}
	project := set.Spec.Template.Spec.Project
	if strings.Contains(project, "{{") {
		project = ""
	}
	result := generators.Generate(set.Spec.Generators, engine, generators.Inputs{
		HiddenDirectories: world.Git.HiddenDirectories, DoublestarFiles: world.Git.DoublestarFiles, Clusters: b.clusters, Services: b,
		Repository: func(url, revision string) (fs.FS, error) { return b.open(url, revision, project) },
	})
	for _, err := range result.Failures {
		b.fail(v1alpha1.ReasonGenerationError, err)
	}
	if !b.Pending {
		b.admit(b.fill(set, engine, result.Rows, previous), "make template.metadata.name differ for them")
	}
	b.Warnings = slices.Concat(result.Warnings, engine.Warnings())
	return b.done()
}

// PlacesChildren reports whether a set's children go to the namespace in its template.
func PlacesChildren(set *v1alpha1.ApplicationSet) bool {
	return set.Annotations[v1alpha1.AnnotationTemplateNamespace] == "true"
}

// rowDigest stands for all that a row adds to its set.
type rowDigest [sha256.Size]byte

func digestOf(row generators.Row) (rowDigest, error) {
	encoded, err := json.Marshal([]any{row.Params, row.Template})
	return sha256.Sum256(encoded), err
}

func (b *brood) fill(set *v1alpha1.ApplicationSet, engine *render.Engine, rows []generators.Row, previous *Children) (candidates []candidate) {
	var known map[rowDigest]*v1alpha1.Application
	// Only filling a template again gives its warnings again.
	if previous != nil && len(previous.Warnings) == 0 {
		known = previous.byRow
	}
	b.byRow = make(map[rowDigest]*v1alpha1.Application, len(rows))
	templates := map[*v1alpha1.ApplicationSetTemplate]*render.Template{}
	fill := func(row generators.Row) (app *v1alpha1.Application, err error) {
		if templates[row.Template] == nil {
			templates[row.Template], err = engine.Template(set, row.Template)
		}
		if err == nil {
			app, err = templates[row.Template].Application(row.Params)
		}
		if err == nil && (app.Namespace == "" || !PlacesChildren(set)) {
			app.Namespace = set.Namespace
		}
		return app, err
	}
	for _, row := range rows {
		digest, undigestible := digestOf(row)
		app := known[digest]
		if app == nil {
			var err error
			if app, err = fill(row); err != nil {
				b.fail(v1alpha1.ReasonRenderTemplateError, fmt.Errorf("%s: %w", row.Origin, err))
				continue
			}
		}
		if candidates = append(candidates, candidate{app, row.Origin}); undigestible == nil {
			b.byRow[digest] = app
		}
	}
	return candidates
}

// clusters gives those that a selector matches, so that a change to any other leaves the set alone.
func (b *brood) clusters(selector labels.Selector) []generators.Cluster {
	ask := func(_ context.Context, w *World) string { return fmt.Sprintf("%#v", w.clusters(selector)) }
	b.consulted["clusters "+selector.String()] = answered{ask, ask(b.ctx, b.world)}
	return b.world.clusters(selector)
}

func (w *World) clusters(selector labels.Selector) (clusters []generators.Cluster) {
	for _, c := range w.Settings.Clusters() {
		// Any selector at all leaves the built-in cluster out.
		if (c.Secret == "" && !selector.Empty()) || !selector.Matches(labels.Set(c.Labels)) {
			continue
		}
		// This annotation holds the Secret's data, credentials included.
		annotations := map[string]string{}
		maps.Copy(annotations, c.Annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		clusters = append(clusters, generators.Cluster{
			Name: c.Name, Server: c.Server, Project: c.Project, Labels: c.Labels, Annotations: annotations, BuiltIn: c.Secret == "",
		})
	}
	return clusters
}

package desired

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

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
	b := newBuilder(ctx, set, &world)
	engine, err := b.newEngine(set)
	if err != nil {
		b.fail(v1alpha1.ReasonRenderTemplateError, err)
		b.HasUnknownChildren = true
		return b.done()
	}

	project := projectOfSet(set)
	result := generators.Generate(set.Spec.Generators, engine, generators.Inputs{
		Repository:        func(url, revision string) (fs.FS, error) { return b.openRepository(url, revision, project) },
		Clusters:          b.clusters,
		Services:          b,
		HiddenDirectories: world.Git.HiddenDirectories,
		DoublestarFiles:   world.Git.DoublestarFiles,
	})
	for _, err := range result.Failures {
		b.fail(v1alpha1.ReasonGenerationError, err)
	}
	b.noteFailedFolders(result.FailedFolders)
	b.HasUnknownChildren = result.HasUnknownRows

	if !b.Pending {
		candidates := b.renderRows(set, engine, result.Rows, previous)
		b.admit(candidates, "make template.metadata.name differ for them")
	}
	b.Warnings = slices.Concat(result.Warnings, engine.Warnings())
	return b.done()
}

func (b *builder) noteFailedFolders(folders []generators.Folder) {
	for _, folder := range folders {
		b.failedSources = append(b.failedSources, v1alpha1.ApplicationSource{RepoURL: folder.RepoURL, Path: folder.Path})
	}
}

// projectOfSet is empty if the project differs from child to child, and so cannot read for the set.
func projectOfSet(set *v1alpha1.ApplicationSet) string {
	project := set.Spec.Template.Spec.Project
	if strings.Contains(project, "{{") {
		return ""
	}
	return project
}

// newEngine also checks what can be told from the set alone.
func (b *builder) newEngine(set *v1alpha1.ApplicationSet) (*render.Engine, error) {
	if err := v1alpha1.Malformed(set); err != nil {
		return nil, err
	}
	if PlacesChildren(set) && b.isTenant() {
		return nil, fmt.Errorf("the annotation %s is not permitted outside the control plane, or beneath a confined project: remove it",
			v1alpha1.AnnotationTemplateNamespace)
	}
	return render.New(set.Spec.GoTemplate, set.Spec.GoTemplateOptions)
}

// PlacesChildren reports whether a set's children go to the namespace in its template.
func PlacesChildren(set *v1alpha1.ApplicationSet) bool {
	return set.Annotations[v1alpha1.AnnotationTemplateNamespace] == "true"
}

// rowDigest stands for all that a row adds to its set.
type rowDigest [sha256.Size]byte

// digestOf reports false for a row that cannot be encoded, whose child is then never reused.
func digestOf(row generators.Row) (rowDigest, bool) {
	encoded, err := json.Marshal([]any{row.Params, row.Template})
	return sha256.Sum256(encoded), err == nil
}

func (b *builder) renderRows(set *v1alpha1.ApplicationSet, engine *render.Engine, rows []generators.Row, previous *Children) []candidate {
	var reusable map[rowDigest]*v1alpha1.Application
	// Only rendering a template again gives its warnings again.
	if previous != nil && len(previous.Warnings) == 0 {
		reusable = previous.byRow
	}

	renderer := rowRenderer{set: set, engine: engine, templates: map[*v1alpha1.ApplicationSetTemplate]*render.Template{}}
	b.byRow = make(map[rowDigest]*v1alpha1.Application, len(rows))

	var candidates []candidate
	for _, row := range rows {
		digest, hasDigest := digestOf(row)
		app := reusable[digest]
		if app == nil {
			rendered, err := renderer.render(row)
			if err != nil {
				b.fail(v1alpha1.ReasonRenderTemplateError, fmt.Errorf("%s: %w", row.Origin, err))
				b.noteFailedFolders(row.Folders)
				b.HasUnknownChildren = b.HasUnknownChildren || len(row.Folders) == 0
				continue
			}
			app = rendered
		}

		b.notePreview(app, row)
		candidates = append(candidates, candidate{app: app, origin: row.Origin})
		if hasDigest {
			b.byRow[digest] = app
		}
	}
	return candidates
}

// rowRenderer turns a set's rows into Applications.
type rowRenderer struct {
	set    *v1alpha1.ApplicationSet
	engine *render.Engine
	// templates holds the set's template as each generator's own, or nil, overrides it.
	templates map[*v1alpha1.ApplicationSetTemplate]*render.Template
}

func (r rowRenderer) render(row generators.Row) (*v1alpha1.Application, error) {
	if r.templates[row.Template] == nil {
		template, err := r.engine.Template(r.set, row.Template)
		if err != nil {
			return nil, err
		}
		r.templates[row.Template] = template
	}

	app, err := r.templates[row.Template].Application(row.Params)
	if err != nil {
		return nil, err
	}
	if app.Namespace == "" || !PlacesChildren(r.set) {
		app.Namespace = r.set.Namespace
	}
	return app, nil
}

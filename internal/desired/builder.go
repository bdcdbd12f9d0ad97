package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// builder makes the Children of one set or source, and records all that they depend on.
type builder struct {
	*Children
	ctx      context.Context
	world    *World
	parent   metav1.Object
	recorder *readset.Recorder
	// checked holds the result of each check, by its description.
	checked map[string]error
	// heads holds the head of each pull request, by its hash.
	heads map[string]source.Ref
}

func newBuilder(ctx context.Context, parent metav1.Object, world *World) *builder {
	return &builder{
		Children: &Children{dependencies: map[string]dependency{}},
		ctx:      ctx,
		world:    world,
		parent:   parent,
		recorder: readset.NewRecorder(world.Sources),
		checked:  map[string]error{},
	}
}

func (b *builder) done() *Children {
	b.Reads = b.recorder.Set()
	return b.Children
}

func (b *builder) fail(reason string, err error) {
	b.Failures = append(b.Failures, Failure{Reason: reason, Err: err})
}

// caution says why deleting a child needs approval, if it does.
type caution = func(*v1alpha1.Application) string

func (b *builder) addCaution(added caution) {
	earlier := b.Caution
	b.Caution = added
	if earlier != nil {
		b.Caution = func(app *v1alpha1.Application) string { return cmp.Or(earlier(app), added(app)) }
	}
}

func (b *builder) notePending(err error) {
	if errors.Is(err, source.ErrPending) {
		b.Pending = true
	}
}

// check runs a check once for each description, and remembers it for IsCurrent.
func (b *builder) check(description string, check func(context.Context, *World) error) error {
	if err, known := b.checked[description]; known {
		return err
	}

	err := check(b.ctx, b.world)
	b.checked[description] = err
	b.dependencies[description] = dependency{
		evaluate: func(ctx context.Context, w *World) string { return fmt.Sprint(check(ctx, w)) },
		value:    fmt.Sprint(err),
	}
	return err
}

func (b *builder) confinedTo() string {
	return b.parent.GetAnnotations()[v1alpha1.AnnotationConfinedTo]
}

// isTenant is true of a parent that no admin wrote.
func (b *builder) isTenant() bool {
	namespace := b.parent.GetNamespace()
	inTeamNamespace := namespace != "" && namespace != b.world.Settings.Namespace
	return inTeamNamespace || b.confinedTo() != ""
}

// checkRead refuses a repository that a tenant's projects do not permit. An admin's parent may read any.
func (b *builder) checkRead(url, project string) error {
	if !b.isTenant() {
		return nil
	}
	// IsCurrent keeps the check, which therefore must not keep the builder.
	parent := b.parent
	check := func(_ context.Context, w *World) error { return w.checkRead(parent, url, project) }
	return b.check(fmt.Sprintf("read %q %q", url, project), check)
}

// openRepository reads a repository on behalf of a project, which is empty if it differs from child to child.
func (b *builder) openRepository(url, revision, project string) (*source.Snapshot, error) {
	if err := b.checkRead(url, project); err != nil {
		return nil, err
	}

	ref := source.Ref{URL: url, Revision: revision, Project: project}
	snapshot, err := b.recorder.Snapshot(b.ctx, ref)
	b.notePending(err)
	if err != nil || project == "" {
		return snapshot, err
	}

	// The check that is remembered sees the newest commit, which vouches only for itself.
	ownErr := b.world.checkSignature(b.ctx, b.recorder, ref, snapshot)
	b.notePending(ownErr)
	checkSignature := func(ctx context.Context, w *World) error { return w.checkLatestSignature(ctx, ref) }
	err = b.check(fmt.Sprintf("verify %+v", ref), checkSignature)
	if errors.Is(err, source.ErrPending) {
		err = nil
	}
	if err := cmp.Or(ownErr, err); err != nil {
		return nil, fmt.Errorf("revision %s: %w", snapshot.Revision(), err)
	}
	return snapshot, nil
}

// candidate is a child that is yet to be checked.
type candidate struct {
	app *v1alpha1.Application
	// origin says where it came from, for messages.
	origin string
}

// admit checks the candidates, and keeps those that pass. Those that share a name all fail.
func (b *builder) admit(candidates []candidate, renameHint string) {
	byName := map[string][]candidate{}
	for _, c := range candidates {
		key := c.app.Name + " " + c.app.Namespace
		byName[key] = append(byName[key], c)
	}

	for _, key := range slices.Sorted(maps.Keys(byName)) {
		sameName := byName[key]
		first := sameName[0]
		b.confine(first.app)

		if len(sameName) > 1 {
			b.fail(v1alpha1.ReasonValidationError,
				fmt.Errorf("the name %q comes from both %s and %s: %s", first.app.Name, first.origin, sameName[1].origin, renameHint))
			for _, c := range sameName {
				b.Rejected = append(b.Rejected, c.app)
			}
			continue
		}
		if err := b.validate(first.app); err != nil {
			b.fail(v1alpha1.ReasonValidationError, fmt.Errorf("the Application %q from %s: %w", first.app.Name, first.origin, err))
			b.Rejected = append(b.Rejected, first.app)
			continue
		}
		b.Applications = append(b.Applications, first.app)
	}
}

// confine passes the parent's confinement on to a child.
func (b *builder) confine(app *v1alpha1.Application) {
	boundary := b.confinedTo()
	// A child that is reused has the annotation already, and others may be reading it.
	if boundary != "" && app.Annotations[v1alpha1.AnnotationConfinedTo] != boundary {
		resource.Annotate(app, v1alpha1.AnnotationConfinedTo, boundary)
	}
}

func (b *builder) validate(app *v1alpha1.Application) error {
	meta := app.ObjectMeta
	meta.Namespace = cmp.Or(meta.Namespace, b.world.Settings.Namespace)
	problems := apivalidation.ValidateObjectMeta(&meta, true, apivalidation.NameIsDNSSubdomain, fieldpath.NewPath("metadata"))
	if len(problems) > 0 {
		return fmt.Errorf("correct its metadata, perhaps with normalize: %w", problems[0])
	}

	ofTenant := b.isTenant()
	inOtherNamespace := app.Namespace != b.parent.GetNamespace()

	// Children that agree in all that the check reads share one check.
	destination := app.Spec.Destination
	description := []string{
		"child", app.Namespace, app.Spec.ProjectName(), destination.Name, destination.Server,
		app.Annotations[v1alpha1.AnnotationConfinedTo],
	}
	if ofTenant {
		description = append(description, destination.Namespace)
		for _, s := range app.Spec.AllSources() {
			description = append(description, s.RepoURL)
		}
	}

	projects := b.Projects
	return b.check(strings.Join(description, "\x00"), func(_ context.Context, w *World) error {
		return w.withProjects(projects).checkChild(app, inOtherNamespace, ofTenant)
	})
}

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
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// GitOptions changes how git generators match paths.
type GitOptions struct {
	HiddenDirectories, DoublestarFiles bool
}

// World is what a parent's children depend on, besides the parent.
type World struct {
	Settings *settings.Settings
	Sources  source.Provider
	Services *scm.Cache
	// AllowedAPIs is --allowed-scm-providers.
	AllowedAPIs []string
	// Projects is nil in a preview that was given none, and then none is checked.
	Projects tenancy.Projects
	// AnyCluster skips the check of destinations, in a preview that was given no clusters.
	AnyCluster bool
	// Serves reports whether Applications are reconciled in a namespace. It is nil in a preview.
	Serves func(namespace string) bool
	Git    GitOptions
}

// Failure is a part of a parent that gave no child.
type Failure struct {
	// Reason is that of the parent's condition.
	Reason string
	Err    error
}

// Children is what a parent makes. It is complete only if it has no failures, and immutable.
type Children struct {
	// Applications is ordered by name.
	Applications []*v1alpha1.Application
	Failures     []Failure
	Warnings     []string
	Reads        *readset.Set
	// Pending says that a repository or a service has yet to answer.
	Pending bool
	// Questions are those that were put to services.
	Questions []fmt.Stringer
	// MayEmpty says that having no children is normal, as for pull requests.
	MayEmpty bool
	// Caution, if set, says why deleting a child needs approval however few go.
	Caution func(*v1alpha1.Application) string

	// consulted holds what else they depend on, by a description of the question.
	consulted map[string]answered
	byRow     map[rowDigest]*v1alpha1.Application
}

type answered struct {
	ask    func(context.Context, *World) string
	answer string
}

// Holds reports whether the same parent would give the same children now.
func (c *Children) Holds(ctx context.Context, world World) bool {
	if c == nil {
		return false
	}
	// Every question is asked, since that keeps its answer current.
	holds := c.Reads.Holds(ctx, world.Sources)
	for _, a := range c.consulted {
		holds = a.ask(ctx, &world) == a.answer && holds
	}
	return holds
}

// brood is Children in the making.
type brood struct {
	*Children
	ctx      context.Context
	world    *World
	parent   metav1.Object
	recorder *readset.Recorder
	checked  map[string]error
}

func newBrood(ctx context.Context, parent metav1.Object, world *World) *brood {
	return &brood{
		Children: &Children{consulted: map[string]answered{}}, ctx: ctx, world: world, parent: parent,
		recorder: readset.NewRecorder(world.Sources), checked: map[string]error{},
	}
}

func (b *brood) done() *Children {
	b.Reads = b.recorder.Set()
	return b.Children
}

func (b *brood) fail(reason string, err error) { b.Failures = append(b.Failures, Failure{reason, err}) }

// check runs a check once for each description, and remembers it for Holds.
func (b *brood) check(description string, check func(context.Context, *World) error) error {
	if _, known := b.checked[description]; !known {
		b.checked[description] = check(b.ctx, b.world)
		b.consulted[description] = answered{
			ask: func(ctx context.Context, w *World) string { return fmt.Sprint(check(ctx, w)) }, answer: fmt.Sprint(b.checked[description]),
		}
	}
	return b.checked[description]
}

func (b *brood) confinedTo() string { return b.parent.GetAnnotations()[v1alpha1.AnnotationConfinedTo] }

// isTenant is true of a parent that no admin wrote.
func (b *brood) isTenant() bool {
	return cmp.Or(b.parent.GetNamespace(), b.world.Settings.Namespace) != b.world.Settings.Namespace || b.confinedTo() != ""
}

// open reads a repository on behalf of a project, which is empty if it differs from child to child.
func (b *brood) open(url, revision, project string) (*source.Snapshot, error) {
	ref, parent := source.Ref{URL: url, Revision: revision, Project: project}, b.parent
	if b.isTenant() {
		if err := b.check(fmt.Sprintf("read %q %q", url, project), func(_ context.Context, w *World) error { return w.checkRead(parent, url, project) }); err != nil {
			return nil, err
		}
	}
	snapshot, err := b.recorder.Snapshot(b.ctx, ref)
	if b.Pending = b.Pending || errors.Is(err, source.ErrPending); err != nil || project == "" {
		return snapshot, err
	}
	if err := b.check(fmt.Sprintf("verify %+v", ref), func(ctx context.Context, w *World) error { return w.checkSignature(ctx, ref) }); err != nil {
		return nil, fmt.Errorf("revision %s: %w", snapshot.Revision(), err)
	}
	// The check saw the newest commit, which vouches only for itself.
	return snapshot, b.world.verify(ref, snapshot)
}

// checkRead needs the named project, or else any that the tenant may use, to permit the repository.
func (w *World) checkRead(tenant metav1.Object, url, name string) error {
	if w.Projects == nil {
		return nil
	}
	permits := func(name string) error {
		project, err := tenancy.Resolve(name, w.Projects, w.Settings)
		if err != nil {
			return err
		}
		return cmp.Or(project.CheckTenant(tenant), project.CheckRepository(url))
	}
	if name != "" {
		return permits(name)
	}
	if !slices.ContainsFunc(w.Projects.ProjectNames(), func(name string) bool { return permits(name) == nil }) {
		return fmt.Errorf("repository %s is not permitted in any project that this one's Applications may use: add it to the sourceRepos of one", settings.DisplayURL(url))
	}
	return nil
}

// The failures that these two pass over are reported by the fetch, and by the check of each child.
func (w *World) checkSignature(ctx context.Context, ref source.Ref) error {
	if snapshot, _ := w.Sources.Snapshot(ctx, ref); snapshot != nil {
		return w.verify(ref, snapshot)
	}
	return nil
}

func (w *World) verify(ref source.Ref, snapshot *source.Snapshot) error {
	if w.Projects != nil {
		if project, err := tenancy.Resolve(ref.Project, w.Projects, w.Settings); err == nil {
			return project.CheckSignature(ref.URL, snapshot)
		}
	}
	return nil
}

// candidate is a child that is yet to be checked.
type candidate struct {
	app *v1alpha1.Application
	// origin says where it came from, for messages.
	origin string
}

// admit checks the candidates. Those that share a name all fail.
func (b *brood) admit(candidates []candidate, renameHint string) {
	byName := map[string][]candidate{}
	for _, c := range candidates {
		key := c.app.Name + " " + c.app.Namespace
		byName[key] = append(byName[key], c)
	}
	for _, key := range slices.Sorted(maps.Keys(byName)) {
		c := byName[key][0]
		// One that is reused has it already, and others may be reading it.
		if b.confinedTo() != "" && c.app.Annotations[v1alpha1.AnnotationConfinedTo] != b.confinedTo() {
			resource.Annotate(c.app, v1alpha1.AnnotationConfinedTo, b.confinedTo())
		}
		if all := byName[key]; len(all) > 1 {
			b.fail(v1alpha1.ReasonValidationError, fmt.Errorf("the name %q comes from both %s and %s: %s", c.app.Name, c.origin, all[1].origin, renameHint))
		} else if err := b.validate(c.app); err != nil {
			b.fail(v1alpha1.ReasonValidationError, fmt.Errorf("the Application %q from %s: %w", c.app.Name, c.origin, err))
		} else {
			b.Applications = append(b.Applications, c.app)
		}
	}
}

func (b *brood) validate(app *v1alpha1.Application) error {
	meta := app.ObjectMeta
	meta.Namespace = cmp.Or(meta.Namespace, b.world.Settings.Namespace)
	if problems := apivalidation.ValidateObjectMeta(&meta, true, apivalidation.NameIsDNSSubdomain, fieldpath.NewPath("metadata")); len(problems) > 0 {
		return fmt.Errorf("correct its metadata, perhaps with normalize: %w", problems[0])
	}
	// An admin's child is made although its project refuses it, and then says so itself.
	whole, destination := b.isTenant(), app.Spec.Destination
	description := []string{"child", app.Namespace, app.Spec.ProjectName(), destination.Name, destination.Server, app.Annotations[v1alpha1.AnnotationConfinedTo]}
	if whole {
		description = append(description, destination.Namespace)
		for _, s := range app.Spec.AllSources() {
			description = append(description, s.RepoURL)
		}
	}
	placed := app.Namespace != b.parent.GetNamespace()
	return b.check(strings.Join(description, "\x00"), func(_ context.Context, w *World) error { return w.checkChild(app, placed, whole) })
}

func (w *World) checkChild(app *v1alpha1.Application, placed, whole bool) error {
	if placed && w.Serves != nil && !w.Serves(app.Namespace) {
		return fmt.Errorf("namespace %q is not served: create it, add it to --application-namespaces, and see its Events", app.Namespace)
	}
	cluster, err := w.Settings.Cluster(app.Spec.Destination)
	assumed := w.AnyCluster && errors.Is(err, settings.ErrUnknownCluster)
	if (err != nil && !assumed) || w.Projects == nil {
		return unless(assumed, err)
	}
	project, err := tenancy.Resolve(app.Spec.ProjectName(), w.Projects, w.Settings)
	switch {
	case err != nil:
		return err
	case whole && !assumed:
		return project.CheckApplication(app, cluster)
	case whole || placed:
		return project.CheckTenant(app)
	}
	return nil
}

func unless(excused bool, err error) error {
	if excused {
		return nil
	}
	return err
}

package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
	"github.com/flotilla-cd/flotilla/render"
)

// GitOptions changes how git generators match paths.
type GitOptions struct {
	HiddenDirectories, DoublestarFiles bool
}

// World is what a set's children depend on, besides the set.
type World struct {
	Settings *settings.Settings
	Sources  source.Provider
	// Projects is nil in a preview that was given none, and then none is checked.
	Projects tenancy.Projects
	// AnyCluster skips the check of destinations, in a preview that was given no clusters.
	AnyCluster bool
	Git        GitOptions
}

// Failure is a part of a set that gave no child.
type Failure struct {
	// Reason is that of the set's condition.
	Reason string
	Err    error
}

// Children is what a set generates. It is complete only if it has no failures.
type Children struct {
	// Applications is ordered by name.
	Applications []*v1alpha1.Application
	Failures     []Failure
	Warnings     []string
	Reads        *readset.Set
	// Pending says that a repository is still being fetched.
	Pending bool

	// The rest is what else was consulted: the clusters, if a generator listed
	// them, and the answer for each project and destination.
	clusters []generators.Cluster
	checked  map[childTarget]string
}

type childTarget struct {
	project     string
	destination v1alpha1.ApplicationDestination
}

// Holds reports whether the same set would give the same children now.
func (c *Children) Holds(ctx context.Context, world World) bool {
	if c == nil || !c.Reads.Holds(ctx, world.Sources) || (c.clusters != nil && !reflect.DeepEqual(c.clusters, world.clusters())) {
		return false
	}
	for target, answer := range c.checked {
		if fmt.Sprint(world.check(target)) != answer {
			return false
		}
	}
	return true
}

// Generate makes a set's children.
func Generate(ctx context.Context, set *v1alpha1.ApplicationSet, world World) *Children {
	c := &Children{checked: map[childTarget]string{}}
	recorder := readset.NewRecorder(world.Sources)
	defer func() { c.Reads = recorder.Set() }()
	engine, err := render.New(set.Spec.GoTemplate, set.Spec.GoTemplateOptions)
	if err = cmp.Or(err, unsupported(set)); err != nil {
		c.fail(v1alpha1.ReasonRenderTemplateError, err)
		return c
	}
	result := generators.Generate(set.Spec.Generators, engine, generators.Inputs{
		HiddenDirectories: world.Git.HiddenDirectories, DoublestarFiles: world.Git.DoublestarFiles,
		Clusters: func() []generators.Cluster {
			c.clusters = world.clusters()
			return c.clusters
		},
		Repository: func(url, revision string) (fs.FS, error) {
			ref := source.Ref{URL: url, Revision: revision}
			if project := set.Spec.Template.Spec.Project; project != "" && !strings.Contains(project, "{{") {
				ref.Project = project
			}
			snapshot, err := recorder.Snapshot(ctx, ref)
			c.Pending = c.Pending || errors.Is(err, source.ErrPending)
			return snapshot, err
		},
	})
	for _, err := range result.Failures {
		c.fail(v1alpha1.ReasonGenerationError, err)
	}
	if !c.Pending {
		c.addRows(set, engine, result.Rows, world)
	}
	c.Warnings = slices.Concat(result.Warnings, engine.Warnings())
	return c
}

func (c *Children) fail(reason string, err error) {
	c.Failures = append(c.Failures, Failure{reason, err})
}

func unsupported(set *v1alpha1.ApplicationSet) error {
	if s := set.Spec.Strategy; s != nil && s.Type == "RollingSync" && s.RollingSync != nil && len(s.RollingSync.Steps) > 0 {
		return errors.New("strategy RollingSync is not supported yet: the set is blocked until spec.strategy is removed")
	}
	if set.Annotations[v1alpha1.AnnotationTemplateNamespace] == "true" {
		return fmt.Errorf("annotation %s is not supported yet: the set is blocked until it is removed", v1alpha1.AnnotationTemplateNamespace)
	}
	return nil
}

func (c *Children) addRows(set *v1alpha1.ApplicationSet, engine *render.Engine, rows []generators.Row, world World) {
	templates := map[*v1alpha1.ApplicationSetTemplate]*render.Template{}
	apps, origins := map[string]*v1alpha1.Application{}, map[string][]string{}
	for _, row := range rows {
		var app *v1alpha1.Application
		var err error
		if templates[row.Template] == nil {
			templates[row.Template], err = engine.Template(set, row.Template)
		}
		if err == nil {
			app, err = templates[row.Template].Application(row.Params)
		}
		if err != nil {
			c.fail(v1alpha1.ReasonRenderTemplateError, fmt.Errorf("%s: %w", row.Origin, err))
			continue
		}
		app.Namespace = set.Namespace
		apps[app.Name], origins[app.Name] = app, append(origins[app.Name], row.Origin)
	}
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		if from := origins[name]; len(from) > 1 {
			c.fail(v1alpha1.ReasonValidationError,
				fmt.Errorf("the name %q comes from both %s and %s: make template.metadata.name differ for them", name, from[0], from[1]))
		} else if err := c.validate(apps[name], world); err != nil {
			c.fail(v1alpha1.ReasonValidationError, fmt.Errorf("the Application %q from %s: %w", name, from[0], err))
		} else {
			c.Applications = append(c.Applications, apps[name])
		}
	}
}

func (c *Children) validate(app *v1alpha1.Application, world World) error {
	meta := app.ObjectMeta
	meta.Namespace = cmp.Or(meta.Namespace, world.Settings.Namespace)
	if problems := apivalidation.ValidateObjectMeta(&meta, true, apivalidation.NameIsDNSSubdomain, fieldpath.NewPath("metadata")); len(problems) > 0 {
		return fmt.Errorf("correct the template, perhaps with normalize: %w", problems[0])
	}
	target := childTarget{app.Spec.ProjectName(), app.Spec.Destination}
	target.destination.Namespace = ""
	err := world.check(target)
	c.checked[target] = fmt.Sprint(err)
	return err
}

func (w *World) check(target childTarget) error {
	if w.Projects != nil {
		if _, err := tenancy.Resolve(target.project, w.Projects, w.Settings); err != nil {
			return err
		}
	}
	if _, err := w.Settings.Cluster(target.destination); !w.AnyCluster || !errors.Is(err, settings.ErrUnknownCluster) {
		return err
	}
	return nil
}

func (w *World) clusters() []generators.Cluster {
	clusters := []generators.Cluster{}
	for _, c := range w.Settings.Clusters() {
		// This annotation holds the Secret's data, credentials included.
		annotations := maps.Clone(c.Annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		clusters = append(clusters, generators.Cluster{
			Name: c.Name, Server: c.Server, Project: c.Project, Labels: c.Labels, Annotations: annotations, BuiltIn: c.Secret == "",
		})
	}
	return clusters
}

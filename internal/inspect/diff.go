package inspect

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Preview is what a sync with prune would do to an app's objects.
type Preview struct {
	// Revisions has the commit or version of each source.
	Revisions []string      `json:"revisions"`
	Objects   []change.Item `json:"objects"`
	Warnings  []string      `json:"warnings"`
	// Approximate is true if the caller may not make dry runs, or read the settings, as the controller does.
	Approximate bool `json:"approximate"`
	// Recreations are the objects that any sync deletes, to make them again.
	Recreations []change.Item `json:"-"`
}

// WithOutOfSync adds what the controller finds OutOfSync to an approximate preview, which may have seen no difference there.
func (p Preview) WithOutOfSync(app *v1alpha1.Application) Preview {
	compared := v1alpha1.RevisionList(app.Status.Sync.Revision, app.Status.Sync.Revisions)
	if !p.Approximate || !slices.Equal(p.Revisions, compared) {
		return p
	}
	p.Objects = slices.Clone(p.Objects)
	for _, listed := range app.Status.Resources {
		key := resource.ListedKey(listed)
		isShown := slices.ContainsFunc(p.Objects, func(item change.Item) bool { return item.Key() == key })
		if listed.Status == v1alpha1.SyncStatusOutOfSync && !listed.Hook && !isShown {
			p.Objects = append(p.Objects, change.New(key, change.Changed, "the controller finds it OutOfSync, and an approximate diff cannot show how"))
		}
	}
	return p
}

// Diff returns what a sync of one app would change: one item, or none. It also returns warnings, even with an error.
func Diff(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) ([]change.Item, []string, error) {
	preview, err := PreviewSync(ctx, client, app, options)
	preview = preview.WithOutOfSync(app)
	if err != nil || len(preview.Objects) == 0 {
		return nil, preview.Warnings, err
	}
	item := change.New(keyOfApp(app), change.Changed, "")
	item.Objects = preview.Objects
	return []change.Item{item}, preview.Warnings, nil
}

// PreviewSync renders an app and compares it with its cluster. The result has its warnings even with an error.
func PreviewSync(ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options) (Preview, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, dryRunRefused := noticingRefusedDryRuns(client)
	s, rendered, warnings, err := renderAlone(ctx, client, app, options)
	preview := Preview{Warnings: warnings, Approximate: len(warnings) > 0}
	if err != nil {
		return preview, err
	}
	defer s.close()
	for _, decrypted := range options.InCluster {
		rendered.target = decrypted.alsoMaskedIn(rendered.target)
	}
	objects, err := s.compare(ctx, rendered)
	if err != nil {
		return preview, err
	}

	// Whether an object is deleted depends on the other apps. They can be many, so they are read only for that.
	if slices.ContainsFunc(objects, mayDelete) {
		err = s.learnOtherApps(ctx, client, app)
		if apierrors.IsForbidden(err) {
			preview.Warnings = append(preview.Warnings, "a deletion may be held, or take more than is shown: "+err.Error())
		} else if err != nil {
			return preview, err
		}
		objects, err = s.compare(ctx, rendered)
		if err != nil {
			return preview, err
		}
	}
	if slices.ContainsFunc(objects, mayDelete) {
		preview.Warnings = append(preview.Warnings, holdsInStatus(app)...)
	}
	preview.Recreations, err = engine.Recreations(ctx, rendered.destination, rendered.comparison, nextSync(app))
	if err != nil {
		return preview, errors.New(rendered.target.Redactor.Text(err.Error()))
	}
	if options.OnBehalf {
		withholdUnowned(rendered, objects)
	}
	preview.Revisions = rendered.revisions
	preview.Objects = objects
	preview.Approximate = preview.Approximate || dryRunRefused.Load()
	return preview, nil
}

// holdsInStatus has what only the controller can know, such as that a parent has failed to make the app that an object has moved to.
func holdsInStatus(app *v1alpha1.Application) []string {
	var holds []string
	for _, condition := range app.Status.Conditions {
		if condition.Type == v1alpha1.ConditionDeletionHeld {
			holds = append(holds, "the controller is holding a deletion: "+change.Printable(condition.Message))
		}
	}
	return holds
}

// renderAlone opens a session for one app, with as much of the settings as the caller may read. Unless it fails, close the session.
func renderAlone(
	ctx context.Context, client *operate.Client, app *v1alpha1.Application, options Options,
) (s *session, rendered *renderedApp, warnings []string, err error) {
	config, err := readConfiguration(ctx, client, options.ControlPlane)
	if err != nil {
		return nil, nil, nil, err
	}
	if options.OnBehalf {
		if err := checkServed(ctx, client, app.Namespace, options.ControlPlane, config); err != nil {
			return nil, nil, nil, err
		}
	}
	if config.configMapsDenied != nil {
		warnings = append(warnings, "default settings are taken in place of argocd-cm: "+config.configMapsDenied.Error())
	}
	if config.projectsDenied != nil {
		config.projects = permissiveProject(app, options.ControlPlane)
	}

	s = newSession(ctx, client, options, config)
	rendered, err = s.render(ctx, app, ownNamespaces)
	if err == nil {
		return s, rendered, warnings, nil
	}
	s.close()
	if config.secretsDenied != nil {
		// The error may ask for a Secret that is there.
		warnings = append(warnings, "the Secrets of repositories and clusters were not read: "+config.secretsDenied.Error())
	}
	return nil, nil, warnings, err
}

// permissiveProject stands in for a project that the caller may not read. The controller enforces the real one.
func permissiveProject(app *v1alpha1.Application, controlPlane string) operate.Projects {
	project := tenancy.Default(controlPlane)
	project.Name = app.Spec.ProjectName()
	project.Spec.SourceNamespaces = []string{"*"}
	return operate.Projects{project.Name: project}
}

// learnOtherApps tells the guards of the rest of the installation. If the
// caller may not list it all, it learns what it can, and returns the refusal.
func (s *session) learnOtherApps(ctx context.Context, client *operate.Client, app *v1alpha1.Application) error {
	all := &inventory{}
	denied := all.read(ctx, client, metav1.NamespaceAll)
	if denied != nil && !apierrors.IsForbidden(denied) {
		return denied
	}
	if denied != nil && len(all.apps) == 0 {
		err := all.read(ctx, client, app.Namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}

	s.learnLineage(all)
	for _, other := range all.apps {
		if other.UID != app.UID && other.DeletionTimestamp == nil && sameInstallation(app, other) {
			s.declareFromStatus(ctx, other)
		}
	}
	return denied
}

func sameInstallation(a, b *v1alpha1.Application) bool {
	return a.Status.ControllerNamespace == b.Status.ControllerNamespace
}

// declareFromStatus takes an app's status for its render, which would cost a fetch of its repositories.
func (s *session) declareFromStatus(ctx context.Context, app *v1alpha1.Application) {
	cluster, err := s.world.Settings.Cluster(app.Spec.Destination)
	if err != nil {
		return
	}
	declared := fleet.Declared{Cluster: cluster.Server}
	for _, object := range app.Status.Resources {
		if !object.Hook && !object.RequiresPruning {
			declared.Keys = append(declared.Keys, resource.ListedKey(object))
		}
	}
	ticket := s.fleet.Begin(app)
	s.noteRender(ctx, ticket, app, fleet.Render{Declared: declared})
}

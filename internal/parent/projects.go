package parent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	cachePollInterval = 5 * time.Millisecond
	appsPerPage       = 500
)

// errCacheIsBehind means that the cache does not show enough to go on, and soon will.
var errCacheIsBehind = errors.New("the cache is behind")

// writeProjects makes the projects of a source's environments. It comes before the apps, which are checked against them.
func (p *pass) writeProjects(ctx context.Context) {
	errs := parallel.Map(writesAtOnce, p.wanted.Projects, func(project *v1alpha1.AppProject) error { return p.writeProject(ctx, project) })

	p.unwrittenProjects = sets.New[string]()
	for i, project := range p.wanted.Projects {
		err := errs[i]
		if err == nil {
			continue
		}
		p.unwrittenProjects.Insert(project.Name)
		if errors.Is(err, errCacheIsBehind) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			p.cacheIsBehind = true
		} else {
			p.fail(p.writeReason(), fmt.Errorf("cannot write the AppProject %q: %w", project.Name, err))
		}
	}
}

func (p *pass) writeProject(ctx context.Context, generated *v1alpha1.AppProject) error {
	stored, exists := p.Plane.Project(generated.Name)
	if !exists {
		created := generated.DeepCopy()
		if err := p.Client.Create(ctx, created); err != nil {
			return err
		}
		p.log.Info("Created", "it is generated, and did not exist", "object", describeProject(created))
		return p.awaitCached(ctx, created)
	}

	// Another source may have taken the name since this one's children were generated.
	if err := children.CheckProjectOwner(generated, stored); err != nil {
		return err
	}
	updated := p.rules.UpdateProject(generated, stored)
	if updated == nil {
		return nil
	}
	if err := p.Client.Patch(ctx, updated, controlplane.LockedPatch(stored)); err != nil {
		return err
	}
	p.log.Info("Updated", "it differed from what is generated", "object", describeProject(updated))
	return p.awaitCached(ctx, updated)
}

// awaitCached waits for the watch to show a write. Apps are checked against the cache, and would be refused until then.
func (p *pass) awaitCached(ctx context.Context, written *v1alpha1.AppProject) error {
	isCached := func(context.Context) (bool, error) {
		cached, exists := p.Plane.Project(written.Name)
		return exists && !live.Newer(written.ResourceVersion, cached.ResourceVersion), nil
	}
	err := wait.PollUntilContextTimeout(ctx, cachePollInterval, cacheLag, true, isCached)
	if err != nil {
		return errCacheIsBehind
	}
	return nil
}

// deleteSurplusProjects takes the projects that are no longer generated to the deletion gate.
func (p *pass) deleteSurplusProjects(ctx context.Context) {
	surplus := p.rules.SurplusProjects(p.wanted.Projects, p.Plane.ProjectsOf(p.record.object))
	if len(surplus) == 0 || p.cacheIsBehind {
		return
	}
	_, held := p.removal.Held()
	facts := guard.SurplusProjects{Policy: p.rules.Policy, SourceFailed: len(p.failures) > 0, DeletionHeld: held != ""}
	removals, err := p.judgeProjects(ctx, surplus, facts)
	if err == nil {
		err = p.Gate.DeleteProjects(ctx, removals, "it is no longer generated", p.log)
	}
	if err != nil {
		p.failToDelete(err)
	}
}

// removeProjects follows the children of a source that is being deleted. A project that
// stays keeps its annotation, so that a new source of the same name takes it back.
func (r *Reconciler) removeProjects(ctx context.Context, record *record, rules children.Parent, log journal.Journal) error {
	own := rules.SurplusProjects(nil, r.Plane.ProjectsOf(record.object))
	if len(own) == 0 {
		return nil
	}
	notMeant, err := r.whyNotMeant(ctx, record.object)
	if err != nil {
		return err
	}
	removals, err := r.judgeProjects(ctx, own, guard.SurplusProjects{NotMeant: notMeant, Policy: rules.Policy})
	if err != nil {
		return err
	}
	if err := r.Gate.DeleteProjects(ctx, removals, "its parent is being deleted", log); err != nil {
		return err
	}

	for _, removal := range removals {
		if removal.Verdict.Outcome == guard.Delete {
			continue
		}
		name := describeProject(removal.Project)
		log.Info("Left in place, with no parent", removal.Verdict.Message, "object", name)
		log.WarningEvent(journal.ReasonObjectsLeft, fmt.Sprintf("Left %s in place, because %s", name, removal.Verdict.Message))
	}
	return nil
}

// judgeProjects finds out who uses the projects, and asks the guards.
func (r *Reconciler) judgeProjects(
	ctx context.Context, projects []*v1alpha1.AppProject, facts guard.SurplusProjects,
) ([]children.ProjectRemoval, error) {
	facts.Users = r.Plane.ProjectUsers()
	removals := children.JudgeProjects(projects, facts)
	deletes := func(removal children.ProjectRemoval) bool { return removal.Verdict.Outcome == guard.Delete }
	if !slices.ContainsFunc(removals, deletes) {
		return removals, nil
	}

	// An app that is being made again is in no list for a moment, and a new one is not in the cache yet.
	if r.Plane.IsRestoringAny() {
		return nil, errCacheIsBehind
	}
	if err := r.addStoredApps(ctx, facts.Users); err != nil {
		return nil, fmt.Errorf("cannot tell which projects are in use: %w", err)
	}
	return children.JudgeProjects(projects, facts), nil
}

// addStoredApps asks the API server for the control plane's Applications. It reads them untyped, since one may be malformed.
func (r *Reconciler) addStoredApps(ctx context.Context, users guard.ProjectUsers) error {
	next := ""
	for {
		page := &unstructured.UnstructuredList{}
		page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication + "List"))
		err := r.Client.List(ctx, page, client.InNamespace(r.Plane.Namespace()), client.Limit(appsPerPage), client.Continue(next))
		if err != nil {
			return err
		}
		for _, app := range page.Items {
			project, _, _ := unstructured.NestedString(app.Object, "spec", "project")
			users.AddApplication(app.GetName(), project)
		}
		next = page.GetContinue()
		if next == "" {
			return nil
		}
	}
}

func describeProject(project *v1alpha1.AppProject) string {
	return resource.NewKey(resource.Project, project.Namespace, project.Name).String()
}

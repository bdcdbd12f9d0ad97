package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const appsAtOnce = 8

// Report is what would happen if Flotilla took over now.
type Report struct {
	Apps, Sets int
	// Blocked would stop an app or a set, and Ignored would have no effect.
	Blocked []error
	Ignored []string
	Writes  []change.Item
}

// Check looks at every app and set in the control plane, and in the namespaces that match a pattern.
func Check(ctx context.Context, client *operate.Client, namespaces []string, options Options) (*Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := open(ctx, client, options, true)
	if err != nil {
		return nil, err
	}
	defer s.renderer.Close()
	apps, errApps := operate.List[v1alpha1.Application](ctx, client, v1alpha1.KindApplication, operate.Selection{})
	sets, errSets := operate.List[v1alpha1.ApplicationSet](ctx, client, v1alpha1.KindApplicationSet, operate.Selection{})
	if err := errors.Join(errApps, errSets); err != nil {
		return nil, err
	}
	report, existing := &Report{}, children.Existing{}
	served := func(kind string, object metav1.Object) bool {
		serves := object.GetNamespace() == options.ControlPlane ||
			slices.ContainsFunc(namespaces, func(pattern string) bool { return settings.MatchNamespace(pattern, object.GetNamespace()) })
		if !serves {
			report.Ignored = append(report.Ignored, fmt.Sprintf("%s %s/%s, whose namespace is not in --application-namespaces", kind, object.GetNamespace(), object.GetName()))
		}
		return serves
	}
	var looks []*look
	for _, app := range apps {
		if served(v1alpha1.KindApplication, app) {
			s.lineage.AddApplication(app)
			existing[children.NameOf(app)], looks = app, append(looks, &look{session: s, App: app.DeepCopy()})
		}
	}
	for _, set := range sets {
		if served(v1alpha1.KindApplicationSet, set) {
			report.addSet(set, desired.Generate(ctx, set, s.world), existing, s.lineage)
		}
	}
	report.addApps(ctx, looks)
	for _, name := range s.projects.ProjectNames() {
		if spec := s.projects[name].Spec; len(spec.Roles) > 0 || spec.OrphanedResources != nil {
			report.Ignored = append(report.Ignored, "the roles and orphanedResources of AppProject "+name)
		}
	}
	return report, ctx.Err()
}

func (r *Report) addSet(set *v1alpha1.ApplicationSet, generated *desired.Children, existing children.Existing, lineage *children.Lineage) {
	r.Sets++
	parent := children.Parent{
		Reference: *metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplicationSet)),
		Namespace: set.Namespace, Annotations: set.Annotations, Policy: v1alpha1.PolicySync, SetName: func(types.UID) string { return "" },
	}
	parent.Follow(&set.Spec, true)
	key := resource.NewKey(resource.Set, set.Namespace, set.Name)
	writes, failures := parent.Writes(generated.Applications, existing)
	for _, failure := range generated.Failures {
		failures = append(failures, failure.Err)
	}
	for _, err := range failures {
		r.Blocked = append(r.Blocked, fmt.Errorf("%s: %w", key, err))
	}
	item := change.New(key, change.Changed, "")
	add := func(app *v1alpha1.Application, action change.Action, note string) {
		item.Objects = append(item.Objects, change.New(resource.NewKey(resource.Application, app.Namespace, app.Name), action, note))
	}
	for _, write := range writes {
		if write.Live == nil {
			add(write.Desired, change.Added, "")
		} else {
			add(write.Desired, change.Changed, settings.DisplayURL(string(write.Patch)))
		}
	}
	surplus := parent.Surplus(generated.Applications, existing)
	doubts := children.Doubts{SetFailed: len(failures) > 0, MayEmpty: generated.MayEmpty, Descendants: lineage.OfApplication}
	removal := parent.JudgeSurplus(surplus, generated.Applications, doubts, time.Now())
	for _, app := range removal.With(guard.Delete) {
		add(app, change.Deleted, "")
	}
	_, held := removal.Held()
	for _, app := range removal.With(guard.Hold) {
		add(app, change.Held, held)
	}
	if len(item.Objects) > 0 {
		r.Writes = append(r.Writes, item)
	}
}

// addApps renders all before it compares any, since an object may have moved between them.
func (r *Report) addApps(ctx context.Context, looks []*look) {
	type finding struct {
		look    *look
		changes []change.Item
		err     error
	}
	findings := parallel.Map(appsAtOnce, looks, func(l *look) *finding { return &finding{look: l, err: l.render(ctx)} })
	parallel.Each(appsAtOnce, findings, func(f *finding) {
		if f.err == nil {
			f.changes, f.err = f.look.changes(ctx)
		}
	})
	for i, l := range looks {
		if r.Apps++; findings[i].err != nil {
			r.Blocked = append(r.Blocked, fmt.Errorf("%s: %w", resource.NewKey(resource.Application, l.App.Namespace, l.App.Name), findings[i].err))
		}
		for _, item := range findings[i].changes {
			policy := l.App.Spec.Automated()
			if policy == nil {
				item.Note = "it is not automated, so nothing is written until it is synced"
			}
			for j := range item.Objects {
				if object := &item.Objects[j]; policy != nil && !policy.Prune && object.Action == change.Deleted {
					object.Action, object.Note = change.Kept, "prune is off"
				}
			}
			r.Writes = append(r.Writes, item)
		}
	}
}

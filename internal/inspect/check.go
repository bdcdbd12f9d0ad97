package inspect

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/forecast"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/takeover"
)

const (
	appsAtOnce   = 8
	notAutomated = "it is not automated, so nothing is written until it is synced"
)

// Report is what would happen if Flotilla took over now.
type Report struct {
	Apps, Sets int
	// Blocked would stop an app or a set.
	Blocked []error
	// Findings are about all else that the installation uses.
	Findings []takeover.Finding
	// Ignored lists the objects of namespaces that would not be served.
	Ignored []string
	Writes  []change.Item
}

// Check looks at every app and set in the control plane, and in the namespaces that match a pattern.
func Check(ctx context.Context, client *operate.Client, namespaces []string, options Options) (*Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	config, err := readConfiguration(ctx, client, options.ControlPlane)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(config.configMapsDenied, config.secretsDenied, config.projectsDenied); err != nil {
		return nil, err
	}
	all := &inventory{}
	if err := all.read(ctx, client, metav1.NamespaceAll); err != nil {
		return nil, err
	}
	installation, err := readInstallation(ctx, client, options.ControlPlane, config)
	if err != nil {
		return nil, err
	}
	s := newSession(ctx, client, options, config)
	defer s.close()

	report := &Report{}
	served := report.selectServed(all, func(namespace string) bool {
		matches := func(pattern string) bool { return settings.MatchNamespace(pattern, namespace) }
		return namespace == options.ControlPlane || slices.ContainsFunc(namespaces, matches)
	})
	report.Apps = len(served.apps)
	report.Sets = len(served.sets)
	if report.Apps+report.Sets+len(served.sources) == 0 && !hasArgoConfig(config) {
		return nil, fmt.Errorf("namespace %s holds no Argo CD: name Argo CD's own with --namespace", options.ControlPlane)
	}
	s.learnLineage(served)

	existing := children.Existing{}
	for _, app := range served.apps {
		existing[children.NameOf(app)] = app
	}
	for _, set := range served.sets {
		s.checkSet(ctx, report, set, existing)
	}
	installation.Health = s.checkApps(ctx, report, served.apps)

	installation.Apps = served.apps
	isServed := func(app *v1alpha1.Application) bool { return existing[children.NameOf(app)] != nil }
	installation.Unserved = slices.DeleteFunc(all.apps, isServed)
	installation.Checker = health.NewChecker(s.world.Settings.Config.Resources.HealthScripts, options.HealthScripts)
	installation.Deleted = deletedUnasked(report.Writes)
	report.Findings = takeover.Survey(installation)
	return report, ctx.Err()
}

func hasArgoConfig(config *configuration) bool {
	return slices.ContainsFunc(config.configMaps, func(configMap corev1.ConfigMap) bool { return strings.HasPrefix(configMap.Name, "argocd-") })
}

func deletedUnasked(writes []change.Item) []string {
	var names []string
	for _, write := range writes {
		for _, object := range write.Objects {
			if object.Action == change.Deleted && write.Note != notAutomated {
				names = append(names, object.Kind+" "+path.Join(object.Namespace, object.Name))
			}
		}
	}
	return names
}

// selectServed reports the rest as ignored.
func (r *Report) selectServed(all *inventory, serves func(namespace string) bool) *inventory {
	return &inventory{
		apps:    selectServed(r, v1alpha1.KindApplication, all.apps, serves),
		sets:    selectServed(r, v1alpha1.KindApplicationSet, all.sets, serves),
		sources: selectServed(r, flotilla.KindAppsSource, all.sources, serves),
	}
}

func selectServed[T metav1.Object](report *Report, kind string, objects []T, serves func(namespace string) bool) []T {
	var served []T
	for _, object := range objects {
		if serves(object.GetNamespace()) {
			served = append(served, object)
			continue
		}
		ignored := fmt.Sprintf("%s %s/%s, whose namespace is not in --application-namespaces", kind, object.GetNamespace(), object.GetName())
		report.Ignored = append(report.Ignored, ignored)
	}
	return served
}

func (s *session) checkSet(ctx context.Context, report *Report, set *v1alpha1.ApplicationSet, existing children.Existing) {
	key := resource.NewKey(resource.Set, set.Namespace, set.Name)
	rules := rulesOf(set)
	generated := desired.Generate(ctx, set, s.world)
	writes, failures := rules.Writes(generated.Applications, existing)
	for _, failure := range generated.Failures {
		failures = append(failures, failure.Err)
	}
	for _, err := range failures {
		report.Blocked = append(report.Blocked, fmt.Errorf("%s: %w", key, err))
	}

	var objects []change.Item
	for _, write := range writes {
		if write.Live == nil {
			objects = append(objects, change.New(keyOfApp(write.Desired), change.Added, ""))
		} else {
			objects = append(objects, change.New(keyOfApp(write.Desired), change.Changed, settings.DisplayURL(string(write.Patch))))
		}
	}

	doubts := children.Doubts{
		SetFailed:   len(failures) > 0,
		MayEmpty:    generated.MayEmpty,
		Caution:     generated.Caution,
		Descendants: s.lineage.OfApplication,
	}
	surplus := rules.Surplus(generated.Applications, existing)
	removal := rules.JudgeSurplus(surplus, generated.Applications, doubts, time.Now())
	for i, child := range removal.Children {
		objects = append(objects, forecast.DescribeVerdict(keyOfApp(child), removal.Verdicts[i]))
	}

	if len(objects) > 0 {
		item := change.New(key, change.Changed, "")
		item.Objects = s.withDescendants(objects)
		report.Writes = append(report.Writes, item)
	}
}

// appResult is how far the check of one app has come.
type appResult struct {
	rendered *renderedApp
	objects  []change.Item
	health   v1alpha1.AppHealthStatus
	err      error
}

// checkApps renders all before it compares any, since an object may have moved between them.
// It returns the health of those that it could compare.
func (s *session) checkApps(
	ctx context.Context, report *Report, apps []*v1alpha1.Application,
) map[*v1alpha1.Application]v1alpha1.AppHealthStatus {
	results := parallel.Map(appsAtOnce, apps, func(app *v1alpha1.Application) *appResult {
		rendered, err := s.render(ctx, app, wholeCluster)
		return &appResult{rendered: rendered, err: err}
	})
	parallel.Each(appsAtOnce, results, func(result *appResult) {
		if result.err == nil {
			result.objects, result.err = s.compare(ctx, result.rendered)
		}
		if result.err == nil {
			result.health, result.err = judgeHealth(ctx, result.rendered)
		}
	})

	judged := map[*v1alpha1.Application]v1alpha1.AppHealthStatus{}
	for i, app := range apps {
		result := results[i]
		if result.err != nil {
			report.Blocked = append(report.Blocked, fmt.Errorf("%s: %w", keyOfApp(app), result.err))
		} else {
			judged[app] = result.health
		}
		if len(result.objects) > 0 {
			report.Writes = append(report.Writes, describeFirstSync(app, result.objects))
		}
	}
	return judged
}

// describeFirstSync takes what a sync with prune would do, and says how much of it happens unasked.
func describeFirstSync(app *v1alpha1.Application, objects []change.Item) change.Item {
	item := change.New(keyOfApp(app), change.Changed, "")
	item.Objects = objects
	automated := app.Spec.Automated()
	if automated == nil {
		item.Note = notAutomated
		return item
	}
	for i := range objects {
		if !automated.Prune && objects[i].Action == change.Deleted {
			objects[i].Action = change.Kept
			objects[i].Note = "prune is off"
		}
	}
	return item
}

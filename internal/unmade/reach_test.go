package unmade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func setWith(t *testing.T, spec string) metav1.Object {
	set := &v1alpha1.ApplicationSet{}
	require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(spec, "$REPO", repoURL)), &set.Spec))
	return set
}

func appIn(namespace, url, dir string) *v1alpha1.Application {
	app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "app"}}
	app.Spec.Source = &v1alpha1.ApplicationSource{RepoURL: url, Path: dir}
	return app
}

// reachSearch is made by an app that deploys apps/own.
type reachSearch struct {
	parent     metav1.Object
	sources    source.Provider
	existing   []*v1alpha1.Application
	options    generators.GitOptions
	isDeleting bool
}

func (r reachSearch) run(t *testing.T) (guard.UnmadeLead, bool) {
	asker := appIn("argocd", repoURL, "apps/own")
	if r.isDeleting {
		asker.DeletionTimestamp = new(metav1.Now())
	}
	request := manifests.Request{
		Sources:          asker.Spec.AllSources(),
		Settings:         settings.New("argocd", nil, nil),
		PermitRepository: func(string) error { return nil },
	}
	lists := []List{List{}.WithReaches(ReachesOf(r.parent))}
	surroundings := Surroundings{Apps: func() []*v1alpha1.Application { return r.existing }, Git: r.options}
	return Search(t.Context(), lists, asker, request, r.sources, surroundings).For(configMap)
}

func sourcesAt(t *testing.T, dir string) source.Provider {
	snapshot, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)
	return source.WithFolders(map[string]*source.Snapshot{repoURL: snapshot}, nil)
}

func TestWhichFoldersAreInReach(t *testing.T) {
	git := func(fields string) metav1.Object {
		return setWith(t, "generators: [{git: {repoURL: $REPO, "+fields+"}}]")
	}
	template := func(source string) metav1.Object { return setWith(t, "template: {spec: {source: {"+source+"}}}") }
	scanning := func(root string) metav1.Object {
		return &flotilla.AppsSource{Spec: flotilla.AppsSourceSpec{RepoURL: repoURL, Path: root}}
	}
	everyFolder := git("directories: [{path: apps/*}]")
	recursing := appIn("argocd", repoURL, "apps/new")
	recursing.Spec.Source.Directory = &v1alpha1.ApplicationSourceDirectory{Recurse: true}
	const otherURL = "https://git.example.com/org/other.git"

	for name, c := range map[string]struct {
		parent   metav1.Object
		existing *v1alpha1.Application
		// file is apps/new/base/x.yaml by default.
		file    string
		options generators.GitOptions
		counts  bool
	}{
		"a directory pattern":                  {parent: everyFolder, counts: true},
		"another pattern":                      {parent: git("directories: [{path: addons/*}]")},
		"an excluded folder":                   {parent: git("directories: [{path: apps/*}, {path: apps/new, exclude: true}]")},
		"a templated exclusion":                {parent: git("directories: [{path: apps/*}, {path: 'apps/{{.skip}}', exclude: true}]"), counts: true},
		"a file pattern":                       {parent: git("files: [{path: apps/*/app.conf}]"), counts: true},
		"a file that is missing":               {parent: git("files: [{path: apps/*/other.conf}]")},
		"a templated pattern":                  {parent: git("files: [{path: 'apps/{{.name}}/app.conf'}]"), counts: true},
		"another repository":                   {parent: setWith(t, "generators: [{git: {repoURL: '"+otherURL+"', directories: [{path: apps/*}]}}]")},
		"a templated repository":               {parent: setWith(t, "generators: [{git: {repoURL: '{{.url}}', directories: [{path: apps/*}]}}]"), counts: true},
		"the template's path":                  {parent: template("repoURL: $REPO, path: './apps/{{.team}}{{.name}}/'"), counts: true},
		"a path of only template":              {parent: template("repoURL: $REPO, path: '{{.a}}/{{.b}}'")},
		"a chart":                              {parent: template("repoURL: $REPO, chart: web, path: apps/new")},
		"a pattern that leaves the repository": {parent: git("files: [{path: ../apps/*/app.conf}]")},
		"braces, by default":                   {parent: git("files: [{path: 'apps/{new,old}/app.conf'}]")},
		"braces, with the flag": {
			parent: git("files: [{path: 'apps/{new,old}/app.conf'}]"), options: generators.GitOptions{DoublestarFiles: true}, counts: true,
		},
		"a hidden folder, with the flag": {
			parent: everyFolder, file: "apps/.new/x.yaml", options: generators.GitOptions{HiddenDirectories: true}, counts: true,
		},
		"parameters for a shared chart": {
			parent: setWith(t, "{generators: [{git: {repoURL: $REPO, files: [{path: apps/*/app.conf}]}}], "+
				"template: {spec: {source: {repoURL: $REPO, path: charts/web}}}}"),
		},
		"a nested generator": {
			parent: setWith(t, "generators: [{merge: {generators: [{matrix: {generators: [{git: {repoURL: $REPO, directories: [{path: apps/*}]}}]}}]}}]"),
			counts: true,
		},

		"an app deploys it":                    {parent: everyFolder, existing: appIn("argocd", repoURL, "./apps/new/")},
		"an app deploys an overlay in it":      {parent: everyFolder, existing: appIn("argocd", repoURL, "apps/new/prod")},
		"an app deploys the folder above":      {parent: everyFolder, existing: appIn("argocd", repoURL, "apps"), counts: true},
		"an app has that path elsewhere":       {parent: everyFolder, existing: appIn("argocd", otherURL, "apps/new"), counts: true},
		"only another tenant's app names it":   {parent: everyFolder, existing: appIn("red", repoURL, "apps/new"), counts: true},
		"it is the folder of the app itself":   {parent: everyFolder, file: "apps/own/unused/x.yaml"},
		"a source scans the repository":        {parent: scanning(""), counts: true},
		"a source scans a folder above":        {parent: scanning("./apps/"), counts: true},
		"a source scans another folder":        {parent: scanning("addons")},
		"a source's app deploys it":            {parent: scanning(""), existing: appIn("argocd", repoURL, "apps/new/base")},
		"a plain directory is above it":        {parent: scanning("apps/new"), existing: appIn("argocd", repoURL, "apps/new"), counts: true},
		"a directory with recurse is above it": {parent: scanning(""), existing: recursing},
		"a chart is above it":                  {parent: scanning(""), existing: appIn("argocd", repoURL, "charts/web"), file: "charts/web/templates/x.yaml"},
		"a source's app deploys a sibling":     {parent: scanning(""), existing: appIn("argocd", repoURL, "apps/new/prod"), counts: true},
		"a source passes over hidden folders":  {parent: scanning(""), file: ".github/x.yaml"},
		"a source scans an organisation":       {parent: &flotilla.AppsSource{}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			scope.WriteFile(t, dir, "apps/new/app.conf", "")
			scope.WriteFile(t, dir, "charts/web/Chart.yaml", "")
			scope.WriteFile(t, dir, cmp.Or(c.file, "apps/new/base/x.yaml"), "kind: ConfigMap\nname: cart")
			var existing []*v1alpha1.Application
			if c.existing != nil {
				existing = append(existing, c.existing)
			}

			lead, counts := reachSearch{parent: c.parent, sources: sourcesAt(t, dir), existing: existing, options: c.options}.run(t)
			require.NoError(t, lead.Err)
			assert.Equal(t, c.counts, counts)
		})
	}
}

func TestFoldersThatAppsDeployDoNotCountAgainstTheLimit(t *testing.T) {
	dir := t.TempDir()
	var existing []*v1alpha1.Application
	for i := range maxEntries {
		folder := fmt.Sprint("apps/", i)
		scope.WriteFile(t, dir, folder+"/x.yaml", "")
		existing = append(existing, appIn("argocd", repoURL, folder))
	}
	sources := sourcesAt(t, dir)

	for _, parent := range []metav1.Object{
		setWith(t, "generators: [{git: {repoURL: $REPO, directories: [{path: apps/*}]}}]"),
		&flotilla.AppsSource{Spec: flotilla.AppsSourceSpec{RepoURL: repoURL}},
	} {
		_, isHeld := reachSearch{parent: parent, sources: sources, existing: existing}.run(t)
		assert.False(t, isHeld)
		lead, _ := reachSearch{parent: parent, sources: sources}.run(t)
		assert.ErrorIs(t, lead.Err, errTooLarge)
	}
}

type failingSources struct{ err error }

func (f failingSources) Snapshot(context.Context, source.Ref) (*source.Snapshot, error) {
	return nil, f.err
}

func TestWhatAReachHoldsWhileTheRepositoryDoesNotAnswer(t *testing.T) {
	set := setWith(t, "generators: [{git: {repoURL: $REPO, directories: [{path: apps/*}]}}]")
	down := errors.New("503 Service Unavailable")
	for name, c := range map[string]struct {
		err                error
		isDeleting, isHeld bool
	}{
		"a prune, during an outage":        {err: down, isHeld: true},
		"a cascade, until the first fetch": {err: source.ErrPending, isDeleting: true, isHeld: true},
		"no cascade, during an outage":     {err: down, isDeleting: true},
	} {
		_, isHeld := reachSearch{parent: set, sources: failingSources{c.err}, isDeleting: c.isDeleting}.run(t)
		assert.Equal(t, c.isHeld, isHeld, name)
	}
}

func TestFilePatternsAreLimited(t *testing.T) {
	git := &v1alpha1.GitGenerator{RepoURL: repoURL}
	for i := range maxFilePatterns + 1 {
		git.Files = append(git.Files, v1alpha1.GitPathPattern{Path: fmt.Sprint("*", i)})
	}
	set := &v1alpha1.ApplicationSet{Spec: v1alpha1.ApplicationSetSpec{Generators: []v1alpha1.Generator{{Git: git}}}}
	lead, _ := reachSearch{parent: set, sources: sourcesAt(t, t.TempDir())}.run(t)
	assert.ErrorIs(t, lead.Err, errTooLarge)
}

func TestOnlyDifferentReachesTakeRoom(t *testing.T) {
	var equal, different []Reach
	for i := range 1000 {
		equal = append(equal, Reach{Repository: "r", Root: "apps"})
		different = append(different, Reach{Repository: "r", Root: fmt.Sprint(i)})
	}
	assert.Equal(t, List{Reaches: equal[:1]}, List{}.WithReaches(equal))
	assert.Equal(t, List{Folders: []Folder{{Repository: "r", Path: "."}}}, List{}.WithReaches(different))
}

package forecast_test

import (
	"fmt"
	"maps"
	"testing"
)

func TestMoveToAFolderThatGivesNoChild(t *testing.T) {
	git := func(selection string) string {
		return fmt.Sprintf("{git: {repoURL: %q, revision: HEAD, %s}}", repoURL, selection)
	}
	setOf := func(generator string, patches ...string) string {
		return with(set("spec: {generators: ["+generator+"]}"), patches...)
	}
	byFile := git("files: [{path: apps/*/app.conf}]")
	const (
		valid  = "team: shop"
		typo   = "team: [shop"
		strict = `spec: {goTemplate: true, goTemplateOptions: [missingkey=error], template: {
  metadata: {name: "{{.path.basename}}", labels: {team: "{{.team}}"}}, spec: {source: {path: "{{.path.path}}"}}}}`
	)

	cases := map[string]testCase{}
	for name, c := range map[string]struct {
		parent string
		before files
		broken files
	}{
		"a file of parameters has a typo": {
			parent: setOf(byFile), before: files{"apps/a/app.conf": valid}, broken: files{"apps/b/app.conf": typo},
		},
		"the template fails on its parameters": {
			parent: setOf(byFile, strict), before: files{"apps/a/app.conf": valid}, broken: files{"apps/b/app.conf": "taem: shop"},
		},
		"the template fails on a row of a matrix": {
			parent: setOf("{matrix: {generators: [{list: {elements: [{region: eu}]}}, "+byFile+"]}}", strict),
			before: files{"apps/a/app.conf": valid}, broken: files{"apps/b/app.conf": "taem: shop"},
		},
		"a file that the folder's row names has a typo": {
			parent: setOf("{matrix: {generators: [" + git("directories: [{path: apps/*}]") + ", " +
				git(`pathParamPrefix: file, files: [{path: "settings/{{path.basename}}.conf"}]`) + "]}}"),
			before: files{"settings/a.conf": valid}, broken: files{"settings/b.conf": typo},
		},
		"a .argocd-app has a typo":       {parent: appsSource("shop"), broken: files{"apps/b/.argocd-app": typo}},
		"an application file has a typo": {parent: appsSource("shop"), broken: files{"apps/b/argoapp.yaml": typo}},
		"an application file misspells its path": {
			parent: appsSource("shop"), broken: files{"apps/b/argoapp.yaml": app("b", "spec: {source: {path: null, pth: apps/b}}")},
		},
		"an application file misspells its repository": {
			parent: appsSource("shop"), broken: files{"apps/b/argoapp.yaml": app("b", "spec: {source: {path: apps/b, repoURL: null, repo: x}}")},
		},
	} {
		before := files{
			"root/parent.yaml": c.parent,
			"apps/a/c.yaml":    configMap("c", "1"),
			"apps/a/x.yaml":    configMap("x", "1"),
			"apps/a/z.yaml":    configMap("z", "1"),
		}
		changes := files{"apps/a/x.yaml": removed, "apps/a/z.yaml": removed, "apps/b/x.yaml": configMap("x", "1")}
		maps.Copy(before, c.before)
		maps.Copy(changes, c.broken)
		cases[name] = testCase{before: before, changes: changes, want: []string{"a/x held", "a/z deleted"}, says: "apps/b/x.yaml", failures: 1}
	}
	cases["the folder's child exists, and has a similar object"] = testCase{
		before: files{
			"root/parent.yaml": setOf(byFile),
			"apps/a/app.conf":  valid,
			"apps/a/c.yaml":    configMap("c", "1"),
			"apps/a/x.yaml":    configMap("x-old", "1"),
			"apps/b/app.conf":  valid,
			"apps/b/x.yaml":    configMap("x", "1"),
		},
		changes:  files{"apps/a/x.yaml": removed, "apps/b/app.conf": typo},
		want:     []string{"a/x-old deleted", "b held"},
		failures: 1,
	}
	cases["only a .argocd-app with a typo would make the folder an app"] = testCase{
		before:   files{"root/parent.yaml": appsSource("shop"), "apps/a/c.yaml": configMap("c", "1"), "apps/a/x.yaml": configMap("x", "1")},
		changes:  files{"apps/a/x.yaml": removed, "apps/b/.argocd-app": typo, "apps/b/x.jsonnet": configMap("x", "1")},
		want:     []string{"a/x held"},
		failures: 1,
	}
	cases["a file gains a row for a new subfolder, and a typo"] = testCase{
		before: files{
			"root/parent.yaml":   setOf(byFile, `spec: {template: {metadata: {name: "{{path.basename}}-{{env}}"}, spec: {source: {path: "{{path}}/{{env}}"}}}}`),
			"apps/a/app.conf":    "[{env: prod}]",
			"apps/a/prod/c.yaml": configMap("c", "1"),
			"apps/a/prod/x.yaml": configMap("x", "1"),
			"apps/b/app.conf":    "[{env: prod}]",
			"apps/b/prod/d.yaml": configMap("d", "1"),
		},
		changes: files{
			"apps/a/prod/x.yaml":    removed,
			"apps/b/app.conf":       "[{env: prod}, {env: staging]",
			"apps/b/staging/x.yaml": configMap("x", "1"),
		},
		want:     []string{"a-prod/x held", "b-prod held"},
		failures: 1,
	}
	const byName = `spec: {goTemplate: true, template: {
  metadata: {name: "{{.name}}", labels: {team: "{{if .wrong}}{{fail .wrong}}{{end}}"}}, spec: {source: {path: "apps/{{.name}}"}}}}`
	mergeOf := func(elements string) string {
		return setOf("{merge: {mergeKeys: [name], generators: [{list: {elements: "+elements+"}}, "+byFile+"]}}", byName)
	}
	cases["the template fails on a row that a file overrides"] = testCase{
		before: files{"root/parent.yaml": mergeOf("[{name: a}]"), "apps/a/c.yaml": configMap("c", "1"), "apps/a/x.yaml": configMap("x", "1")},
		changes: files{
			"root/parent.yaml": mergeOf("[{name: a}, {name: b}]"),
			"apps/a/x.yaml":    removed,
			"apps/b/x.yaml":    configMap("x", "1"),
			"apps/b/app.conf":  "{name: b, wrong: value}",
		},
		want:     []string{"a/x held", "root/fleet changed"},
		failures: 1,
	}
	run(t, cases)
}

func TestMoveToAnUnmadeApp(t *testing.T) {
	run(t, map[string]testCase{
		"a child with an invalid name": {
			before: files{
				"root/set.yaml": set(),
				"apps/a/c.yaml": configMap("c", "1"),
				"apps/a/x.yaml": configMap("x", "1"),
				"apps/a/z.yaml": configMap("z", "1"),
			},
			changes:  files{"apps/a/x.yaml": removed, "apps/a/z.yaml": removed, "apps/B/x.yaml": configMap("x", "1")},
			want:     []string{"a/x held", "a/z deleted"},
			says:     "apps/B/x.yaml, for an Application that ApplicationSet argocd/fleet has not made",
			failures: 1,
		},
		"the child of an app-of-apps that was broken earlier": {
			before: files{
				"root/a.yaml":    app("a"),
				"root/team.yaml": app("team"),
				"team/d.yaml":    app("d") + "\n\t- typo",
				"a/c.yaml":       configMap("c", "1"),
				"a/x.yaml":       configMap("x", "1"),
				"a/z.yaml":       configMap("z", "1"),
			},
			changes:  files{"a/x.yaml": removed, "a/z.yaml": removed, "d/x.yaml": configMap("x", "1")},
			want:     []string{"a/x held", "a/z deleted"},
			says:     "d/x.yaml, for an Application that Application argocd/team has not made",
			failures: 1,
		},
		"an app of sets that was broken earlier": {
			before: files{
				"root/team.yaml": app("team"),
				"team/set.yaml":  set() + "\n\t- typo",
				"apps/a/x.yaml":  configMap("x", "1"),
			},
			changes:  files{"apps/a/x.yaml": configMap("x", "2")},
			failures: 1,
		},
	})
}

func TestObjectThatAnEarlierCommitCopiedIntoABrokenApp(t *testing.T) {
	cases := map[string]testCase{}
	for name, c := range map[string]struct {
		broken files
		want   string
	}{
		"it fails to render": {files{"root/b.yaml": app("b"), "b/typo.json": "{"}, "held"},
		"it is refused":      {files{"root/b.yaml": app("b", refused)}, "held"},
		"its kustomization names a missing file": {
			files{"root/b.yaml": app("b"), "b/kustomization.yaml": "resources: [missing.yaml, x.yaml]"}, "held",
		},
		"it deploys to another namespace": {
			files{"root/b.yaml": app("b", "spec: {destination: {namespace: office}}"), "b/typo.json": "{"}, "deleted",
		},
	} {
		before := files{
			"root/a.yaml": app("a"),
			"a/c.yaml":    configMap("c", "1"),
			"a/x.yaml":    configMap("x", "1"),
			"a/z.yaml":    configMap("z", "1"),
			"b/x.yaml":    configMap("x", "1"),
		}
		maps.Copy(before, c.broken)
		cases[name] = testCase{before: before, changes: files{"a/x.yaml": removed, "a/z.yaml": removed}, want: []string{"a/x " + c.want, "a/z deleted"}}
	}
	cases["the change removes it, and it stays"] = testCase{
		before: files{
			"root/a.yaml": app("a"), "a/c.yaml": configMap("c", "1"), "a/x.yaml": configMap("x", "1"),
			"root/b.yaml": app("b", paused), "b/typo.json": "{", "b/x.yaml": configMap("x", "1"),
		},
		changes: files{"a/x.yaml": removed, "root/b.yaml": removed},
		want:    []string{"a/x held", "b held", "root/b held"},
	}
	run(t, cases)
}

func TestMoveToAFolderOfAParentThatFailsAsAWhole(t *testing.T) {
	git := func(selection string) string {
		return fmt.Sprintf("{git: {repoURL: %q, revision: HEAD, %s}}", repoURL, selection)
	}
	merged := set("spec: {generators: [{merge: {mergeKeys: [path.basename], generators: [" +
		git("directories: [{path: apps/*}]") + ", " + git("pathParamPrefix: file, files: [{path: overrides.conf}]") + "]}}]}")
	listed := func(elements string) string {
		return set("spec: {goTemplate: true, goTemplateOptions: [missingkey=error], generators: [{list: {elements: " + elements + "}}], " +
			`template: {metadata: {name: "{{.name}}"}, spec: {source: {path: "apps/{{.name}}"}}}}`)
	}

	cases := map[string]testCase{}
	for name, c := range map[string]struct {
		parent  string
		changes files
		also    []string
		// moreFailures is how many there are beyond the first.
		moreFailures int
	}{
		"a file of a merge has a typo": {parent: merged, changes: files{"overrides.conf": "{typo"}, moreFailures: 1},
		"the set gets a wrong option": {
			parent: set(), changes: files{"root/parent.yaml": set("spec: {goTemplate: true, goTemplateOptions: [typo]}")},
			also: []string{"root/fleet changed"},
		},
		"the new element of a list lacks a key": {
			parent: listed("[]"), changes: files{"root/parent.yaml": listed("[{team: b}]")},
			also: []string{"root/fleet changed"},
		},
		"a source follows an environment that it lacks": {
			parent:  appsSource("shop"),
			changes: files{"root/parent.yaml": appsSource("shop", "spec: {environments: [{name: prod, follows: typo}]}")},
			also:    []string{"root/shop changed"},
		},
	} {
		before := files{
			"root/parent.yaml": c.parent,
			"root/a.yaml":      app("a"),
			"a/c.yaml":         configMap("c", "1"),
			"a/x.yaml":         configMap("x", "1"),
			"a/z.yaml":         configMap("z", "1"),
		}
		changes := files{"a/x.yaml": removed, "a/z.yaml": removed, "apps/b/x.yaml": configMap("x", "1")}
		maps.Copy(changes, c.changes)
		want := append([]string{"a/x held", "a/z deleted"}, c.also...)
		cases[name] = testCase{before: before, changes: changes, want: want, says: "apps/b/x.yaml", failures: 1 + c.moreFailures}
	}
	run(t, cases)
}

func TestSetThatFailsOnBothSidesSaysWhatIsNotCompared(t *testing.T) {
	run(t, map[string]testCase{"a wrong option": {
		before:  files{"root/set.yaml": set("spec: {goTemplate: true, goTemplateOptions: [typo]}"), "apps/a/x.yaml": configMap("x", "1")},
		changes: files{"apps/a/x.yaml": configMap("x", "2")},
		says:    "any children that it made earlier go on syncing, and are not compared",
	}})
}

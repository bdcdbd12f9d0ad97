package discovery

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// owners is an Application that the repository's owners wrote. It names the repository by another URL.
func owners(name, dir, namespace string, more ...string) string {
	return fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s}\n"+
		"spec: {destination: {name: in-cluster, namespace: %q}, source: {repoURL: 'git@git.example.com:org/repo', path: %s, %s}}\n",
		name, namespace, dir, strings.Join(more, ", "))
}

func ownersSet(generator, dir string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\nspec:\n  generators: [" + generator + "]\n" +
		"  template: {metadata: {name: '{{path.basename}}'}, spec: {source: {repoURL: " + url + ", path: '" + dir + "'},\n" +
		"    destination: {name: in-cluster, namespace: 'team-{{path.basename}}'}}}\n"
}

func flux(name, dir string, more ...string) string {
	return fmt.Sprintf("---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: %s}\n"+
		"spec: {sourceRef: {kind: GitRepository, name: flux-system}, path: %s, %s}\n", name, dir, strings.Join(more, ", "))
}

const (
	folders     = "{git: {repoURL: " + url + ", directories: [{path: apps/*}, {path: apps/off, exclude: true}]}}"
	helmRelease = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: r}"
	webObject   = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}"
)

// rescan finds the apps while some children exist. The cluster edge is registered, and any other is not.
func rescan(t *testing.T, spec string, content files, children ...*argo.Application) *Result {
	source := &v1alpha1.AppsSource{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: shop, namespace: argocd}, spec: {"+spec+"}}"), source))
	tree := fstest.MapFS{}
	for name, text := range content {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	open := func(string) (Tree, error) { return Tree{FS: tree}, nil }
	permits := func(app *argo.Application) error {
		if app.Spec.Destination.Name != "edge" {
			return errors.New("it is not registered")
		}
		return nil
	}
	result := Discover(source, []Repository{{URL: url, Open: open}}, Inputs{Existing: Existing{Named: among(children), Children: children}, Permits: permits})
	require.Empty(t, result.Failures)
	return result
}

func among(children []*argo.Application) func(string) *argo.Application {
	return func(name string) *argo.Application {
		for _, child := range children {
			if child.Name == name {
				return child
			}
		}
		return nil
	}
}

// children are the apps as the cluster would then have them.
func (r *Result) children() []*argo.Application {
	var made []*argo.Application
	for _, app := range r.Apps {
		child := app.DeepCopy()
		child.OwnerReferences = []metav1.OwnerReference{{Kind: v1alpha1.KindAppsSource, Name: "shop", Controller: new(true)}}
		made = append(made, child)
	}
	return made
}

// outcomes gives the namespace of each deployed app, and "proposed" for the others.
func (r *Result) outcomes(t *testing.T) files {
	return r.each(func(app *App) string {
		assert.Equal(t, app.Proposed, app.Annotations[v1alpha1.AnnotationProposed])
		assert.Equal(t, app.Proposed == "", app.Spec.Automated() != nil, app.Name)
		if app.Proposed != "" {
			return "proposed"
		}
		return app.Spec.Destination.Namespace
	})
}

type outcomeCases map[string]struct {
	spec        string
	files, want files
}

func (cases outcomeCases) run(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result := rescan(t, c.spec, c.files)
			assert.Equal(t, c.want, result.outcomes(t))

			again := rescan(t, c.spec, c.files, result.children()...)
			assert.ElementsMatch(t, result.children(), again.children(), "a second scan changes nothing")
			assert.Empty(t, result.Assumptions.Contradicted(among(result.children())), "and none is due")
		})
	}
}

func TestEvidenceSaysWhichFoldersAreDeployed(t *testing.T) {
	const apps = "exclude: [argocd]"
	outcomeCases{
		"what it leaves out beside them is skipped": {
			apps,
			files{"argocd/web.yaml": owners("w", "apps/web/", "shop"), "apps/web/c.yaml": manifest, "apps/db/c.yaml": manifest, "tools/c.yaml": manifest},
			files{"web": "shop", "tools": "tools"},
		},
		"a base, a test folder and a part of a kustomization": {
			apps,
			files{
				"argocd/all.yaml":             owners("a", "web/base", "a") + owners("b", "test/load", "b") + owners("c", "all/db", "c"),
				"web/base/kustomization.yaml": "",
				"test/load/c.yaml":            manifest,
				"all/kustomization.yaml":      "resources: [db]",
				"all/db/kustomization.yaml":   "",
			},
			files{"web": "a", "test-load": "b", "all-db": "c"},
		},
		"a set's generator": {
			apps,
			files{"argocd/set.yaml": ownersSet(folders, "{{path}}"), "apps/a/c.yaml": manifest, "apps/off/c.yaml": manifest},
			files{"a": "team-a"},
		},
		"evidence outside spec.path": {
			"path: apps",
			files{"argocd/web.yaml": owners("w", "apps/web", "shop"), "apps/web/c.yaml": manifest},
			files{"web": "shop"},
		},
		"the values of argocd-apps": {
			apps,
			files{
				"argocd/values.yaml": "argocd-apps:\n  applications: {w: {source: {repoURL: " + url + ", path: web}, destination: {namespace: shop}}}",
				"web/c.yaml":         manifest,
			},
			files{"web": "shop"},
		},
		"another repository's folder says nothing": {
			apps,
			files{"argocd/web.yaml": strings.Replace(owners("w", "web", "shop"), "org/repo", "org/other", 1), "web/c.yaml": manifest},
			files{"web": "web"},
		},
		"nor does a sample": {"", files{"docs/web.yaml": owners("w", "web", "shop"), "web/c.yaml": manifest}, files{"web": "web"}},
		"an exclude wins":   {"exclude: [argocd, web]", files{"argocd/web.yaml": owners("w", "web", "shop"), "web/c.yaml": manifest}, files{}},
		"a file's settings win": {
			apps,
			files{"argocd/web.yaml": owners("w", "web", "shop"), "web/c.yaml": manifest, "web/.argocd-app": "destination: {namespace: own}"},
			files{"web": "own"},
		},
		"subfolders of a recursive app are parts of it": {
			apps,
			files{"argocd/web.yaml": owners("w", "web", "shop", "directory: {recurse: true}"), "web/db/c.yaml": manifest},
			files{"web": "shop"},
		},
		"one folder, deployed twice": {
			apps,
			files{"argocd/web.yaml": owners("red", "web", "red") + owners("blue", "web", "blue"), "web/Chart.yaml": chart},
			files{"red": "red", "blue": "blue"},
		},
		"two folders of one name": {
			apps,
			files{"argocd/a.yaml": owners("a", "apps/web", "a") + owners("b", "charts/web", "b"), "apps/web/c.yaml": manifest, "charts/web/Chart.yaml": chart},
			files{"web": "a", "b": "b"},
		},
		"an Application in the folder that it deploys": {
			"", files{"web/app.yaml": owners("web", "web", "shop"), "web/c.yaml": manifest}, files{"web": "shop"},
		},
		"a leftover that no app-of-apps deploys": {
			"include: ['apps/*']",
			files{
				"root.yaml":       owners("root", "argocd", "argocd"),
				"argocd/a.yaml":   owners("a", "apps/a", "a"),
				"backup/b.yaml":   owners("b", "apps/b", "b"),
				"apps/a/one.yaml": manifest,
				"apps/b/one.yaml": manifest,
			},
			files{"a": "a", "b": "proposed"},
		},
		"one that its kustomization leaves out": {
			apps,
			files{
				"argocd/kustomization.yaml": "resources: [a.yaml]",
				"argocd/a.yaml":             owners("a", "apps/a", "a"),
				"argocd/b.yaml":             owners("b", "apps/b", "b"),
				"apps/a/one.yaml":           manifest,
				"apps/b/one.yaml":           manifest,
			},
			files{"a": "a", "b": "proposed"},
		},
		"Flux": {
			"",
			files{
				"clusters/home/flux-system/gotk-components.yaml": manifest,
				"clusters/home/apps.yaml":                        flux("apps", "./apps/home", "targetNamespace: shop") + flux("infra", "./infra"),
				"apps/home/kustomization.yaml":                   "resources: [r.yaml]",
				"apps/home/r.yaml":                               helmRelease,
				"apps/old/c.yaml":                                manifest,
				"infra/dns/kustomization.yaml":                   "namespace: dns",
				"infra/plain/deep/c.yaml":                        manifest,
			},
			files{"home": "shop", "infra-dns": "dns", "infra-plain": "infra-plain"},
		},
		"what only Flux can fill in or decrypt": {
			"",
			files{
				"clusters/home/apps.yaml": flux("a", "a", "postBuild: {}") + flux("b", "b") + flux("c", "c"),
				"a/c.yaml":                manifest + "\ndata: {url: 'https://${DOMAIN}'}",
				"b/c.yaml":                manifest + "\ndata: {key: 'ENC[AES256_GCM,data:x]'}",
				"c/c.yaml":                manifest,
			},
			files{"a": "proposed", "b": "proposed", "c": "c"},
		},
	}.run(t)
}

func TestEvidenceAndClusters(t *testing.T) {
	to := func(cluster, document string) string { return strings.Replace(document, "in-cluster", cluster, 1) }
	twoFluxes := files{
		"clusters/staging/apps.yaml": flux("apps", "apps/one") + flux("infra", "infra"),
		"clusters/prod/apps.yaml":    flux("apps", "apps/two") + flux("infra", "infra"),
		"apps/one/c.yaml":            manifest,
		"apps/two/c.yaml":            manifest,
		"infra/c.yaml":               manifest,
	}
	twoArgos := files{
		"argocd/all.yaml": to("staging", owners("web-s", "web", "s")) + to("prod", owners("web-p", "web", "p")),
		"web/Chart.yaml":  chart,
	}
	const environments = "exclude: [argocd], environments: [{name: staging}, {name: prod, defaults: {destination: {name: prod}}}]"
	outcomeCases{
		"two clusters' apps would land in one": {"", twoFluxes, files{"one": "proposed", "two": "proposed", "infra": "infra"}},
		"each goes to its environment": {
			environments, twoFluxes,
			files{"one-staging": "one-staging", "two-prod": "two-prod", "infra-staging": "infra-staging", "infra-prod": "infra-prod"},
		},
		"clusters that are not registered": {"exclude: [argocd]", twoArgos, files{"web-s": "proposed", "web-p": "proposed"}},
		"an environment's own settings":    {environments, twoArgos, files{"web-staging": "proposed", "web-prod": "p"}},
	}.run(t)

	content := files{"argocd/web.yaml": to("edge", owners("w", "web", "shop")), "web/c.yaml": manifest}
	assert.Equal(t, "edge", rescan(t, "include: [web]", content).Apps[0].Spec.Destination.Name)
	overruled := rescan(t, "exclude: [argocd], defaults: {destination: {name: main}}", content).Apps[0]
	assert.Equal(t, "main", overruled.Spec.Destination.Name)
	assert.Contains(t, overruled.Proposed, "the source chooses another")
}

func TestSettingsComeFromTheEvidence(t *testing.T) {
	result := rescan(t, "include: [charts], project: shop", files{
		"charts/db/Chart.yaml":  chart,
		"charts/web/Chart.yaml": chart,
		"argocd/db.yaml":        owners("database", "charts/db", "data"),
		"argocd/web.yaml": `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: site, annotations: {argocd.argoproj.io/sync-wave: "1"}}
spec:
  project: admin
  destination: {server: https://kubernetes.default.svc, namespace: shop}
  syncPolicy: {syncOptions: [Prune=confirm, ServerSideApply=true]}
  sources:
  - {repoURL: ` + url + `, ref: values}
  - repoURL: ` + url + `
    path: charts/web
    targetRevision: main
    helm: {valueFiles: [own.yaml, $values/config/web.yaml], parameters: [{name: a, value: b}]}`,
	})
	var want argo.Application
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
  annotations: {flotilla.dev/evidence: Application site in argocd/web.yaml, flotilla.dev/depends-on: db}
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: shop
  source:
    repoURL: `+url+`
    path: charts/web
    targetRevision: HEAD
    helm: {releaseName: site, valueFiles: [own.yaml, ../../config/web.yaml], parameters: [{name: a, value: b}]}
  destination: {server: https://kubernetes.default.svc, namespace: shop}
  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true, Prune=confirm]}`), &want))
	assert.Equal(t, &want, result.Apps[1].Application)

	ordered := rescan(t, "", files{"flux/all.yaml": flux("x", "a", "dependsOn: [{name: z}]") + flux("z", "b"), "a/c.yaml": manifest, "b/c.yaml": manifest})
	assert.Equal(t, files{"a": "b", "b": ""}, ordered.each(func(app *App) string { return app.Annotations[argo.AnnotationDependsOn] }))
}

func TestDoubtfulGuessesAreProposed(t *testing.T) {
	overlays := files{
		"web/base/kustomization.yaml":             "",
		"web/overlays/prod/kustomization.yaml":    "resources: [../../base]",
		"web/overlays/staging/kustomization.yaml": "resources: [../../base]",
	}
	outcomeCases{
		"plain apps are not": {
			"",
			files{"teams/a/c.yaml": webObject, "teams/b/c.yaml": webObject, "web/overlays/prod/kustomization.yaml": "", "backup/c.yaml": manifest},
			files{"teams-a": "teams-a", "teams-b": "teams-b", "web-prod": "web-prod", "backup": "backup"},
		},
		"scaffolds and leftovers": {
			"",
			files{"apps/0_template/c.yaml": manifest, "apps/_new/c.yaml": manifest, "archive/a/c.yaml": manifest},
			files{"0-template": "proposed", "new": "proposed", "archive-a": "proposed"},
		},
		"placeholders, but not in content": {
			"",
			files{
				"a/c.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  image: ${IMAGE}",
				"b/c.yaml": manifest + "\ndata: {password: CHANGEME}",
				"c/c.yaml": manifest + "\ndata: {script: 'echo ${HOME} {{ x }} <b>'} # CHANGEME",
			},
			files{"a": "proposed", "b": "proposed", "c": "c"},
		},
		"variants": {
			"",
			files{"web/aws/c.yaml": webObject, "web/gcp/c.yaml": webObject, "apps/web-v1/c.yaml": webObject, "apps/web-v2/c.yaml": webObject},
			files{"web-aws": "proposed", "web-gcp": "proposed", "web-v1": "proposed", "web-v2": "proposed"},
		},
		"objects for another deployer":      {"", files{"a/r.yaml": helmRelease}, files{"a": "proposed"}},
		"overlays for several environments": {"", overlays, files{"web-prod": "proposed", "web-staging": "proposed"}},
		"but not if those are listed": {
			"environments: [{name: prod}, {name: staging}]", overlays, files{"web-prod": "web-prod", "web-staging": "web-staging"},
		},
		"an include accepts one": {"include: [web, web/overlays/prod]", overlays, files{"web-prod": "web-prod", "web-staging": "proposed"}},
		"so does a .argocd-app":  {"", files{"a/r.yaml": helmRelease, "a/.argocd-app": ""}, files{"a": "a"}},
	}.run(t)
}

func TestUnreadableEvidenceProposesWhatItMightCover(t *testing.T) {
	for name, text := range map[string]string{
		"a typo":              ownersSet(folders, "{{path}}") + "\t: [",
		"a service":           ownersSet("{pullRequest: {github: {owner: a, repo: b}}}", "apps/{{branch}}"),
		"a cluster generator": ownersSet("{matrix: {generators: [{clusters: {}}, "+folders+"]}}", "{{path}}"),
	} {
		t.Run(name, func(t *testing.T) {
			content := files{"argocd/set.yaml": text, "apps/a/c.yaml": manifest, "tools/c.yaml": manifest}
			result := rescan(t, "exclude: [argocd]", content)
			assert.Equal(t, files{"a": "proposed", "tools": "tools"}, result.outcomes(t))
			require.Len(t, result.Warnings, 1)
			assert.Contains(t, result.Warnings[0], "argocd/set.yaml")
		})
	}
}

func TestChildThatBeganAsAGuessNeverChanges(t *testing.T) {
	content := files{"apps/web/Chart.yaml": chart, "apps/db/c.yaml": manifest, "apps/job/c.yaml": manifest}
	before := rescan(t, "exclude: [argocd]", content).children()

	content["argocd/web.yaml"] = owners("site", "apps/web", "shop", "helm: {valueFiles: [big.yaml]}")
	content["apps/job/c.yaml"] = helmRelease
	after := rescan(t, "exclude: [argocd]", content, before...)
	assert.Equal(t, before, after.children())
	warnings := strings.Join(after.Warnings, "\n")
	assert.Regexp(t, `web keeps .* argocd/web.yaml: the namespace is "web", and not "shop"; the release name .*"site"; .*big.yaml`, warnings)
	assert.Contains(t, warnings, "db stays deployed")

	asNew := rescan(t, "exclude: [argocd]", content)
	assert.Equal(t, "db", asNew.Assumptions.Contradicted(among(before)), "a scan that did not know of them is not used")
}

func TestChildOutlivesItsEvidence(t *testing.T) {
	content := files{"web/base/Chart.yaml": chart, "plain/c.yaml": manifest, "plain/package.json": "{}"}
	evidence := owners("site", "web/base", "shop", "helm: {valueFiles: [big.yaml]}") + owners("p", "plain", "p")
	with := func(text string) files {
		all := maps.Clone(content)
		all["argocd/all.yaml"] = text
		return all
	}
	before := rescan(t, "exclude: [argocd]", with(evidence)).children()
	require.Len(t, before, 2)

	assert.Equal(t, before, rescan(t, "exclude: [argocd]", content, before...).children(), "it is deleted")
	assert.Equal(t, before, rescan(t, "exclude: [argocd]", with(evidence+"\t: ["), before...).children(), "it is broken")
	moved := rescan(t, "exclude: [argocd]", with(strings.Replace(evidence, "shop", "store", 1)), before...)
	assert.Equal(t, files{"web": "store", "plain": "p"}, moved.outcomes(t), "but a change is followed")
}

func TestOnlyAWholeSyncAcceptsAProposal(t *testing.T) {
	content := files{"a/r.yaml": helmRelease}
	first := rescan(t, "", content)
	for want, sync := range map[string]*argo.SyncOperation{"proposed": {DryRun: true}, "a": {}} {
		child := first.children()[0]
		child.Status.OperationState = &argo.OperationState{Operation: argo.Operation{Sync: sync}}
		assert.Equal(t, want == "a", first.Assumptions.Contradicted(among([]*argo.Application{child})) != "")

		second := rescan(t, "", content, child)
		assert.Equal(t, files{"a": want}, second.outcomes(t))
		assert.Equal(t, files{"a": want}, rescan(t, "", content, second.children()...).outcomes(t), "for good")
	}
}

func TestSourceNeverDiscoversItsOwnFile(t *testing.T) {
	const source = "apiVersion: flotilla.dev/v1alpha1\nkind: AppsSource\nmetadata: {name: shop}"
	result := rescan(t, "include: [alone, beside, listed]", files{
		"alone/source.yaml":         source,
		"beside/source.yaml":        source,
		"beside/c.yaml":             manifest,
		"listed/source.yaml":        source,
		"listed/kustomization.yaml": "resources: [source.yaml]",
	})
	assert.Equal(t, files{"beside": "source.yaml"}, result.each(func(app *App) string { return app.Spec.Source.Directory.Exclude }))
}

func TestWhatHappensToChildrenWhenTheirEvidenceChanges(t *testing.T) {
	const file = "argocd/prod/web.yaml"
	original := owners("site", "apps/web", "shop")
	cases := map[string]struct{ changes, want files }{
		"it breaks":            {files{file: original + "\t: ["}, files{"web": "shop site", "legacy": "proposed"}},
		"it goes":              {files{file: ""}, files{"web": "shop site", "legacy": "proposed"}},
		"only a copy is left":  {files{file: "", "archive/web.yaml": owners("old", "apps/web", "old")}, files{"web": "shop site"}},
		"it has a placeholder": {files{file: owners("site", "apps/web", "${NS}")}, files{"web": "shop site"}},
		"it is renamed":        {files{file: owners("other", "apps/web", "shop")}, files{"web": "shop site"}},
		"it names another cluster": {
			files{file: strings.Replace(owners("site", "apps/web", "far"), "in-cluster", "edge", 1)}, files{"web": "shop site"},
		},
		"it gets a namesake":      {files{"argocd/dev/web.yaml": owners("site", "apps/web", "dev")}, files{"web": "shop site", "site": "proposed"}},
		"it names another folder": {files{file: owners("site", "apps/legacy", "shop")}, files{"legacy": "shop site"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			content := files{file: original, "apps/web/Chart.yaml": chart, "apps/legacy/Chart.yaml": chart}
			before := rescan(t, "include: [apps]", content).children()
			maps.Copy(content, c.changes)
			after := rescan(t, "include: [apps]", content, before...)
			assert.Equal(t, c.want, after.each(func(app *App) string {
				if app.Proposed != "" {
					return "proposed"
				}
				return app.Spec.Destination.Namespace + " " + app.Spec.Source.Helm.ReleaseName
			}))
			assert.True(t, c.want["web"] != "" || after.Lapses.Has(before[0]), "its deletion needs approval")
		})
	}
}

func TestNewEvidenceDoesNotDeployAChildTwice(t *testing.T) {
	content := files{"apps/a/c.yaml": manifest}
	before := rescan(t, "include: ['app*']", content).children()
	content["argocd/all.yaml"] = owners("all", "apps", "all", "directory: {recurse: true}")
	assert.Equal(t, files{"a": "a", "shop": "proposed"}, rescan(t, "include: ['app*']", content, before...).outcomes(t))
}

func TestLookalikesAreDeployed(t *testing.T) {
	outcomeCases{
		"plain apps": {
			"",
			files{
				"apps/email-template/c.yaml":           manifest,
				"apps/integration/c.yaml":              manifest + "\ndata:\n  host: ${DB_HOST}\n  run: 'echo name: ${HOSTNAME}'",
				"apps/sandbox/c.yaml":                  manifest + "\nspec:\n  image: '{{inputs.parameters.image}}'\n  alpha.eksctl.io/nodegroup-name: a",
				"overlays/backend/kustomization.yaml":  "resources: [../../base/backend]",
				"overlays/frontend/kustomization.yaml": "resources: [../../base/frontend]",
			},
			files{
				"email-template": "email-template", "integration": "integration", "sandbox": "sandbox",
				"shop-backend": "shop-backend", "shop-frontend": "shop-frontend",
			},
		},
		"evidence in a dot-folder, for a dot-folder": {
			"", files{".argocd/web.yaml": owners("w", ".deploy/web", "shop"), ".deploy/web/c.yaml": manifest}, files{"deploy-web": "shop"},
		},
		"an environment named test": {
			"exclude: [argocd], environments: [{name: test}, {name: prod}]",
			files{"argocd/test/web.yaml": owners("w", "web", "t"), "argocd/api.yaml": owners("dev-portal", "api", ""), "web/c.yaml": manifest, "api/c.yaml": manifest},
			files{"web-test": "t", "api-test": "api-test", "api-prod": "api-prod"},
		},
	}.run(t)
}

func TestApplicationForAnotherURLIsReported(t *testing.T) {
	upstream := strings.ReplaceAll(owners("w", "web", "shop"), ":org/", ":upstream/")
	result := rescan(t, "exclude: [argocd]", files{"argocd/web.yaml": upstream, "web/c.yaml": manifest})
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "argocd/web.yaml deploys web from git@git.example.com:upstream/repo")

	assert.Empty(t, rescan(t, "exclude: [argocd]", files{"argocd/web.yaml": upstream, "other/c.yaml": manifest}).Warnings)
}

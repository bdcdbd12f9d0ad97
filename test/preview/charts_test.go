package preview_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/registry"
)

// charts publishes versions of the chart web, in the chart repository and under charts/ in the registry.
func charts(t *testing.T) (server *registry.Server, logins string) {
	t.Parallel()
	server = registry.Start(t)
	for version, tag := range map[string]string{
		"1.0.0": "1.0.0", "1.2.0+build": "1.2.0_build", "2.0.0": "2.0.0", "3.0.0-rc.1": "3.0.0-rc.1",
	} {
		server.Publish("web", version, registry.Chart(t, "web", version))
		server.Push("charts/web", tag, registry.ChartLayer, registry.Chart(t, "web", version))
	}
	server.RequireLogin("robot", "password")
	login := func(url string) string {
		return secret(
			"repository",
			values{
				"url":                  url,
				"name":                 url[:1],
				"type":                 "helm",
				"username":             "robot",
				"password":             "password",
				"insecureOCIForceHttp": "true",
			},
		)
	}
	return server, login(server.URL) + "---\n" + login(server.Host+"/charts") + "---\n" + login("oci://"+server.Host+"/charts/web")
}

func TestChartVersions(t *testing.T) {
	server, logins := charts(t)
	for _, url := range []string{server.URL, server.Host + "/charts"} {
		for revision, want := range map[string]string{
			"1.0.0": "1.0.0", "1.*": "1.2.0+build", "1.2.0+build": "1.2.0+build", "*": "2.0.0", ">=2.0.0-0": "3.0.0-rc.1",
		} {
			render(t, app("repoURL: %q, chart: web, targetRevision: %q", url, revision), logins).gives(values{"web": want})
		}
		render(t, app("repoURL: %q, chart: web, targetRevision: 9.0.0", url), logins).fails(`"9.0.0"`, "web")
	}
	render(t, app("repoURL: %q, chart: web, targetRevision: 1.0.0", server.URL)).fails("authentication failed")
	render(
		t, app("repoURL: 'oci://%s/charts/web', path: ., targetRevision: '~1.0'", server.Host), logins,
	).gives(values{"web": "1.0.0"})
}

func TestOCIArtifact(t *testing.T) {
	t.Parallel()
	server := registry.Start(t)
	url := "oci://" + server.Host + "/config"
	plain := secret("repository", values{"url": url, "type": "oci", "insecureOCIForceHttp": "true"})
	content := registry.Archive(
		t,
		files{
			"prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-",
			"base/kustomization.yaml": "resources: [c.yaml]",
			"base/c.yaml":             configMap("c", "1"),
		},
	)
	digest := server.Push("config", "v1.0.0", ocispec.MediaTypeImageLayerGzip, content)
	server.Push("config", "odd", "application/x-unknown", content)
	for _, revision := range []string{"v1.0.0", "1.x", digest} {
		render(t, app("repoURL: %q, path: prod, targetRevision: %q", url, revision), plain).gives(values{"prod-c": "1"})
	}
	render(t, app("repoURL: %q, path: prod, targetRevision: odd", url), plain).fails("layers")
}

func TestChartDependencies(t *testing.T) {
	server, logins := charts(t)
	chart := func(repository string) files {
		return files{
			"Chart.yaml": chartYAML + fmt.Sprintf(
				"dependencies:\n- {name: web, version: '1.x', repository: %[1]q}\n"+
					"- {name: web, alias: spare, version: '1.x', repository: %[1]q, condition: spare.enabled}",
				repository,
			),
			"values.yaml": "web: {note: '!'}\nspare: {enabled: false}",
		}
	}
	for _, repository := range []string{server.URL, "oci://" + server.Host + "/charts", "@h", "alias:h"} {
		renderLocal(t, chart(repository), root(localURL), logins).gives(values{"web": "1.2.0+build!"})
	}
	locked := chart(server.URL)
	locked["Chart.lock"] = "dependencies: [{name: web, version: 1.0.0}]"
	renderLocal(t, locked, root(localURL), logins).gives(values{"web": "1.0.0!"})
	locked["Chart.lock"] = "dependencies: [{name: web, version: 2.0.0}]"
	renderLocal(t, locked, root(localURL), logins).fails("Chart.lock")
	locked["charts/web-1.9.0.tgz"] = string(registry.Chart(t, "web", "1.9.0"))
	renderLocal(t, locked, root(localURL)).gives(values{"web": "1.9.0!"})

	narrow := "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: default}\n" +
		"spec: {sourceRepos: [" + localURL + "], destinations: [{server: '*', namespace: '*'}]}\n"
	renderLocal(t, chart(server.URL), root(localURL), logins, narrow).fails("no credentials were offered", "sourceRepos")
}

func TestPassCredentials(t *testing.T) {
	server, logins := charts(t)
	var passed atomic.Bool
	archive := registry.Chart(t, "far", "1.0.0")
	server.List("far", "1.0.0", listen(t, func(w http.ResponseWriter, r *http.Request) {
		passed.Store(r.Header.Get("Authorization") != "")
		_, _ = w.Write(archive)
	}), archive)
	for _, pass := range []bool{false, true} {
		render(
			t, app("repoURL: %q, chart: far, targetRevision: 1.0.0, helm: {passCredentials: %t}", server.URL, pass), logins,
		).gives(values{"far": "1.0.0"})
		assert.Equal(t, pass, passed.Load())
	}
}

func TestValuesFromElsewhere(t *testing.T) {
	server, logins := charts(t)
	url := registry.Start(t).Put("values.yaml", []byte("note: ' from a URL'"))
	chart := fmt.Sprintf("repoURL: %q, chart: web, targetRevision: 1.0.0", server.URL)
	render(t, app("%s, helm: {valueFiles: [%q]}", chart, url), logins).gives(values{"web": "1.0.0 from a URL"})
	render(t, app("%s, helm: {valueFiles: [%q], ignoreMissingValueFiles: true}", chart, url+".gone"), logins).fails("not found")
	render(
		t, app("%s, helm: {valueFiles: [%q]}", chart, url), logins, setting("argocd-cm", values{"helm.valuesFileSchemes": "https"}),
	).fails("valuesFileSchemes")
	twoSources := appWith(fmt.Sprintf("sources: [{%s, helm: {valueFiles: [$env/envs/*.yaml]}}, {repoURL: %q, ref: env}]", chart, localURL))
	renderLocal(t, files{"envs/prod.yaml": "note: ' from git'"}, twoSources, logins).gives(values{"web": "1.0.0 from git"})
}

func TestKustomizePullsBasesFilesAndCharts(t *testing.T) {
	server, logins := charts(t)
	base := gitserver.Start(t).NewRepo("base")
	base.Commit(files{"base/kustomization.yaml": "resources: [c.yaml]", "base/c.yaml": configMap("base", "tagged")})
	base.Git("tag", "v1")
	base.Commit(files{"base/c.yaml": configMap("base", "later")})
	file := registry.Start(t).Put("file.yaml", []byte(configMap("file", "downloaded")))
	overlay := files{"kustomization.yaml": fmt.Sprintf(`namePrefix: my-
resources: ["%s//base?ref=v1", %q]
helmCharts: [{name: web, repo: %q, version: 2.0.0, valuesInline: {note: "!"}}]`, base.URL, file, server.URL)}

	renderLocal(t, overlay, root(localURL), logins, setting("argocd-cm", values{"kustomize.buildOptions": "--enable-helm"})).
		gives(values{"my-base": "tagged", "my-file": "downloaded", "my-web": "2.0.0!"})
	renderLocal(t, overlay, root(localURL), logins).fails("--enable-helm")
}

func TestKustomizeLoadRestrictor(t *testing.T) {
	t.Parallel()
	repo := files{"app/kustomization.yaml": "resources: [../c.yaml]", "c.yaml": configMap("c", "hello")}
	input := app("repoURL: %q, path: app", localURL)
	renderLocal(t, repo, input).fails("c.yaml")
	renderLocal(
		t, repo, input, setting("argocd-cm", values{"kustomize.buildOptions": "--load-restrictor LoadRestrictionsNone"}),
	).gives(hello)
}

func TestBuildVariablesAndOverrideFiles(t *testing.T) {
	_, repo := helloRepo(t)
	revision := repo.Commit(files{
		"a/c.jsonnet":           "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'c'}, data: {value: std.extVar('v')}}",
		"a/.argocd-source.yaml": "directory: {jsonnet: {extVars: [{name: v, value: general}]}}",
		"a/.argocd-source-app.yaml": "directory: {jsonnet: {extVars: [{name: v, " +
			"value: '$ARGOCD_APP_NAME ${ARGOCD_APP_NAMESPACE} $ARGOCD_APP_REVISION_SHORT $$HOME $HOME.'}]}}",
	})
	render(t, app("repoURL: %q, path: a", repo.URL)).gives(values{"c": "app there " + revision[:7] + " $HOME ."})
}

func TestAppsThatShareAChartShareNoValues(t *testing.T) {
	t.Parallel()
	repo := files{
		"Chart.yaml":           chartYAML + "dependencies: [{name: web, version: 1.0.0, condition: web.enabled}]",
		"values.yaml":          "seen: {}\nweb: {enabled: true}",
		"charts/web-1.0.0.tgz": string(registry.Chart(t, "web", "1.0.0")),
		"templates/c.yaml": "{{ $_ := set .Values.seen .Release.Name 1 }}\n" + configMap(
			"{{ .Release.Name }}", "{{ len .Values.seen }} {{ len .Subcharts }}",
		),
	}
	var apps []string
	want := values{"web": "1.0.0"}
	for i := range 12 {
		apps = append(
			apps, app("repoURL: %q, path: ., helm: {releaseName: r%d, valuesObject: {web: {enabled: %t}}}", localURL, i, i%2 == 1),
		)
		want[fmt.Sprint("r", i)] = fmt.Sprint("1 ", i%2)
	}
	renderLocal(t, repo, apps...).gives(want)
}

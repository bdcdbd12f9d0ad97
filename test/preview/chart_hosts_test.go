package preview_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/flotilla-cd/flotilla/test/registry"
)

var webChart = values{"web": "1.0.0"}

func chartApp(url string) string { return app("repoURL: %q, chart: web, targetRevision: 1.0.0", url) }

func TestIndexPointsIntoARegistry(t *testing.T) {
	t.Parallel()
	images := registry.Start(t)
	archive := registry.Chart(t, "web", "1.0.0")
	digest := images.Push("charts/web", "1.0.0", registry.ChartLayer, archive)
	login := func(index *registry.Server) string {
		return secret("repository", values{"url": index.URL, "insecureOCIForceHttp": "true", "username": "robot", "password": "password"})
	}
	var index *registry.Server
	for _, suffix := range []string{":1.0.0", "@" + digest, ""} {
		index = registry.Start(t)
		index.List("web", "1.0.0", "oci://"+images.Host+"/charts/web"+suffix, archive)
		render(t, chartApp(index.URL), login(index)).gives(webChart)
	}

	images.RequireLogin("robot", "password")
	render(t, chartApp(index.URL), login(index)).fails("authentication failed")
	render(t, app("repoURL: %q, chart: web, targetRevision: 1.0.0, helm: {passCredentials: true}", index.URL), login(index)).gives(webChart)
}

func TestDependencyFindsItsRegistrysSecret(t *testing.T) {
	t.Parallel()
	server := registry.Start(t)
	server.Push("charts/web", "1.0.0", registry.ChartLayer, registry.Chart(t, "web", "1.0.0"))
	server.RequireLogin("robot", "password")
	chart := func(repository string) files {
		return files{"Chart.yaml": chartYAML + fmt.Sprintf("dependencies: [{name: web, version: 1.0.0, repository: %q}]", repository)}
	}
	login := func(kind, url string) string {
		return secret(kind, values{"url": url, "name": "own", "username": "robot", "password": "password", "insecureOCIForceHttp": "true"})
	}
	charts := "oci://" + server.Host + "/charts"

	for _, kind := range []string{"repository", "repo-creds"} {
		for _, url := range []string{charts, charts + "/", "oci://" + server.Host, server.Host, server.Host + "/charts/web"} {
			renderLocal(t, chart(charts), root(localURL), login(kind, url)).gives(webChart)
		}
	}
	renderLocal(t, chart("@own"), root(localURL), login("repository", charts)).gives(webChart)

	plain := strings.Replace(secret("repository", values{"url": server.Host, "insecureOCIForceHttp": "true"}), "access", "plain", 1)
	for _, url := range []string{charts + "/other", "oci://" + server.Host + "/chart"} {
		renderLocal(t, chart(charts), root(localURL), login("repository", url), plain).fails("authentication failed")
	}

	project := func(repositories string) string {
		return "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: default}\n" +
			"spec: {sourceRepos: [" + repositories + "], destinations: [{server: '*', namespace: '*'}]}\n"
	}
	renderLocal(t, chart(charts), root(localURL), login("repository", charts), project(localURL+", '"+charts+"'")).gives(webChart)
	renderLocal(t, chart(charts), root(localURL), login("repository", charts), project("'*', '!"+charts+"'")).fails("no credentials were offered")
}

func TestChartFromAnObjectStore(t *testing.T) {
	t.Parallel()
	server := registry.Start(t)
	server.Publish("web", "1.0.0", registry.Chart(t, "web", "1.0.0"))
	labelled := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		server.ServeHTTP(w, r)
	})
	render(t, chartApp(labelled)).gives(webChart)

	signed := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("token") != "T" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	render(t, chartApp(signed+"?token=T")).gives(webChart)
}

func TestChartThatAnOldHelmPushed(t *testing.T) {
	t.Parallel()
	server := registry.Start(t)
	server.Push("charts/web", "1.0.0", "application/tar+gzip", registry.Chart(t, "web", "1.0.0"))
	url := server.Host + "/charts"
	render(t, chartApp(url), secret("repository", values{"url": url, "insecureOCIForceHttp": "true"})).gives(webChart)
}

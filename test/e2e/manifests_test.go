package e2e_test

import (
	"fmt"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"
)

func join(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

// with applies merge patches to a document. All are YAML.
func with(document string, patches ...string) string {
	merged := must(yaml.YAMLToJSON([]byte(document)))
	for _, patch := range patches {
		merged = must(jsonpatch.MergePatch(merged, must(yaml.YAMLToJSON([]byte(patch)))))
	}
	return string(must(yaml.JSONToYAML(merged)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// argo is a patch that sets annotations of argocd.argoproj.io, given as pairs.
func argo(pairs ...string) string {
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		entries = append(entries, fmt.Sprintf("argocd.argoproj.io/%s: %q", pairs[i], pairs[i+1]))
	}
	return "metadata: {annotations: {" + strings.Join(entries, ", ") + "}}"
}

func configMap(name, value string, patches ...string) string {
	return with(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {value: %q}}", name, value), patches...)
}

func deployment(name string, patches ...string) string {
	return with(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s},
  spec: {replicas: 1, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: "web:1"}]}}}}`, name), patches...)
}

func job(name string, patches ...string) string {
	return with(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}}}}`, name), patches...)
}

func namespace(name string) string {
	return with(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q}}", name))
}

// widgetCRD defines Widget in a group of the test's own.
const widgetCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// widget is named one.
func widget(patches ...string) string {
	return with("{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}", patches...)
}

const (
	chartYAML = "apiVersion: v2\nname: chart\nversion: 1.0.0\n"

	// These are patches for an application.
	manual     = "spec: {syncPolicy: {automated: null}}"
	noRetry    = "spec: {syncPolicy: {retry: {limit: 0}}}"
	noSelfHeal = "spec: {syncPolicy: {automated: {selfHeal: false}}}"
	paused     = "metadata: {annotations: {flotilla.dev/paused: 'true'}}"
	inPlane    = "spec: {destination: {namespace: $PLANE}}"
	cascading  = "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}"

	// confined is a patch for a project.
	confined = "metadata: {annotations: {flotilla.dev/confine: 'true'}}"
)

func syncOptions(options ...string) string {
	return "spec: {syncPolicy: {syncOptions: [" + strings.Join(options, ", ") + "]}}"
}

// application deploys the folder of its own name, with prune and self-heal.
func application(name string, patches ...string) string {
	return with(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %[1]q}, spec: {project: default,
  source: {repoURL: $REPO, path: %[1]q}, destination: {server: "https://kubernetes.default.svc", namespace: $NS},
  syncPolicy: {automated: {prune: true, selfHeal: true}}}}`, name), patches...)
}

// folderSet is named fleet, and makes an app of each folder under apps/.
func folderSet(patches ...string) string {
	return with(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: fleet}, spec: {goTemplate: true,
  generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: apps/*}]}}],
  template: {metadata: {name: "{{.path.basename}}"}, spec: {project: default, source: {repoURL: $REPO, path: "{{.path.path}}"},
    destination: {server: "https://kubernetes.default.svc", namespace: $NS},
  syncPolicy: {automated: {prune: true, selfHeal: true}}}}}}`, patches...)
}

// folders gives each app under apps/ one ConfigMap of its name.
func folders(names ...string) files {
	all := files{}
	for _, name := range names {
		all["apps/"+name+"/config.yaml"] = configMap(name, "1")
	}
	return all
}

// project permits the test's repository and namespace, and no cluster-scoped kind.
func project(name string, patches ...string) string {
	return with(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s},
  spec: {sourceRepos: [$REPO], destinations: [{server: "*", namespace: $NS}]}}`, name), patches...)
}

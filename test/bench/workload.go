package main

import (
	"fmt"

	"github.com/flotilla-cd/flotilla/test/gitserver"
)

const (
	controlPlane = "argocd"
	destination  = "bench"
	firstImage   = "nginx:1.28"
	secondImage  = "nginx:1.29"
)

func appName(i int) string { return fmt.Sprintf("app-%05d", i) }

func repository(apps int) gitserver.Files {
	files := gitserver.Files{
		"base/kustomization.yaml": "resources: [deployment.yaml, service.yaml]\n",
		"base/deployment.yaml":    deployment(firstImage),
		"base/service.yaml": `apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  clusterIP: None
  ports:
  - port: 80
`,
	}
	for i := range apps {
		files["apps/"+appName(i)+"/kustomization.yaml"] = overlay(i)
		files[configFile(i)] = configMap("first")
	}
	return files
}

func overlay(i int) string {
	return fmt.Sprintf(`resources: [../../base, config.yaml]
namePrefix: %[1]s-
labels:
- pairs: {app: %[1]s}
  includeSelectors: true
`, appName(i))
}

func configFile(i int) string { return "apps/" + appName(i) + "/config.yaml" }

func configMap(value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: config\ndata:\n  value: " + value + "\n"
}

func deployment(image string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  template:
    spec:
      containers:
      - name: web
        image: ` + image + `
        ports:
        - containerPort: 80
`
}

func applicationSet(repoURL string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: bench
spec:
  goTemplate: true
  generators:
  - git: {repoURL: %[1]q, revision: HEAD, directories: [{path: apps/*}]}
  template:
    metadata: {name: '{{.path.basename}}'}
    spec:
      project: default
      source: {repoURL: %[1]q, targetRevision: HEAD, path: '{{.path.path}}'}
      destination: {server: https://kubernetes.default.svc, namespace: %[2]s}
      syncPolicy:
        automated: {prune: true, selfHeal: true}
`, repoURL, destination)
}

func namespace(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}\n"
}

// chartRepository gives the same objects as repository, from one chart.
func chartRepository(apps int) gitserver.Files {
	const metadata = "metadata:\n  name: {{ .Release.Name }}-%s\n  labels: {app: {{ .Release.Name }}}\n"
	files := gitserver.Files{
		"chart/Chart.yaml":  "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"chart/values.yaml": "image: " + firstImage + "\n",
		"chart/templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\n" + fmt.Sprintf(metadata, "config") +
			"data: {value: {{ .Values.value }}}\n",
		"chart/templates/service.yaml": "apiVersion: v1\nkind: Service\n" + fmt.Sprintf(metadata, "web") +
			"spec: {clusterIP: None, ports: [{port: 80}], selector: {app: {{ .Release.Name }}}}\n",
		"chart/templates/deployment.yaml": "apiVersion: apps/v1\nkind: Deployment\n" + fmt.Sprintf(metadata, "web") + `spec:
  replicas: 1
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: web, image: {{ quote .Values.image }}, ports: [{containerPort: 80}]}]}
`,
	}
	for i := range apps {
		files["apps/"+appName(i)+"/values.yaml"] = "value: first\n"
	}
	return files
}

package takeover

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/internal/guard"
)

const (
	useCommands  = "use flotilla server and flotilla app, with Kubernetes RBAC: docs/dashboard.md"
	dropHydrator = "point each app's spec.source at the dry source, and preview with flotilla diff"
)

// is tells Argo CD's parts by their label or their container. Their names depend on how they were installed.
func (w *Workload) is(part string) bool {
	name := "argocd-" + part
	hasContainer := slices.ContainsFunc(w.Pod.Containers, func(container corev1.Container) bool { return container.Name == name })
	return w.Labels["app.kubernetes.io/name"] == name || w.Name == name || strings.HasSuffix(w.Name, "-"+name) || hasContainer
}

func words(container corev1.Container) []string {
	return strings.Fields(strings.Join(slices.Concat(container.Command, container.Args), " "))
}

func (s *survey) workloads() {
	for i := range s.Workloads {
		w := &s.Workloads[i]
		switch {
		case w.is("server") && !w.IsStopped:
			s.apiServer(w)
		case w.is("commit-server") && !w.IsStopped:
			s.lose(Hydrator, "the source hydrator ("+w.Name+")", dropHydrator)
		// The others count when they are stopped too, since that is a step of the move.
		case w.is("repo-server"):
			s.repoServer(w)
			s.flags(w)
		case w.is("applicationset-controller"):
			s.flags(w)
			s.scanTokens(w)
		case w.is("application-controller") || w.is("notifications-controller"):
			s.flags(w)
		}
	}
}

func (s *survey) apiServer(w *Workload) {
	s.lose(APIServer, "Argo CD's API server ("+w.Name+"): its web interface, the argocd command and API tokens", useCommands)
	for _, container := range w.Pod.InitContainers {
		if strings.Contains(container.Name+container.Image, "extension") {
			s.lose(Extensions, "the extension "+container.Name+" of the web interface", "use that tool's own dashboard")
		}
	}
}

func (s *survey) repoServer(w *Workload) {
	var tools []string
	for _, container := range slices.Concat(w.Pod.Containers, w.Pod.InitContainers) {
		isSidecar := slices.ContainsFunc(words(container), func(word string) bool { return strings.HasSuffix(word, "/argocd-cmp-server") })
		isOwn := container.Name == "copyutil" || strings.HasSuffix(container.Name, "repo-server")
		switch {
		case isSidecar && s.flotillaHas(container.Name):
			s.keep(Plugins, "the plugin sidecar "+container.Name+", which Flotilla's pod has too")
		case isSidecar:
			s.lose(Plugins, "the plugin sidecar "+container.Name+" of "+w.Name, "add it to Flotilla's pod: docs/plugins.md")
		case isOwn:
			tools = append(tools, replacedTools(container)...)
		case !s.flotillaHas(container.Name):
			tools = append(tools, "container "+container.Name)
		}
	}
	if len(tools) > 0 {
		s.lose(Plugins, fmt.Sprintf("tools that were added to %s (%s)", w.Name, guard.Names(tools)),
			"KSOPS and helm-secrets are built in: docs/secrets.md. Run any other as a plugin: docs/plugins.md")
	}
}

// replacedTools finds programs that are mounted over Argo CD's own, or beside them.
func replacedTools(container corev1.Container) []string {
	var tools []string
	for _, mount := range container.VolumeMounts {
		if strings.Contains(mount.MountPath, "bin/") {
			tools = append(tools, mount.MountPath)
		}
	}
	for _, variable := range container.Env {
		if variable.Name == "HELM_PLUGINS" || variable.Name == "KUSTOMIZE_PLUGIN_HOME" {
			tools = append(tools, variable.Name)
		}
	}
	return tools
}

func (s *survey) flotillaPod() corev1.PodSpec {
	for _, w := range s.Workloads {
		if w.Labels["app.kubernetes.io/name"] == "flotilla" {
			return w.Pod
		}
	}
	return corev1.PodSpec{}
}

func (s *survey) flotillaHas(name string) bool {
	pod := s.flotillaPod()
	return slices.ContainsFunc(slices.Concat(pod.Containers, pod.InitContainers), func(c corev1.Container) bool { return c.Name == name })
}

const imageUpdaterPrefix = "argocd-image-updater.argoproj.io/"

func (s *survey) imageUpdater() {
	config, isUsed := s.ConfigMaps["argocd-image-updater-config"]
	asksServer := strings.TrimSpace(config["applications_api"]) == "argocd"
	for i := range s.Workloads {
		w := &s.Workloads[i]
		if !strings.Contains(w.Name, "image-updater") {
			continue
		}
		isUsed = true
		for _, container := range w.Pod.Containers {
			line := strings.ReplaceAll(strings.Join(words(container), " "), "=", " ")
			hasVariable := slices.Contains(container.Env, corev1.EnvVar{Name: "APPLICATIONS_API", Value: "argocd"})
			asksServer = asksServer || hasVariable || strings.Contains(line, "--applications-api argocd")
		}
	}
	for _, app := range s.Apps {
		isUsed = isUsed || app.Annotations[imageUpdaterPrefix+"image-list"] != ""
	}

	switch {
	case asksServer:
		s.lose(ImageUpdater, "Image Updater, which is set to ask Argo CD's API server", "set its applications_api to kubernetes")
	case isUsed:
		s.keep(ImageUpdater, "Image Updater, whether it writes to the Application or to git")
	}
}

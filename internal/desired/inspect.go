package desired

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// podSpecPaths are where Pods, workloads and CronJobs keep their containers.
var podSpecPaths = [][]string{
	{"spec"},
	{"spec", "template", "spec"},
	{"spec", "jobTemplate", "spec", "template", "spec"},
}

// inspect notes what the engine and the status need, so that neither decodes the object again.
func (o *Object) inspect(content map[string]any) {
	o.SetsReplicas = field(content, "spec", "replicas") != nil
	for _, path := range podSpecPaths {
		podSpec := field(content, path...)
		for _, container := range slices.Concat(items(podSpec, "initContainers"), items(podSpec, "containers")) {
			if image, _ := field(container, "image").(string); image != "" {
				o.Images = append(o.Images, image)
			}
		}
	}

	kind := o.GroupKind()
	switch {
	case resource.IsAdmissionWebhook(kind):
		for i, webhook := range items(content, "webhooks") {
			o.notePlaceholder(field(webhook, "clientConfig"), fmt.Sprintf("/webhooks/%d/clientConfig", i))
		}
	case kind == resource.Application || kind == resource.AppsSource:
		o.noteProject(field(content, "spec", "project"))
	case kind == resource.Autoscaler || (kind.Group == "keda.sh" && kind.Kind == "ScaledObject"):
		o.noteScaleTarget(field(content, "spec", "scaleTargetRef"))
	case kind == resource.Set:
		o.noteProject(field(content, "spec", "template", "spec", "project"))
	case kind == resource.Project:
		parent, _ := field(content, "metadata", "annotations", v1alpha1.AnnotationParent).(string)
		o.Projects = []string{strings.TrimSpace(parent)}
	case kind == resource.CRD:
		o.notePlaceholder(field(content, "spec", "conversion", "webhook", "clientConfig"), "/spec/conversion/webhook/clientConfig")
	case kind.Group == "apiregistration.k8s.io" && kind.Kind == "APIService":
		o.notePlaceholder(field(content, "spec"), "/spec")
	case kind.Group == "rbac.authorization.k8s.io" && field(content, "aggregationRule") != nil:
		o.Injected = append(o.Injected, "/rules")
	case kind.Group == "networking.k8s.io" && kind.Kind == "Ingress":
		o.URLs = ingressURLs(field(content, "spec"))
	}
}

// noteScaleTarget has KEDA's defaults. A HorizontalPodAutoscaler must name the kind.
func (o *Object) noteScaleTarget(reference any) {
	apiVersion, _ := field(reference, "apiVersion").(string)
	kind, _ := field(reference, "kind").(string)
	name, _ := field(reference, "name").(string)
	workload := schema.FromAPIVersionAndKind(cmp.Or(apiVersion, "apps/v1"), cmp.Or(kind, "Deployment"))
	o.Scales = new(resource.NewKey(workload.GroupKind(), o.Namespace, name))
}

// noteProject leaves a template out. Each child is checked when it is made.
func (o *Object) noteProject(value any) {
	if name, _ := value.(string); !strings.Contains(name, "{{") {
		o.Projects = []string{cmp.Or(name, v1alpha1.DefaultProject)}
	}
}

// notePlaceholder recognises a CA bundle that is left for an injector to fill:
// empty, or one newline in base64.
func (o *Object) notePlaceholder(parent any, pointer string) {
	if bundle := field(parent, "caBundle"); bundle == "" || bundle == "Cg==" {
		o.Injected = append(o.Injected, pointer+"/caBundle")
	}
}

func ingressURLs(spec any) []string {
	var secured []any
	for _, tls := range items(spec, "tls") {
		secured = append(secured, items(tls, "hosts")...)
	}

	var urls []string
	for _, rule := range items(spec, "rules") {
		host, _ := field(rule, "host").(string)
		if host == "" {
			continue
		}
		scheme := "http://"
		if slices.Contains(secured, any(host)) {
			scheme = "https://"
		}
		for _, route := range items(rule, "http", "paths") {
			path, _ := field(route, "path").(string)
			urls = append(urls, scheme+host+path)
		}
	}
	return urls
}

func field(value any, path ...string) any {
	parent, _ := value.(map[string]any)
	found, _, _ := unstructured.NestedFieldNoCopy(parent, path...)
	return found
}

func items(value any, path ...string) []any {
	list, _ := field(value, path...).([]any)
	return list
}

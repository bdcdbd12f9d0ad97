package e2e_test

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// place is a namespace, as an admin sees it. Its objects are named as kubectl names them: "configmaps/web".
type place struct {
	w         *world
	cluster   *localcluster.Cluster
	namespace string
}

func (p place) in(namespace string) place {
	return place{w: p.w, cluster: p.cluster, namespace: p.w.expand(namespace)}
}

func (p place) create() place {
	p.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: " + p.namespace + "}")
	return p
}

func (p place) apply(documents ...string) {
	p.w.Helper()
	p.cluster.Apply(p.w, p.namespace, p.w.expand(join(documents...)))
}

func (p place) named(ref string) *unstructured.Unstructured {
	p.w.Helper()
	resource, name, _ := strings.Cut(p.w.expand(ref), "/")
	kind, err := p.cluster.Client.RESTMapper().KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	require.NoError(p.w, err)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(p.namespace)
	object.SetName(name)
	return object
}

// get gives nil for an absent object.
func (p place) get(ref string) *unstructured.Unstructured {
	p.w.Helper()
	object := p.named(ref)
	err := p.cluster.Client.Get(p.w.Context(), client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(p.w, err)
	return object
}

// field reads a JSONPath, such as .data.value.
func (p place) field(ref, path string) string {
	p.w.Helper()
	object := p.get(ref)
	if object == nil {
		return absent
	}
	query := jsonpath.New(path).AllowMissingKeys(true)
	require.NoError(p.w, query.Parse("{"+path+"}"))
	var text strings.Builder
	require.NoError(p.w, query.Execute(&text, object.Object))
	return text.String()
}

const absent = "<absent>"

func (p place) value(name string) string { return p.field("configmaps/"+name, ".data.value") }

func (p place) uid(ref string) types.UID {
	p.w.Helper()
	object := p.get(ref)
	require.NotNil(p.w, object, "%s is absent", ref)
	require.Nil(p.w, object.GetDeletionTimestamp(), "%s is being deleted", ref)
	return object.GetUID()
}

func (p place) awaitField(ref, path, want string) {
	p.w.Helper()
	p.w.await(func() error {
		if got := p.field(ref, path); got != p.w.expand(want) {
			return fmt.Errorf("%s of %s is %q, and not %q", path, ref, got, want)
		}
		return nil
	})
}

func (p place) awaitValue(name, want string) {
	p.w.Helper()
	p.awaitField("configmaps/"+name, ".data.value", want)
}

func (p place) awaitPresent(ref string) {
	p.w.Helper()
	_, name, _ := strings.Cut(ref, "/")
	p.awaitField(ref, ".metadata.name", name)
}

func (p place) awaitGone(refs ...string) {
	p.w.Helper()
	for _, ref := range refs {
		p.awaitField(ref, ".metadata.name", absent)
	}
}

func (p place) mergePatch(text string) client.Patch {
	patch, err := yaml.YAMLToJSON([]byte(p.w.expand(text)))
	require.NoError(p.w, err)
	return client.RawPatch(types.MergePatchType, patch)
}

// edit sends a merge patch, written as YAML.
func (p place) edit(ref, patch string) {
	p.w.Helper()
	require.NoError(p.w, p.cluster.Client.Patch(p.w.Context(), p.named(ref), p.mergePatch(patch), client.FieldOwner("an-editor")))
}

// setStatus plays the part of the controllers that do not run.
func (p place) setStatus(ref, status string) {
	p.w.Helper()
	require.NoError(p.w, p.cluster.Client.Status().Patch(p.w.Context(), p.named(ref), p.mergePatch("status: "+status)))
}

func (p place) delete(ref string) {
	p.w.Helper()
	require.NoError(p.w, p.cluster.Client.Delete(p.w.Context(), p.named(ref), client.PropagationPolicy("Background")))
}

func (p place) events() []corev1.Event {
	var list corev1.EventList
	require.NoError(p.w, p.cluster.Client.List(p.w.Context(), &list, client.InNamespace(p.namespace)))
	return list.Items
}

func (p place) awaitEvent(about, words string) {
	p.w.Helper()
	p.w.await(func() error {
		var seen []string
		for _, event := range p.events() {
			if event.InvolvedObject.Name == p.w.expand(about) && strings.Contains(event.Message, p.w.expand(words)) {
				return nil
			}
			seen = append(seen, event.Message)
		}
		return fmt.Errorf("no Event about %s says %q: there are %q", about, words, seen)
	})
}

// finishJob waits for a Job, and ends it.
func (p place) finishJob(name string, succeeded bool) {
	p.w.Helper()
	p.awaitPresent("jobs/" + name)
	const at = `"2026-01-01T00:00:00Z"`
	status := `{startTime: ` + at + `, failed: 1,
  conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True", message: it broke}]}`
	if succeeded {
		status = `{startTime: ` + at + `, completionTime: ` + at + `, succeeded: 1,
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`
	}
	p.setStatus("jobs/"+name, status)
}

// makeReady waits for a Deployment of one replica, and has it roll out.
func (p place) makeReady(name string) {
	p.w.Helper()
	p.awaitPresent("deployments/" + name)
	generation := p.field("deployments/"+name, ".metadata.generation")
	status := "{observedGeneration: " + generation + ", replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}"
	p.setStatus("deployments/"+name, status)
}

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// soakStepsPerRound makes a round of this test, which changes every object, cost about as much as that many steps of the soak.
const soakStepsPerRound = 15

// origin is a way in which an object came to exist before its app did.
type origin struct {
	name string
	// marked is true if the object already has the app's marker, and so is adopted with no write.
	marked bool
	create func(w *world, document string)
}

var origins = []origin{
	{name: "flotilla", create: func(*world, string) {}},
	{name: "kubectl-create", create: createAs("kubectl-create")},
	{name: "kubectl-apply", create: applyOnClientAs("kubectl-client-side-apply")},
	{name: "helm3", create: createAs("helm")},
	{name: "helm4", create: applyOnServerAs("helm")},
	{name: "argo-apply", marked: true, create: applyOnClientAs("argocd-controller")},
	{name: "argo-server-side", marked: true, create: applyOnServerAs("argocd-controller")},
	{name: "argo-replace", marked: true, create: createAs("argocd-controller")},
}

func (w *world) decode(document string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	require.NoError(w, object.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(w.expand(document))))), document)
	object.SetNamespace(w.namespace)
	return object
}

func createAs(manager string) func(*world, string) {
	return func(w *world, document string) {
		require.NoError(w, w.cluster.Client.Create(w.Context(), w.decode(document), client.FieldOwner(manager)))
	}
}

func applyOnClientAs(manager string) func(*world, string) {
	return func(w *world, document string) {
		w.cluster.Kubectl(w, w.expand(with(document)), "apply", "--field-manager="+manager, "-n", w.namespace, "-f", "-")
	}
}

func applyOnServerAs(manager string) func(*world, string) {
	return func(w *world, document string) {
		configuration := client.ApplyConfigurationFromUnstructured(w.decode(document))
		require.NoError(w, w.cluster.Client.Apply(w.Context(), configuration, client.FieldOwner(manager)))
	}
}

// choice is one setting's form and value.
type choice struct {
	form  string
	value int
}

// chain is one object, and all that has happened to it.
type chain struct {
	subject
	name string
	// inGit and inCluster differ after a commit or an edit, until the next sync.
	inGit, inCluster []choice
	story            []string
}

func (c *chain) ref() string { return c.resource + "/" + c.name }

func (c *chain) render(choices []choice) string {
	text := strings.ReplaceAll(c.template, "$NAME", c.name)
	for _, chosen := range choices {
		form := strings.TrimPrefix(chosen.form, "!")
		text = strings.Replace(text, "@", strings.ReplaceAll(form, "$V", fmt.Sprint(chosen.value)), 1)
	}
	return text
}

func (c *chain) note(event string, choices []choice) {
	c.story = append(c.story, event+": "+strings.Join(strings.Fields(c.render(choices)), " "))
}

// differential drives many chains at once, through one app that is synced by hand.
type differential struct {
	*world
	random *rand.Rand
	chains []*chain
	// scratch is where the API server is asked what a fresh create would give.
	scratch place
}

// TestAnyChainOfChangesEndsAsAFreshCreate checks two things after each commit, edit and sync:
// an object is called Synced exactly when it equals a fresh create of git's version, and a sync makes it so.
func TestAnyChainOfChangesEndsAsAFreshCreate(t *testing.T) {
	w := newWorld(t)
	t.Logf("seed %d", *soakSeed)
	d := &differential{world: w, random: rand.New(rand.NewPCG(*soakSeed, 13)), scratch: w.in("$NS-scratch").create()}
	d.createObjects()

	for range *soakSteps / soakStepsPerRound {
		for _, c := range d.chains {
			d.change(c)
		}
		d.pushAndCheckStatus()
		// Changes pile up where a sync is left out.
		if d.random.IntN(4) == 0 {
			continue
		}
		d.syncAndCheck()
		if d.random.IntN(4) == 0 {
			d.restart()
			d.pushAndCheckStatus()
		}
	}
	d.syncAndCheck()
}

func (d *differential) createObjects() {
	d.apply(gadgetCRD)
	d.await(func() error {
		return d.cluster.Client.Create(d.Context(), d.decode("{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: x}}"), client.DryRunAll)
	})
	for _, s := range subjects {
		for _, o := range origins {
			c := &chain{subject: s, name: o.name}
			for _, forms := range s.settings {
				anyToolTakes := slices.DeleteFunc(slices.Clone(forms), func(form string) bool { return strings.HasPrefix(form, "!") })
				c.inGit = append(c.inGit, d.choose(anyToolTakes))
			}
			c.note("made by "+o.name, c.inGit)
			document := c.render(c.inGit)
			if o.marked {
				kind := d.decode(document).GroupVersionKind()
				id := fmt.Sprintf("all:%s/%s:$NS/%s", kind.Group, kind.Kind, c.name)
				document = with(document, argo("tracking-id", id, "installation-id", "$NS"))
			}
			o.create(d.world, document)
			d.chains = append(d.chains, c)
		}
	}
	d.commit(d.files())
	d.plane.apply(application("all", manual))
	d.syncAndCheck()

	// Another controller's field must outlive all that follows.
	for _, c := range d.chains {
		patch := d.mergePatch("metadata: {annotations: {example.com/theirs: kept}}")
		require.NoError(d, d.cluster.Client.Patch(d.Context(), d.named(c.ref()), patch, client.FieldOwner("a-controller")))
	}
}

func (d *differential) choose(forms []string) choice {
	return choice{form: forms[d.random.IntN(len(forms))], value: 1 + d.random.IntN(3)}
}

// change may rewrite one of an object's values by hand, and may change some of its settings in git.
func (d *differential) change(c *chain) {
	if d.random.IntN(3) == 0 {
		edited := slices.Clone(c.inCluster)
		edited[d.random.IntN(len(edited))].value = 1 + d.random.IntN(3)
		before := must(yaml.YAMLToJSON([]byte(c.render(c.inCluster))))
		after := must(yaml.YAMLToJSON([]byte(c.render(edited))))
		d.edit(c.ref(), string(must(jsonpatch.CreateMergePatch(before, after))))
		c.inCluster = edited
		c.note("edited by hand", edited)
	}
	changes := d.random.IntN(1 + len(c.settings)/2)
	for range changes {
		setting := d.random.IntN(len(c.settings))
		c.inGit[setting] = d.choose(c.settings[setting])
	}
	if changes > 0 {
		c.note("committed", c.inGit)
	}
}

func (d *differential) files() files {
	all := files{"all/round.txt": fmt.Sprint(d.random.Int())}
	for i, c := range d.chains {
		all[fmt.Sprintf("all/%d.yaml", i)] = with(c.render(c.inGit))
	}
	return all
}

func (d *differential) pushAndCheckStatus() {
	d.Helper()
	revision := d.push(d.files())
	differences := map[*chain]string{}
	for _, c := range d.chains {
		differences[c] = d.difference(c)
	}
	d.plane.refresh("all")
	d.awaitStatuses(revision, differences)
}

func (d *differential) awaitStatuses(revision string, differences map[*chain]string) {
	d.Helper()
	d.await(func() error {
		app := d.app("all", at(revision))
		for _, c := range d.chains {
			kind := d.named(c.ref()).GetKind()
			i := slices.IndexFunc(app.Status.Resources, func(r v1alpha1.ResourceStatus) bool { return r.Kind == kind && r.Name == c.name })
			status := app.Status.Resources[i].Status
			if (status == v1alpha1.SyncStatusSynced) != (differences[c] == "") {
				return fmt.Errorf("%s is called %s. A fresh create differs by:\n%s\n%s", c.ref(), status, differences[c], strings.Join(c.story, "\n"))
			}
		}
		return nil
	})
}

func (d *differential) syncAndCheck() {
	d.Helper()
	state := d.sync("all", "{}")
	for _, c := range d.chains {
		c.story = append(c.story, "synced")
		c.inCluster = slices.Clone(c.inGit)
		// A sync that fails leaves other objects as they were too, which says nothing about them.
		isBlamed := strings.Contains(state.Message, fmt.Sprintf("%s %s/%s", d.named(c.ref()).GetKind(), d.namespace, c.name))
		if state.Phase != v1alpha1.OperationSucceeded && !isBlamed {
			continue
		}
		if difference := d.difference(c); difference != "" {
			d.Fatalf("after a sync (%s), %s differs from a fresh create:\n%s\n%s", state.Message, c.ref(), difference, strings.Join(c.story, "\n"))
		}
	}
	require.Equal(d, v1alpha1.OperationSucceeded, state.Phase, state.Message)
	d.awaitStatuses(state.SyncResult.Revision, nil)
}

// difference is empty if the live object equals a fresh create of git's version.
func (d *differential) difference(c *chain) string {
	d.Helper()
	current := d.get(c.ref())
	require.NotNil(d, current, c.ref())
	fresh := d.decode(c.render(c.inGit))
	fresh.SetNamespace(d.scratch.namespace)
	if len(c.story) > 2 && current.GetAnnotations()["example.com/theirs"] != "kept" {
		return "another controller's annotation is gone"
	}
	require.NoError(d, d.cluster.Client.Create(d.Context(), fresh, client.DryRunAll), c.render(c.inGit))
	return udiff.Unified("fresh", "live", withoutOthersFields(fresh), withoutOthersFields(current))
}

// withoutOthersFields leaves out markers, and what the API server hands out.
func withoutOthersFields(object *unstructured.Unstructured) string {
	annotations := object.GetAnnotations()
	for _, key := range []string{
		v1alpha1.AnnotationTrackingID, "argocd.argoproj.io/installation-id", v1alpha1.AnnotationAppliedFields,
		corev1.LastAppliedConfigAnnotation, "example.com/theirs",
	} {
		delete(annotations, key)
	}
	content := object.Object
	content["metadata"] = map[string]string{"labels": fmt.Sprint(object.GetLabels()), "annotations": fmt.Sprint(annotations)}
	delete(content, "status")

	spec, _ := content["spec"].(map[string]any)
	switch object.GetKind() {
	case "Service":
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
		delete(spec, "healthCheckNodePort")
		for _, port := range spec["ports"].([]any) {
			delete(port.(map[string]any), "nodePort")
		}
	case "Job":
		delete(spec, "selector")
		unstructured.RemoveNestedField(spec, "template", "metadata", "labels", "controller-uid")
		unstructured.RemoveNestedField(spec, "template", "metadata", "labels", "batch.kubernetes.io/controller-uid")
	}
	return string(must(yaml.Marshal(content)))
}

package children

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// trait changes the metadata of an Application or a set. The UID of each is its name.
type trait func(*metav1.ObjectMeta)

func metadata(name string, traits ...trait) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: "argocd", Name: name, UID: types.UID(name)}
	for _, apply := range traits {
		apply(&meta)
	}
	return meta
}

func application(name string, traits ...trait) *v1alpha1.Application {
	return &v1alpha1.Application{ObjectMeta: metadata(name, traits...)}
}

func annotated(key, value string) trait {
	return func(meta *metav1.ObjectMeta) { resource.Annotate(meta, key, value) }
}

func deployedBy(app, kind string) trait {
	return func(meta *metav1.ObjectMeta) {
		resource.Annotate(meta, v1alpha1.AnnotationTrackingID, app+":argoproj.io/"+kind+":argocd/"+meta.Name)
	}
}

func generatedBySet(meta *metav1.ObjectMeta) {
	meta.OwnerReferences = []metav1.OwnerReference{{UID: "set"}}
}

func cascading(meta *metav1.ObjectMeta) { meta.Finalizers = []string{v1alpha1.FinalizerResources} }

func terminating(meta *metav1.ObjectMeta) { meta.DeletionTimestamp = new(metav1.Now()) }

var (
	deployedByRoot = deployedBy("root", v1alpha1.KindApplication)
	paused         = annotated(v1alpha1.AnnotationPaused, "true")
)

func lineageOf(apps ...*v1alpha1.Application) *Lineage {
	lineage := NewLineage(settings.New("argocd", nil, nil))
	for _, app := range apps {
		lineage.AddApplication(app)
	}
	return lineage
}

func namesOf(descendants guard.Descendants) []string {
	var names []string
	for _, item := range descendants.Items {
		names = append(names, item.Name)
	}
	return names
}

func TestWhatGoesWithAnApplication(t *testing.T) {
	root := application("root", cascading)
	copiedMarker := annotated(v1alpha1.AnnotationTrackingID, "root:argoproj.io/Application:argocd/original")
	deleteDisabled := annotated(v1alpha1.AnnotationSyncOptions, "Delete=false")
	cases := map[string]struct {
		root, child *v1alpha1.Application
		goes        bool
	}{
		"an app that it deployed":          {root, application("child", deployedByRoot), true},
		"nothing, without the finalizer":   {application("root"), application("child", deployedByRoot), false},
		"not another app's":                {root, application("child", deployedBy("other", v1alpha1.KindApplication)), false},
		"not one with a copied marker":     {root, application("child", copiedMarker), false},
		"not one with an owner":            {root, application("child", deployedByRoot, generatedBySet), false},
		"not a paused one":                 {root, application("child", deployedByRoot, paused), false},
		"not one with Delete=false":        {root, application("child", deployedByRoot, deleteDisabled), false},
		"not one that is going already":    {root, application("child", deployedByRoot, terminating), false},
		"not itself, if it deploys itself": {application("root", cascading, deployedByRoot), application("child"), false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			descendants := lineageOf(c.root, c.child).OfApplication(c.root)
			assert.Equal(t, c.goes, descendants.Count() > 0)
		})
	}
}

func TestWhatGoesWithASet(t *testing.T) {
	inAnotherNamespace := func(meta *metav1.ObjectMeta) {
		meta.Namespace = "team"
		meta.Labels = map[string]string{v1alpha1.LabelParentUID: "set"}
	}
	cases := map[string]struct {
		policy v1alpha1.ApplicationsSyncPolicy
		child  *v1alpha1.Application
		goes   bool
	}{
		"its child":                      {v1alpha1.PolicySync, application("child", generatedBySet), true},
		"its child in another namespace": {v1alpha1.PolicySync, application("child", inAnotherNamespace), true},
		"not a paused child":             {v1alpha1.PolicySync, application("child", generatedBySet, paused), false},
		"nothing, with create-update":    {v1alpha1.PolicyCreateUpdate, application("child", generatedBySet), false},
		"not an unrelated app":           {v1alpha1.PolicySync, application("child"), false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			lineage := lineageOf(c.child)
			lineage.AddParent(resource.Set, new(metadata("set")), c.policy)

			descendants := lineage.Descendants(resource.NewKey(resource.Set, "argocd", "set"))

			assert.Equal(t, c.goes, descendants.Count() > 0)
		})
	}
}

func TestDescendantsAreListedAtEveryDepthWithTheirReasons(t *testing.T) {
	root := application("root", cascading)
	lineage := lineageOf(
		root,
		application("child", generatedBySet, cascading),
		application("grandchild", deployedBy("child", v1alpha1.KindApplication)),
	)
	lineage.AddParent(resource.Set, new(metadata("set", deployedBy("root", v1alpha1.KindApplicationSet))), v1alpha1.PolicySync)

	descendants := lineage.OfApplication(root)

	assert.Equal(t, []string{"child", "grandchild", "set"}, namesOf(descendants))
	assert.Equal(t, guard.Item{
		Kind:      v1alpha1.KindApplication,
		Namespace: "argocd",
		Name:      "grandchild",
		UID:       "grandchild",
		Reason:    "it goes with " + resource.NewKey(resource.Application, "argocd", "child").String(),
	}, descendants.Items[1])
}

func TestAppsThatDeployEachOtherAreListedOnce(t *testing.T) {
	root := application("root", cascading, deployedBy("child", v1alpha1.KindApplication))
	lineage := lineageOf(root, application("child", cascading, deployedByRoot))

	assert.Equal(t, []string{"child"}, namesOf(lineage.OfApplication(root)))
}

func TestNamesakeInAnotherClusterIsNotKnown(t *testing.T) {
	lineage := lineageOf(application("root"))
	key := resource.NewKey(resource.Application, "argocd", "root")

	assert.True(t, lineage.Knows(key, "root"))
	assert.False(t, lineage.Knows(key, "another-uid"))
}

package application

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestWhichEditsBreakAMemosSeal(t *testing.T) {
	type app = v1alpha1.Application
	cases := map[string]struct {
		edit  func(*app)
		holds bool
	}{
		"none":                    {func(*app) {}, true},
		"a newer commit reported": {func(a *app) { a.Status.Sync.Revision = "newer" }, true},
		"a notification":          {func(a *app) { a.Annotations[v1alpha1.AnnotationOutbox] = "[]" }, true},
		"someone's own note":      {func(a *app) { a.Annotations["example.com/owner"] = "shop" }, true},
		"a restore from a backup": {func(a *app) { a.UID = "restored" }, true},

		"the spec":           {func(a *app) { a.Spec.Destination.Namespace = "other" }, false},
		"the listed objects": {func(a *app) { a.Status.Resources = nil }, false},
		"the health":         {func(a *app) { a.Status.Health.Status = v1alpha1.HealthHealthy }, false},
		"a request to sync":  {func(a *app) { a.Operation = &v1alpha1.Operation{} }, false},
		"a refresh":          {func(a *app) { a.Annotations[v1alpha1.AnnotationRefresh] = "normal" }, false},
		"a pause":            {func(a *app) { a.Annotations[v1alpha1.AnnotationPaused] = "true" }, false},
		"a copy to another":  {func(a *app) { a.Namespace = "team" }, false},
		"the memo itself": {func(a *app) {
			a.Annotations[v1alpha1.AnnotationMemo] = strings.Replace(a.Annotations[v1alpha1.AnnotationMemo], "rendered", "forged", 1)
		}, false},
	}
	memos := &Memos{Key: []byte("the controller's key")}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			stored := &app{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "web", Annotations: map[string]string{}}}
			stored.Status.Resources = []v1alpha1.ResourceStatus{{Kind: "Secret", Name: "login"}}
			stored.Annotations[v1alpha1.AnnotationMemo] = memos.write(&memo{Output: "rendered"}, stored)

			c.edit(stored)

			assert.Equal(t, c.holds, memos.open(stored) != nil)
			assert.Nil(t, (&Memos{Key: []byte("another key")}).open(stored))
		})
	}
}

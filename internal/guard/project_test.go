package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestProjectGuards(t *testing.T) {
	usedByApp := ProjectUsers{}
	usedByApp.AddApplication("web", "shop-prod")
	usedAsParent := ProjectUsers{}
	usedAsParent.AddProject(&v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{
		Name:        "team",
		Annotations: map[string]string{v1alpha1.AnnotationParent: " shop-prod "},
	}})

	for name, c := range map[string]struct {
		facts  SurplusProjects
		paused string
		want   string
	}{
		"nothing objects":           {},
		"another project is in use": {facts: SurplusProjects{Users: ProjectUsers{"shop-dev": "Application web"}}},
		"the source was orphaned":   {facts: SurplusProjects{NotMeant: "orphaned"}, want: "NotMeant"},
		"the policy forbids it":     {facts: SurplusProjects{Policy: v1alpha1.PolicyCreateUpdate}, want: "PolicyForbids"},
		"it is paused":              {paused: "true", want: Paused},
		"the source fails":          {facts: SurplusProjects{SourceFailed: true}, want: "SetFailed"},
		"a deletion is held":        {facts: SurplusProjects{DeletionHeld: true}, want: "DeletionHeld"},
		"an app is in it":           {facts: SurplusProjects{Users: usedByApp}, want: InUse},
		"a project descends":        {facts: SurplusProjects{Users: usedAsParent}, want: InUse},
	} {
		t.Run(name, func(t *testing.T) {
			project := &v1alpha1.AppProject{ObjectMeta: metav1.ObjectMeta{
				Name:        "shop-prod",
				Annotations: map[string]string{v1alpha1.AnnotationPaused: c.paused},
			}}

			verdict := c.facts.Judge(project)

			assert.Equal(t, c.want, verdict.Guard)
			assert.Equal(t, c.want == "", verdict.Outcome == Delete)
		})
	}
}

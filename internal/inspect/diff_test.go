package inspect

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
)

func TestAnApproximatePreviewListsWhatIsOutOfSync(t *testing.T) {
	app := &v1alpha1.Application{}
	app.Status.Sync.Revision = "compared"
	app.Status.Resources = []v1alpha1.ResourceStatus{
		{Name: "same", Status: v1alpha1.SyncStatusSynced},
		{Name: "edited", Status: v1alpha1.SyncStatusOutOfSync},
	}
	tests := map[string]struct {
		preview Preview
		want    []string
	}{
		"it saw no difference":      {Preview{Approximate: true, Revisions: []string{"compared"}}, []string{"edited"}},
		"it saw the difference":     {Preview{Approximate: true, Revisions: []string{"compared"}, Objects: []change.Item{{Name: "edited"}}}, []string{"edited"}},
		"it is exact":               {Preview{Revisions: []string{"compared"}}, nil},
		"it is of another revision": {Preview{Approximate: true, Revisions: []string{"other"}}, nil},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var names []string
			for _, item := range test.preview.WithOutOfSync(app).Objects {
				names = append(names, item.Name)
			}
			assert.Equal(t, test.want, names)
		})
	}
}

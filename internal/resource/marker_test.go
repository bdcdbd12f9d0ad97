package resource

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

var byAnnotation = settings.Tracking{Method: settings.TrackByAnnotation}

func TestMarkersAreArgoCDs(t *testing.T) {
	for want, key := range map[string]Key{
		"shop:/Service:prod/web":         {Kind: "Service", Namespace: "prod", Name: "web"},
		"shop:apps/Deployment:other/web": {Group: "apps", Kind: "Deployment", Namespace: "other", Name: "web"},
		"shop:/Namespace:prod/other":     {Kind: "Namespace", Name: "other"},
	} {
		marker, err := NewMarker(byAnnotation, "shop", "prod", key)
		require.NoError(t, err)
		assert.Equal(t, want, marker.ID)
	}
	long := strings.Repeat("a", 62) + "-b"
	marker, err := NewMarker(settings.Tracking{Method: settings.TrackByAnnotationAndLabel}, long, "", Key{})
	require.NoError(t, err)
	assert.Equal(t, long[:62], marker.Label)
	_, err = NewMarker(settings.Tracking{Method: settings.TrackByLabel}, long, "", Key{})
	assert.ErrorContains(t, err, "too long")
}

func FuzzMarker(f *testing.F) {
	f.Add("system:controller", "other", "shop:/Service:prod/web")
	f.Fuzz(func(t *testing.T, name, otherName, forged string) {
		key := Key{Kind: "Role", Namespace: "prod", Name: name}
		object := &metav1.ObjectMeta{}
		marker, err := NewMarker(byAnnotation, "team_shop", "prod", key)
		require.NoError(t, err)
		marker.Stamp(byAnnotation, object)
		require.Equal(t, "team_shop", ReadMarker(byAnnotation, key, nil, object.Annotations).Owner())
		key.Name = otherName
		require.Equal(t, name == otherName, ReadMarker(byAnnotation, key, nil, object.Annotations).Owner() != "", "a copy confers nothing")

		for annotation := range object.Annotations {
			object.Annotations[annotation] = forged
		}
		if owner := ReadMarker(byAnnotation, key, nil, object.Annotations).Owner(); owner != "" {
			require.True(t, strings.HasPrefix(forged, owner+":/Role:prod"))
		}
	})
}

func FuzzDirectives(f *testing.F) {
	f.Add("PreSync, Skip", "Prune=false,Replace=true", "-1")
	f.Fuzz(func(t *testing.T, hook, options, wave string) {
		directives := ReadDirectives(map[string]string{
			"argocd.argoproj.io/hook":         hook,
			"helm.sh/hook":                    options,
			"argocd.argoproj.io/sync-options": options,
			"argocd.argoproj.io/sync-wave":    wave,
		})
		require.True(t, directives.Hook || len(directives.Phases) == 0, "only a hook has phases")
		for _, option := range directives.Options {
			require.Contains(t, options, option)
		}
	})
}

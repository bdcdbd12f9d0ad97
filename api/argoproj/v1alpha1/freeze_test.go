package v1alpha1_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestReadFreeze(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for annotation, want := range map[string]string{
		``:                                 "",
		`false`:                            "",
		`{"until":"2026-01-01T12:00:00Z"}`: "",
		`{"by":"ana","reason":"outage","until":"2026-01-01T14:00:00+01:00"}`: `project "prod" is frozen by ana (outage) until 2026-01-01T13:00:00Z`,
		`{"reason":"outage"}`: `project "prod" is frozen (outage) until flotilla thaw prod`,
		`year end`:            `project "prod" is frozen (year end) until flotilla thaw prod`,
		`{"until":"noon"}`:    `project "prod" is frozen ({"until":"noon"}) until flotilla thaw prod`,
	} {
		got := ""
		if freeze := v1alpha1.ReadFreeze(map[string]string{v1alpha1.AnnotationFreeze: annotation}, noon); freeze != nil {
			got = freeze.Message("prod")
		}
		assert.Equal(t, want, got, annotation)
	}
}

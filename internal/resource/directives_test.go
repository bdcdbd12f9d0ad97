package resource

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAChartInstalledWithTheHookCRDInstallIsKept(t *testing.T) {
	for hook, want := range map[string]bool{"crd-install": true, "pre-install": false, "": false} {
		assert.Equal(t, want, ReadDirectives(map[string]string{helmHook: hook}).Keep, hook)
	}
}

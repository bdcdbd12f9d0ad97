package discovery

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNullInHelmValuesRemovesASettingOrElseReachesTheChart(t *testing.T) {
	result := discover(t, "defaults: {helm: {valuesObject: {size: 1, big: 9007199254740993}}}", files{
		"web/Chart.yaml":  chart,
		"web/.argocd-app": "{syncPolicy: {retry: null}, helm: {valuesObject: {size: null, probe: {httpGet: null}, list: [{a: null}]}}}",
	})
	require.Len(t, result.Apps, 1)
	values := result.Apps[0].Spec.Source.Helm.ValuesObject
	assert.Equal(t, `{"big":9007199254740993,"list":[{"a":null}],"probe":{"httpGet":null}}`, string(values.Raw))
}

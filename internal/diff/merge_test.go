package diff

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// ownedBy gives an object's metadata one entry of managedFields.
func ownedBy(manager, fields string) string {
	return fmt.Sprintf("metadata: {managedFields: [{manager: %s, operation: Update, fieldsV1: %s}]}", manager, fields)
}

func withoutMetadata(object map[string]any) map[string]any {
	delete(object, "metadata")
	return object
}

func TestEqualTellsEmptyFromAbsentUnlessIgnoringEmptiedIt(t *testing.T) {
	cases := []struct {
		live, predicted string
		equal           bool
	}{
		{"{spec: {ingress: [{}]}}", "{spec: {ingress: []}}", false},
		{"{spec: {ingress: [{}]}}", "{spec: {}}", false},
		{"{spec: {selector: {}}}", "{spec: {}}", false},
		{"{spec: {rules: [{ignored: 1}]}}", "{spec: {rules: []}}", false},
		{"{spec: {rules: [{ignored: 1}]}}", "{spec: {rules: [{}]}}", true},
		{"{spec: {limits: {ignored: 1}}}", "{spec: {}}", true},
		{"{spec: {size: 1, limits: {ignored: 1}}}", "{spec: {size: 1, limits: {}}}", true},
		{"{spec: {limits: {ignored: 1}}}", "{spec: {limits: {}}}", true},
		{"{spec: {limits: {ignored: 1}}}", "{spec: {limits: {ignored: 2}}}", true},
		{"{spec: {limits: {ignored: 1}}}", "{spec: {limits: {other: 1}}}", false},
		{"{spec: {}}", "{spec: {size: 1}}", false},
	}
	ignore := Ignore{}.With("/spec/limits/ignored", "/spec/rules/0/ignored")
	for _, c := range cases {
		equal, err := ignore.Equal(object(t, c.live), object(t, c.predicted))
		require.NoError(t, err)
		assert.Equal(t, c.equal, equal, "%s and %s", c.live, c.predicted)
	}
}

func TestMerge(t *testing.T) {
	const keyedPorts = `{f:spec: {f:ports: {'k:{"port":53,"protocol":"UDP"}': {f:port: {}}}}}`
	cases := map[string]struct{ owned, live, desired, want string }{
		"others' fields stay": {`{f:spec: {f:a: {}}}`, "{a: 1, b: 1}", "{a: 2}", "{a: 2, b: 1}"},
		"an atomic map goes whole": {
			`{f:spec: {f:selector: {}}}`, "{selector: {a: x, b: x}}", "{selector: {a: x}}", "{selector: {a: x}}",
		},
		"an atomic list goes whole": {`{f:spec: {f:args: {}}}`, "{args: [a, b]}", "{args: [c]}", "{args: [c]}"},
		"a port is known by its protocol too": {
			keyedPorts, "{ports: [{port: 53, protocol: UDP, node: 1}]}", "{ports: [{port: 53}]}",
			"{ports: [{port: 53, protocol: UDP, node: 1}, {port: 53}]}",
		},
		"a port whose protocol git has dropped": {keyedPorts, "{ports: [{port: 53}]}", "{ports: [{port: 53}]}", "{ports: [{port: 53}]}"},
		"a key may come twice": {
			keyedPorts, "{ports: [{port: 53, protocol: UDP, node: 1}]}", "{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: UDP}]}",
			"{ports: [{port: 53, protocol: UDP, node: 1}, {port: 53, protocol: UDP}]}",
		},
		"and then once again": {
			keyedPorts, "{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: UDP}]}", "{ports: [{port: 53, protocol: UDP}]}",
			"{ports: [{port: 53, protocol: UDP}]}",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			live := object(t, "{spec: "+c.live+", "+ownedBy("editor", c.owned)+"}")
			merged := Merge(live, object(t, "{spec: "+c.desired+"}"))
			assert.Equal(t, object(t, "{spec: "+c.want+"}"), withoutMetadata(merged))
		})
	}
}

func TestDropRemovesOnlyWhatGitDeclared(t *testing.T) {
	cases := map[string]struct{ before, after, live, want string }{
		"a key":                        {"{data: {a: x, b: x}}", "{data: {a: x}}", "{data: {a: x, b: edited, c: x}}", "{data: {a: x, c: x}}"},
		"a section that others share":  {"{data: {a: x}}", "{}", "{data: {a: x, c: x}}", "{data: {c: x}}"},
		"labels that others share":     {"{spec: {labels: {a: x}}}", "{spec: {}}", "{spec: {labels: {a: x, c: x}}}", "{spec: {labels: {c: x}}}"},
		"a setting, with its defaults": {"{spec: {probe: {port: 1}}}", "{spec: {}}", "{spec: {probe: {port: 1, period: 9}}}", "{spec: {}}"},
		"a setting, but not another's value in it": {
			"{spec: {probe: {port: 1}}}", "{spec: {}}", "{spec: {probe: {port: 1, period: 5}}}", "{spec: {probe: {period: 5}}}",
		},
		"a setting that was declared empty, with its defaults": {"{spec: {probe: {}}}", "{spec: {}}", "{spec: {probe: {period: 9}}}", "{spec: {}}"},
		"a map that was declared empty": {
			"{spec: {resources: {}}}", "{spec: {}}", "{spec: {resources: {cpu: 1}}}", "{spec: {resources: {cpu: 1}}}",
		},
		"one element": {
			"{spec: {env: [{name: A}]}}", "{spec: {}}", "{spec: {env: [{name: A, value: x}, {name: B}]}}", "{spec: {env: [{name: B}]}}",
		},
		"one finalizer": {"{spec: {finalizers: [ours]}}", "{spec: {}}", "{spec: {finalizers: [theirs, ours]}}", "{spec: {finalizers: [theirs]}}"},
		"a port whose number was edited": {
			"{spec: {ports: [{name: http, port: 80}]}}", "{spec: {ports: []}}",
			"{spec: {ports: [{name: http, port: 81}, {name: theirs, port: 82}]}}", "{spec: {ports: [{name: theirs, port: 82}]}}",
		},
		"a field of a port whose number was edited": {
			"{spec: {ports: [{name: http, port: 80, targetPort: web}]}}", "{spec: {ports: [{port: 81}]}}",
			"{spec: {ports: [{name: http, port: 81, targetPort: web, nodePort: 1}]}}", "{spec: {ports: [{port: 81, nodePort: 1}]}}",
		},
		"the only port, with no name, whose number was edited": {
			"{spec: {ports: [{port: 80}]}}", "{spec: {ports: []}}", "{spec: {ports: [{port: 81}]}}", "{spec: {ports: []}}",
		},
		"not a port of another protocol": {
			"{spec: {ports: [{port: 80}]}}", "{spec: {ports: []}}",
			"{spec: {ports: [{port: 53, protocol: UDP}]}}", "{spec: {ports: [{port: 53, protocol: UDP}]}}",
		},
		"not another's port with no name": {
			"{spec: {ports: [{port: 80}]}}", "{spec: {ports: []}}", "{spec: {ports: [{port: 80}, {port: 81}]}}", "{spec: {ports: [{port: 81}]}}",
		},
		"one of two listeners on a port": {
			"{spec: {listeners: [{name: a, port: 443, protocol: HTTPS}]}}", "{spec: {listeners: []}}",
			"{spec: {listeners: [{name: a, port: 443, protocol: HTTPS}, {name: b, port: 443, protocol: HTTPS}]}}",
			"{spec: {listeners: [{name: b, port: 443, protocol: HTTPS}]}}",
		},
		"an element with an unusual key": {
			"{spec: {zones: [{zone: a}, {zone: b}]}}", "{spec: {zones: [{zone: a}]}}",
			"{spec: {zones: [{zone: a}, {zone: b}, {zone: c}]}}", "{spec: {zones: [{zone: a}, {zone: c}]}}",
		},
		"no injected CA of an APIService": {
			"{spec: {caBundle: ''}}", "{spec: {}}", "{kind: APIService, spec: {caBundle: injected}}", "{kind: APIService, spec: {caBundle: injected}}",
		},
		"no injected CA of a webhook": {
			"{spec: {clientConfig: {caBundle: ''}}}", "{spec: {clientConfig: {}}}",
			"{spec: {clientConfig: {caBundle: injected}}}", "{spec: {clientConfig: {caBundle: injected}}}",
		},
		"a CA at the top": {"{caBundle: old}", "{}", "{caBundle: old}", "{}"},
		"any other CA":    {"{data: {caBundle: old}}", "{data: {}}", "{data: {caBundle: old}}", "{data: {}}"},
		"no ignored field inside": {
			"{spec: {helm: {values: a}}}", "{spec: {}}", "{spec: {helm: {values: a, ignored: 1}}}", "{spec: {helm: {ignored: 1}}}",
		},
		"nothing that is ignored": {"{spec: {ignored: 1}}", "{spec: {}}", "{spec: {ignored: 2}}", "{spec: {ignored: 2}}"},
		"the old name of the service account": {
			"{apiVersion: v1, spec: {serviceAccountName: a}}", "{apiVersion: v1, spec: {}}",
			"{spec: {serviceAccountName: a, serviceAccount: a}}", "{spec: {}}",
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			live := object(t, c.live)
			declared := HistoryOf(live, nil, FieldsOf(object(t, c.before))).Declared
			desired := FieldsOf(object(t, c.after))
			ignore := Ignore{}.With("/spec/ignored", "/spec/helm/ignored")
			left, err := ignore.Drop(live, declared, desired, withDefaultPeriod)
			require.NoError(t, err)
			assert.Equal(t, object(t, c.want), left)

			mayDrop, err := ignore.MayDrop(live, declared, desired)
			require.NoError(t, err)
			dependsOnDefaults := name == "a map that was declared empty"
			assert.Equal(t, c.live != c.want || dependsOnDefaults, mayDrop)
		})
	}
}

// withDefaultPeriod does as an API server would whose only default is a probe's period.
func withDefaultPeriod(object map[string]any) map[string]any {
	probe := child(child(object, "spec"), "probe")
	if probe != nil && probe["period"] == nil {
		probe["period"] = int64(9)
	}
	return object
}

func TestRecordWithoutTheFieldsOfAPortsNameStillTellsWhoseThePortIs(t *testing.T) {
	live := object(t, `{spec: {ports: [{name: http, port: 81}]}, metadata: {annotations: {
  flotilla.dev/applied-fields: '{"spec": {"ports": {"port=80/TCP": {"name": {}, "port": {}}, "port:http": {}}}}'}}}`)
	left, err := Ignore{}.Drop(live, HistoryOf(live, nil, nil).Declared, FieldsOf(object(t, "{spec: {ports: []}}")), withDefaultPeriod)
	require.NoError(t, err)
	assert.Equal(t, object(t, "{spec: {ports: []}}"), withoutMetadata(left))
}

func TestWhatWeAppliedGoesWithItsSettingThoughTheRecordLacksIt(t *testing.T) {
	const fields = `{f:spec: {f:backup: {f:targets: {'k:{"bucket":"a"}': {.: {}, f:bucket: {}}}}}}`
	for name, declared := range map[string]Fields{
		"an element with an unusual key and a default": FieldsOf(object(t, "{spec: {backup: {targets: [{bucket: a}]}}}")),
		"a record that was cut short":                  {"spec": {"backup": {}}},
	} {
		live := object(t, `{spec: {backup: {targets: [{bucket: a, retries: 3}]}}, metadata: {managedFields: [
  {manager: maker, operation: Update, fieldsV1: `+fields+`}, {manager: argocd-controller, operation: Apply, fieldsV1: `+fields+`}]}}`)
		left, err := Ignore{}.Drop(live, declared, Fields{"spec": {}}, withDefaultPeriod)
		require.NoError(t, err)
		assert.Equal(t, object(t, "{spec: {}}"), withoutMetadata(left), name)
	}
}

// With RespectIgnoreDifferences we apply the live value, and so come to own what others have put in it.
func TestWhatWeAppliedOnlyForOthersStays(t *testing.T) {
	const fields = `{f:spec: {f:limits: {f:cpu: {}, f:memory: {}}}}`
	live := object(t, `{spec: {limits: {cpu: 1, memory: 2}}, metadata: {managedFields: [
  {manager: person, operation: Update, fieldsV1: `+fields+`}, {manager: argocd-controller, operation: Apply, fieldsV1: `+fields+`}]}}`)
	left, err := Ignore{}.Drop(live, FieldsOf(object(t, "{spec: {limits: {cpu: 1}}}")), Fields{"spec": {}}, withDefaultPeriod)
	require.NoError(t, err)
	assert.Equal(t, object(t, "{spec: {limits: {memory: 2}}}"), withoutMetadata(left))
}

func TestDropRemnantsTakesTheLeastOfWhatGitDropped(t *testing.T) {
	declared := FieldsOf(object(t, "{spec: {size: 1, hooks: {stop: {get: {port: 1}}}, env: [{name: A}], kept: {a: 1}}}"))
	desired := FieldsOf(object(t, "{spec: {size: 1, kept: {}}}"))
	cases := map[string]struct{ merged, refused, want string }{
		"around a missing field":     {"{hooks: {start: 1, stop: {get: {path: x}}}}", "spec.hooks.stop.get.port", "{hooks: {start: 1, stop: {}}}"},
		"the setting itself":         {"{hooks: {start: 1, stop: {}}}", "spec.hooks.stop", "{hooks: {start: 1}}"},
		"not around another's value": {"{hooks: {start: {name: x}}}", "spec.hooks.start.name", ""},
		"no desired setting":         {"{kept: {theirs: 1}}", "spec.kept.a", ""},
		"no setting of others":       {"{theirs: {a: 1}}", "spec.theirs.a", ""},
		"no element of others":       {"{env: [{name: B}]}", "spec.env[0].name", ""},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			left, err := Ignore{}.DropRemnants(object(t, "{spec: "+c.merged+"}"), declared, desired, Refusal{Invalid: []string{c.refused}})
			require.NoError(t, err)
			assert.Equal(t, child(object(t, "{spec: "+cmp.Or(c.want, "null")+"}"), "spec"), child(left, "spec"))
		})
	}
}

func TestPreferDesiredChangesTheLeastThatItCan(t *testing.T) {
	cases := map[string]struct{ merged, desired, refused, want string }{
		"a default that clashes": {
			"{spec: {theirs: 1, strategy: {type: Recreate, rollingUpdate: {}}}}", "{spec: {strategy: {type: Recreate}}}",
			"spec.strategy.rollingUpdate", "{spec: {theirs: 1, strategy: {type: Recreate}}}",
		},
		"one choice of two": {
			"{spec: {env: [{name: A, value: a, valueFrom: b}, {name: B}]}}", "{spec: {env: [{name: A, valueFrom: b}]}}",
			"spec.env[0].valueFrom", "{spec: {env: [{name: A, valueFrom: b}, {name: B}]}}",
		},
		"an ignored field": {"{spec: {probe: {ignored: 1, ours: 1}}}", "{spec: {probe: {ours: 1}}}", "spec.probe.ours", ""},
		"a mistake in git": {"{spec: {theirs: 1, replicas: -1}}", "{spec: {replicas: -1}}", "spec.replicas", ""},
		"a whole section":  {"{spec: {theirs: 1}}", "{spec: {}}", "spec", ""},
		"metadata":         {"{metadata: {labels: {theirs: x}}}", "{metadata: {}}", "metadata.labels", ""},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			resolved, err := Ignore{}.With("/spec/probe/ignored").PreferDesired(object(t, c.merged), object(t, c.desired), []string{c.refused})
			require.NoError(t, err)
			assert.Equal(t, object(t, c.want), resolved)
		})
	}
}

func TestRecordHoldsNoValueAndStaysWithinItsLimit(t *testing.T) {
	secret := object(t, "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {password: aHVudGVyMg==}}")
	before := Sum(Content(secret))
	Record(secret, FieldsOf(secret), nil)
	assert.JSONEq(t, `{"data": {"password": {}}, "metadata": {}}`, annotation(secret, v1alpha1.AnnotationAppliedFields))
	assert.Equal(t, before, Sum(Content(secret)), "the record is no part of the content")

	for n := range 1000 {
		child(secret, "data")[fmt.Sprint(strings.Repeat("key", 10), n)] = ""
	}
	Record(secret, FieldsOf(secret), nil)
	assert.JSONEq(t, `{"data": {}, "metadata": {}}`, annotation(secret, v1alpha1.AnnotationAppliedFields))
}

func TestReplicasThatAnAutoscalerSetAreNeverGits(t *testing.T) {
	for manager, isDeclared := range map[string]bool{"kubectl": true, "some-autoscaler": false} {
		live := object(t, `{spec: {replicas: 5}, metadata: {annotations: {flotilla.dev/applied-fields: '{"spec": {"replicas": {}}}'},
  managedFields: [{manager: `+manager+`, operation: Update, subresource: scale, fieldsV1: {f:spec: {f:replicas: {}}}}]}}`)
		assert.Equal(t, isDeclared, HistoryOf(live, nil, nil).Declared.Contains(Fields{"spec": {"replicas": {}}}), manager)
	}
}

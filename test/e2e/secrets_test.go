package e2e_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestSecretValuesReachNoStatusEventOrLog(t *testing.T) {
	const value = "correct-horse-battery"
	w := newWorld(t)
	// This policy quotes what it refuses, as careless webhooks do.
	w.apply(with(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets],
  operations: ["*"], resourceNames: [quoted]}]},
  validations: [{expression: "false", messageExpression: "'refused ' + string(object.data.key)"}]}}`),
		with(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS,
  validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}}}`))
	secret := func(name, content string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\n%s", name, content)
	}
	w.commit(files{
		"quoted/s.yaml":   secret("quoted", "stringData: {key: "+value+"}"),
		"mistyped/s.yaml": secret("mistyped", "stringData: {key: ["+value+"]}"),
		"braced/s.yaml":   secret("braced", "stringData: {key: {"+value+"}}"),
		"joined/s.yaml":   secret("joined", "stringData: {'key:"+value+"'}"),
		"misspelt/s.yaml": secret("misspelt", "stringdata: {key: "+value+"}"),
		"raw/s.yaml":      secret("raw", "data: {key: "+value+"}"),
		"docker/s.yaml":   secret("docker", "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: "+value+"}"),
		"syntax/s.yaml":   secret("syntax", "stringData: {key: *"+value+"}"),
		"tagged/s.yaml":   secret("tagged", "stringData: {key: !!int "+value+"}"),

		"literal/kustomization.yaml": "secretGenerator: [{name: s, literals: [key=" + value + ", broken]}]",
		"overlay/kustomization.yaml": "resources: [s.yaml]",
		"overlay/s.yaml":             "apiVersion: v1\nkind: Secret\nstringData: {key: " + value + "}",
		"values/Chart.yaml":          chartYAML,
		"values/values.yaml":         "password: *" + value,
		"chart/Chart.yaml":           chartYAML,
		"chart/templates/s.yaml":     "apiVersion: v1\nkind: Secret\nstringData: {key: " + value + "}",
	})

	var shown string
	for _, name := range []string{
		"mistyped", "braced", "joined", "misspelt", "raw", "docker", "syntax", "tagged",
		"literal", "overlay", "values", "chart", "quoted",
	} {
		w.plane.apply(application(name, noRetry))
		w.app(name, idle, func(app *v1alpha1.Application) error { return expect(len(app.Status.Conditions) > 0, true) })
		shown += w.plane.field("applications/"+name, ".status")
	}

	w.plane.awaitEvent("quoted", "refused ***")
	shown += fmt.Sprint(w.plane.events()) + w.controller.Log()
	assert.NotContains(t, shown, value)
	assert.NotContains(t, shown, base64.StdEncoding.EncodeToString([]byte(value)))
}

package e2e_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var revokeCommand = regexp.MustCompile(`(?m)^# +kubectl (delete .*)$`)

func TestPrintedCommandRevokesWhatAPolicyNoLongerGrants(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply(project("shop"), application("cart", "spec: {project: shop}"))
	w.plane.edit("applications/cart", "status: {resources: [{group: apps, version: v1, kind: Deployment, namespace: $NS, name: cart}]}")
	w.cluster.Kubectl(t, "", "create", "rolebinding", "by-hand", "-n", w.namespace, "--clusterrole=view", "--group=sso:dev")

	// follow does what the top of the printed file says.
	follow := func(policy string) {
		w.plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-rbac-cm}, data: {policy.csv: " + w.inline(policy) + "}}")
		printed := w.flotilla(0, "check", "--print-rbac")
		if strings.Contains(printed, "\n---\n") {
			w.cluster.Kubectl(t, printed, "apply", "-f", "-")
		}
		command := revokeCommand.FindStringSubmatch(printed)
		require.NotNil(t, command, printed)
		w.cluster.Kubectl(t, "", strings.Fields(strings.ReplaceAll(command[1], "'", ""))...)
	}
	translatedIn := func(namespace string) []string {
		return strings.Fields(w.cluster.Kubectl(t, "", "get", "roles,rolebindings", "-n", namespace, "-l", "flotilla.dev/rbac-of", "-o", "name"))
	}

	follow("g, dev, role:admin\ng, audit, role:readonly")
	assert.Len(t, translatedIn(w.plane.namespace), 4, "each group has a Role and its binding")
	assert.Len(t, translatedIn(w.namespace), 3, "both groups have logs, and one has actions")

	follow("g, dev, role:look\np, role:look, applications, get, shop/*, allow")
	assert.Len(t, translatedIn(w.plane.namespace), 2)
	assert.Empty(t, translatedIn(w.namespace), "the file no longer names this namespace")

	follow("")
	assert.Empty(t, translatedIn(w.plane.namespace))
	assert.Equal(t, "by-hand", w.field("rolebindings/by-hand", ".metadata.name"))
}

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/guard"
)

// userWithout gives the kubeconfig of someone who has every right that the commands use, but one.
func (w *world) userWithout(verb, resource string) string {
	name := strings.ReplaceAll(fmt.Sprintf("%s-no-%s-%s", w.namespace, verb, resource), "/", "-")
	var rules []rbacv1.PolicyRule
	for _, each := range strings.Fields("applications applicationsets appssources appprojects configmaps secrets pods pods/log deployments replicasets") {
		verbs := []string{"get", "list", "watch", "create", "patch", "delete"}
		verbs = slices.DeleteFunc(verbs, func(granted string) bool { return granted == verb && each == resource })
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{each}, Verbs: verbs})
	}
	const header = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: %[1]s}\n"
	w.apply(
		fmt.Sprintf(header+"kind: ClusterRole\nrules: %[2]s", name, w.inline(rules)),
		fmt.Sprintf(header+"kind: ClusterRoleBinding\nroleRef: {kind: ClusterRole, name: %[1]s}\nsubjects: [{kind: User, name: %[1]s}]", name),
	)
	w.await(func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods"},
		}}
		if err := w.cluster.Client.Create(w.Context(), review); err != nil {
			return err
		}
		return expect(review.Status.Allowed, true)
	})
	return w.cluster.AddUser(w, name).Kubeconfig
}

func TestRefusalNamesTheRightThatIsMissing(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/web.yaml": deployment("web")}, manual, "operation: {sync: {}}")
	w.runPods("web", "web-1")
	w.plane.apply(folderSet(), application("far", toRemote))
	var held metav1.ObjectMeta
	guard.StoreHold(&held, &guard.HeldDeletion{Digest: "0123456789abcdef", Count: 1})
	w.plane.apply(application("held", "metadata: {annotations: "+w.inline(held.Annotations)+"}", argo("skip-reconcile", "true")))
	// A command needs no watch if its first read already shows the answer, so these apps get none.
	for _, name := range []string{"mute-1", "mute-2", "mute-3"} {
		w.plane.apply(application(name, argo("skip-reconcile", "true")))
	}

	// A command that starts with "0" goes on, with a warning.
	for right, commands := range map[string][]string{
		"get applications": {
			"app get a", "app history a", "app resources a", "app diff a", "app manifests a", "app logs a", "app sync a", "app rollback a 0",
			"app refresh a", "app unpin a", "app delete a --yes", "approve held --yes",
		},
		"list applications":    {"app list", "app pause -l tier=web", "app get mute-1 --refresh", "tree", "envs", "approve held", "check", "thaw default"},
		"watch applications":   {"app list --watch", "app get a --watch", "app refresh mute-2", "app sync mute-3 --dry-run", "tree --watch"},
		"patch applications":   {"app pause a", "app resume a", "app refresh a", "app diff a --hard-refresh", "app delete a -y", "approve held --yes"},
		"create applications":  {"app create new --repo " + w.repo.URL + " --path a"},
		"delete applications":  {"app delete a --yes"},
		"list applicationsets": {"0 tree", "tree fleet", "approve appset/fleet", "envs fleet", "check", "0 thaw default"},
		"list appssources":     {"0 tree", "approve shop", "check"},
		"list appprojects":     {"freeze default --reason outage", "thaw default", "check"},
		"patch appprojects":    {"freeze default --reason outage"},
		"list secrets":         {"app diff far", "app manifests far", "app logs far", "check"},
		"list configmaps":      {"app diff a", "0 app manifests a", "check"},
		"get configmaps":       {"app manifests a --source live"},
		"list deployments":     {"app diff a", "check"},
		"list pods":            {"app logs a"},
		"list replicasets":     {"app logs a"},
		"get pods/log":         {"app logs a"},
	} {
		verb, resource, _ := strings.Cut(right, " ")
		kubeconfig := w.userWithout(verb, resource)
		for _, command := range commands {
			command, goesOn := strings.CutPrefix(command, "0 ")
			output := w.runAs(kubeconfig, strings.Fields(command)...)
			all := output.Stdout + output.Stderr
			assert.Equal(t, goesOn, output.ExitCode == 0, "%s without %s: %s", command, right, all)
			assert.Contains(t, all, fmt.Sprintf("cannot %s resource %q", verb, resource), command)
			assert.NotContains(t, all, "grant the controller", command)
			if strings.HasPrefix(command, "app sync mute") {
				assert.Contains(t, all, "the sync was requested, but cannot be followed")
			}
		}
	}
	assert.Empty(t, w.app("a").Finalizers, "a refused deletion changes nothing")
}

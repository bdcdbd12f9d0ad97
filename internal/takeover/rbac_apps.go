package takeover

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

var (
	getApp        = operation{"applications", "get"}
	syncApp       = operation{"applications", "sync"}
	rollBackApp   = operation{"applications", "rollback"}
	getSet        = operation{"applicationsets", "get"}
	updateSet     = operation{"applicationsets", "update"}
	getProject    = operation{"projects", "get"}
	updateProject = operation{"projects", "update"}
)

// bindAppRoles makes a Role and its binding in each namespace that holds apps.
func (t *translator) bindAppRoles(g grantee) {
	for _, namespace := range t.appNamespaces() {
		readRules := t.appRules(g, namespace, []operation{getApp}, []string{"get", "list", "watch"}, []string{"get"})
		syncRules := t.appRules(g, namespace, t.patchOperations(), []string{"patch"}, []string{"patch"})
		if len(syncRules) > 0 {
			t.note("sync becomes patch, which also allows pause, rollback, promote and an app's approvals, and with a kubeconfig any edit of the app")
		}
		rules := slices.Concat(readRules, syncRules, t.parentRules(g, namespace))
		if len(rules) == 0 {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: namespace, Name: t.objectName(g)}
		t.objects = append(t.objects, &rbacv1.Role{TypeMeta: typeOf("Role"), ObjectMeta: meta, Rules: rules})
		t.bind(g, meta, "Role", meta.Name)
	}
}

// patchOperations are those that a subject must have to get patch, which cannot be split.
func (t *translator) patchOperations() []operation {
	if t.in.ConfigMaps["argocd-cm"]["server.rbac.rollback.enforce.enable"] != "true" {
		return []operation{syncApp}
	}
	t.note("argocd-cm makes rollback an action of its own, and patch allows both, so sync is carried over only together with rollback")
	return []operation{syncApp, rollBackApp}
}

// appRules gives one rule, or none if no app of the namespace allows all the operations.
func (t *translator) appRules(g grantee, namespace string, ops []operation, verbsForAll, verbsByName []string) []rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{v1alpha1.Group}, Resources: []string{"applications"}}
	if g.allowsAll(t.anyIn(namespace), ops...) {
		rule.Verbs = verbsForAll
		return []rbacv1.PolicyRule{rule}
	}

	rule.Verbs = verbsByName
	for _, app := range t.appsByNamespace[namespace] {
		if g.allows(app, ops...) {
			rule.ResourceNames = append(rule.ResourceNames, app.Name)
		}
	}
	if len(rule.ResourceNames) == 0 {
		return nil
	}
	t.note("%s gets today's apps by name, since RBAC knows no projects or patterns: run this again for new ones, or give the team a namespace", g.name)
	return []rbacv1.PolicyRule{rule}
}

// parentRules are for sets, sources and projects, and only where the policy covers all of them.
func (t *translator) parentRules(g grantee, namespace string) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	add := func(resources []string, verbs ...string) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{v1alpha1.Group, flotilla.GroupVersion.Group}, Resources: resources, Verbs: verbs})
	}
	parents := []string{"applicationsets", "appssources"}
	if g.allowsAll(t.anyIn(namespace), getSet) {
		add(parents, "get", "list", "watch")
	}
	if g.allowsAll(t.anyIn(namespace), updateSet) {
		add(parents, "patch")
	}
	if namespace != t.in.Namespace {
		return rules
	}
	if g.allowsAll(anyName, getProject) {
		add([]string{"appprojects"}, "get", "list", "watch")
	}
	if g.allowsAll(anyName, updateProject) {
		add([]string{"appprojects"}, "patch")
	}
	return rules
}

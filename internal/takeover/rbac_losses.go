package takeover

import (
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	// appOperations are carried over app by app.
	appOperations = slices.Concat([]operation{getApp, syncApp, rollBackApp}, logsRole.operations, actionsRole.operations)
	// parentOperations are carried over only for all the sets of a namespace, or all projects.
	parentOperations = []operation{getSet, updateSet, getProject, updateProject}
)

// lostOperations lists the rest of what Argo CD's policy can speak of.
func lostOperations() []operation {
	var all []operation
	add := func(resource string, actions ...string) {
		for _, action := range actions {
			all = append(all, operation{resource, action})
		}
	}
	add("applications", "create", "update", "delete", "override", "update//Pod/namespace/name", "delete//Pod/namespace/name")
	add("applicationsets", "create", "delete")
	add("projects", "create", "delete")
	add("exec", "create")
	add("extensions", "invoke")
	for _, resource := range []string{"clusters", "repositories", "write-repositories", "certificates", "accounts", "gpgkeys"} {
		add(resource, "get", "create", "update", "delete")
	}
	return all
}

func (r *policyRule) isAboutAny(ops []operation) bool { return slices.ContainsFunc(ops, r.isAbout) }

// noteLosses says, of each rule that a subject has, what the bindings lack.
func (t *translator) noteLosses(g grantee) {
	rules := g.allRules()
	if len(rules) == 0 {
		t.note("%s gets nothing, because its roles have no rules", g.name)
	}
	for _, rule := range rules {
		switch {
		case rule.isMalformed:
			t.note("%s: '%s' of %s counts as a denial, because in regex mode Argo CD refuses requests that meet a malformed expression", g.name, rule, rule.subject)
		case rule.denies:
			t.note("%s: the denial of '%s' narrows only what is bound here. RBAC cannot take away what another group gives", g.name, rule)
		case !rule.isAboutAny(appOperations) && !rule.isAboutAny(parentOperations):
			t.note("%s: '%s' is not carried over", g.name, rule)
		default:
			t.noteAppLosses(g, rule)
			t.noteParentLosses(g, rule)
			t.noteOtherLosses(g, rule)
		}
	}
}

func (t *translator) noteAppLosses(g grantee, rule *policyRule) {
	if !rule.isAboutAny(appOperations) {
		return
	}
	var matched []policyApp
	for _, app := range t.apps {
		if slices.Contains(g.inProject(app.Spec.ProjectName()), rule) && rule.object.matches(app.policyName) {
			matched = append(matched, app)
		}
	}
	if len(matched) == 0 {
		t.note("%s: '%s' matches no app today: run this again when it does", g.name, rule)
	}
	if !slices.Contains(g.global, rule) && rule.object.matchesAll(t.anyIn(t.in.Namespace)) {
		t.note("%s has '%s' through a project's roles, so it counts only in that project, as in Argo CD", g.name, rule)
	}
	lacksAnAction := func(app policyApp) bool { return !g.allows(app, actionsRole.operations...) }
	if rule.isAboutAny(actionsRole.operations) && slices.ContainsFunc(matched, lacksAnAction) {
		t.note("%s: '%s' is not carried over for apps where only some actions are allowed, since the role holds them all", g.name, rule)
	}
}

func (t *translator) noteParentLosses(g grantee, rule *policyRule) {
	for _, op := range parentOperations {
		if rule.isAbout(op) && !t.isCarriedOver(g, rule, op) {
			t.note("%s: '%s' is not carried over for %s, which are granted only all together", g.name, rule, op.resource)
		}
	}
}

// isCarriedOver reports whether a Role has all that a rule allows of sets or projects.
func (t *translator) isCarriedOver(g grantee, rule *policyRule, op operation) bool {
	if op.resource == getProject.resource {
		return g.allowsAll(anyName, op)
	}
	return slices.ContainsFunc(t.appNamespaces(), func(namespace string) bool {
		anySet := t.anyIn(namespace)
		return rule.object.matchesAll(anySet) && g.allowsAll(anySet, op)
	})
}

func (t *translator) noteOtherLosses(g grantee, rule *policyRule) {
	if rule.isAboutAny(lostOperations()) {
		t.note("%s: of '%s', any creating, editing and deleting, exec and settings are not carried over. Those are done with kubectl, or in git", g.name, rule)
	}
}

func (t *translator) noteGeneralLosses() {
	claims := t.groupsClaims()
	if len(claims) > 0 && !slices.Equal(claims, []string{"groups"}) {
		t.note("scopes is %v: run the server with --groups-claims=%s, and no other claim", t.policy.scopes, strings.Join(claims, ","))
	}
	hasTokens := func(role v1alpha1.ProjectRole) bool { return len(role.JWTTokens) > 0 }
	for _, project := range t.in.Projects {
		if slices.ContainsFunc(project.Spec.Roles, hasTokens) {
			t.note("the tokens of AppProject %s stop working: make ServiceAccounts, as in docs/ci.md", project.Name)
		}
	}
	if len(t.objects) > 0 {
		t.note("even a wildcard is bound only in the namespaces that have apps or their workloads today: run this again for new ones")
	}
	if len(t.notes) > 0 {
		t.note("a name is taken for a group, and for a user if it is an address and scopes has email: bind by hand anyone whom the policy names by their sub claim")
	}
}

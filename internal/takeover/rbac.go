package takeover

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gosimple/slug"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// SignIn says how the shared dashboard names people.
type SignIn struct {
	Prefix string
	// Everyone is the group of all who have signed in, with its prefix.
	Everyone string
}

// Translation is Argo CD's policy as Kubernetes RBAC.
type Translation struct {
	// Objects are Roles and RoleBindings.
	Objects []runtime.Object
	// Notes say what is not carried over, or changes on the way.
	Notes []string
}

// TranslateRBAC uses an installation's Namespace, ConfigMaps, Projects and Apps. Where RBAC cannot say the same, it grants less.
func TranslateRBAC(in *Installation, signIn SignIn) (*Translation, error) {
	data := in.ConfigMaps["argocd-rbac-cm"]
	parsed, err := readPolicy(data, in.Projects)
	if err != nil {
		return nil, err
	}
	t := &translator{Installation: in}
	if role := strings.TrimSpace(data["policy.default"]); role != "" {
		t.translate("everyone", []rbacv1.Subject{subject(rbacv1.GroupKind, signIn.Everyone)}, parsed.rightsOf(role))
	}
	for _, name := range parsed.subjects() {
		if _, isAccount := in.ConfigMaps["argocd-cm"]["accounts."+name]; isAccount || name == "admin" {
			t.note("%s is a local account: make a ServiceAccount for it, as in docs/ci.md", name)
			continue
		}
		subjects := []rbacv1.Subject{subject(rbacv1.GroupKind, signIn.Prefix+name)}
		if strings.Contains(name, "@") && strings.Contains(data["scopes"], "email") {
			subjects = append(subjects, subject(rbacv1.UserKind, signIn.Prefix+name))
		}
		t.translate(name, subjects, parsed.rightsOf(name))
	}
	t.noteGeneralLosses(data["scopes"])
	return &t.Translation, nil
}

func subject(kind, name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

type translator struct {
	*Installation
	Translation
}

func (t *translator) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.Notes, text) {
		t.Notes = append(t.Notes, text)
	}
}

func (t *translator) noteGeneralLosses(scopes string) {
	for _, claim := range strings.FieldsFunc(scopes, func(r rune) bool { return strings.ContainsRune("[],'\" \r\n", r) }) {
		if claim != "groups" && claim != "email" {
			t.note("scopes has %s: add it to the server's --groups-claims", claim)
		}
	}
	for _, project := range t.Projects {
		if slices.ContainsFunc(project.Spec.Roles, func(role v1alpha1.ProjectRole) bool { return len(role.JWTTokens) > 0 }) {
			t.note("the tokens of AppProject %s stop working: make ServiceAccounts, as in docs/ci.md", project.Name)
		}
	}
	if len(t.Objects) > 0 {
		t.note("a subject is taken for a group, and also for a user if it is an address and scopes has email: bind any other user by hand")
	}
}

// grantee is one user or group of the policy.
type grantee struct {
	name     string
	subjects []rbacv1.Subject
	rights
}

func (t *translator) translate(name string, subjects []rbacv1.Subject, r rights) {
	g := grantee{name, subjects, r}
	byNamespace := map[string][]*v1alpha1.Application{t.Namespace: nil}
	for _, app := range t.Apps {
		byNamespace[app.Namespace] = append(byNamespace[app.Namespace], app)
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		rules := slices.Concat(t.appRules(g, namespace, byNamespace[namespace]), t.parentRules(g, namespace))
		if len(rules) == 0 {
			continue
		}
		meta := metav1.ObjectMeta{Namespace: namespace, Name: g.objectName()}
		t.Objects = append(t.Objects, &rbacv1.Role{TypeMeta: typeOf("Role"), ObjectMeta: meta, Rules: rules})
		t.bind(g, meta, "Role", meta.Name)
	}
	t.bindInDestinations(g, "logs", "logs", "get")
	t.bindInDestinations(g, "actions", "applications", "action/"+anyName)
	t.noteLosses(g)
}

// objectName has a digest, since two subjects may differ only in what a name cannot hold.
func (g grantee) objectName() string {
	readable := slug.Make(g.name)
	sum := sha256.Sum256([]byte(g.subjects[0].Name))
	return fmt.Sprintf("flotilla-%s-%x", readable[:min(len(readable), 40)], sum[:4])
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

func (t *translator) bind(g grantee, meta metav1.ObjectMeta, kind, role string) {
	reference := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: role}
	t.Objects = append(t.Objects, &rbacv1.RoleBinding{TypeMeta: typeOf("RoleBinding"), ObjectMeta: meta, RoleRef: reference, Subjects: g.subjects})
}

// policyName is how the policy names an app or a set.
func (t *translator) policyName(project, namespace, name string) string {
	if namespace == t.Namespace {
		return project + "/" + name
	}
	return project + "/" + namespace + "/" + name
}

func (t *translator) policyNameOf(app *v1alpha1.Application) string {
	return t.policyName(app.Spec.ProjectName(), app.Namespace, app.Name)
}

func (t *translator) appRules(g grantee, namespace string, apps []*v1alpha1.Application) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, right := range []struct {
		action      string
		all, byName []string
	}{
		{"get", []string{"get", "list", "watch"}, []string{"get"}},
		{"sync", []string{"patch"}, []string{"patch"}},
	} {
		rule := rbacv1.PolicyRule{APIGroups: []string{v1alpha1.Group}, Resources: []string{"applications"}, Verbs: right.all}
		if !g.allowsAll("applications", right.action, t.policyName(anyName, namespace, anyName)) {
			rule.Verbs = right.byName
			for _, app := range apps {
				if g.allows("applications", right.action, t.policyNameOf(app)) {
					rule.ResourceNames = append(rule.ResourceNames, app.Name)
				}
			}
			if len(rule.ResourceNames) == 0 {
				continue
			}
			slices.Sort(rule.ResourceNames)
			t.note("%s gets today's apps by name, since RBAC knows no projects or patterns: run this again for new ones, or give the team a namespace", g.name)
		}
		if right.action == "sync" {
			t.note("sync becomes patch, which also allows pause, rollback, promote and an app's approvals, and with a kubeconfig any edit of the app")
		}
		rules = append(rules, rule)
	}
	return rules
}

// parentRules are for sets, sources and projects, and only where the policy covers all of them.
func (t *translator) parentRules(g grantee, namespace string) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	add := func(resources []string, verbs ...string) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{v1alpha1.Group, flotilla.GroupVersion.Group}, Resources: resources, Verbs: verbs})
	}
	parents := []string{"applicationsets", "appssources"}
	anySet := t.policyName(anyName, namespace, anyName)
	if g.allowsAll("applicationsets", "get", anySet) {
		add(parents, "get", "list", "watch")
	}
	if g.allowsAll("applicationsets", "update", anySet) {
		add(parents, "patch")
	}
	if namespace == t.Namespace && g.allowsAll("projects", "update", anyName) {
		add([]string{"appprojects"}, "get", "list", "patch")
	}
	return rules
}

// bindInDestinations binds one of the shipped roles in each local namespace all of whose apps the right covers.
func (t *translator) bindInDestinations(g grantee, role, resource, action string) {
	allowed, denied := sets.New[string](), sets.New[string]()
	// A denied action may be any one of those that the role holds.
	deniesAnAction := role == "actions" && slices.ContainsFunc(g.permissions, func(rule permission) bool { return rule.denies && isAboutActions(rule) })
	for _, app := range t.Apps {
		destination := app.Spec.Destination
		isAllowed := g.allows(resource, action, t.policyNameOf(app)) && !deniesAnAction
		isLocal := destination.Server == v1alpha1.InClusterServer || destination.Name == v1alpha1.InClusterName
		switch {
		case isAllowed && (!isLocal || destination.Namespace == ""):
			t.note("%s: for %s in another cluster, or of an app with no namespace, bind a role where the pods run: docs/sign-in.md", g.name, role)
		case isAllowed:
			allowed.Insert(destination.Namespace)
		case isLocal:
			denied.Insert(destination.Namespace)
		}
	}
	for _, namespace := range sets.List(allowed) {
		if denied.Has(namespace) {
			t.note("%s gets no %s in namespace %s, because that would cover other apps there too", g.name, role, namespace)
			continue
		}
		t.bind(g, metav1.ObjectMeta{Namespace: namespace, Name: g.objectName() + "-" + role}, "ClusterRole", "flotilla-"+t.Namespace+"-"+role)
	}
}

func isAboutActions(rule permission) bool { return strings.HasPrefix(rule.action, "action/") }

func (t *translator) noteLosses(g grantee) {
	for _, rule := range g.permissions {
		isWildcard := func(pattern string) bool { return strings.Trim(pattern, ".*/") == "" }
		line := fmt.Sprintf("%s, %s, %s", rule.resource, rule.action, rule.object)
		switch {
		case rule.denies:
			t.note("%s: the denial of '%s' narrows only what is bound here. RBAC cannot take away what another group gives", g.name, line)
		case rule.resource == "logs", rule.resource == "applications" && slices.Contains([]string{"get", "sync", "action/*"}, rule.action):
		case rule.isBuiltIn && rule.action == "get":
		case isWildcard(rule.action) && (rule.resource == "applications" || isWildcard(rule.resource)):
			t.note("%s: of '%s', creating and deleting, exec and settings are not carried over. Those are done with kubectl, or in git", g.name, line)
		case slices.Contains([]string{"applicationsets", "projects"}, rule.resource) && isWildcard(rule.object) && slices.Contains([]string{"get", "update"}, rule.action):
		default:
			t.note("%s: '%s' is not carried over", g.name, line)
		}
	}
}

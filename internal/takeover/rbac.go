package takeover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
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
	Objects []RBACObject
	// Notes say what is not carried over, or changes on the way.
	Notes []string
	// StaleSelector is a label selector for what earlier translations made and this one lacks, once Objects are applied.
	StaleSelector string
}

// TranslateRBAC uses an installation's Namespace, ConfigMaps, Projects and Apps. Where RBAC cannot say the same, it grants less.
func TranslateRBAC(in *Installation, signIn SignIn) (*Translation, error) {
	policy, err := readPolicy(in.ConfigMaps["argocd-rbac-cm"], in.Projects)
	if err != nil {
		return nil, err
	}
	t := newTranslator(in, policy, signIn)
	for _, g := range t.grantees() {
		t.bindAppRoles(g)
		t.bindWorkloadRole(g, logsRole)
		t.bindWorkloadRole(g, actionsRole)
		t.noteLosses(g)
	}
	t.noteGeneralLosses()
	staleSelector := labelObjects(t.objects, in.Namespace)
	return &Translation{Objects: t.objects, Notes: t.notes, StaleSelector: staleSelector}, nil
}

type translator struct {
	in       *Installation
	policy   *rbacPolicy
	signIn   SignIn
	everyone rights
	apps     []policyApp
	// appsByNamespace has the control plane's namespace even if that holds no app.
	appsByNamespace map[string][]policyApp

	objects []RBACObject
	notes   []string
	noted   sets.Set[string]
}

// policyApp is an app, with what the translation asks of it for every subject.
type policyApp struct {
	*v1alpha1.Application
	policyName string
	placement
}

func newTranslator(in *Installation, policy *rbacPolicy, signIn SignIn) *translator {
	t := &translator{
		in:              in,
		policy:          policy,
		signIn:          signIn,
		everyone:        policy.defaultRights(),
		appsByNamespace: map[string][]policyApp{in.Namespace: nil},
		noted:           sets.New[string](),
	}
	projects := resolveProjects(in)
	byName := func(a, b *v1alpha1.Application) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, stored := range slices.SortedFunc(slices.Values(in.Apps), byName) {
		project := stored.Spec.ProjectName()
		app := policyApp{
			Application: stored,
			policyName:  t.policyName(project, stored.Namespace, stored.Name),
			placement:   placementOf(stored, projects[project]),
		}
		t.apps = append(t.apps, app)
		t.appsByNamespace[app.Namespace] = append(t.appsByNamespace[app.Namespace], app)
	}
	return t
}

// policyName is how the policy names an app or a set.
func (t *translator) policyName(project, namespace, name string) string {
	if namespace == t.in.Namespace {
		return project + "/" + name
	}
	return project + "/" + namespace + "/" + name
}

// anyIn stands for every app or set of a namespace.
func (t *translator) anyIn(namespace string) string { return t.policyName(anyName, namespace, anyName) }

func (t *translator) appNamespaces() []string { return slices.Sorted(maps.Keys(t.appsByNamespace)) }

func (t *translator) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !t.noted.Has(text) {
		t.noted.Insert(text)
		t.notes = append(t.notes, text)
	}
}

// grantee is one user or group of the policy, or everyone.
type grantee struct {
	name     string
	subjects []rbacv1.Subject
	rights
}

// grantees lists whom Argo CD would have honoured, and notes the names that it leaves out.
func (t *translator) grantees() []grantee {
	var all []grantee
	if t.policy.defaultRole != "" {
		subjects := []rbacv1.Subject{subject(rbacv1.GroupKind, t.signIn.Everyone)}
		all = append(all, grantee{name: "everyone", subjects: subjects, rights: t.everyone})
	}

	assigned := t.policy.assignedRoles()
	for _, name := range t.policy.subjects() {
		_, isAccount := t.in.ConfigMaps["argocd-cm"]["accounts."+name]
		prefixed := t.signIn.Prefix + name
		subjects := t.subjectsFor(name)
		switch {
		case isRoleName(name) && (assigned.Has(name) || name == adminRole):
			// A role's rules go to those who have it.
		case isRoleName(name):
			t.note("%s is taken for a role, and nobody has it: nothing is bound for it", name)
		case isAccount || name == "admin":
			t.note("%s is a local account: make a ServiceAccount for it, as in docs/ci.md", name)
		case !t.policy.startsGLine(name):
			t.note("nothing is bound to %s: no g line starts with it, so Argo CD ignored a group or an address of that name", name)
		case len(subjects) == 0:
			t.note("nothing is bound to %s: with scopes %v, Argo CD ignored a group of that name", name, t.policy.scopes)
		case prefixed == t.signIn.Everyone || strings.HasPrefix(prefixed, "system:"):
			t.note("nothing is bound to %s: the name %s is reserved, and stands for others too", name, prefixed)
		default:
			all = append(all, grantee{name: name, subjects: subjects, rights: t.policy.claimRights(name)})
		}
	}
	return all
}

// subjectsFor may give both a group and a user, because some providers name groups by addresses.
func (t *translator) subjectsFor(name string) []rbacv1.Subject {
	var subjects []rbacv1.Subject
	if len(t.groupsClaims()) > 0 {
		subjects = append(subjects, subject(rbacv1.GroupKind, t.signIn.Prefix+name))
	}
	if strings.Contains(name, "@") && slices.Contains(t.policy.scopes, "email") {
		subjects = append(subjects, subject(rbacv1.UserKind, t.signIn.Prefix+name))
	}
	return subjects
}

// groupsClaims are the scopes whose values the server must take for groups.
func (t *translator) groupsClaims() []string {
	return slices.DeleteFunc(slices.Clone(t.policy.scopes), func(claim string) bool { return claim == "email" })
}

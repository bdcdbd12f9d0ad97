package takeover

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// testApp takes PROJECT/NAMESPACE/NAME, the destination's namespace, and the objects of its status as GROUP/KIND/NAMESPACE.
func testApp(id, destination string, objects ...string) *v1alpha1.Application {
	app := &v1alpha1.Application{}
	parts := strings.Split(id, "/")
	app.Spec.Project, app.Namespace, app.Name = parts[0], parts[1], parts[2]
	app.Spec.Destination = v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer, Namespace: destination}
	for _, object := range objects {
		parts := strings.Split(object, "/")
		app.Status.Resources = append(app.Status.Resources, v1alpha1.ResourceStatus{Group: parts[0], Kind: parts[1], Namespace: parts[2], Name: "a"})
	}
	return app
}

func deployedTo(server, name string, app *v1alpha1.Application) *v1alpha1.Application {
	app.Spec.Destination.Server = server
	app.Spec.Destination.Name = name
	return app
}

// rbacCase is a policy, and all that its translation grants.
type rbacCase struct {
	policy string
	// keys are the other keys of argocd-rbac-cm.
	keys map[string]string
	// config is argocd-cm.
	config map[string]string
	// blogRole holds the policies of the role dev of the project blog, which the group writers has.
	blogRole []string
	// apps take the place of the usual four.
	apps  []*v1alpha1.Application
	want  []string
	notes []string
}

func (c rbacCase) installation() *Installation {
	data := map[string]string{"policy.csv": c.policy}
	for key, value := range c.keys {
		data[key] = value
	}
	in := &Installation{Namespace: "argocd", ConfigMaps: map[string]map[string]string{"argocd-rbac-cm": data, "argocd-cm": c.config}, Apps: c.apps}
	if c.apps == nil {
		in.Apps = []*v1alpha1.Application{
			testApp("shop/argocd/cart", "shop", "apps/Deployment/shop"),
			testApp("shop/argocd/till", "mixed", "apps/Deployment/mixed"),
			testApp("blog/argocd/news", "mixed", "apps/Deployment/mixed"),
			testApp("shop/team/own", "own", "apps/Deployment/own"),
		}
	}
	for _, name := range []string{"shop", "blog"} {
		project := &v1alpha1.AppProject{}
		project.Name = name
		project.Spec.Destinations = []v1alpha1.ApplicationDestination{{Server: "*", Namespace: "!vault"}}
		if name == "blog" && c.blogRole != nil {
			project.Spec.Roles = []v1alpha1.ProjectRole{{Name: "dev", Groups: []string{"writers"}, Policies: c.blogRole}}
		}
		in.Projects = append(in.Projects, project)
	}
	return in
}

var testSignIn = SignIn{Prefix: "sso:", Everyone: "sso:all"}

// grants gives a line for each subject of a binding and each rule of its Role. A rule for every object has no list of names.
func grants(result *Translation) []string {
	var all []string
	var roleRules []string
	for _, object := range result.Objects {
		switch object := object.(type) {
		case *rbacv1.Role:
			roleRules = nil
			for _, rule := range object.Rules {
				words := slices.Concat(rule.Verbs[:1], rule.Resources[:1], rule.ResourceNames)
				roleRules = append(roleRules, strings.Join(words, " "))
			}
		case *rbacv1.RoleBinding:
			granted := roleRules
			if object.RoleRef.Kind == "ClusterRole" {
				granted = []string{strings.TrimPrefix(object.RoleRef.Name, "flotilla-argocd-")}
			}
			for _, subject := range object.Subjects {
				for _, what := range granted {
					all = append(all, fmt.Sprintf("%s %s in %s: %s", subject.Kind, subject.Name, object.Namespace, what))
				}
			}
		}
	}
	return all
}

func checkTranslations(t *testing.T, cases map[string]rbacCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			result, err := TranslateRBAC(c.installation(), testSignIn)
			require.NoError(t, err)
			assert.Equal(t, c.want, grants(result))
			for _, note := range c.notes {
				assert.Contains(t, strings.Join(result.Notes, "\n"), note)
			}
		})
	}
}

// devMay gives the group dev a role with these rules.
func devMay(rules ...string) string {
	return "g, dev, role:dev\np, role:dev, " + strings.Join(rules, "\np, role:dev, ")
}

func devGets(grants ...string) []string { return groupGets("dev", grants...) }

func groupGets(group string, grants ...string) []string {
	var all []string
	for _, grant := range grants {
		all = append(all, "Group sso:"+group+" in "+grant)
	}
	return all
}

var (
	regexKeys    = map[string]string{"policy.matchMode": "regex"}
	syncsAllApps = []string{"argocd: patch applications", "team: patch applications"}
)

func TestRBACForApps(t *testing.T) {
	checkTranslations(t, map[string]rbacCase{
		"a project's apps go by name": {
			policy: "# shop\r\np, role:shop, applications, get, shop/*, allow \r\ng, \"a, b\", role:shop\r\n",
			want:   groupGets("a, b", "argocd: get applications cart till", "team: get applications own"),
			notes:  []string{"by name"},
		},
		"a denial in another key narrows a wildcard": {
			policy: devMay("applications, sync, */*, allow"),
			keys:   map[string]string{"policy.x.csv": "p, dev, applications, sync, shop/*, deny"},
			want:   devGets("argocd: patch applications news"),
			notes:  []string{"cannot take away"},
		},
		"the default role is for those who sign in": {
			keys:   map[string]string{"policy.default": "role:look", "policy.matchMode": "regex"},
			policy: "p, role:look, applications$, get, ^.*/team/.*$, allow",
			want:   groupGets("all", "team: get applications"),
		},
		"sync needs rollback where that is an action of its own": {
			policy: devMay("applications, sync, */*, allow", "applications, rollback, blog/*, allow"),
			config: map[string]string{"server.rbac.rollback.enforce.enable": "true"},
			want:   devGets("argocd: patch applications news"),
			notes:  []string{"only together with rollback"},
		},
		"admin": {
			policy: "g, dev, role:admin",
			apps:   []*v1alpha1.Application{testApp("shop/argocd/cart", "shop", "apps/Deployment/shop")},
			want: devGets("argocd: get applications", "argocd: patch applications", "argocd: get applicationsets", "argocd: patch applicationsets",
				"argocd: get appprojects", "argocd: patch appprojects", "shop: logs", "shop: actions"),
			notes: []string{"exec and settings are not carried over"},
		},
		"readonly": {
			policy: "g, dev, role:readonly",
			apps:   []*v1alpha1.Application{testApp("shop/argocd/cart", "shop", "apps/Deployment/shop")},
			want:   devGets("argocd: get applications", "argocd: get applicationsets", "argocd: get appprojects", "shop: logs"),
		},
		"admin inherits a denial from readonly": {
			policy: "g, dev, role:admin\np, role:readonly, *, *, *, deny",
		},
		"projects can be read":                  {policy: devMay("projects, get, *, allow"), want: devGets("argocd: get appprojects")},
		"updating projects does not list them":  {policy: devMay("projects, update, *, allow"), want: devGets("argocd: patch appprojects")},
		"a blank after a pattern is part of it": {policy: devMay("applications, sync, */* , allow"), notes: []string{"matches no app"}},
	})
}

func TestRBACKeepsProjectRolesInTheirProject(t *testing.T) {
	checkTranslations(t, map[string]rbacCase{
		"a wildcard": {
			blogRole: []string{"p, proj:blog:dev, applications, *, */*, allow"},
			want:     groupGets("writers", "argocd: get applications news", "argocd: patch applications news"),
			notes:    []string{"counts only in that project"},
		},
		"another project's apps": {
			blogRole: []string{"p, proj:blog:dev, applications, sync, shop/*, allow"},
			notes:    []string{"matches no app today"},
		},
		"a g line for admin": {
			blogRole: []string{"g, writers, role:admin"},
			want:     groupGets("writers", "argocd: get applications news", "argocd: patch applications news"),
			notes:    []string{"not carried over for applicationsets", "not carried over for projects"},
		},
		"a rule for a global role": {
			policy:   devMay("applications, get, shop/cart, allow"),
			blogRole: []string{"p, role:dev, applications, sync, *, allow"},
			want:     devGets("argocd: get applications cart", "argocd: patch applications news"),
		},
		"a rule for the default role": {
			keys:     map[string]string{"policy.default": "role:none"},
			blogRole: []string{"p, role:none, applications, sync, *, allow"},
			want:     groupGets("all", "argocd: patch applications news"),
		},
		"a global rule for a group that only the project names": {
			policy:   "p, writers, applications, sync, */*, allow",
			blogRole: []string{},
			want:     groupGets("writers", "argocd: patch applications news"),
		},
		"a denial": {
			policy:   devMay("applications, sync, */*, allow"),
			blogRole: []string{"p, role:dev, applications, sync, */*, deny"},
			want:     devGets("argocd: patch applications cart till", "team: patch applications own"),
		},
		"a project's role that is given globally": {
			policy:   "g, dev, proj:blog:dev",
			blogRole: []string{"p, proj:blog:dev, applications, sync, */*, allow"},
			want:     append(devGets("argocd: patch applications news"), groupGets("writers", "argocd: patch applications news")...),
		},
	})
}

func TestRBACBindsOnlyWhomArgoCDHonoured(t *testing.T) {
	const syncer = "p, role:sync, applications, sync, blog/*, allow\n"
	const granted = "argocd: patch applications news"
	chain := func(length int) string {
		lines := "g, dev, role:1\n"
		for i := 1; i < length; i++ {
			lines += fmt.Sprintf("g, role:%d, role:%d\n", i, i+1)
		}
		return lines + fmt.Sprintf("p, role:%d, applications, sync, blog/*, allow", length)
	}
	checkTranslations(t, map[string]rbacCase{
		"a group with no g line": {policy: "p, dev, applications, sync, */*, allow", notes: []string{"nothing is bound to dev: no g line"}},
		"an address with no g line": {
			policy: "p, a@example.com, applications, sync, */*, allow",
			keys:   map[string]string{"scopes": "[email]"},
			notes:  []string{"no g line"},
		},
		"any g line will do": {policy: "p, dev, applications, sync, */*, allow\ng, dev, role:other", want: devGets(syncsAllApps...)},
		"scopes without groups": {
			policy: syncer + "g, dev, role:sync\ng, a@example.com, role:sync",
			keys:   map[string]string{"scopes": "[email]"},
			want:   []string{"User sso:a@example.com in " + granted},
			notes:  []string{"nothing is bound to dev: with scopes [email]"},
		},
		"empty scopes": {policy: syncer + "g, dev, role:sync", keys: map[string]string{"scopes": "[]"}, notes: []string{"with scopes []"}},
		"an address may be a group too": {
			policy: syncer + "g, a@example.com, role:sync",
			keys:   map[string]string{"scopes": "[groups, email]"},
			want:   []string{"Group sso:a@example.com in " + granted, "User sso:a@example.com in " + granted},
		},
		"a scope that only looks like email": {
			policy: syncer + "g, a@example.com, role:sync",
			keys:   map[string]string{"scopes": "[email_groups]"},
			want:   groupGets("a@example.com", granted),
			notes:  []string{"--groups-claims=email_groups"},
		},
		"a group that has members": {
			policy: syncer + "g, alice, dev\ng, dev, role:sync",
			want:   append(groupGets("alice", granted), devGets(granted)...),
		},
		"a role without the prefix": {policy: "g, dev, sync\np, sync, applications, sync, blog/*, allow", want: devGets(granted)},
		"a cycle of roles":          {policy: syncer + "g, dev, role:a\ng, role:a, role:sync\ng, role:sync, role:a", want: devGets(granted)},
		"ten roles in a row":        {policy: chain(10), want: devGets(granted)},
		"eleven roles in a row":     {policy: chain(11), notes: []string{"dev gets nothing"}},
		"a local account":           {policy: "g, admin, role:admin", notes: []string{"local account"}},
		"the name of everyone":      {policy: "g, all, role:admin", notes: []string{"sso:all is reserved"}},
		"a default role with a line break": {
			keys:  map[string]string{"policy.default": "role:admin\n"},
			notes: []string{"everyone gets nothing"},
		},
	})
}

func TestRBACTakesOnlyPlainWildcardsForAll(t *testing.T) {
	byName := devGets("argocd: patch applications cart till", "team: patch applications own")
	syncs := func(object string) string { return devMay("applications, sync, " + object + ", allow") }
	checkTranslations(t, map[string]rbacCase{
		"a star":                    {policy: syncs("*"), want: devGets(syncsAllApps...)},
		"two stars":                 {policy: syncs("*/*"), want: devGets(syncsAllApps...)},
		"a namespace":               {policy: syncs("*/te*/*"), want: devGets("team: patch applications")},
		"a negated class":           {policy: syncs("[!b]*/*"), want: byName},
		"single characters":         {policy: syncs("?/?")},
		"a malformed glob":          {policy: syncs("[")},
		"a regex wildcard":          {policy: syncs("^.+/.*$"), keys: regexKeys, want: devGets(syncsAllApps...)},
		"a regex negated class":     {policy: syncs("^[^b].*"), keys: regexKeys, want: byName},
		"a regex for non-words":     {policy: syncs(`^\W`), keys: regexKeys},
		"a regex of a fixed length": {policy: syncs("^./.$"), keys: regexKeys},
		"a negated class of sets":   {policy: devMay("applicationsets, get, [!b]*/*, allow"), notes: []string{"not carried over for applicationsets"}},
		"a negated class of projects": {
			policy: devMay("projects, update, [!b]*, allow"),
			notes:  []string{"not carried over for projects"},
		},
		"a malformed regex refuses what reaches it": {
			policy: devMay("applications, sync, .*, allow", "applications, get, .*, allow", "applications, get, */*, allow"),
			keys:   regexKeys,
			want:   devGets(syncsAllApps...),
			notes:  []string{"counts as a denial"},
		},
		"the built-in roles are malformed in regex mode": {
			policy: "g, dev, role:admin",
			keys:   regexKeys,
			notes:  []string{"of role:admin counts as a denial"},
		},
	})
}

func TestRBACNeedsEveryAction(t *testing.T) {
	const allActions = "applications, action/*, shop/cart, allow"
	denying := func(action string) string { return devMay(allActions, "applications, "+action+", */*, deny") }
	checkTranslations(t, map[string]rbacCase{
		"all":                         {policy: devMay(allActions), want: devGets("shop: actions")},
		"all, by their parts":         {policy: devMay("applications, action/*/*/*, shop/cart, allow"), want: devGets("shop: actions")},
		"one":                         {policy: devMay("applications, action/apps/Deployment/restart, */*, allow"), notes: []string{"only some actions"}},
		"all but a class":             {policy: devMay("applications, action/[!b]*, */*, allow"), notes: []string{"only some actions"}},
		"a denied group":              {policy: denying("action/batch/*"), notes: []string{"denial"}},
		"a denial with a star first":  {policy: denying("*/restart")},
		"a denial of an unknown kind": {policy: denying("action/example.com/*"), want: devGets("shop: actions")},
		"a denial by regex": {
			policy: devMay("applications, ^action/, shop/cart, allow", "applications, create-job$, .*, deny"),
			keys:   regexKeys,
		},
		"a denial for another app": {
			policy: devMay(allActions, "applications, action/batch/*, blog/*, deny"),
			want:   devGets("shop: actions"),
		},
	})
}

func TestActionKindsAreThoseOfTheShippedRole(t *testing.T) {
	text, err := os.ReadFile("../../config/server/roles.yaml")
	require.NoError(t, err)
	var shipped []string
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var role rbacv1.ClusterRole
		require.NoError(t, yaml.Unmarshal([]byte(document), &role))
		if role.Name != "flotilla-argocd-actions" {
			continue
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				shipped = append(shipped, rule.APIGroups[0]+"/"+strings.TrimSuffix(resource, "/status"))
			}
		}
	}

	var tested []string
	for _, op := range actionsRole.operations {
		parts := strings.Split(op.action, "/")
		tested = append(tested, parts[1]+"/"+strings.ToLower(parts[2])+"s")
	}
	slices.Sort(shipped)
	slices.Sort(tested)
	assert.Equal(t, slices.Compact(shipped), slices.Compact(tested))
}

func TestRBACBindsWhereWorkloadsRun(t *testing.T) {
	type apps = []*v1alpha1.Application
	actsOnShop := devMay("applications, action/*, shop/*, allow")
	cart := testApp("shop/argocd/cart", "shop", "apps/Deployment/shop")
	system := testApp("shop/argocd/agent", "argocd", "apps/Deployment/argocd", "apps/DaemonSet/kube-system")
	checkTranslations(t, map[string]rbacCase{
		"not in a shared namespace": {
			policy: actsOnShop,
			want:   devGets("own: actions", "shop: actions"),
			notes:  []string{"no actions in namespace mixed", "such as blog/news", "that no app manages"},
		},
		"not for an app of apps": {
			policy: actsOnShop,
			apps:   apps{testApp("shop/argocd/root", "argocd", "argoproj.io/Application/argocd")},
			notes:  []string{"lists no workload"},
		},
		"not in the control plane or kube-system": {
			policy: actsOnShop,
			apps:   apps{system},
			notes:  []string{"no actions in namespace argocd", "no actions in namespace kube-system"},
		},
		"there too with a full wildcard": {
			policy: devMay("applications, action/*, */*, allow"),
			apps:   apps{system},
			want:   devGets("argocd: actions", "kube-system: actions"),
		},
		"a wildcard with a denial is not full": {
			policy: devMay("applications, action/*, */*, allow", "applications, action/*, future/*, deny"),
			apps:   apps{system},
		},
		"a project's wildcard is not full": {
			blogRole: []string{"p, proj:blog:dev, applications, action/*, *, allow"},
			apps:     apps{testApp("blog/argocd/agent", "argocd", "apps/Deployment/argocd")},
		},
		"by the status, not the destination": {
			policy: actsOnShop,
			apps:   apps{testApp("shop/argocd/cart", "empty", "batch/CronJob/jobs", "/ConfigMap/config")},
			want:   devGets("jobs: actions"),
		},
		"not where the project forbids": {policy: actsOnShop, apps: apps{testApp("shop/argocd/cart", "shop", "apps/Deployment/vault")}},
		"not without a project": {
			policy: devMay("applications, action/*, gone/*, allow"),
			apps:   apps{testApp("gone/argocd/cart", "shop", "apps/Deployment/shop")},
		},
		"not beside another app's object": {
			policy: actsOnShop,
			apps:   apps{cart, testApp("blog/argocd/news", "blog", "example.com/Database/shop")},
			notes:  []string{"such as blog/news"},
		},
		"not at the destination of another app that has not synced": {policy: actsOnShop, apps: apps{cart, testApp("blog/argocd/news", "shop")}},
		"not beside an app whose cluster may be this one": {
			policy: actsOnShop,
			apps:   apps{cart, deployedTo("", "main", testApp("blog/argocd/news", "shop"))},
		},
		"beside a namesake in another cluster": {
			policy: actsOnShop,
			apps:   apps{cart, deployedTo("https://far.example.com", "", testApp("blog/argocd/news", "shop"))},
			want:   devGets("shop: actions"),
		},
		"not for an app in another cluster": {
			policy: actsOnShop,
			apps:   apps{deployedTo("", "far", testApp("shop/argocd/cart", "shop", "apps/Deployment/shop"))},
			notes:  []string{"in another cluster"},
		},
		"a bare pod has logs and no actions": {
			policy: devMay("*, *, shop/cart, allow"),
			apps:   apps{testApp("shop/argocd/cart", "shop", "/Pod/shop")},
			want:   devGets("argocd: get applications cart", "argocd: patch applications cart", "shop: logs"),
			notes:  []string{"every pod in its namespace"},
		},
		"logs need get": {policy: devMay("logs, get, shop/*, allow"), notes: []string{"asks for both rights"}},
		"the default role may give that get": {
			policy: devMay("logs, get, shop/cart, allow") + "\np, role:look, applications, get, shop/cart, allow",
			keys:   map[string]string{"policy.default": "role:look"},
			want:   append(groupGets("all", "argocd: get applications cart"), devGets("shop: logs")...),
		},
	})
}

func TestRBACNotesWhatItDrops(t *testing.T) {
	cases := map[string]rbacCase{
		"a role that nobody has": {policy: "g, role:devs, role:admin", notes: []string{"role:devs is taken for a role, and nobody has it"}},
		"a role with no rules":   {policy: "g, dev, role:typo", notes: []string{"dev gets nothing"}},
	}
	for rule, note := range map[string]string{
		"applications, get, future/*":     "matches no app today",
		"applications, sync, */future/*":  "matches no app today",
		"logs, get, future/*":             "matches no app today",
		"applications, action/*, gone/*":  "matches no app today",
		"projects, get, shop":             "is not carried over for projects",
		"applicationsets, get, shop/*":    "is not carried over for applicationsets",
		"applicationsets, get, */empty/*": "is not carried over for applicationsets",
		"applications, delete, */*":       "is not carried over",
		"logs, create, */*":               "is not carried over",
		"exec, create, */*":               "is not carried over",
		"clusters, get, *":                "is not carried over",
	} {
		cases[rule] = rbacCase{policy: devMay(rule + ", allow"), notes: []string{"dev: '" + rule + "' " + note}}
	}
	checkTranslations(t, cases)
}

func TestRBACRefusesWhatItCannotRead(t *testing.T) {
	for want, c := range map[string]rbacCase{
		"policy.csv of argocd-rbac-cm: the line":    {policy: "p, dev, applications, get, */*, denied"},
		"the role dev of AppProject blog: the line": {blogRole: []string{"p, proj:blog:dev"}},
		"scopes of argocd-rbac-cm":                  {keys: map[string]string{"scopes": "groups"}},
	} {
		_, err := TranslateRBAC(c.installation(), testSignIn)
		assert.ErrorContains(t, err, want)
	}
}

func TestStaleSelectorFindsOnlyEarlierTranslations(t *testing.T) {
	translate := func(controlPlane, object string) *Translation {
		in := rbacCase{policy: devMay("applications, get, " + object + ", allow")}.installation()
		in.Namespace = controlPlane
		result, err := TranslateRBAC(in, testSignIn)
		require.NoError(t, err)
		return result
	}
	wide := translate("argocd", "*")
	narrow := translate("argocd", "blog/*")
	empty := translate("argocd", "none/*")
	elsewhere := translate("other", "*")

	for name, c := range map[string]struct {
		applied, found *Translation
		isStale        bool
	}{
		"its own":                {narrow, narrow, false},
		"an earlier one":         {narrow, wide, true},
		"all, if nothing's left": {empty, narrow, true},
		"another installation's": {narrow, elsewhere, false},
	} {
		selector, err := labels.Parse(c.applied.StaleSelector)
		require.NoError(t, err)
		require.NotEmpty(t, c.found.Objects)
		for _, object := range c.found.Objects {
			assert.Equal(t, c.isStale, selector.Matches(labels.Set(object.GetLabels())), name)
		}
	}
	assert.NotEqual(t, wide.Objects[0].GetName(), elsewhere.Objects[0].GetName())
}

package takeover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func translate(data map[string]string, projects ...*v1alpha1.AppProject) (granted []string, notes string, err error) {
	in := &Installation{Namespace: "argocd", ConfigMaps: map[string]map[string]string{"argocd-rbac-cm": data}, Projects: projects}
	for _, fields := range [][4]string{
		{"argocd", "cart", "shop", "shop"}, {"argocd", "till", "shop", "mixed"}, {"argocd", "news", "blog", "mixed"}, {"team", "own", "shop", "own"},
	} {
		app := &v1alpha1.Application{}
		app.Namespace, app.Name, app.Spec.Project = fields[0], fields[1], fields[2]
		app.Spec.Destination = v1alpha1.ApplicationDestination{Server: v1alpha1.InClusterServer, Namespace: fields[3]}
		in.Apps = append(in.Apps, app)
	}
	result, err := TranslateRBAC(in, SignIn{Prefix: "sso:", Everyone: "all"})
	if err != nil {
		return nil, "", err
	}

	var rules []rbacv1.PolicyRule
	for _, object := range result.Objects {
		if role, isRole := object.(*rbacv1.Role); isRole {
			rules = role.Rules
			continue
		}
		binding := object.(*rbacv1.RoleBinding)
		last := binding.Subjects[len(binding.Subjects)-1]
		who := fmt.Sprintf("%s %s in %s:", last.Kind, last.Name, binding.Namespace)
		if binding.RoleRef.Kind == "ClusterRole" {
			granted = append(granted, who+" "+binding.RoleRef.Name)
			continue
		}
		for _, rule := range rules {
			granted = append(granted, fmt.Sprint(who, " ", rule.Verbs[0], " ", rule.Resources[0], " ", rule.ResourceNames))
		}
	}
	return granted, strings.Join(result.Notes, "\n"), nil
}

func TestTranslateRBAC(t *testing.T) {
	for name, c := range map[string]struct {
		data map[string]string
		want []string
		note string
	}{
		"a project's apps go by name": {
			map[string]string{"policy.csv": "# shop\r\np, role:shop, applications, get, shop/*, allow \r\ng, \"a, b\", role:shop\r\n"},
			[]string{"Group sso:a, b in argocd: get applications [cart till]", "Group sso:a, b in team: get applications [own]"},
			"by name",
		},
		"a denial narrows a wildcard": {
			map[string]string{"policy.x.csv": "p, dev, applications, sync, */*, allow\np, dev, applications, sync, shop/*, deny"},
			[]string{"Group sso:dev in argocd: patch applications [news]"},
			"cannot take away",
		},
		"logs stop at a shared namespace": {
			map[string]string{"policy.csv": "p, a@example.com, logs, get, shop/*, allow", "scopes": "[groups, email]"},
			[]string{"User sso:a@example.com in own: flotilla-argocd-logs", "User sso:a@example.com in shop: flotilla-argocd-logs"},
			"no logs in namespace mixed",
		},
		"one action is not all of them": {
			map[string]string{"policy.csv": "p, dev, applications, action/apps/Deployment/restart, */*, allow"}, nil, "is not carried over",
		},
		"a denied action spoils the role": {
			map[string]string{"policy.csv": "p, dev, applications, action/*, */*, allow\np, dev, applications, action/batch/*, */*, deny"}, nil, "denial",
		},
		"the default role is for those who sign in": {
			map[string]string{"policy.default": "role:look", "policy.csv": "p, role:look, applications$, get, ^.*/team/.*$, allow", "policy.matchMode": "regex"},
			[]string{"Group all in team: get applications []"},
			"",
		},
		"a local account gets nothing": {map[string]string{"policy.csv": "g, admin, role:admin"}, nil, "local account"},
	} {
		granted, notes, err := translate(c.data)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, granted, name)
		assert.Contains(t, notes, c.note, name)
	}
}

func TestTranslateBuiltInAndProjectRoles(t *testing.T) {
	project := &v1alpha1.AppProject{}
	project.Name = "blog"
	project.Spec.Roles = []v1alpha1.ProjectRole{
		{Name: "dev", Groups: []string{"writers"}, Policies: []string{"p, proj:blog:dev, applications, sync, blog/*, allow"}},
	}
	granted, _, err := translate(map[string]string{"policy.csv": "g, ops, role:admin\ng, audit, role:readonly"}, project)
	require.NoError(t, err)
	assert.Subset(t, granted, []string{
		"Group sso:writers in argocd: patch applications [news]", "Group sso:ops in argocd: get appprojects []",
		"Group sso:ops in mixed: flotilla-argocd-actions", "Group sso:audit in team: get applications []",
	})
	assert.NotContains(t, granted, "Group sso:audit in argocd: patch applications []")

	_, _, err = translate(map[string]string{"policy.csv": "p, dev, applications, get, */*, denied"})
	assert.ErrorContains(t, err, "policy.csv of argocd-rbac-cm: the line")
}

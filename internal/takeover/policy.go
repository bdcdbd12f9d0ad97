package takeover

import (
	"encoding/csv"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// anyName stands for an app or a project that does not exist yet. Only a wildcard matches it.
const anyName = "\x00"

// permission is a line of Argo CD's policy that starts with p.
type permission struct {
	resource, action, object string
	denies                   bool
	// isBuiltIn is true of a rule of role:readonly or role:admin, which is a glob in either match mode.
	isBuiltIn bool
}

// rbacPolicy is argocd-rbac-cm, and the roles of the projects.
type rbacPolicy struct {
	permissions map[string][]permission
	// roles lists, for a user, a group or a role, the roles that it has.
	roles      map[string][]string
	usesRegexp bool
}

// readPolicy fails on a line that it cannot read, since that may be one which denies.
func readPolicy(data map[string]string, projects []*v1alpha1.AppProject) (*rbacPolicy, error) {
	p := &rbacPolicy{
		permissions: map[string][]permission{
			"role:readonly": {{resource: "*", action: "get", object: "*", isBuiltIn: true}},
			"role:admin":    {{resource: "*", action: "*", object: "*", isBuiltIn: true}},
		},
		roles:      map[string][]string{},
		usesRegexp: strings.TrimSpace(data["policy.matchMode"]) == "regex",
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !strings.HasPrefix(key, "policy.") || !strings.HasSuffix(key, ".csv") {
			continue
		}
		if err := p.addLines(strings.Split(data[key], "\n")); err != nil {
			return nil, fmt.Errorf("%s of argocd-rbac-cm: %w", key, err)
		}
	}
	for _, project := range projects {
		for _, role := range project.Spec.Roles {
			if err := p.addLines(role.Policies); err != nil {
				return nil, fmt.Errorf("the role %s of AppProject %s: %w", role.Name, project.Name, err)
			}
			for _, group := range role.Groups {
				group = strings.Trim(group, `"`)
				p.roles[group] = append(p.roles[group], "proj:"+project.Name+":"+role.Name)
			}
		}
	}
	return p, nil
}

func (p *rbacPolicy) addLines(lines []string) error {
	for _, line := range lines {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		reader := csv.NewReader(strings.NewReader(line))
		reader.TrimLeadingSpace = true
		fields, _ := reader.Read() // A line that is not CSV has too few fields.
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}
		switch {
		case len(fields) == 3 && fields[0] == "g":
			p.roles[fields[1]] = append(p.roles[fields[1]], fields[2])
		case len(fields) == 6 && fields[0] == "p" && (fields[5] == "allow" || fields[5] == "deny"):
			rule := permission{resource: fields[2], action: fields[3], object: fields[4], denies: fields[5] == "deny"}
			p.permissions[fields[1]] = append(p.permissions[fields[1]], rule)
		default:
			return fmt.Errorf("the line %q is neither 'g, SUBJECT, ROLE' nor 'p, SUBJECT, RESOURCE, ACTION, OBJECT, allow or deny'", line)
		}
	}
	return nil
}

// subjects lists the users and groups, which are the names that are no role.
func (p *rbacPolicy) subjects() []string {
	all := sets.KeySet(p.permissions).Union(sets.KeySet(p.roles))
	for _, roles := range p.roles {
		all.Delete(roles...)
	}
	return slices.DeleteFunc(sets.List(all), func(name string) bool { return strings.HasPrefix(name, "role:") || strings.HasPrefix(name, "proj:") })
}

// rights are the permissions of one subject, and of all its roles.
type rights struct {
	permissions []permission
	usesRegexp  bool
}

func (p *rbacPolicy) rightsOf(subject string) rights {
	r := rights{usesRegexp: p.usesRegexp}
	seen := sets.New[string]()
	for pending := []string{subject}; len(pending) > 0; pending = pending[1:] {
		if name := pending[0]; !seen.Has(name) {
			seen.Insert(name)
			r.permissions = append(r.permissions, p.permissions[name]...)
			pending = append(pending, p.roles[name]...)
		}
	}
	return r
}

func (r rights) matches(rule permission, pattern, text string) bool {
	if !r.usesRegexp || rule.isBuiltIn {
		return settings.MatchGlob(pattern, text)
	}
	matched, _ := regexp.MatchString(pattern, text) // Argo CD matches nothing with a malformed one either.
	return matched
}

// about lists the permissions that speak of an action on a kind of resource.
func (r rights) about(resource, action string) []permission {
	return slices.DeleteFunc(slices.Clone(r.permissions), func(rule permission) bool {
		return !r.matches(rule, rule.resource, resource) || !r.matches(rule, rule.action, action)
	})
}

func (r rights) allows(resource, action, object string) bool {
	allowed := false
	for _, rule := range r.about(resource, action) {
		if !r.matches(rule, rule.object, object) {
			continue
		}
		if rule.denies {
			return false
		}
		allowed = true
	}
	return allowed
}

// allowsAll takes an object with anyName in it. It is false if anything is denied, which a future name might match.
func (r rights) allowsAll(resource, action, object string) bool {
	return r.allows(resource, action, object) && !slices.ContainsFunc(r.about(resource, action), func(rule permission) bool { return rule.denies })
}

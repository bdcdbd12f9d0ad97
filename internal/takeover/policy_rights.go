package takeover

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxRoleDepth is how many g lines in a row Argo CD follows.
const maxRoleDepth = 10

// operation is an action on a kind of resource, in the words of Argo CD's policy.
type operation struct{ resource, action string }

func (r *policyRule) isAbout(op operation) bool {
	return r.resource.matches(op.resource) && r.action.matches(op.action)
}

// rights are the rules that Argo CD would apply to one subject.
type rights struct {
	global []*policyRule
	// byProject takes the place of global for requests about a project whose roles add to it.
	byProject map[string][]*policyRule
}

func (p *rbacPolicy) allLines() []policyLines {
	return append([]policyLines{p.global}, slices.Collect(maps.Values(p.projects))...)
}

// subjects lists every name that a line starts with.
func (p *rbacPolicy) subjects() []string {
	names := sets.New[string]()
	for _, lines := range p.allLines() {
		names.Insert(slices.Collect(maps.Keys(lines.rules))...)
		names.Insert(slices.Collect(maps.Keys(lines.roles))...)
	}
	return sets.List(names)
}

// assignedRoles are the names that a g line ends with, and the default role.
func (p *rbacPolicy) assignedRoles() sets.Set[string] {
	names := sets.New(p.defaultRole)
	for _, lines := range p.allLines() {
		for _, roles := range lines.roles {
			names.Insert(roles...)
		}
	}
	return names
}

// startsGLine reports whether Argo CD looks at a claim with this value for any request at all.
func (p *rbacPolicy) startsGLine(name string) bool {
	return slices.ContainsFunc(p.allLines(), func(lines policyLines) bool { return len(lines.roles[name]) > 0 })
}

func isRoleName(name string) bool {
	return strings.HasPrefix(name, "role:") || strings.HasPrefix(name, "proj:")
}

// defaultRights are those of everyone who signs in.
func (p *rbacPolicy) defaultRights() rights {
	if p.defaultRole == "" {
		return rights{}
	}
	return p.rightsOf(p.defaultRole, true)
}

// claimRights are those of a group or an address. Argo CD looks at one only if a g line that counts for the request starts with it.
func (p *rbacPolicy) claimRights(name string) rights {
	return p.rightsOf(name, len(p.global.roles[name]) > 0)
}

func (p *rbacPolicy) rightsOf(name string, countsEverywhere bool) rights {
	r := rights{byProject: map[string][]*policyRule{}}
	if countsEverywhere {
		r.global = rulesOf(name, p.global)
	}
	for project, lines := range p.projects {
		if !countsEverywhere && len(lines.roles[name]) == 0 {
			continue
		}
		rules := rulesOf(name, p.global, lines)
		if !slices.Equal(rules, r.global) {
			r.byProject[project] = rules
		}
	}
	return r
}

// rulesOf collects the rules of a subject and of all its roles.
func rulesOf(subject string, sources ...policyLines) []*policyRule {
	var rules []*policyRule
	seen := sets.New[string]()
	names := []string{subject}
	for depth := 0; depth <= maxRoleDepth; depth++ {
		var roles []string
		for _, name := range names {
			if seen.Has(name) {
				continue
			}
			seen.Insert(name)
			for _, lines := range sources {
				rules = append(rules, lines.rules[name]...)
				roles = append(roles, lines.roles[name]...)
			}
		}
		names = roles
	}
	return rules
}

// inProject gives the rules for a request about a project or one of its apps.
func (r rights) inProject(project string) []*policyRule {
	rules, hasOwn := r.byProject[project]
	if !hasOwn {
		return r.global
	}
	return rules
}

// allRules gives each rule once, whichever project it counts for.
func (r rights) allRules() []*policyRule {
	all := slices.Clone(r.global)
	seen := sets.New(all...)
	for _, project := range slices.Sorted(maps.Keys(r.byProject)) {
		for _, rule := range r.byProject[project] {
			if !seen.Has(rule) {
				seen.Insert(rule)
				all = append(all, rule)
			}
		}
	}
	return all
}

// allows reports whether Argo CD would allow every one of the operations on an app.
func (r rights) allows(app policyApp, ops ...operation) bool {
	for _, op := range ops {
		isAllowed := false
		for _, rule := range r.inProject(app.Spec.ProjectName()) {
			if !rule.isAbout(op) || !rule.object.matches(app.policyName) {
				continue
			}
			if rule.denies {
				return false
			}
			isAllowed = true
		}
		if !isAllowed {
			return false
		}
	}
	return true
}

// allowsAll takes a name with anyName in it. Only a global rule can allow that, and any denial rules it out,
// even a project's, because a future name might match it.
func (r rights) allowsAll(name string, ops ...operation) bool {
	all := r.allRules()
	for _, op := range ops {
		allows := func(rule *policyRule) bool { return rule.isAbout(op) && rule.object.matchesAll(name) }
		denies := func(rule *policyRule) bool { return rule.isAbout(op) && rule.denies }
		if !slices.ContainsFunc(r.global, allows) || slices.ContainsFunc(all, denies) {
			return false
		}
	}
	return true
}

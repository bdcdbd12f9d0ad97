package takeover

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	readonlyRole = "role:readonly"
	adminRole    = "role:admin"
)

// policyRule is a line of Argo CD's policy that starts with p.
type policyRule struct {
	subject                  string
	resource, action, object pattern
	denies                   bool
	// isMalformed is true of a rule that denies only because one of its patterns is no regular expression.
	isMalformed bool
}

func (r *policyRule) String() string {
	return r.resource.text + ", " + r.action.text + ", " + r.object.text
}

// policyLines are those of argocd-rbac-cm, or of one project's roles.
type policyLines struct {
	// rules holds the p lines by their subject.
	rules map[string][]*policyRule
	// roles holds the g lines: for a user, a group or a role, the roles that it has.
	roles map[string][]string
}

// rbacPolicy is all that Argo CD decides a request by.
type rbacPolicy struct {
	global policyLines
	// projects holds the lines of each project that has roles. They count only for requests about that project.
	projects    map[string]policyLines
	defaultRole string
	// scopes are the claims whose values Argo CD looks up in the policy.
	scopes []string
}

// readPolicy fails on a line that it cannot read, since that may be one which denies.
// It trims no more than Argo CD does, where a stray blank makes another name.
func readPolicy(data map[string]string, projects []*v1alpha1.AppProject) (*rbacPolicy, error) {
	mode := matchMode(data["policy.matchMode"])
	scopes, err := readScopes(data["scopes"])
	if err != nil {
		return nil, err
	}
	p := &rbacPolicy{global: builtInLines(mode), projects: map[string]policyLines{}, defaultRole: data["policy.default"], scopes: scopes}

	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !strings.HasPrefix(key, "policy.") || !strings.HasSuffix(key, ".csv") {
			continue
		}
		err := p.global.add(data[key], mode)
		if err != nil {
			return nil, fmt.Errorf("%s of argocd-rbac-cm: %w", key, err)
		}
	}
	for _, project := range projects {
		if len(project.Spec.Roles) == 0 {
			continue
		}
		p.projects[project.Name], err = readProjectRoles(project, mode)
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func readScopes(text string) ([]string, error) {
	var scopes []string
	err := yaml.Unmarshal([]byte(text), &scopes)
	if err != nil {
		return nil, fmt.Errorf("scopes of argocd-rbac-cm is %q: give a list, such as [groups, email]", text)
	}
	if scopes == nil {
		return []string{"groups"}, nil
	}
	return scopes, nil
}

// builtInLines are globs, which Argo CD matches in the policy's mode like any other line.
func builtInLines(mode matchMode) policyLines {
	return policyLines{
		rules: map[string][]*policyRule{
			readonlyRole: {newRule(readonlyRole, "*", "get", "*", mode)},
			adminRole:    {newRule(adminRole, "*", "*", "*", mode)},
		},
		roles: map[string][]string{adminRole: {readonlyRole}},
	}
}

func readProjectRoles(project *v1alpha1.AppProject, mode matchMode) (policyLines, error) {
	lines := policyLines{rules: map[string][]*policyRule{}, roles: map[string][]string{}}
	for _, role := range project.Spec.Roles {
		texts := slices.Clone(role.Policies)
		for _, group := range role.Groups {
			// Argo CD reads a group as a field of a line, so one with a comma is written in quotes.
			texts = append(texts, "g, "+group+", proj:"+project.Name+":"+role.Name)
		}
		err := lines.add(strings.Join(texts, "\n"), mode)
		if err != nil {
			return policyLines{}, fmt.Errorf("the role %s of AppProject %s: %w", role.Name, project.Name, err)
		}
	}
	return lines, nil
}

func (l policyLines) add(text string, mode matchMode) error {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		reader := csv.NewReader(strings.NewReader(line))
		reader.TrimLeadingSpace = true
		fields, _ := reader.Read() // A line that is not CSV has too few fields.
		switch {
		case len(fields) == 3 && fields[0] == "g":
			l.roles[fields[1]] = append(l.roles[fields[1]], fields[2])
		case len(fields) == 6 && fields[0] == "p" && (fields[5] == "allow" || fields[5] == "deny"):
			rule := newRule(fields[1], fields[2], fields[3], fields[4], mode)
			rule.denies = rule.denies || fields[5] == "deny"
			l.rules[rule.subject] = append(l.rules[rule.subject], rule)
		default:
			return fmt.Errorf("the line %q is neither 'g, SUBJECT, ROLE' nor 'p, SUBJECT, RESOURCE, ACTION, OBJECT, allow or deny'", line)
		}
	}
	return nil
}

// newRule makes a denial of a rule with a malformed regular expression.
// Argo CD matches the fields in order, and refuses every request that gets as far as the malformed one.
func newRule(subject, resource, action, object string, mode matchMode) *policyRule {
	rule := &policyRule{subject: subject}
	compile := func(text string) pattern {
		compiled, err := mode.compile(text)
		if err != nil {
			rule.isMalformed = true
		}
		if rule.isMalformed {
			return pattern{text: text, matches: func(string) bool { return true }}
		}
		return compiled
	}
	rule.resource = compile(resource)
	rule.action = compile(action)
	rule.object = compile(object)
	rule.denies = rule.isMalformed
	return rule
}

package takeover

import (
	"regexp"
	"strings"

	"github.com/gobwas/glob"
)

// anyName stands for an app, a project or a namespace that does not exist yet. In a plain pattern, only a wildcard matches it.
const anyName = "\x00"

// matchMode is the key policy.matchMode of argocd-rbac-cm. Argo CD takes any value but regexMode for globs.
type matchMode string

const regexMode matchMode = "regex"

// pattern is the resource, the action or the object of a rule.
type pattern struct {
	text    string
	matches func(string) bool
	// isPlain is true if it has only literal text and wildcards. Any other, such as [!p]*, may match anyName and yet miss a real name.
	isPlain bool
}

var plainRegexp = regexp.MustCompile(`^\^?(\.[*+]|[\w/-])*\$?$`)

// compile fails only for a regular expression, because a malformed glob just matches nothing in Argo CD.
func (mode matchMode) compile(text string) (pattern, error) {
	if mode != regexMode {
		return compileGlob(text), nil
	}
	expression, err := regexp.Compile(text)
	if err != nil {
		return pattern{}, err
	}
	return pattern{text: text, matches: expression.MatchString, isPlain: plainRegexp.MatchString(text)}, nil
}

func compileGlob(text string) pattern {
	compiled, err := glob.Compile(text)
	if err != nil {
		return pattern{text: text, matches: func(string) bool { return false }}
	}
	return pattern{text: text, matches: compiled.Match, isPlain: !strings.ContainsAny(text, `?[{\`+anyName)}
}

// matchesAll takes a name with anyName in it, and reports whether the pattern matches whatever is put in its place.
func (p pattern) matchesAll(name string) bool { return p.isPlain && p.matches(name) }

package settings

import (
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/gobwas/glob"
)

const regexpTimeLimit = 100 * time.Millisecond

// MatchGlob matches the whole text. A star stops only at the given separators,
// and a malformed pattern matches nothing.
func MatchGlob(pattern, text string, separators ...rune) bool {
	if !strings.ContainsAny(pattern, `*?[{\`) {
		return pattern == text
	}
	// Most projects have this pattern, and every object is checked against it.
	if pattern == "*" && len(separators) == 0 {
		return true
	}
	compiled, err := glob.Compile(pattern, separators...)
	return err == nil && compiled.Match(text)
}

// MatchNamespace matches a glob, or a regular expression between slashes. A malformed pattern matches nothing.
func MatchNamespace(pattern, namespace string) bool {
	expression, err := namespaceRegexp(pattern)
	if expression == nil {
		return err == nil && MatchGlob(pattern, namespace)
	}
	matches, _ := expression.MatchString(namespace) // One that runs out of time does not match.
	return matches
}

// CheckNamespacePattern tells of a pattern that could match nothing.
func CheckNamespacePattern(pattern string) error {
	expression, err := namespaceRegexp(pattern)
	if expression == nil && err == nil {
		_, err = glob.Compile(pattern)
	}
	if err != nil {
		return fmt.Errorf("correct the namespace pattern %q: %w", pattern, err)
	}
	return nil
}

func namespaceRegexp(pattern string) (*regexp2.Regexp, error) {
	if len(pattern) < 2 || !strings.HasPrefix(pattern, "/") || !strings.HasSuffix(pattern, "/") {
		return nil, nil
	}
	expression, err := regexp2.Compile(pattern[1:len(pattern)-1], regexp2.None)
	if err != nil {
		return nil, err
	}
	expression.MatchTimeout = regexpTimeLimit
	return expression, nil
}

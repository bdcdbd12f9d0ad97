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
	if !isRegexp(pattern) {
		return MatchGlob(pattern, namespace)
	}
	expression, err := compileRegexp(pattern)
	if err != nil {
		return false
	}
	matches, _ := expression.MatchString(namespace) // One that runs out of time does not match.
	return matches
}

// CheckNamespacePattern reports a malformed pattern, which would match nothing.
func CheckNamespacePattern(pattern string) error {
	var err error
	if isRegexp(pattern) {
		_, err = compileRegexp(pattern)
	} else {
		_, err = glob.Compile(pattern)
	}
	if err != nil {
		return fmt.Errorf("correct the namespace pattern %q: %w", pattern, err)
	}
	return nil
}

func isRegexp(pattern string) bool {
	return len(pattern) >= 2 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/")
}

// compileRegexp takes a pattern with its slashes.
func compileRegexp(pattern string) (*regexp2.Regexp, error) {
	expression, err := regexp2.Compile(pattern[1:len(pattern)-1], regexp2.None)
	if err != nil {
		return nil, err
	}
	expression.MatchTimeout = regexpTimeLimit
	return expression, nil
}

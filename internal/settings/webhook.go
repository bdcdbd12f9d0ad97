package settings

import (
	"cmp"
	"fmt"
	"strings"
)

// WebhookSecret reads a key of argocd-secret, such as webhook.github.secret.
// It is empty if the key is not set. A reference that leads nowhere is an
// error, so that it cannot turn verification off.
func (s *Settings) WebhookSecret(key string) (string, error) {
	value := s.partOfArgoCD[secretName].word(key)
	reference, isReference := strings.CutPrefix(value, "$")
	name, otherKey, hasKey := strings.Cut(reference, ":")
	if !isReference {
		return value, nil
	}
	if !hasKey {
		// A secret may simply start with a dollar sign.
		return cmp.Or(s.partOfArgoCD[secretName].word(reference), value), nil
	}
	if resolved := s.partOfArgoCD[name].word(otherKey); resolved != "" {
		return resolved, nil
	}
	return "", fmt.Errorf("key %s of Secret %s refers to a Secret or key that does not exist: "+
		"create it, with the label app.kubernetes.io/part-of=argocd", key, secretName)
}

package tenancy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// keyIDLength is that of a long key ID. A shorter one is easy to collide with.
const keyIDLength = 16

// CheckSignature applies sourceIntegrity or signatureKeys to a git snapshot. Other sources pass.
// The mode strict may ask the provider for the history, and then fails with source.ErrPending until that has come.
func (p *Project) CheckSignature(ctx context.Context, from source.Provider, ref source.Ref, snapshot *source.Snapshot) error {
	if !snapshot.IsGit() {
		return nil
	}
	history := func(commit string) (*source.Snapshot, error) { return from.Snapshot(ctx, ref.WholeHistory(commit)) }
	return p.checkLevels(func(level *rules) error { return level.checkSignature(ref.URL, snapshot, history) })
}

func (r *rules) checkSignature(repoURL string, snapshot *source.Snapshot, history fetchHistory) error {
	policy, err := r.signaturePolicy(repoURL)
	if err != nil || policy == nil {
		return err
	}

	fingerprints, err := r.signer(snapshot)
	if err != nil {
		return fmt.Errorf("project %q requires a signature by one of its keys, but %w", r.name, err)
	}
	if !permits(policy.Keys, fingerprints) {
		return fmt.Errorf("its signature is by the key %s, which is not permitted in project %q: sign with a listed key",
			fingerprints[0], r.name)
	}
	if policy.Mode == "strict" {
		return historyCheck{rules: r, keys: policy.Keys}.check(snapshot, history)
	}
	return nil
}

func permits(keys, fingerprints []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return keyMatches(key, fingerprints) })
}

// signer gives the fingerprints of the key that signed a snapshot.
func (r *rules) signer(snapshot *source.Snapshot) ([]string, error) {
	payload, signature, err := snapshot.Signature()
	if err != nil {
		return nil, err
	}
	return r.settings.Keyring.Signer(payload, signature)
}

// keyMatches reports whether a key ID, as a user wrote it, is the end of one of the fingerprints.
func keyMatches(key string, fingerprints []string) bool {
	key = strings.ToUpper(strings.ReplaceAll(key, " ", ""))
	if len(key) < keyIDLength {
		return false
	}
	return slices.ContainsFunc(fingerprints, func(fingerprint string) bool { return strings.HasSuffix(fingerprint, key) })
}

func requiresSignature(policy v1alpha1.GitIntegrityPolicy) bool {
	return policy.GPG != nil && policy.GPG.Mode != "none"
}

// CheckUnsigned refuses manifests that come from no repository, if any repository would need a signature.
func (p *Project) CheckUnsigned() error {
	return p.checkLevels(func(level *rules) error {
		if slices.ContainsFunc(level.signaturePolicies(), requiresSignature) {
			return fmt.Errorf("operation.sync.manifests is not permitted in project %q, which requires signatures: "+
				"sync a signed commit", level.name)
		}
		return nil
	})
}

func (r *rules) signaturePolicies() []v1alpha1.GitIntegrityPolicy {
	if integrity := r.spec.SourceIntegrity; integrity != nil && integrity.Git != nil {
		return integrity.Git.Policies
	}
	if len(r.spec.SignatureKeys) == 0 {
		return nil
	}
	policy := &v1alpha1.GPGPolicy{Mode: "head"}
	for _, key := range r.spec.SignatureKeys {
		policy.Keys = append(policy.Keys, key.KeyID)
	}
	return []v1alpha1.GitIntegrityPolicy{{Repos: []v1alpha1.GitIntegrityRepo{{URL: "*"}}, GPG: policy}}
}

// signaturePolicy gives nil if the repository needs no check, or with an error if none can be made.
func (r *rules) signaturePolicy(repoURL string) (*v1alpha1.GPGPolicy, error) {
	var matching []v1alpha1.GitIntegrityPolicy
	for _, policy := range r.signaturePolicies() {
		if covers(policy.Repos, repoURL) {
			matching = append(matching, policy)
		}
	}

	switch {
	case len(matching) > 1:
		return nil, fmt.Errorf("several sourceIntegrity policies of project %q match the repository: leave one", r.name)
	case len(matching) == 0 || !requiresSignature(matching[0]):
		return nil, nil
	case matching[0].GPG.Mode != "head" && matching[0].GPG.Mode != "strict":
		return nil, fmt.Errorf("the sourceIntegrity mode %q of project %q is unknown: use strict, head or none",
			matching[0].GPG.Mode, r.name)
	}
	return matching[0].GPG, nil
}

// covers also tries the normal form, or another spelling of the URL would escape the check.
func covers(repos []v1alpha1.GitIntegrityRepo, repoURL string) bool {
	plain := func(url string) string {
		return normalizeURL(strings.TrimRight(strings.TrimSpace(url), "/"))
	}

	covered := false
	for _, repo := range repos {
		pattern, negated := strings.CutPrefix(repo.URL, "!")
		matches := settings.MatchGlob(pattern, repoURL) || settings.MatchGlob(plain(pattern), plain(repoURL))
		if matches && negated {
			return false
		}
		covered = covered || matches
	}
	return covered
}

package tenancy

import (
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
func (p *Project) CheckSignature(repoURL string, snapshot *source.Snapshot) error {
	if !snapshot.IsGit() {
		return nil
	}
	return p.all(func(level *rules) error {
		policy, err := level.signaturePolicy(repoURL)
		if policy == nil {
			return err
		}
		payload, signature, err := snapshot.Signature()
		var fingerprints []string
		if err == nil {
			fingerprints, err = p.settings.Keyring.Signer(payload, signature)
		}
		if err != nil {
			return fmt.Errorf("project %q requires a signature by one of its keys, but %w", level.name, err)
		}
		if !slices.ContainsFunc(policy.Keys, func(key string) bool { return names(key, fingerprints) }) {
			return fmt.Errorf("its signature is by the key %s, which is not permitted in project %q: sign with a listed key", fingerprints[0], level.name)
		}
		return nil
	})
}

func names(key string, fingerprints []string) bool {
	key = strings.ToUpper(strings.ReplaceAll(key, " ", ""))
	return len(key) >= keyIDLength && slices.ContainsFunc(fingerprints, func(fingerprint string) bool { return strings.HasSuffix(fingerprint, key) })
}

// CheckUnsigned refuses manifests that come from no repository, if any repository would need a signature.
func (p *Project) CheckUnsigned() error {
	return p.all(func(level *rules) error {
		if slices.ContainsFunc(level.signaturePolicies(), func(policy v1alpha1.GitIntegrityPolicy) bool { return policy.GPG != nil && policy.GPG.Mode != "none" }) {
			return fmt.Errorf("operation.sync.manifests is not permitted in project %q, which requires signatures: sync a signed commit", level.name)
		}
		return nil
	})
}

func (p *rules) signaturePolicies() []v1alpha1.GitIntegrityPolicy {
	if integrity := p.spec.SourceIntegrity; integrity != nil && integrity.Git != nil {
		return integrity.Git.Policies
	}
	if len(p.spec.SignatureKeys) == 0 {
		return nil
	}
	policy := &v1alpha1.GPGPolicy{Mode: "head"}
	for _, key := range p.spec.SignatureKeys {
		policy.Keys = append(policy.Keys, key.KeyID)
	}
	return []v1alpha1.GitIntegrityPolicy{{Repos: []v1alpha1.GitIntegrityRepo{{URL: "*"}}, GPG: policy}}
}

// signaturePolicy gives nil if the repository needs no check, or with an error if none can be made.
func (p *rules) signaturePolicy(repoURL string) (*v1alpha1.GPGPolicy, error) {
	matching := slices.DeleteFunc(slices.Clone(p.signaturePolicies()), func(policy v1alpha1.GitIntegrityPolicy) bool { return !covers(policy.Repos, repoURL) })
	switch {
	case len(matching) > 1:
		return nil, fmt.Errorf("several sourceIntegrity policies of project %q match the repository: leave one", p.name)
	case len(matching) == 0 || matching[0].GPG == nil || matching[0].GPG.Mode == "none":
		return nil, nil
	case matching[0].GPG.Mode != "head":
		return nil, fmt.Errorf("the sourceIntegrity mode %q of project %q is not supported: use head or none", matching[0].GPG.Mode, p.name)
	}
	return matching[0].GPG, nil
}

// covers also tries the normal form, or another spelling of the URL would escape the check.
func covers(repos []v1alpha1.GitIntegrityRepo, repoURL string) (covered bool) {
	plain := func(url string) string {
		return unescape(settings.NormalizeURL(strings.TrimRight(strings.TrimSpace(url), "/")))
	}
	for _, repo := range repos {
		pattern, negated := strings.CutPrefix(repo.URL, "!")
		fits := settings.MatchGlob(pattern, repoURL) || settings.MatchGlob(plain(pattern), plain(repoURL))
		if fits && negated {
			return false
		}
		covered = covered || fits
	}
	return covered
}

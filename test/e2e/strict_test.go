package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// signHead replaces the newest commit with a signed one that has more in its message, and gives its hash.
func (s signer) signHead(trailer string) string {
	commit := s.w.repo.Git("cat-file", "commit", "HEAD") + "\n" + trailer
	header := "gpgsig " + strings.ReplaceAll(s.sign(commit), "\n", "\n ")
	s.store("commit", "HEAD", strings.Replace(commit, "\n\n", "\n"+header+"\n\n", 1))
	return s.w.repo.Git("rev-parse", "HEAD")
}

func TestStrictSignatures(t *testing.T) {
	const seal = "\nArgocd-gpg-seal: reviewed\n"
	w := newWorld(t)
	trusted := w.newSigner()
	known := w.newSigner()
	keys := w.inline(map[string]string{"a": trusted.publicKey(), "b": known.publicKey()})
	w.plane.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-gpg-keys-cm}\ndata: " + keys)
	policy := "{repos: [{url: '*'}], gpg: {mode: strict, keys: ['" + trusted.PrimaryKey.KeyIdString() + "']}}"
	w.plane.apply(project("team", "spec: {sourceIntegrity: {git: {policies: ["+policy+"]}}}"))
	value := func(text string) files { return files{"apps/a/c.yaml": configMap("a", text)} }
	fetches := func() float64 { return w.metric(`flotilla_git_fetches_total{result="success"}`) }

	trusted.push(value("first"))
	trusted.push(value("second"))
	w.plane.apply(folderSet("spec: {template: {" + inTeam + "}}"))
	w.awaitValue("a", "second")

	before := fetches()
	trusted.push(value("third"))
	w.awaitValue("a", "third")
	assert.Equal(t, before+1, fetches(), "a push on a history that has passed costs no fetch of that history")

	unsigned := w.commit(value("unsigned"))
	trusted.push(nil)
	w.app("a", condition(v1alpha1.ConditionComparisonError, unsigned, "not signed", "Argocd-gpg-seal"))

	// Only a permitted key can seal.
	w.commit(folders("smuggled"))
	falseSeal := known.signHead(seal)
	trusted.push(nil)
	w.app("a", condition(v1alpha1.ConditionComparisonError, unsigned, falseSeal, "not permitted"))
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, unsigned)
	assert.Equal(t, []string{"third", absent}, []string{w.value("a"), w.value("smuggled")})

	w.commit(value("sealed"))
	trusted.signHead(seal)
	w.awaitValue("a", "sealed")
	w.awaitValue("smuggled", "1")

	// A branch that began before the seal passes if its own commits do.
	merge := func(name string, signed bool) (tip string) {
		w.repo.Git("switch", "--create", name, unsigned)
		tip = w.commit(files{"apps/a/" + name + ".yaml": configMap(name, "1")})
		if signed {
			trusted.signHead("")
		}
		w.repo.Git("switch", "main")
		w.repo.Git("merge", "--no-edit", name)
		trusted.signHead("")
		return tip
	}
	w.kill()
	w.start()
	merge("good", true)
	w.awaitValue("good", "1")
	w.app("a", condition(v1alpha1.ConditionComparisonError, merge("bad", false), "not signed"))
	assert.Equal(t, absent, w.value("bad"))
}

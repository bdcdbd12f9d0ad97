package e2e_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const inTeam = "spec: {project: team}"

func TestSyncWindows(t *testing.T) {
	w := newWorld(t)
	always := "spec: {syncWindows: [{kind: deny, schedule: '* * * * *', duration: 1h, applications: ['*'], manualSync: %t}]}"
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.plane.apply(project("team", fmt.Sprintf(always, false)), application("a", inTeam))
	assert.Nil(t, w.app("a", condition(v1alpha1.ConditionSyncBlocked, "deny window")).Status.OperationState)

	w.plane.edit("applications/a", "operation: {sync: {}}")
	w.plane.awaitField("applications/a", ".status.operationState.phase", "Failed")
	assert.Contains(t, w.plane.field("applications/a", ".status.operationState.message"), "refused, because it is blocked by sync window")

	w.plane.apply(project("team", fmt.Sprintf(always, true)))
	w.settle("a")
	assert.Equal(t, absent, w.value("a"), "a refused sync does not fire later")
	w.plane.edit("applications/a", "operation: {sync: {}}")
	w.awaitValue("a", "1")

	// This window closes by itself in a few seconds.
	opened := time.Now().UTC().Truncate(time.Minute)
	duration := time.Since(opened) + 3*time.Second
	closing := fmt.Sprintf("spec: {syncWindows: [{kind: deny, schedule: '%d * * * *', duration: %s, namespaces: [$NS]}]}",
		opened.Minute(), duration)
	w.plane.apply(project("team", closing))
	w.push(files{"a/c.yaml": configMap("a", "2")})
	w.awaitValue("a", "2")
}

type signer struct {
	*openpgp.Entity
	w *world
}

func (w *world) newSigner() signer {
	entity := must(openpgp.NewEntity("Signer", "", "signer@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA}))
	return signer{Entity: entity, w: w}
}

func (s signer) publicKey() string {
	var text bytes.Buffer
	writer := must(armor.Encode(&text, openpgp.PublicKeyType, nil))
	require.NoError(s.w, s.Serialize(writer))
	require.NoError(s.w, writer.Close())
	return text.String()
}

func (s signer) sign(payload string) string {
	var signature bytes.Buffer
	require.NoError(s.w, openpgp.ArmoredDetachSign(&signature, s.Entity, strings.NewReader(payload), nil))
	return signature.String()
}

func (s signer) store(kind, ref, object string) {
	file := scope.WriteFile(s.w, s.w.TempDir(), "object", object)
	hash := s.w.repo.Git("hash-object", "-w", "-t", kind, file)
	s.w.repo.Git("update-ref", ref, hash)
	s.w.controller.Pushed(s.w.repo.URL)
}

// push commits as git commit -S does.
func (s signer) push(changes files) {
	s.w.commit(changes)
	s.signHead("")
}

func TestSignatures(t *testing.T) {
	w := newWorld(t)
	trusted := w.newSigner()
	known := w.newSigner()
	keys := w.inline(map[string]string{"a": trusted.publicKey(), "b": known.publicKey()})
	w.plane.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-gpg-keys-cm}\ndata: " + keys)
	w.plane.apply(project("team", "spec: {signatureKeys: [{keyID: '"+trusted.PrimaryKey.KeyIdString()+"'}]}"))
	value := func(text string) files { return files{"apps/a/c.yaml": configMap("a", text)} }
	trusted.push(value("signed"))
	w.plane.apply(folderSet("spec: {template: {" + inTeam + "}}"))
	w.awaitValue("a", "signed")

	w.push(value("unsigned"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, "not signed"))
	w.push(folders("smuggled"))
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "not signed")
	assert.Contains(t, w.sync("a", "{manifests: ["+w.inline(configMap("a", "given"))+"]}").Message, "requires signatures")

	known.push(value("by another key"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, known.PrimaryKey.KeyIdString(), "not permitted"))

	w.newSigner().push(value("by a stranger"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, "argocd-gpg-keys-cm"))
	assert.Equal(t, "signed", w.value("a"))

	trusted.push(nil)
	w.awaitValue("a", "by a stranger")
	w.awaitValue("smuggled", "1")

	revision := w.commit(files{"tagged/c.yaml": configMap("tagged", "1")})
	tag := "object " + revision + "\ntype commit\ntag v1\ntagger Signer <signer@example.com> 1 +0000\n\nRelease\n"
	trusted.store("tag", "refs/tags/v1", tag+trusted.sign(tag)+"\n")
	w.plane.apply(application("tagged", inTeam, "spec: {source: {targetRevision: v1}}"))
	w.app("tagged", synced)
}

func TestImpersonation(t *testing.T) {
	w := newIdleWorld(t)
	w.configure(map[string]string{"application.sync.impersonation.enabled": "true"})
	w.start()
	account := func(name string) string {
		return "spec: {destinationServiceAccounts: [{server: '*', namespace: '*', defaultServiceAccount: '" + name + "'}]}"
	}
	grant := func(verbs string) {
		w.apply(with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer},
  rules: [{apiGroups: [''], resources: [configmaps], verbs: [` + verbs + "]}]}"))
	}
	w.apply(with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer}]}`))
	grant("get, create, patch")
	w.commit(files{"a/all.yaml": join(configMap("a", "1"), deployment("web"))})

	w.plane.apply(project("team"), application("a", inTeam, noRetry, cascading))
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "no service account"))

	w.plane.apply(project("team", account(" ")))
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "not a service account"))
	assert.Equal(t, v1alpha1.OperationError, w.sync("a", "{}").Phase)
	assert.Equal(t, absent, w.value("a"))

	w.plane.apply(project("team", account("deployer")))
	w.app("a", operation(v1alpha1.OperationFailed, w.expand("system:serviceaccount:$NS:deployer"), "deployments"))
	assert.Equal(t, "1", w.value("a"))

	w.plane.apply(project("sub", account("kube-system:namespace-controller"), childOf("team")), application("b", "spec: {project: sub}"))
	w.app("b", condition(v1alpha1.ConditionInvalidSpecError, "namespace-controller", "not permitted"))

	w.plane.delete("applications/a")
	w.app("a", condition(v1alpha1.ConditionDeletionError, "deployer", "cannot delete"))

	grant("delete")
	w.plane.awaitGone("applications/a")
}

func childOf(parent string) string {
	return "metadata: {annotations: {flotilla.dev/parent: " + parent + "}}"
}

const permissive = `spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}],
  clusterResourceWhitelist: [{group: '*', kind: '*'}]}`

func TestAncestorsBindTheirDescendants(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.plane.apply(project("team", permissive, childOf("middle")), project("middle", permissive, childOf("top")), application("a", inTeam))
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, `"top"`, "missing"))

	w.plane.apply(project("top", childOf("team")))
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "cycle"))

	w.plane.apply(project("top", "spec: {namespaceResourceWhitelist: []}"))
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "project top", "namespaceResourceWhitelist"))
	assert.Equal(t, absent, w.value("a"))

	w.plane.apply(project("top"))
	w.awaitValue("a", "1")
}

func TestProjectGainsFromSecretsAndGlobalProjects(t *testing.T) {
	w := newIdleWorld(t)
	w.configure(map[string]string{"globalProjects": "[{projectName: global, labelSelector: {matchLabels: {tier: gold}}}]"})
	w.start()
	w.git.RequireLogin("robot", "password")
	w.secret("own", "repository", map[string]string{"url": "$REPO", "project": "team", "username": "robot", "password": "password"})
	w.secret("local", "cluster", map[string]string{"name": "local", "server": v1alpha1.InClusterServer, "project": "team"})
	w.plane.apply(project("global", "spec: {sourceRepos: null, destinations: null}"),
		project("team", `{metadata: {labels: {tier: gold}},
  spec: {sourceRepos: null, destinations: null, permitOnlyProjectScopedClusters: true}}`))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, inTeam)

	w.plane.apply(application("b", "spec: {source: {path: a}}"))
	w.app("b", condition(v1alpha1.ConditionComparisonError, "authentication failed"))
	commit := w.app("a").Status.Sync.Revision
	state := w.sync("b", fmt.Sprintf("{revision: %q}", commit))
	assert.Contains(t, state.Message, "authentication failed", "the cached commit is no more readable")

	w.plane.edit("appprojects/global", "spec: {namespaceResourceBlacklist: [{group: '', kind: ConfigMap}]}")
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "namespaceResourceBlacklist"))
}

func TestProjectFinalizerWaitsForItsApps(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("team", cascading), project("unused", cascading))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, inTeam, cascading)

	w.plane.delete("appprojects/team")
	w.plane.delete("appprojects/unused")
	w.plane.awaitGone("appprojects/unused")
	require.NoError(t, synced(w.settle("a")))

	w.plane.delete("applications/a")
	w.plane.awaitGone("appprojects/team")
	assert.Equal(t, absent, w.value("a"))
}

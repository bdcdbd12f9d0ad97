package e2e_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

func inProject(name string) string { return "spec: {project: " + name + "}" }

func TestASOPSKeyServesItsProjectAndItsDescendants(t *testing.T) {
	w := newWorld(t)
	age, pgp := harness.NewAgeKey(t), harness.NewPGPKey(t)
	w.plane.apply(project("team"), project("child", "metadata: {annotations: {flotilla.dev/parent: team}}"), project("other"))
	encrypted := age.EncryptData(configMap("a", "first"))
	w.commit(files{"a/c.yaml": encrypted, "b/c.yaml": age.EncryptData(configMap("b", "1")), "c/c.yaml": pgp.EncryptData(configMap("c", "1"))})
	w.plane.apply(application("a", inProject("child")), application("b", inProject("other")), application("c", inProject("team")))
	noKey := condition(v1alpha1.ConditionComparisonError, "c.yaml cannot be decrypted", "no key of project")
	w.app("a", noKey)
	assert.Equal(t, absent, w.value("a"))

	// A descendant's key does not serve its parent.
	w.plane.apply(age.Secret("age", "team"), pgp.Secret("pgp", "child"))
	w.awaitValue("a", "first")
	w.settle("b", "c")
	w.app("b", noKey)
	w.app("c", noKey)
	w.plane.apply(pgp.Secret("pgp", "team"))
	w.awaitValue("c", "1")

	w.push(files{"a/c.yaml": strings.Replace(encrypted, "name: a", "name: renamed", 1)})
	w.app("a", condition(v1alpha1.ConditionComparisonError, "MAC does not match"))
	w.push(files{"a/c.yaml": age.Set(encrypted, `["data"]["value"]`, `"second"`)})
	w.awaitValue("a", "second")
	for _, key := range []string{"secrets/age", "secrets/pgp"} {
		w.plane.delete(key)
		w.app("a", noKey)
		shown := w.flotilla(0, "app", "manifests", "a", "--source", "live")
		assert.Contains(t, shown, "name: a\n")
		assert.NotContains(t, shown, "second")
	}
	assert.Equal(t, []string{"second", absent, absent}, []string{w.value("a"), w.value("b"), w.value("renamed")})
}

func TestDecryptedValuesReachOnlyTheirObjects(t *testing.T) {
	w := newWorld(t, "--log-level", "debug")
	key := harness.NewAgeKey(t)
	w.plane.apply(key.Secret("keys", "default"))
	values := key.Encrypt("s.yaml", "word: zebra-old")
	chart := func(dir, template string) files {
		return files{dir + "/Chart.yaml": chartYAML, dir + "/s.yaml": values, dir + "/templates/t.yaml": template}
	}
	const word = "{{ .Values.word }}"
	const withValues = "spec: {source: {helm: {valueFiles: ['secrets://s.yaml']}}}"
	image := "spec: {template: {spec: {containers: [{name: main, image: 'registry/" + word + "'}]}}}"
	w.commit(chart("good", join(configMap("good", "db://"+word), deployment("web", image))))
	w.commit(chart("refused", configMap("refused", "1", "metadata: {labels: {a: '"+word+"!'}}")))
	w.commit(chart("malformed", "apiVersion: a/b/"+word+"\nkind: ConfigMap\nmetadata: {name: a}"))
	w.commit(chart("fails", "{{ fail .Values.word }}"))
	w.commit(files{
		"ksops/kustomization.yaml": "generators: [g.yaml]", "ksops/s.yaml": key.Encrypt("s.yaml", secretWith("zebra-old")),
		"ksops/g.yaml": "{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: g}, files: [s.yaml]}",
	})
	w.plane.apply(application("good", withValues, manual), application("ksops"))
	for _, name := range []string{"refused", "malformed", "fails"} {
		w.plane.apply(application(name, withValues, noRetry))
		w.app(name, idle, func(app *v1alpha1.Application) error { return says(fmt.Sprint(app.Status.Conditions), []string{"***"}) })
	}
	w.sync("good", "{}")
	assert.Equal(t, "db://zebra-old", w.value("good"))
	w.awaitField("secrets/login", ".data.password", base64.StdEncoding.EncodeToString([]byte("zebra-old")))
	assert.Contains(t, w.flotilla(0, "app", "manifests", "good", "--source", "live"), "value: db://***")

	// The cluster now holds a value that git no longer does.
	w.push(files{"good/s.yaml": key.Set(values, `["word"]`, `"zebra-new"`)})
	w.app("good", outOfSync)
	shown := w.flotilla(0, "app", "diff", "good")
	assert.Contains(t, shown, "+  value: db://***")
	shown += w.flotilla(1, "check") + w.flotilla(0, "app", "manifests", "good")
	shown += w.flotilla(0, "app", "manifests", "good", "--source", "live")

	for _, name := range []string{"good", "refused", "malformed", "fails", "ksops"} {
		shown += string(must(w.plane.get("applications/" + name).MarshalJSON()))
	}
	shown += fmt.Sprint(w.plane.events())
	// The controller's temporary folder holds its log too.
	require.NoError(t, filepath.WalkDir(filepath.Dir(w.controller.LogFile), func(name string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(name)
		shown += string(content)
		return err
	}))
	assert.Contains(t, shown, "Sync ended")
	assert.NotContains(t, shown, "zebra")
	assert.NotContains(t, shown, base64.StdEncoding.EncodeToString([]byte("zebra-old")))
}

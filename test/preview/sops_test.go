package preview_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	password = "zebra-stripes"
	ksops    = "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata:\n  name: secrets\n" +
		"  annotations: {config.kubernetes.io/function: 'exec: {path: ksops}'}\n"
)

func login(fields string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {" + fields + "}\n"
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func chartOf(template string, more files) files {
	more["Chart.yaml"] = chartYAML
	more["templates/c.yaml"] = template
	return more
}

func withValueFile(entry string) string {
	return app("repoURL: %q, path: ., helm: {valueFiles: [%q]}", localURL, entry)
}

func TestSOPSFilesAreDecrypted(t *testing.T) {
	t.Parallel()
	key := harness.NewAgeKey(t)
	partly := key.EncryptData(configMap("a", password))
	whole := key.Encrypt("a.yaml", "# A comment\n"+configMap("a", password))
	env := key.Encrypt("a.env", "value="+password+"\n")
	generator := func(entry string) string {
		return "configMapGenerator: [{name: a, options: {disableNameSuffixHash: true}, " + entry + "}]"
	}
	chart := chartOf(configMap("a", "{{ .Values.password }}"), files{"s.yaml": key.Encrypt("s.yaml", "password: "+password)})
	annotated := func(annotation string) string {
		return key.Encrypt("a.yaml", strings.Replace(configMap("a", password), "name: a", "name: a\n  annotations: {"+annotation+"}", 1))
	}

	for name, test := range map[string]struct {
		repo files
		app  string
	}{
		"a folder":       {repo: files{"a.yaml": partly}},
		"a whole file":   {repo: files{"a.yaml": whole, ".sops.yaml": "creation_rules: []"}},
		"a BOM and CRLF": {repo: files{"a.yaml": "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n")}},
		"a MAC of the encrypted values": {repo: files{"a.yaml": key.EncryptByRules(
			"creation_rules: [{mac_only_encrypted: true, encrypted_regex: ^data$, age: "+key.Recipient+"}]", configMap("a", password))}},
		"JSON": {repo: files{"a.json": key.Encrypt("a.json",
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"value": "`+password+`"}}`)}},
		"a resource":          {repo: files{"kustomization.yaml": "resources: [a.yaml]\ncommonAnnotations: {a: b}", "a.yaml": whole}},
		"a patch":             {repo: files{"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.yaml}]", "a.yaml": configMap("a", "1"), "p.yaml": partly}},
		"an env file":         {repo: files{"kustomization.yaml": generator("envs: [env.enc]"), "env.enc": env}},
		"an env file in CRLF": {repo: files{"kustomization.yaml": generator("envs: [a.env]"), "a.env": strings.ReplaceAll(env, "\n", "\r\n")}},
		"a binary file":       {repo: files{"kustomization.yaml": generator("files: [value=p.txt]"), "p.txt": key.Encrypt("p.txt", password)}},
		"KSOPS":               {repo: files{"kustomization.yaml": "generators: [g.yaml]", "g.yaml": ksops + "files: [./a.yaml]", "a.yaml": whole}},
		"KSOPS inline":        {repo: files{"kustomization.yaml": fmt.Sprintf("generators: [%q]", ksops+"files: [a.yaml]"), "a.yaml": whole}},
		"KSOPS in a folder":   {repo: files{"kustomization.yaml": "generators: [g]", "g/kustomization.yaml": "resources: [g.yaml]", "g/g.yaml": ksops + "files: [a.yaml]", "a.yaml": whole}},
		"KSOPS over a base's": {repo: files{
			"kustomization.yaml": "resources: [base.yaml]\ngenerators: [g.yaml]", "base.yaml": configMap("a", "1"),
			"g.yaml": ksops + "files: [a.yaml]", "a.yaml": annotated("kustomize.config.k8s.io/behavior: replace"),
		}},
		"secrets://":       {repo: chart, app: withValueFile("secrets://s.yaml")},
		"a named key":      {repo: chart, app: withValueFile("secrets+age-import:///keys/key.txt?s.yaml")},
		"a named Secret":   {repo: chart, app: withValueFile("secrets+gpg-import-kubernetes://argocd/keys#key.asc?s.yaml")},
		"a plain entry":    {repo: chart, app: withValueFile("s.yaml")},
		"an optional file": {repo: chart, app: app("repoURL: %q, path: ., helm: {valueFiles: ['secrets://?s.yaml', 'secrets://?no.yaml']}", localURL)},
		"another source's": {repo: chart, app: appWith(fmt.Sprintf(
			"sources: [{repoURL: %[1]q, path: ., helm: {valueFiles: ['secrets://$v/s.yaml']}}, {repoURL: %[1]q, ref: v}]", localURL))},
	} {
		t.Run(name, func(t *testing.T) {
			if test.app == "" {
				test.app = root(localURL)
			}
			renderLocal(t, test.repo, test.app, key.Secret("keys", "default")).gives(values{"a": password})
			refused := renderLocal(t, test.repo, test.app, key.Secret("keys", "other"))
			refused.fails("cannot be decrypted", `no key of project "default"`, key.Recipient, "flotilla.dev/sops-project")
			assert.Empty(t, refused.values())
		})
	}

	t.Run("KSOPS makes Secrets", func(t *testing.T) {
		output := renderLocal(t, files{
			"kustomization.yaml": "generators: [g.yaml]",
			"g.yaml": ksops + "secretFrom: [{metadata: {name: made, annotations: {kustomize.config.k8s.io/needs-hash: 'true'}}, " +
				"type: example.com/own, envs: [a.env], files: [renamed=p.txt, a.ini], binaryFiles: [p.txt]}]",
			"a.env": env, "p.txt": key.Encrypt("p.txt", "text"), "a.ini": key.Encrypt("a.ini", "[db]\nuser = me\n"),
		}, root(localURL), key.Secret("keys", "default"))
		require.Zero(t, output.ExitCode, output.Stderr)
		assert.Regexp(t, `"name": "made-\w{10}"`, output.Stdout)
		for _, want := range []string{`"value": "` + password, `"renamed": "text"`, `"p.txt": "` + encode("text"), "user = me", "example.com/own"} {
			assert.Contains(t, output.Stdout, want)
		}
		assert.NotContains(t, output.Stdout, "kubernetes.io")
		assert.NotContains(t, output.Stdout, "needs-hash")
	})
}

func TestSOPSKeys(t *testing.T) {
	t.Parallel()
	first, second, pgp := harness.NewAgeKey(t), harness.NewAgeKey(t), harness.NewPGPKey(t)
	opened := values{"a": password}
	renderLocal(t, files{"a.yaml": pgp.EncryptData(configMap("a", password))}, root(localURL), pgp.Secret("keys", "default")).gives(opened)

	groups := files{"a.yaml": first.EncryptByRules(
		fmt.Sprintf("creation_rules: [{key_groups: [{age: [%s]}, {age: [%s]}]}]", first.Recipient, second.Recipient), configMap("a", password))}
	renderLocal(t, groups, root(localURL), first.Secret("one", "default"), second.Secret("two", "default")).gives(opened)
	renderLocal(t, groups, root(localURL), first.Secret("one", "default")).fails(second.Recipient)

	repo := files{"a.yaml": first.EncryptData(configMap("a", password))}
	pasted := *first
	pasted.Private = "\ufeff" + strings.ReplaceAll(first.Private, "\n", " \r\n")
	renderLocal(t, repo, root(localURL), pasted.Secret("keys", "default")).gives(opened)

	broken := *first
	broken.Private = strings.TrimSpace(first.Private) + "X"
	renderLocal(t, repo, root(localURL), broken.Secret("broken", "default"), first.Secret("keys", "default")).gives(opened)
	output := renderLocal(t, repo, root(localURL), broken.Secret("broken", "default"))
	output.fails("team.agekey in Secret broken is not what age-keygen writes")
	assert.NotContains(t, output.Stderr, "AGE-SECRET-KEY")
}

func TestSOPSUsesNothingOfTheProcess(t *testing.T) {
	key := harness.NewAgeKey(t)
	var requests atomic.Int64
	vault := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer vault.Close()
	t.Setenv("SOPS_AGE_KEY", key.Private)
	t.Setenv("SOPS_AGE_KEY_FILE", scope.WriteFile(t, t.TempDir(), "key.txt", key.Private))
	t.Setenv("VAULT_TOKEN", "made-up")

	encrypted := key.EncryptData(configMap("a", password))
	withVault := strings.Replace(encrypted, "sops:\n", "sops:\n    hc_vault: [{vault_address: '"+vault.URL+
		"', engine_path: sops, key_name: a, created_at: '2026-01-01T00:00:00Z', enc: 'vault:v1:AAAA'}]\n", 1)
	require.NotEqual(t, encrypted, withVault)
	renderLocal(t, files{"a.yaml": withVault}, root(localURL)).fails("no key of project")
	assert.Zero(t, requests.Load())
}

func TestCiphertextIsNeverRendered(t *testing.T) {
	t.Parallel()
	key := harness.NewAgeKey(t)
	secret := key.EncryptData(login("password: " + password))
	stripped, _, _ := strings.Cut(secret, "sops:")
	encryptedValues := key.Encrypt("s.yaml", "password: "+password)
	for name, test := range map[string]struct {
		repo files
		says string
	}{
		"a changed name":          {files{"a.yaml": strings.Replace(secret, "name: login", "name: other", 1)}, "MAC does not match"},
		"no MAC":                  {files{"a.yaml": regexp.MustCompile(`(?m)^ +mac: .*\n`).ReplaceAllString(secret, "")}, "MAC does not match"},
		"a renamed key":           {files{"a.yaml": strings.Replace(secret, "password:", "token:", 1)}, "stringData.token cannot be decrypted"},
		"a value in the clear":    {files{"a.yaml": strings.Replace(secret, "stringData:\n", "stringData:\n    added: "+password+"\n", 1)}, "stringData.added"},
		"a merge conflict":        {files{"a.yaml": "<<<<<<< HEAD\n" + secret}, "SOPS cannot read it"},
		"no metadata":             {files{"a.yaml": stripped}, "holds SOPS ciphertext"},
		"a chart's own values":    {chartOf(configMap("a", "{{ .Values.password }}"), files{"values.yaml": encryptedValues}), "holds SOPS ciphertext"},
		"binaryData":              {chartOf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nbinaryData: {a: {{ .Files.Get \"s\" | b64enc }}}", files{"s": encryptedValues}), "holds SOPS ciphertext"},
		"a template":              {chartOf(secret, files{}), "holds SOPS ciphertext"},
		"a chart's file, encoded": {chartOf("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {a: {{ .Files.Get \"s\" | b64enc }}}", files{"s": encryptedValues}), "holds SOPS ciphertext"},
		"KSOPS of a plain file":   {files{"kustomization.yaml": "generators: [g.yaml]", "g.yaml": ksops + "files: [a.yaml]", "a.yaml": login("a: b")}, "is not encrypted"},
	} {
		t.Run(name, func(t *testing.T) {
			output := renderLocal(t, test.repo, root(localURL), key.Secret("keys", "default"))
			output.fails(test.says)
			assert.NotContains(t, output.Stdout+output.Stderr, password)
			assert.NotContains(t, output.Stdout, "ENC[")
		})
	}

	t.Run("an error quotes a value", func(t *testing.T) {
		repo := chartOf("{{ fail (print .Values.word (b64enc (print \"me:\" .Values.word))) }}", files{"s.yaml": key.Encrypt("s.yaml", "word: "+password)})
		output := renderLocal(t, repo, withValueFile("s.yaml"), key.Secret("keys", "default"))
		output.fails("***")
		assert.NotContains(t, output.Stderr, password)
		assert.NotContains(t, output.Stderr, encode("me:" + password)[4:16])
	})
	t.Run("unless it is meant for the cluster", func(t *testing.T) {
		asItIs := strings.Replace(root(localURL), "{name: app}", "{name: app, annotations: {flotilla.dev/skip-decryption: 'true'}}", 1)
		assert.Contains(t, renderLocal(t, files{"a.yaml": secret}, asItIs).Stdout, "ENC[")
		forOperator := key.EncryptData("apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec: {a: b}")
		assert.Contains(t, renderLocal(t, files{"a.yaml": forOperator}, root(localURL)).Stdout, "ENC[")
	})
}

func TestDiffOfEncryptedFiles(t *testing.T) {
	t.Parallel()
	key := harness.NewAgeKey(t)
	const fields = "password: zebra-old, user: zebra-same"
	partly := key.EncryptData(login(fields))
	whole := key.Encrypt("s.yaml", strings.Replace(login(fields), "login", "whole", 1))
	chartValues := key.Encrypt("s.yaml", "{"+fields+", port: 54321}")
	repo := gitserver.Start(t).NewRepo("repo")
	repo.Commit(files{
		"app.yaml": appWith(fmt.Sprintf(
			"sources: [{repoURL: %[1]q, path: a}, {repoURL: %[1]q, path: c, helm: {valueFiles: ['secrets://s.yaml']}}]", localURL)),
		"a/partly.yaml": partly, "a/whole.yaml": whole,
		"c/Chart.yaml": chartYAML, "c/s.yaml": chartValues,
		"c/templates/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n" +
			"data: {url: 'db://{{ .Values.password }}', user: {{ .Values.user }}, port: '{{ .Values.port }}'}",
	})
	scope.WriteFile(t, repo.Dir, "a/partly.yaml", key.Set(partly, `["stringData"]["password"]`, `"zebra-new"`))
	scope.WriteFile(t, repo.Dir, "a/whole.yaml", key.Set(whole, `["stringData"]["password"]`, `"zebra-new"`))
	scope.WriteFile(t, repo.Dir, "c/s.yaml", key.Set(chartValues, `["password"]`, `"zebra-new"`))
	keys := scope.WriteFile(t, t.TempDir(), "keys.yaml", key.Secret("keys", "default"))

	for name, test := range map[string]struct{ files, added []string }{
		"without a key": {[]string{"app.yaml"}, []string{"url", "stringData.password", "password"}},
		"with a key":    {[]string{"app.yaml", keys}, []string{"url", "password", "password"}},
	} {
		output := harness.Run(t, binary, repo.Dir, append([]string{"diff", "--repo", localURL + "=."}, test.files...)...)
		require.Zero(t, output.ExitCode, output.Stderr)
		var added []string
		for _, match := range regexp.MustCompile(`(?m)^\s*\+ +([\w.]+):`).FindAllStringSubmatch(output.Stdout, -1) {
			added = append(added, match[1])
		}
		assert.ElementsMatch(t, test.added, added, "%s:\n%s", name, output.Stdout)
		assert.NotRegexp(t, `zebra|54321|ENC\[`, output.Stdout+output.Stderr, name)
		assert.Equal(t, len(test.files) == 1, strings.Contains(output.Stderr, "with no key"), name)
	}
}

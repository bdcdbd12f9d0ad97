package settings_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

type data = map[string]string

func secret(name, secretType string, values data) corev1.Secret {
	return corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: data{v1alpha1.LabelSecretType: secretType}},
		StringData: values,
	}
}

func newSettings(config data, secrets ...corev1.Secret) *settings.Settings {
	configMap := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "argocd-cm"}, Data: config}
	return settings.New("argocd", []corev1.ConfigMap{configMap}, secrets)
}

func TestConfigDefaults(t *testing.T) {
	config := settings.New("argocd", nil, nil).Config
	require.NoError(t, config.Err)
	assert.Equal(t, settings.Tracking{Method: settings.TrackByAnnotation, LabelKey: "app.kubernetes.io/instance"}, config.Tracking)
	assert.Equal(t, 2*time.Minute, config.PollInterval)
	assert.Equal(t, time.Minute, config.PollJitter)
	assert.Equal(t, int64(50<<20), config.MaxWebhookBytes)
	assert.Equal(t, []string{"https", "http"}, config.Tools.ValuesFileSchemes)
	assert.True(t, config.InClusterEnabled)
	assert.False(t, config.Impersonation)
}

func TestConfigIsRead(t *testing.T) {
	config := newSettings(data{
		"timeout.reconciliation":                                    "10s",
		"helm.enable":                                               "false",
		"helm.valuesFileSchemes":                                    "",
		"kustomize.path.v4":                                         "/bin/kustomize",
		"resource.customizations":                                   "example.com/*: {health.lua: wildcard}",
		"resource.customizations.health.example.com_Widget":         "exact",
		"resource.customizations.useOpenLibs.example.com_Widget":    "true",
		"resource.customizations.useOpenLibs.example.com_NoScript":  "true",
		"resource.customizations.ignoreDifferences.all":             "jsonPointers: [/a]",
		"resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/b]",
		"resource.customizations.ignoreDifferences.Service":         "jsonPointers: [/c]",
	}).Config

	require.NoError(t, config.Err)
	assert.Equal(t, 5*time.Second, config.PollJitter)
	assert.False(t, config.Tools.HelmEnabled)
	assert.Empty(t, config.Tools.ValuesFileSchemes)
	assert.Equal(t, []string{"v4"}, config.Tools.KustomizeVersions)
	assert.Equal(t, map[string]settings.HealthScript{
		"example.com/*":      {Source: "wildcard"},
		"example.com/Widget": {Source: "exact", UseOpenLibs: true},
	}, config.Resources.HealthScripts)
	assert.ElementsMatch(t, []v1alpha1.ResourceIgnoreDifferences{
		{Group: "*", Kind: "*", JSONPointers: []string{"/a"}},
		{Group: "apps", Kind: "Deployment", JSONPointers: []string{"/b"}},
		{Kind: "Service", JSONPointers: []string{"/c"}},
	}, config.Resources.IgnoreDifferences)
}

func TestEveryMalformedKeyIsNamed(t *testing.T) {
	malformed := data{
		"application.resourceTrackingMethod":            "labels",
		"timeout.reconciliation":                        "often",
		"helm.enable":                                   "maybe",
		"resource.exclusions":                           "{not: a list}",
		"resource.customizations.helth.Service":         "script",
		"resource.customizations.ignoreDifferences.all": "[",
	}
	err := newSettings(malformed).Config.Err
	for key := range malformed {
		assert.ErrorContains(t, err, "key "+key+":")
	}
}

func TestExcludes(t *testing.T) {
	resources := newSettings(data{
		"resource.exclusions": "[{apiGroups: ['*.example.com'], clusters: ['https://prod*']}]",
		"resource.inclusions": "[{apiGroups: [apps], clusters: ['https://edge']}]",
	}).Config.Resources
	tests := []struct {
		group, kind, server string
		want                bool
	}{
		{"", "Event", "https://dev", true},
		{"coordination.k8s.io", "Lease", "https://dev", true},
		{"db.example.com", "Backup", "https://prod-1", true},
		{"db.example.com", "Backup", "https://dev", false},
		{"apps", "Deployment", "https://edge", false},
		{"", "Service", "https://edge", true},
		{"", "Service", "https://dev", false},
	}
	for _, test := range tests {
		assert.Equal(t, test.want, resources.Excludes(test.group, test.kind, test.server), "%+v", test)
	}
}

func TestRepositoryCredentials(t *testing.T) {
	s := newSettings(nil,
		secret("shared", "repository", data{"url": "https://git.example.com/org/shop.git", "password": "shared\n"}),
		secret("scoped", "repository", data{"url": "https://git.example.com/org/shop", "password": "scoped", "project": "team"}),
		secret("private", "repository", data{"url": "https://other.example.com/private", "password": "private", "project": "team"}),
		secret("bare", "repository", data{"url": "https://git.example.com/org/bare"}),
		secret("host", "repo-creds", data{"url": "https://git.example.com", "password": "host"}),
		secret("org", "repo-creds", data{"url": "https://git.example.com/org/", "password": "org"}),
		secret("ssh", "repo-creds", data{"url": "git@git.example.com:org", "password": "ssh"}),
	)
	tests := map[string]struct{ url, project, want string }{
		"an unscoped Secret":           {"https://git.example.com/org/shop", "other", "shared"},
		"another spelling":             {"https://GIT.example.com/org/shop.git", "", "shared"},
		"the project's own":            {"https://git.example.com/org/shop", "team", "scoped"},
		"another project's":            {"https://other.example.com/private", "other", ""},
		"a Secret with no credentials": {"https://git.example.com/org/bare", "", "org"},
		"the longest prefix":           {"https://git.example.com/org/blog", "", "org"},
		"a prefix within a segment":    {"https://git.example.com/org-2/blog", "", "host"},
		"a prefix within a host name":  {"https://git.example.com.test/org/blog", "", ""},
		"another scheme":               {"http://git.example.com/org/shop", "", ""},
		"the other form of SSH":        {"ssh://git@git.example.com/org/blog.git", "", "ssh"},
	}
	for name, test := range tests {
		repository, err := s.Repository(test.url, test.project)
		require.NoError(t, err, name)
		assert.Equal(t, test.want, repository.Password, name)
		assert.Equal(t, test.url, repository.URL, name)
	}
	assert.Len(t, s.ProjectRepositories("team"), 2)
}

func TestAMalformedSecretFailsOnlyItsUsersAndQuotesNoValue(t *testing.T) {
	s := newSettings(nil,
		secret("repo", "repository", data{"url": "https://git.example.com/a", "insecure": "hunter2", "githubAppID": "hunter2"}),
		secret("cluster", "cluster", data{"server": "https://edge", "config": `{"bearerToken": hunter2}`}),
	)

	_, err := s.Repository("https://git.example.com/a", "")
	require.ErrorContains(t, err, "key insecure must be true or false")
	require.ErrorContains(t, err, "key githubAppID must be a whole number")
	assert.NotContains(t, err.Error(), "hunter2")
	_, err = s.Repository("https://git.example.com/b", "")
	require.NoError(t, err)

	cluster, err := s.Cluster(v1alpha1.ApplicationDestination{Server: "https://edge"})
	require.NoError(t, err)
	require.ErrorContains(t, cluster.Err, "key config must be a JSON object")
	assert.NotContains(t, cluster.Err.Error(), "hunter2")
}

func TestCluster(t *testing.T) {
	s := newSettings(nil,
		secret("b", "cluster", data{"name": "team-b", "server": "https://shared"}),
		secret("a", "cluster", data{"name": "team-a", "server": "https://shared/"}),
		secret("c", "cluster", data{"name": "twice", "server": "https://one"}),
		secret("d", "cluster", data{"name": "twice", "server": "https://two"}),
	)
	tests := map[string]struct{ name, server, wantSecret, wantErr string }{
		"by name":                {name: "team-b", wantSecret: "b"},
		"by server":              {server: "https://shared/", wantSecret: "a"},
		"the built-in one":       {name: v1alpha1.InClusterName},
		"an unknown one":         {name: "other", wantErr: "is not registered"},
		"a name that is in two":  {name: "twice", wantErr: `both Secret "c" and Secret "d"`},
		"both a name and server": {name: "team-a", server: "https://shared", wantErr: "exactly one"},
		"neither":                {wantErr: "exactly one"},
	}
	for name, test := range tests {
		cluster, err := s.Cluster(v1alpha1.ApplicationDestination{Name: test.name, Server: test.server})
		assert.Equal(t, test.wantSecret, cluster.Secret, name)
		if test.wantErr == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, test.wantErr, name)
		}
	}
}

func TestTheLocalClusterCanBeReplacedOrTurnedOff(t *testing.T) {
	local := secret("local", "cluster", data{"name": "home", "server": v1alpha1.InClusterServer, "namespaces": "a, b,"})
	clusters := newSettings(nil, local).Clusters()
	require.Len(t, clusters, 1)
	assert.Equal(t, []string{"a", "b"}, clusters[0].Namespaces)
	assert.False(t, clusters[0].ManagesClusterScope())

	assert.Empty(t, newSettings(data{"cluster.inClusterEnabled": "false"}, local).Clusters())
}

func TestWebhookSecret(t *testing.T) {
	labelled := secret("labelled", "", data{"key": "referred"})
	labelled.Labels["app.kubernetes.io/part-of"] = "argocd"
	s := newSettings(nil,
		labelled,
		secret("unlabelled", "", data{"key": "hidden"}),
		secret("argocd-secret", "", data{"plain": "$value\n", "reference": "$labelled:key", "refused": "$unlabelled:key"}),
	)
	for key, want := range map[string]string{"plain": "$value", "reference": "referred", "unset": ""} {
		value, err := s.WebhookSecret(key)
		require.NoError(t, err, key)
		assert.Equal(t, want, value, key)
	}
	_, err := s.WebhookSecret("refused")
	assert.ErrorContains(t, err, "does not exist")
}

func TestDisplayURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://user:hunter2@example.com/a":   "https://***@example.com/a",
		"cannot fetch https://token@host: 401": "cannot fetch https://***@host: 401",
		"ssh://git:hunter2@example.com/a":      "ssh://git:***@example.com/a",
		"ssh://git@example.com/a":              "ssh://git@example.com/a",
		"https://example.com/a@v1":             "https://example.com/a@v1",
	} {
		assert.Equal(t, want, settings.DisplayURL(text))
	}
}

func TestRepositoryName(t *testing.T) {
	for _, location := range []string{
		"https://example.com/org/shop", "https://user@Example.com:8443/Org/shop.git/",
		"git@example.com:org/shop.git", "ssh://git@ssh.example.com:443/org/shop", "example.com/org/shop",
	} {
		assert.Equal(t, "example.com/org/shop", settings.RepositoryName(location), location)
	}
}

func TestNamespacePatterns(t *testing.T) {
	tests := []struct {
		pattern        string
		matches, valid bool
	}{
		{"team-a", true, true},
		{"team", false, true},
		{"team-*", true, true},
		{"/^team-(?!b)/", true, true},
		{"/^team-(?!a)/", false, true},
		{"/(/", false, false},
		{"team-[", false, false},
	}
	for _, test := range tests {
		assert.Equal(t, test.matches, settings.MatchNamespace(test.pattern, "team-a"), test.pattern)
		assert.Equal(t, test.valid, settings.CheckNamespacePattern(test.pattern) == nil, test.pattern)
	}
	assert.False(t, settings.MatchGlob("*", "a/b", '/'))
}

func TestAzureDevOpsHasOneNameForEachRepository(t *testing.T) {
	for _, location := range []string{
		"https://org@dev.azure.com/org/My%20Shop/_git/My%20Shop", "https://dev.azure.com/org/_git/My%20Shop",
		"git@ssh.dev.azure.com:v3/org/My%20Shop/My%20Shop", "org@vs-ssh.visualstudio.com:v3/org/My%20Shop/My%20Shop",
		"https://org.visualstudio.com/DefaultCollection/My%20Shop/_git/My%20Shop",
	} {
		assert.Equal(t, "dev.azure.com/org/my shop/my shop", settings.RepositoryName(location), location)
	}
}

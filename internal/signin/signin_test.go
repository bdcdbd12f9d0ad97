package signin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestNobodyBecomesASystemIdentity(t *testing.T) {
	bare := Naming{UsernameClaim: "email", GroupsClaims: []string{"groups"}}
	person, err := bare.Identify(Claims{"email": "a@example.com", "groups": []any{"system:masters", " system:masters", "shop", 7, "x\ny"}})
	require.NoError(t, err)
	assert.Equal(t, rest.ImpersonationConfig{UserName: "a@example.com", Groups: []string{Everyone, "shop"}}, person)

	for want, claims := range map[string]Claims{
		"reserved":         {"email": "system:admin"},
		"blanks":           {"email": " system:admin"},
		"has not verified": {"email": "a@example.com", "email_verified": "false"},
		`no claim "email"`: {"sub": "1"},
	} {
		_, err := bare.Identify(claims)
		assert.ErrorContains(t, err, want)
	}

	halfway := Naming{UsernameClaim: "sub", Prefix: "sys"}
	_, err = halfway.Identify(Claims{"sub": "tem:admin"})
	assert.ErrorContains(t, err, "reserved")

	prefixed := Naming{UsernameClaim: "sub", GroupsClaims: []string{"groups"}, Prefix: "sso:"}
	person, err = prefixed.Identify(Claims{"sub": "1", "groups": "system:masters"})
	require.NoError(t, err)
	assert.Equal(t, rest.ImpersonationConfig{UserName: "sso:1", Groups: []string{"sso:" + Everyone, "sso:system:masters"}}, person)
}

func TestReadConfig(t *testing.T) {
	read := func(address, oidc string) (*Config, error) {
		meta := func(name string, labels map[string]string) metav1.ObjectMeta {
			return metav1.ObjectMeta{Namespace: "argocd", Name: name, Labels: labels}
		}
		secret := map[string][]byte{"key": []byte("hunter2\n")}
		cluster := fake.NewClientset(
			&corev1.ConfigMap{ObjectMeta: meta("argocd-cm", nil), Data: map[string]string{"url": address, "oidc.config": oidc}},
			&corev1.Secret{ObjectMeta: meta("argocd-secret", nil), Data: secret},
			&corev1.Secret{ObjectMeta: meta("labelled", map[string]string{"app.kubernetes.io/part-of": "argocd"}), Data: secret},
			&corev1.Secret{ObjectMeta: meta("other", nil), Data: secret},
		)
		return ReadConfig(t.Context(), cluster.CoreV1(), "argocd", "")
	}
	const address, base = "https://cd.example.com/", "issuer: https://id.example.com\r\nclientID: 123\r\ncliClientID: x\r\n"

	for _, reference := range []string{"hunter2", "$key", "$labelled:key"} {
		config, err := read(address, base+"clientSecret: "+reference)
		require.NoError(t, err)
		assert.Equal(t, "hunter2", config.ClientSecret)
		assert.Equal(t, "123", config.ClientID)
		assert.Equal(t, "https://cd.example.com", config.URL.String())
	}
	for want, c := range map[string][2]string{
		"without sign-in":      {address, " "},
		"lacks the label":      {address, base + "clientSecret: $other:key"},
		"has no key absent":    {address, base + "clientSecret: $absent"},
		"is not YAML":          {address, "clientSecret: [hunter2"},
		"starts with https://": {"http://cd.example.com", base},
		"has the path /argo":   {address + "argo", base},
		"the issuer in":        {address, "{issuer: 'http://id.example.com', clientID: a}"},
	} {
		_, err := read(c[0], c[1])
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestSessionsEnd(t *testing.T) {
	all := newSessions()
	person := rest.ImpersonationConfig{UserName: "a"}
	brief := all.start(rest.ImpersonationConfig{UserName: "b"}, "", time.Millisecond)
	scope.Receive(t, brief.Ended)
	assert.Nil(t, all.find(brief.id))

	oldest := all.start(person, "", time.Hour)
	second := all.start(person, "", time.Hour)
	for range maxSessionsPerPerson - 1 {
		all.start(person, "", time.Hour)
	}
	assert.Nil(t, all.find(oldest.id))
	assert.Same(t, second, all.find(second.id))
}

package cloud_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/flotilla-cd/flotilla/internal/cloud"
	"github.com/flotilla-cd/flotilla/test/fakecloud"
	"github.com/flotilla-cd/flotilla/test/scope"
)

type variables = map[string]string

var clouds *fakecloud.Server

func TestMain(m *testing.M) {
	ok := scope.Run(func(t scope.T) {
		clouds = fakecloud.Start(t)
		fakecloud.RefuseOtherHosts(t)
		m.Run()
	})
	if !ok {
		os.Exit(1)
	}
}

func set(t *testing.T, all variables) {
	for name, value := range all {
		t.Setenv(name, value)
	}
}

func TestEKSToken(t *testing.T) {
	profiles := scope.WriteFile(t, t.TempDir(), "config", "[profile deploy]\nrole_arn = "+fakecloud.Role+"\ncredential_source = Environment\n")
	for name, c := range map[string]struct {
		identity cloud.AWSIdentity
		env      variables
		caller   string
	}{
		"its own key": {caller: fakecloud.OwnKey},
		"a role":      {identity: cloud.AWSIdentity{Role: fakecloud.Role}, caller: fakecloud.RoleKey},
		"a profile":   {identity: cloud.AWSIdentity{Profile: "deploy"}, env: variables{"AWS_CONFIG_FILE": profiles}, caller: fakecloud.RoleKey},
		"the service account's role": {caller: fakecloud.RoleKey, env: variables{
			"AWS_ACCESS_KEY_ID": "", "AWS_REGION": "eu-west-1", "AWS_ROLE_ARN": fakecloud.Role, "AWS_WEB_IDENTITY_TOKEN_FILE": clouds.PodTokenFile,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			set(t, c.env)
			token, err := c.identity.EKSToken(t.Context(), "prod")
			require.NoError(t, err)
			assert.Equal(t, c.caller, fakecloud.EKSCaller(token.AccessToken, "prod"))
			assert.Empty(t, fakecloud.EKSCaller(token.AccessToken, "another-cluster"))
			assert.WithinDuration(t, time.Now().Add(15*time.Minute), token.Expiry, time.Minute)
		})
	}

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	_, err := cloud.AWSIdentity{}.EKSToken(t.Context(), "prod")
	assert.ErrorContains(t, err, "there are no AWS credentials")
}

func TestGKEToken(t *testing.T) {
	const scopes = "https://www.googleapis.com/auth/cloud-platform https://www.googleapis.com/auth/userinfo.email"
	token, err := cloud.GKEToken(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fakecloud.Token("key", scopes), token.AccessToken)

	// The empty home folder hides a person's gcloud login.
	set(t, variables{"GOOGLE_APPLICATION_CREDENTIALS": "", "HOME": t.TempDir()})
	token, err = cloud.GKEToken(t.Context())
	require.NoError(t, err)
	assert.Equal(t, fakecloud.Token("node", scopes), token.AccessToken)
}

func certificateFiles(t *testing.T) (asPEM, asPKCS12 string) {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	raw, err := x509.CreateCertificate(rand.Reader, template, template, &clouds.Key.PublicKey, clouds.Key)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(raw)
	require.NoError(t, err)
	bundle, err := pkcs12.Modern.Encode(clouds.Key, certificate, nil, "password")
	require.NoError(t, err)

	text := clouds.KeyPEM() + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: raw}))
	return scope.WriteFile(t, t.TempDir(), "client.pem", text), scope.WriteFile(t, t.TempDir(), "client.pfx", string(bundle))
}

func TestAKSToken(t *testing.T) {
	const server = "6dae42f8-4368-4678-94ff-3960e28e3630"
	asPEM, asPKCS12 := certificateFiles(t)
	for name, c := range map[string]struct {
		env            variables
		token, problem string
	}{
		"workload identity": {token: fakecloud.Token("workload", server+"/.default")},
		"another server":    {env: variables{"AAD_SERVER_APPLICATION_ID": "own"}, token: fakecloud.Token("workload", "own/.default")},
		"the node":          {env: variables{"AAD_LOGIN_METHOD": "msi"}, token: fakecloud.Token("node", server)},
		"a secret": {
			env:   variables{"AAD_LOGIN_METHOD": "spn", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET": fakecloud.ClientSecret},
			token: fakecloud.Token("secret", server+"/.default"),
		},
		"a certificate in PEM": {
			env:   variables{"AAD_LOGIN_METHOD": "spn", "AZURE_CLIENT_CERTIFICATE_PATH": asPEM},
			token: fakecloud.Token("certificate", server+"/.default"),
		},
		"a certificate in PKCS #12": {
			env:   variables{"AAD_LOGIN_METHOD": "spn", "AZURE_CLIENT_CERTIFICATE_PATH": asPKCS12, "AZURE_CLIENT_CERTIFICATE_PASSWORD": "password"},
			token: fakecloud.Token("certificate", server+"/.default"),
		},
		"a pod without the label": {env: variables{"AZURE_FEDERATED_TOKEN_FILE": ""}, problem: "azure.workload.identity/use"},
		"a principal with no key": {env: variables{"AAD_LOGIN_METHOD": "spn"}, problem: "AZURE_CLIENT_SECRET"},
		"a login for people":      {env: variables{"AAD_LOGIN_METHOD": "devicecode"}, problem: "use workloadidentity, spn or msi"},
		"another client":          {env: variables{"AZURE_CLIENT_ID": "other"}, problem: "unauthorized_client"},
	} {
		t.Run(name, func(t *testing.T) {
			set(t, c.env)
			token, err := cloud.AKSToken(t.Context())
			if c.problem != "" {
				assert.ErrorContains(t, err, c.problem)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.token, token.AccessToken)
			assert.WithinDuration(t, time.Now().Add(time.Hour), token.Expiry, time.Minute)
		})
	}
}

// Check only reads the address.
func TestHosts(t *testing.T) {
	for address, permitted := range map[string]bool{
		"https://org@Dev.Azure.com/org/shop/_git/web":  true,
		"https://org.visualstudio.com/shop/_git/web":   true,
		"http://dev.azure.com/org":                     false,
		"https://dev.azure.com.example.com/org":        false,
		"https://dev.azure.com@example.com/org":        false,
		"https://notvisualstudio.com/org":              false,
		"https://dev.azure.com/org/shop/%2e%2e/vault/": false,
	} {
		assert.Equal(t, permitted, cloud.AzureDevOpsHosts.Check(address) == nil, address)
	}
}

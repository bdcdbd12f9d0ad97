// Package fakecloud answers on loopback as the logins of AWS, Google Cloud and Azure, and as CodeCommit, are documented to.
package fakecloud

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// These are the only credentials that are accepted.
const (
	Tenant       = "tenant"
	Client       = "client"
	ClientSecret = "client-secret"
	// PodToken is the content of the file that the variables for workload identity name.
	PodToken    = "token-of-the-pod"
	GoogleEmail = "robot@project.example.com"
)

// Server is all three clouds.
type Server struct {
	URL string
	// TLS serves the same over HTTPS.
	TLS *httptest.Server
	// Key is that of the Google service account, and of the Azure client's certificate.
	Key          *rsa.PrivateKey
	PodTokenFile string
	// Logins counts the tokens that Google and Azure have given.
	Logins atomic.Int64
}

// Start also replaces the process's cloud variables, so that no library reads a person's credentials or asks a real metadata service.
// The process then has an AWS key and an Azure workload identity. Call it from TestMain.
func Start(t scope.T) *Server {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	scope.Check(t, err)
	s := &Server{Key: key, PodTokenFile: scope.WriteFile(t, t.TempDir(), "token", PodToken+"\n")}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", serveAWS)
	mux.HandleFunc("POST /"+Tenant+"/oauth2/v2.0/token", s.azureLogin)
	mux.HandleFunc("GET /metadata/identity/oauth2/token", s.azureMetadata)
	mux.HandleFunc("POST /token", s.googleLogin)
	mux.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", s.googleMetadata)
	plain := httptest.NewServer(mux)
	t.Cleanup(plain.Close)
	s.URL = plain.URL
	s.TLS = httptest.NewTLSServer(mux)
	t.Cleanup(s.TLS.Close)

	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if family, _, _ := strings.Cut(name, "_"); family == "AWS" || family == "AZURE" || family == "AAD" || family == "GOOGLE" {
			scope.Check(t, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": s.URL,
		// The SDK makes the client for a profile's or a pod's role before it reads the general address.
		"AWS_ENDPOINT_URL_STS":              s.URL,
		"AWS_EC2_METADATA_DISABLED":         "true",
		"AWS_CONFIG_FILE":                   os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE":       os.DevNull,
		"AWS_ACCESS_KEY_ID":                 OwnKey,
		"AWS_SECRET_ACCESS_KEY":             secretOf(OwnKey),
		"GCE_METADATA_HOST":                 plain.Listener.Addr().String(),
		"GOOGLE_APPLICATION_CREDENTIALS":    scope.WriteFile(t, t.TempDir(), "key.json", s.GoogleKey()),
		"AZURE_AUTHORITY_HOST":              s.URL + "/",
		"AZURE_POD_IDENTITY_AUTHORITY_HOST": s.URL,
		"AZURE_TENANT_ID":                   Tenant,
		"AZURE_CLIENT_ID":                   Client,
		"AZURE_FEDERATED_TOKEN_FILE":        s.PodTokenFile,
		"FLOTILLA_IDENTITY_HOSTS":           "127.0.0.1",
	} {
		scope.Check(t, os.Setenv(name, value))
	}
	return s
}

// RefuseOtherHosts sends every request that is not for loopback to a proxy, which refuses it and fails the scope.
// Call it from TestMain, once nothing is left to download.
func RefuseOtherHosts(t scope.T) {
	var asked atomic.Pointer[string]
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(&r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(func() {
		proxy.Close()
		if host := asked.Load(); host != nil {
			t.Fatalf("a test tried to reach %s", *host)
		}
	})
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost"} {
		scope.Check(t, os.Setenv(name, value))
	}
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Token is the one that a kind of login gets for a scope.
func Token(login, scope string) string { return login + "-for-" + strings.ReplaceAll(scope, " ", "+") }

func (s *Server) grant(w http.ResponseWriter, login, scope string) {
	s.Logins.Add(1)
	reply(w, http.StatusOK, object{"access_token": Token(login, scope), "token_type": "Bearer", "expires_in": 3600})
}

// signedClaims is nil unless the assertion is signed with Key.
func (s *Server) signedClaims(assertion string) (claims jwt.MapClaims, header map[string]any) {
	token, err := jwt.Parse(assertion, func(*jwt.Token) (any, error) { return &s.Key.PublicKey, nil })
	if err != nil {
		return nil, nil
	}
	return token.Claims.(jwt.MapClaims), token.Header
}

func (s *Server) azureLogin(w http.ResponseWriter, r *http.Request) {
	isAssertion := r.FormValue("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
	claims, header := s.signedClaims(r.FormValue("client_assertion"))
	switch scope := r.FormValue("scope"); {
	case r.FormValue("client_id") != Client || r.FormValue("grant_type") != "client_credentials":
		reply(w, http.StatusBadRequest, object{"error": "unauthorized_client"})
	case r.FormValue("client_secret") == ClientSecret:
		s.grant(w, "secret", scope)
	case isAssertion && r.FormValue("client_assertion") == PodToken:
		s.grant(w, "workload", scope)
	case isAssertion && claims["sub"] == Client && claims["aud"] == s.URL+r.URL.Path && header["x5t"] != nil:
		s.grant(w, "certificate", scope)
	default:
		description := "AADSTS7000215: Invalid client secret provided. Timestamp: " + time.Now().String()
		reply(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": description})
	}
}

func (s *Server) azureMetadata(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Metadata") != "true" {
		reply(w, http.StatusBadRequest, object{"error": "invalid_request"})
		return
	}
	s.Logins.Add(1)
	expiry := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	reply(w, http.StatusOK, object{"access_token": Token("node", r.FormValue("resource")), "expires_on": expiry})
}

func (s *Server) googleLogin(w http.ResponseWriter, r *http.Request) {
	claims, _ := s.signedClaims(r.FormValue("assertion"))
	switch {
	case claims["iss"] == GoogleEmail:
		s.grant(w, "key", fmt.Sprint(claims["scope"]))
	case r.FormValue("subject_token") == PodToken:
		s.grant(w, "workload", r.FormValue("scope"))
	default:
		reply(w, http.StatusBadRequest, object{"error": "invalid_grant"})
	}
}

func (s *Server) googleMetadata(w http.ResponseWriter, r *http.Request) {
	s.grant(w, "node", strings.ReplaceAll(r.FormValue("scopes"), ",", " "))
}

// KeyPEM is Key.
func (s *Server) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.Key)}))
}

// GoogleKey is the JSON file of the service account.
func (s *Server) GoogleKey() string {
	encoded, _ := json.Marshal(object{
		"type": "service_account", "client_email": GoogleEmail, "private_key": s.KeyPEM(), "token_uri": s.URL + "/token",
	})
	return string(encoded)
}

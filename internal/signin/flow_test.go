package signin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startProvider serves HTTPS with a certificate of its own. Its ID tokens have the claims that are given as the code.
func startProvider(t *testing.T) Options {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	discovery := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.ES256}},
		Algorithms: []string{oidc.ES256},
	}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		token := oidctest.SignIDToken(key, "key", oidc.ES256, r.FormValue("code"))
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"access_token": "any", "id_token": token}))
	})
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	discovery.SetIssuer(server.URL)

	config := &Config{
		URL:       &url.URL{Scheme: "https", Host: "cd.example.com"},
		Issuer:    server.URL,
		ClientID:  "flotilla",
		RootCA:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		LogoutURL: server.URL + "/logout?hint={{token}}&next={{logoutRedirectURL}}",
	}
	return Options{Config: config, Naming: Naming{UsernameClaim: "sub"}, SessionDuration: time.Hour, Log: slog.New(slog.DiscardHandler)}
}

func TestProviderMustBeTrusted(t *testing.T) {
	options := startProvider(t)
	options.Config.EnableUserInfoGroups = true
	options.Config.UserInfoBaseURL, options.Config.UserInfoPath = "http://id.example.com", "/info"
	_, err := New(t.Context(), options)
	assert.ErrorContains(t, err, "starts with https://")

	for rootCA, want := range map[string]string{"": "unknown authority", "text": "no certificate"} {
		options.Config.RootCA = rootCA
		_, err := New(t.Context(), options)
		assert.ErrorContains(t, err, want)
	}
}

func TestSignInAndOutOverHTTPS(t *testing.T) {
	options := startProvider(t)
	service, err := New(t.Context(), options)
	require.NoError(t, err)
	mux := http.NewServeMux()
	service.Register(mux)
	// follow brings the cookies that an earlier answer has set.
	follow := func(earlier *httptest.ResponseRecorder, method, path string) *httptest.ResponseRecorder {
		request := httptest.NewRequestWithContext(t.Context(), method, path, nil)
		for _, line := range earlier.Header().Values("Set-Cookie") {
			cookie, err := http.ParseSetCookie(line)
			require.NoError(t, err)
			request.AddCookie(cookie)
		}
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, request)
		return answer
	}
	signIn := func(changed Claims) *httptest.ResponseRecorder {
		login := follow(httptest.NewRecorder(), http.MethodGet, "/auth/login?next=//other.example.com")
		asked, err := url.Parse(login.Header().Get("Location"))
		require.NoError(t, err)
		claims := Claims{"iss": options.Config.Issuer, "aud": "flotilla", "sub": "ann", "nonce": asked.Query().Get("nonce"), "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(claims, changed)
		code, err := json.Marshal(claims)
		require.NoError(t, err)
		return follow(login, http.MethodGet, callbackPath+"?"+url.Values{"state": {asked.Query().Get("state")}, "code": {string(code)}}.Encode())
	}

	for want, changed := range map[string]Claims{
		"audience":           {"aud": "other"},
		"different provider": {"iss": "https://other.example.com"},
		"another sign-in":    {"nonce": "other"},
		"expired":            {"exp": 1},
	} {
		refusal := signIn(changed)
		assert.Equal(t, http.StatusForbidden, refusal.Code, want)
		assert.Contains(t, refusal.Body.String(), want)
	}

	signedIn := signIn(nil)
	assert.Equal(t, "https://cd.example.com//other.example.com", signedIn.Header().Get("Location"))
	assert.Regexp(t, `^__Host-flotilla-session=\w+; Path=/; Max-Age=3600; HttpOnly; Secure; SameSite=Lax$`, signedIn.Header().Values("Set-Cookie")[1])
	assert.Regexp(t, `/logout\?hint=ey.+next=https://cd.example.com"`, follow(signedIn, http.MethodPost, "/auth/logout").Body.String())
	assert.JSONEq(t, "{}", follow(signedIn, http.MethodPost, "/auth/logout").Body.String(), "the session has ended")
}

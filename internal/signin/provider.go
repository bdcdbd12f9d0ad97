package signin

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	providerTimeout  = 30 * time.Second
	maxUserInfoBytes = 1 << 20
)

// provider is the client's side of the authorization code flow, with PKCE.
type provider struct {
	config      *Config
	client      *http.Client
	oauth       oauth2.Config
	verifier    *oidc.IDTokenVerifier
	userInfoURL string
}

func discover(ctx context.Context, config *Config) (*provider, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if config.RootCA != "" {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(config.RootCA)) {
			return nil, errors.New("the rootCA of oidc.config holds no certificate in PEM")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	p := &provider{config: config, client: &http.Client{Transport: transport, Timeout: providerTimeout}}
	discovered, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("cannot use the issuer of oidc.config: %w", err)
	}

	scopes := config.RequestedScopes
	if len(scopes) == 0 {
		scopes = []string{oidc.ScopeOpenID, "profile", "email", "groups"}
	} else if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	p.oauth = oauth2.Config{
		ClientID:     config.ClientID,
		ClientSecret: config.ClientSecret,
		Endpoint:     discovered.Endpoint(),
		RedirectURL:  config.URL.JoinPath(callbackPath).String(),
		Scopes:       scopes,
	}
	p.verifier = discovered.Verifier(&oidc.Config{ClientID: config.ClientID})
	p.userInfoURL = discovered.UserInfoEndpoint()
	if config.UserInfoPath != "" {
		base := strings.TrimSuffix(cmp.Or(config.UserInfoBaseURL, config.Issuer), "/")
		p.userInfoURL = base + "/" + strings.TrimPrefix(config.UserInfoPath, "/")
	}
	return p, p.checkEndpoints()
}

// checkEndpoints keeps the client's secret and people's tokens from being sent in the clear.
func (p *provider) checkEndpoints() error {
	if _, err := parseSecureURL(p.oauth.Endpoint.TokenURL); err != nil {
		return fmt.Errorf("the provider's token endpoint %w", err)
	}
	if !p.config.EnableUserInfoGroups {
		return nil
	}
	if _, err := parseSecureURL(p.userInfoURL); err != nil {
		return fmt.Errorf("oidc.config has enableUserInfoGroups, and the user info endpoint %w", err)
	}
	return nil
}

func (p *provider) loginURL(a attempt) string {
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.nonce), oauth2.S256ChallengeOption(a.verifier)}
	if claims := string(p.config.RequestedIDTokenClaims); claims != "" && claims != "null" {
		options = append(options, oauth2.SetAuthURLParam("claims", `{"id_token":`+claims+`}`))
	}
	if p.config.DomainHint != "" {
		options = append(options, oauth2.SetAuthURLParam("domain_hint", p.config.DomainHint))
	}
	return p.oauth.AuthCodeURL(a.state, options...)
}

// redeem trades the code that the browser brought for a verified ID token and its claims.
func (p *provider) redeem(ctx context.Context, code string, a attempt, groupsClaims []string) (string, Claims, error) {
	ctx = oidc.ClientContext(ctx, p.client)
	token, err := p.oauth.Exchange(ctx, code, oauth2.VerifierOption(a.verifier))
	if err != nil {
		return "", nil, fmt.Errorf("the provider refused the code: %w", err)
	}
	raw, _ := token.Extra("id_token").(string)
	idToken, err := p.verifier.Verify(ctx, raw)
	if err != nil {
		return "", nil, fmt.Errorf("the ID token is not valid: %w", err)
	}
	if idToken.Nonce != a.nonce {
		return "", nil, errors.New("the ID token was made for another sign-in")
	}
	var claims Claims
	if err := idToken.Claims(&claims); err != nil {
		return "", nil, err
	}
	if !p.config.EnableUserInfoGroups {
		return raw, claims, nil
	}

	info, err := p.userInfo(ctx, token)
	if err != nil {
		return "", nil, fmt.Errorf("cannot read the groups from %s: %w", p.userInfoURL, err)
	}
	if info["sub"] != idToken.Subject {
		return "", nil, errors.New("the provider's user info is about someone else")
	}
	for _, claim := range groupsClaims {
		if info[claim] != nil {
			claims[claim] = info[claim]
		}
	}
	return raw, claims, nil
}

func (p *provider) userInfo(ctx context.Context, token *oauth2.Token) (Claims, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.userInfoURL, nil)
	if err != nil {
		return nil, err
	}
	token.SetAuthHeader(request)
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var info Claims
	err = json.NewDecoder(io.LimitReader(response.Body, maxUserInfoBytes)).Decode(&info)
	return info, err
}

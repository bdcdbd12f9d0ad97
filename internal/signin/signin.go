package signin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

const (
	// callbackPath is Argo CD's, so that the provider's registration stays as it is.
	callbackPath = "/auth/callback"

	sessionCookie = "flotilla-session"
	// attemptCookie is followed by the state, so that several tabs can sign in at once.
	attemptCookie = "flotilla-attempt-"
	attemptTime   = 10 * time.Minute
	maxNextBytes  = 1000
)

// Options configures sign-in.
type Options struct {
	Config          *Config
	Naming          Naming
	SessionDuration time.Duration
	Log             *slog.Logger
}

// Service serves the pages under /auth/.
type Service struct {
	Options
	provider *provider
	sessions *sessions
}

// attempt is what a browser must bring back from the provider. Its own cookie holds it, so a stranger's attempts cost no memory.
type attempt struct {
	state, nonce, verifier string
	// next is the page that the person asked for.
	next string
}

// New fails unless the provider answers.
func New(ctx context.Context, options Options) (*Service, error) {
	found, err := discover(ctx, options.Config)
	if err != nil {
		return nil, err
	}
	return &Service{Options: options, provider: found, sessions: newSessions()}, nil
}

// Register adds the service's routes.
func (s *Service) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /auth/login", s.login)
	mux.HandleFunc("GET "+callbackPath, s.callback)
	mux.HandleFunc("POST /auth/logout", s.logout)
}

// SessionOf returns nil unless a request comes from someone who is signed in.
func (s *Service) SessionOf(r *http.Request) *Session {
	cookie, err := r.Cookie(s.cookieName(sessionCookie))
	if err != nil {
		return nil
	}
	return s.sessions.find(cookie.Value)
}

func (s *Service) isSecure() bool { return s.Config.URL.Scheme == "https" }

// cookieName has the prefix that keeps a neighbouring host from planting the cookie.
func (s *Service) cookieName(name string) string {
	if s.isSecure() {
		return "__Host-" + name
	}
	return name
}

// setCookie removes the cookie if lifetime is negative.
func (s *Service) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // It lacks Secure only on loopback.
		Name: s.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: s.isSecure(), SameSite: http.SameSiteLaxMode,
	})
}

func (s *Service) login(w http.ResponseWriter, r *http.Request) {
	a := attempt{state: rand.Text(), nonce: rand.Text(), verifier: oauth2.GenerateVerifier(), next: ownPage(r.FormValue("next"))}
	stored := url.Values{"nonce": {a.nonce}, "verifier": {a.verifier}, "next": {a.next}}
	s.setCookie(w, attemptCookie+a.state, stored.Encode(), attemptTime)
	http.Redirect(w, r, s.provider.loginURL(a), http.StatusFound)
}

// ownPage keeps a link from sending a person to another site once they have signed in.
func ownPage(next string) string {
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "/auth/") || len(next) > maxNextBytes {
		return "/"
	}
	return next
}

func (s *Service) callback(w http.ResponseWriter, r *http.Request) {
	session, next, err := s.finish(w, r)
	if err != nil {
		s.Log.Warn("A sign-in failed", "cause", err.Error())
		http.Error(w, fmt.Sprintf("You are not signed in: %s.\n\nTo try again, open %s", err, s.Config.URL), http.StatusForbidden)
		return
	}
	s.Log.Info("Signed in", "user", session.Person.UserName, "groups", len(session.Person.Groups))
	s.setCookie(w, sessionCookie, session.id, s.SessionDuration)
	// With the host before it, no path can name another.
	http.Redirect(w, r, s.Config.URL.String()+next, http.StatusFound) //nolint:gosec // See above.
}

func (s *Service) finish(w http.ResponseWriter, r *http.Request) (*Session, string, error) {
	query := r.URL.Query()
	state := query.Get("state")
	cookie, err := r.Cookie(s.cookieName(attemptCookie + state))
	if err != nil {
		return nil, "", errors.New("this browser did not start this sign-in at this address, or did so too long ago")
	}
	s.setCookie(w, attemptCookie+state, "", -time.Second)
	if refusal := query.Get("error"); refusal != "" {
		return nil, "", fmt.Errorf("the provider answered %q: %q", refusal, query.Get("error_description"))
	}

	stored, _ := url.ParseQuery(cookie.Value) // What is missing fails the checks below.
	a := attempt{state: state, nonce: stored.Get("nonce"), verifier: stored.Get("verifier"), next: ownPage(stored.Get("next"))}
	idToken, claims, err := s.provider.redeem(r.Context(), query.Get("code"), a, s.Naming.GroupsClaims)
	if err != nil {
		return nil, "", err
	}
	person, err := s.Naming.Identify(claims)
	if err != nil {
		return nil, "", err
	}
	return s.sessions.start(person, idToken, s.SessionDuration), a.next, nil
}

// logout answers with the address at which the provider ends its own session, if oidc.config has one.
func (s *Service) logout(w http.ResponseWriter, r *http.Request) {
	var answer struct {
		Next string `json:"next,omitempty"`
	}
	if session := s.SessionOf(r); session != nil {
		session.end()
		s.Log.Info("Signed out", "user", session.Person.UserName)
		answer.Next = strings.NewReplacer("{{token}}", session.idToken, "{{logoutRedirectURL}}", s.Config.URL.String()).Replace(s.Config.LogoutURL)
	}
	s.setCookie(w, sessionCookie, "", -time.Second)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // An error means that the browser has gone.
}

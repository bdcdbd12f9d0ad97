package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/signin"
)

// ServeLocal runs until the context ends. It acts with one person's credentials, so it answers only
// on loopback, and only to the browser that has its token.
func ServeLocal(ctx context.Context, options Options, selection operate.Selection) error {
	if !signin.IsLoopback(options.Address) {
		return fmt.Errorf("--address is %q, and the dashboard acts as you, so it listens only on loopback: "+
			"use one like 127.0.0.1:8484, or share it with flotilla server", options.Address)
	}
	if err := checkCanList(ctx, options.Client, selection); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", options.Address)
	if err != nil {
		return err
	}

	token := rand.Text()
	owner := &viewer{client: options.Client}
	s := newServer(ctx, options, selection)
	s.authenticate = func(r *http.Request) *viewer {
		if subtle.ConstantTimeCompare([]byte(tokenOf(r)), []byte(token)) != 1 {
			return nil
		}
		return owner
	}
	// A fragment is sent to no server, and so lands in no log.
	options.Ready(fmt.Sprintf("http://%s/#token=%s", listener.Addr(), token))
	return serve(ctx, listener, requireLoopback(http.NewCrossOriginProtection().Handler(s.routes())))
}

func checkCanList(ctx context.Context, client *operate.Client, selection operate.Selection) error {
	_, err := client.Of(v1alpha1.KindApplication, selection.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selection.Labels, Limit: 1})
	if err != nil {
		return fmt.Errorf("cannot list Applications: %w", err)
	}
	return nil
}

// tokenOf reads no cookie, which a browser would send to every other port of the machine too.
// A page cannot give a WebSocket a header, so there the token comes as the name of a protocol.
func tokenOf(r *http.Request) string {
	if _, token, found := strings.Cut(r.Header.Get("Sec-WebSocket-Protocol"), "token."); found {
		return token
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// requireLoopback checks the Host header, because another site can point a name of its own at loopback.
func requireLoopback(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !signin.IsLoopback(r.Host) {
			http.Error(w, "The dashboard answers only to a loopback address.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

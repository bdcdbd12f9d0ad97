package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	maxRequestBytes = 1 << 20
	requestTimeout  = 5 * time.Minute
	// maxRequests is how many of one session are served at once. An action on a selection makes four.
	maxRequests = 32
)

// endpoint gives a value, which is sent as JSON, or an error, which is sent as text.
type endpoint func(*http.Request, *viewer) (any, error)

func (s *server) answer(handle endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := s.authenticate(r)
		if v == nil {
			s.refuseStranger(w)
			return
		}
		underWay := v.requests.Add(1)
		defer v.requests.Add(-1)
		if underWay > maxRequests {
			http.Error(w, fmt.Sprintf("you have more than %d requests under way: try again when they have ended", maxRequests), http.StatusTooManyRequests)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)

		value, err := handle(r.WithContext(ctx), v)
		switch {
		case apierrors.IsForbidden(err):
			http.Error(w, err.Error(), http.StatusForbidden)
		case isTemporary(err):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // An error means that the browser has gone.
		}
	})
}

// isTemporary is true if the cluster failed to answer. The page then asks again by itself.
func isTemporary(err error) bool {
	_, isNetworkError := errors.AsType[*net.OpError](err)
	return isNetworkError || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}

// refuseStranger tells the page, by a header, whether there is somewhere to sign in.
func (s *server) refuseStranger(w http.ResponseWriter) {
	if s.trustedHost == "" {
		http.Error(w, "Open the address that flotilla ui printed, with its token.", http.StatusUnauthorized)
		return
	}
	w.Header().Set("Flotilla-Sign-In", "/auth/login")
	http.Error(w, "You are not signed in.", http.StatusUnauthorized)
}

// appRequest is a request about an app that its viewer has just been allowed to read.
type appRequest struct {
	*http.Request
	viewer *viewer
	app    *v1alpha1.Application
}

// aboutApp reads the app with the viewer's own rights. Nothing about an app is read with the server's before that has succeeded.
func aboutApp(handle func(appRequest) (any, error)) endpoint {
	return func(r *http.Request, v *viewer) (any, error) {
		app, err := v.client.App(r.Context(), nameInPath(r))
		if err != nil {
			return nil, err
		}
		return handle(appRequest{Request: r, viewer: v, app: app})
	}
}

func nameInPath(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}

func readBody(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("the request cannot be read: %w", err)
	}
	return nil
}

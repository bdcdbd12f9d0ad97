package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// localPort changes with each attempt, and so would change the status each time.
var localPort = regexp.MustCompile(`\S+:\d+->`)

// explain gives a failure its repository, cause and remedy, in words that stay
// the same from one attempt to the next and hold no secret.
func explain(a access, limits Limits, err error) error {
	subject := ""
	if inModule, ok := errors.AsType[*submoduleError](err); ok {
		subject = inModule.subject()
		err = inModule.cause
	}
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	cause := localPort.ReplaceAllString(err.Error(), "")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	status := statusOf(err)

	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, strings.Contains(cause, "unable to authenticate"):
		cause = "authentication failed: add a repository or repo-creds Secret for it"
		if a.Secret != "" {
			cause = fmt.Sprintf("authentication failed: check the credentials in Secret %q", a.Secret)
		}
	case status == http.StatusNotFound:
		cause = "not found: check the URL, and that the credentials may see it"
	case status != 0:
		cause = statusError(status).Error() + ": it will be tried again"
	case untrusted:
		cause += ": if its authority is private, add it to ConfigMap argocd-tls-certs-cm"
	case errors.Is(err, context.DeadlineExceeded):
		cause = fmt.Sprintf("no answer within the time limit (%s to list, %s to fetch): check the host, or raise --fetch-timeout",
			responseTimeout, limits.FetchTime)
	}

	for _, secret := range []string{a.Password, a.BearerToken, a.AzureServicePrincipal.Secret} {
		if len(secret) > len("***") {
			cause = strings.ReplaceAll(cause, secret, "***")
		}
	}
	return errors.New(settings.DisplayURL(fmt.Sprintf("cannot fetch %s: %.1000s", a.URL, subject+cause)))
}

// statusOf finds the HTTP status behind the errors of go-git, ORAS and download. It is zero if there is none.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*githttp.Err](err); ok {
		return reply.StatusCode()
	}
	if reply, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return reply.StatusCode
	}
	switch {
	case errors.Is(err, transport.ErrAuthenticationRequired),
		errors.Is(err, transport.ErrAuthorizationFailed),
		errors.Is(err, auth.ErrBasicCredentialNotFound):
		return http.StatusUnauthorized
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return http.StatusNotFound
	}
	reply, _ := errors.AsType[statusError](err)
	return int(reply)
}

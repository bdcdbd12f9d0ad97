package scm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// statusError leaves the body out, which may be a whole page.
type statusError int

func (e statusError) Error() string {
	remedy := "it will be tried again"
	switch e {
	case http.StatusUnauthorized, http.StatusForbidden:
		remedy = "check the token"
	case http.StatusNotFound:
		remedy = "check the names, and that the token may see them"
	}
	return fmt.Sprintf("the server answered %d %s: %s", int(e), http.StatusText(int(e)), remedy)
}

// refusal is an error that a service has answered with.
type refusal struct {
	statusError
	// fromAPI says that the body is JSON, as an API's own is, and a proxy's or a web server's is not.
	fromAPI bool
	// exception is the name that Azure DevOps or AWS has for it.
	exception string
}

func (r refusal) Unwrap() error { return r.statusError }

func (r refusal) Error() string {
	switch {
	case r.exception != "":
		return fmt.Sprintf("%s (%.100s)", r.statusError, r.exception)
	case r.statusError == http.StatusNotFound && !r.fromAPI:
		return "the server answered 404 Not Found, with a page that is not the API's: check the address, and any proxy"
	}
	return r.statusError.Error()
}

func readRefusal(status int, body []byte) refusal {
	var fields struct {
		Azure string `json:"typeKey"`
		AWS   string `json:"__type"`
	}
	err := json.Unmarshal(body, &fields)
	name := fields.AWS[strings.LastIndex(fields.AWS, "#")+1:]
	return refusal{statusError: statusError(status), fromAPI: err == nil, exception: cmp.Or(fields.Azure, name)}
}

func exceptionOf(err error) string {
	refused, _ := errors.AsType[refusal](err)
	return refused.exception
}

// sideError is the failure of a request that was made on the way, such as a login. It says nothing of what was asked about.
type sideError struct {
	subject string
	cause   error
}

func (e sideError) Error() string { return e.subject + ": " + withoutURL(e.cause).Error() }
func (e sideError) Unwrap() error { return e.cause }

// aboutSomethingElse keeps an error, which may be nil, from passing IsNotFound.
func aboutSomethingElse(subject string, err error) error {
	if err == nil {
		return nil
	}
	return sideError{subject: subject, cause: err}
}

// IsNotFound reports whether the service itself said that the very thing which was asked about does not exist.
func IsNotFound(err error) bool {
	_, onTheWay := errors.AsType[sideError](err)
	refused, _ := errors.AsType[refusal](err)
	return !onTheWay && refused.fromAPI && refused.statusError == http.StatusNotFound
}

// refusesLogin reports whether a token that the connection holds may have been revoked.
func refusesLogin(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError && !IsNotFound(err)
}

type rateLimitError struct{ until time.Time }

func (e rateLimitError) Error() string {
	return "the rate limit is reached, so nothing is asked until " + e.until.UTC().Format(time.RFC3339)
}

// localPort changes with each attempt, and so would change the status each time.
var localPort = regexp.MustCompile(`\S+:\d+->`)

// explainedError has a text that is fit for a status, and still unwraps to its cause.
type explainedError struct {
	text  string
	cause error
}

func (e explainedError) Error() string { return e.text }
func (e explainedError) Unwrap() error { return e.cause }

// explain names the question, in words that stay the same from one attempt to the next and hold no credentials.
func explain(question fmt.Stringer, err error) error {
	text := fmt.Sprintf("cannot read %s: %.1000s", question, localPort.ReplaceAllString(withoutURL(err).Error(), ""))
	return explainedError{text: settings.DisplayURL(text), cause: err}
}

// withoutURL drops the method and the address that the HTTP client puts first.
func withoutURL(err error) error {
	if wrapped, isWrapped := err.(*url.Error); isWrapped { //nolint:errorlint // What an inner one is wrapped in must stay.
		return wrapped.Err
	}
	return err
}

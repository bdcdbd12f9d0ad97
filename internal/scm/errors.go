package scm

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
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

// IsNotFound reports whether the service answered 404.
func IsNotFound(err error) bool { return errors.Is(err, statusError(http.StatusNotFound)) }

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
	cause := err
	if wrapped, isWrapped := errors.AsType[*url.Error](err); isWrapped {
		cause = wrapped.Err
	}
	text := fmt.Sprintf("cannot read %s: %.1000s", question, localPort.ReplaceAllString(cause.Error(), ""))
	return explainedError{text: settings.DisplayURL(text), cause: err}
}

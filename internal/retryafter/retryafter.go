// Package retryafter reads how long a server asks its client to wait.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// longest bounds the wait, so that one odd reply cannot stop a client for good.
const longest = time.Hour

// Of reads Retry-After, as seconds or as a date. It is zero if there is none.
func Of(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if moment, err := http.ParseTime(text); err == nil {
		return min(max(time.Until(moment), 0), longest)
	}
	return 0
}

// Package retryafter reads how long a server asks its client to wait.
package retryafter

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// longest bounds the wait, so that one odd reply cannot stop a client for good.
const longest = time.Hour

// Of reads Retry-After, as seconds or as a date, or else when a rate limit that is used up ends. It is zero if there is neither.
func Of(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.Atoi(text); err == nil {
		return Seconds(seconds)
	}
	if moment, err := http.ParseTime(text); err == nil {
		return until(moment)
	}

	// GitHub's headers have the prefix, and GitLab's do not.
	remaining := cmp.Or(header.Get("X-RateLimit-Remaining"), header.Get("RateLimit-Remaining"))
	reset, err := strconv.ParseInt(cmp.Or(header.Get("X-RateLimit-Reset"), header.Get("RateLimit-Reset")), 10, 64)
	switch {
	case remaining != "0" || err != nil:
		return 0
	case reset <= int64(longest.Seconds()):
		// Some servers count from now, and not from 1970.
		return Seconds(int(reset))
	}
	return until(time.Unix(reset, 0))
}

// Seconds bounds a wait that a server has given in some other way.
func Seconds(count int) time.Duration {
	return time.Duration(min(max(count, 0), int(longest.Seconds()))) * time.Second
}

func until(moment time.Time) time.Duration { return min(max(time.Until(moment), 0), longest) }

package scm

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

var (
	errMalformed = errors.New("its reply is malformed")
	errNoList    = errors.New("its reply holds no list: check the address")
)

// restClient is for the services that have no library worth its weight.
type restClient struct {
	*connection
	// base has no trailing slash.
	base string
	// header is sent with every request.
	header http.Header
}

// url joins the parts of a path, each of which may have slashes of its own, to the base.
func (r restClient) url(query url.Values, parts ...string) string {
	target := r.base
	for segment := range strings.SplitSeq(strings.Join(parts, "/"), "/") {
		target += "/" + url.PathEscape(segment)
	}
	if len(query) == 0 {
		return target
	}
	return target + "?" + query.Encode()
}

// get decodes a reply, and returns its header.
func (r restClient) get(ctx context.Context, target string, into any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		request.Header = r.header.Clone()
	}
	request.Header.Set("Accept", "application/json")
	switch {
	case r.token == "":
	case r.basic:
		request.SetBasicAuth(r.user, r.token)
	default:
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	return sendJSON(r.client, request, into)
}

// isThere gives a 404 as an error, for the caller to judge.
func (r restClient) isThere(ctx context.Context, target string) (bool, error) {
	_, err := r.get(ctx, target, &json.RawMessage{})
	return err == nil, err
}

func sendJSON(client *http.Client, request *http.Request, into any) (http.Header, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(into) != nil {
		return nil, errMalformed
	}
	return response.Header, nil
}

// allCursors calls page with an empty cursor, and then with each that it gives. A page must have a list, if only an empty one.
func allCursors[In, Out any](page func(cursor string) (items []In, next string, err error), convert func(In) Out) ([]Out, error) {
	cursor := ""
	seen := map[string]bool{}
	return allPages(func(number int) ([]In, int, error) {
		items, next, err := page(cursor)
		switch {
		case err != nil:
			return nil, 0, err
		case items == nil:
			return nil, 0, errNoList
		case next == "":
			return items, 0, nil
		case seen[next]:
			return nil, 0, errors.New("its pages have no end")
		}
		seen[next] = true
		cursor = next
		return items, number + 1, nil
	}, convert)
}

func unchanged[T any](item T) T { return item }

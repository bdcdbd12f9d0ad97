package live

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// RequestClass is what requests are counted by. It names no object and no namespace, so there are few.
type RequestClass struct {
	// Verb is Get, List, Watch, Create, Update, Patch or Delete.
	Verb string
	// Resource is a plural such as configmaps. It is empty for discovery.
	Resource string
	// Code is zero if no reply came.
	Code   int
	DryRun bool
}

// resourcePath captures the resource and the object's name. A proxy may put a prefix before it.
var resourcePath = regexp.MustCompile(`/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?/([^/]+)(/[^/]+)?$`)

// verbOf names a method as Kubernetes does.
func verbOf(method string) string {
	switch method {
	case http.MethodPost:
		return "Create"
	case http.MethodPut:
		return "Update"
	case "":
		return "Get"
	}
	return method[:1] + strings.ToLower(method[1:])
}

// classOf takes a nil response for a request that got none.
func classOf(request *http.Request, response *http.Response) RequestClass {
	query := request.URL.Query()
	class := RequestClass{Verb: verbOf(request.Method), DryRun: query.Has("dryRun")}
	if response != nil {
		class.Code = response.StatusCode
	}

	match := resourcePath.FindStringSubmatch(request.URL.Path)
	if match == nil {
		return class
	}
	class.Resource = match[1]
	isCollection := match[2] == ""
	switch {
	case query.Has("watch"):
		class.Verb = "Watch"
	case request.Method == http.MethodGet && isCollection:
		class.Verb = "List"
	}
	return class
}

// requestCounter counts one connection's requests. Its zero value is ready.
type requestCounter struct {
	mu      sync.Mutex
	byClass map[RequestClass]uint64
}

func (c *requestCounter) add(class RequestClass) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byClass == nil {
		c.byClass = map[RequestClass]uint64{}
	}
	c.byClass[class]++
}

func (c *requestCounter) counts() map[RequestClass]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byClass)
}

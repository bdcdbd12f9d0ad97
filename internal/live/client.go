package live

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/kubejson"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// requestTimeout is longer than an admission webhook may take.
const requestTimeout = 45 * time.Second

// client makes the requests to one API server.
type client struct {
	server    string
	rest      *rest.RESTClient
	discovery *discovery.DiscoveryClient
	transport *monitoredTransport
}

func newClient(target settings.Cluster, options Options) (*client, error) {
	config, err := restConfig(target, options.Local)
	if err != nil {
		return nil, fmt.Errorf("cluster Secret %q: %w", target.Secret, err)
	}
	config.Wrap(options.WrapTransport)
	config.UserAgent = cmp.Or(options.UserAgent, "flotilla")

	c, err := clientFor(target.Server, config)
	if err != nil {
		return nil, fmt.Errorf("cluster Secret %q: %w", target.Secret, err)
	}
	return c, nil
}

func clientFor(server string, config *rest.Config) (*client, error) {
	// There is no rate limit: the number of apps at work bounds the load, and the API server's Retry-After is obeyed.
	config.QPS = -1
	config.RateLimiter = nil
	config.Timeout = 0
	config.ContentConfig = rest.ContentConfig{ContentType: "application/json", NegotiatedSerializer: scheme.Codecs.WithoutConversion()}
	config.WarningHandler = nil
	config.WarningHandlerWithContext = rest.NoWarnings{}

	monitored := monitor(config)
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}

	httpClient := &http.Client{Transport: transport, CheckRedirect: refuseRedirect}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}

	// Discovery takes no context, so its client needs a timeout.
	timedClient := &http.Client{Transport: transport, CheckRedirect: refuseRedirect, Timeout: requestTimeout}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, timedClient)
	if err != nil {
		return nil, err
	}
	return &client{server: server, rest: restClient, discovery: discoveryClient, transport: monitored}, nil
}

// refuseRedirect keeps the credentials, which are added to every request, from going to another host.
func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func (c *client) closeIdleConnections() { utilnet.CloseIdleConnectionsFor(c.transport) }

// endpoint is where one version of a kind is served.
type endpoint struct {
	schema.GroupVersionKind
	resource   string
	namespaced bool
}

func (c *client) request(verb string, at endpoint, namespace, name string) *rest.Request {
	root := "/apis"
	if at.Group == "" {
		root = "/api"
	}

	request := c.rest.Verb(verb).
		AbsPath(path.Join(root, at.Group, at.Version)).
		NamespaceIfScoped(namespace, at.namespaced && namespace != "").
		Resource(at.resource)
	if name != "" {
		request.Name(name)
	}
	return request
}

func (c *client) do(ctx context.Context, request *rest.Request) (*unstructured.Unstructured, error) {
	if err := request.Error(); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, c.classify(err)
	}

	body, _ := result.Raw()
	return c.decode(body, kubejson.Object)
}

var replyBuffers = sync.Pool{New: func() any { return &bytes.Buffer{} }}

// write is do for a request that is not repeated when its connection breaks. It allocates a third less.
func (c *client) write(ctx context.Context, request *rest.Request) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()

	reply := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(reply)
	reply.Reset()
	if _, err := reply.ReadFrom(body); err != nil {
		return nil, c.classify(err)
	}
	return c.decode(reply.Bytes(), kubejson.ReadOnlyObject)
}

// open gives the body of a reply that is no error.
func (c *client) open(ctx context.Context, request *rest.Request) (io.ReadCloser, error) {
	if err := request.Error(); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, c.classify(err)
	}
	return body, nil
}

func (c *client) decode(reply []byte, read func([]byte) (map[string]any, error)) (*unstructured.Unstructured, error) {
	content, err := read(reply)
	if err != nil {
		return nil, c.unreachable("its reply is not JSON")
	}
	return &unstructured.Unstructured{Object: content}, nil
}

// UnreachableError is a request that the API server did not judge. Another try may do.
type UnreachableError struct{ Server, Cause string }

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cluster %s is unreachable, and will be tried again: %s", e.Server, e.Cause)
}

func (c *client) unreachable(cause string) error {
	return &UnreachableError{Server: c.server, Cause: cause}
}

// localPort changes with each attempt, and so would change the status each time.
var localPort = regexp.MustCompile(`\S+:\d+->`)

// classify keeps the API server's verdict on a request, and makes any other error an UnreachableError.
func (c *client) classify(err error) error {
	if apierrors.IsUnauthorized(err) {
		return c.unreachable("it refuses the credentials: check those in the cluster's Secret")
	}
	var status apierrors.APIStatus
	if errors.As(err, &status) && !apierrors.IsTooManyRequests(err) {
		return err
	}

	if wrapped, isWrapped := errors.AsType[*url.Error](err); isWrapped {
		err = wrapped.Err
	}
	return c.unreachable(localPort.ReplaceAllString(err.Error(), ""))
}

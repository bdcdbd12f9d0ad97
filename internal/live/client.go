package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// requestTimeout is longer than an admission webhook may take.
const requestTimeout = 45 * time.Second

type client struct {
	server    string
	rest      *rest.RESTClient
	discovery *discovery.DiscoveryClient
}

func newClient(target settings.Cluster, options Options) (*client, error) {
	config, err := restConfig(target, options.Local)
	var c *client
	if err == nil {
		config.Wrap(options.WrapTransport)
		c, err = clientFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("cluster Secret %q: %w", target.Secret, err)
	}
	c.server = target.Server
	return c, nil
}

func clientFor(config *rest.Config) (*client, error) {
	// The number of apps at work bounds the load, and the API server's Retry-After is obeyed.
	config.QPS, config.RateLimiter, config.Timeout, config.UserAgent = -1, nil, 0, "flotilla"
	config.ContentConfig = rest.ContentConfig{ContentType: "application/json", NegotiatedSerializer: scheme.Codecs.WithoutConversion()}
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// Credentials are added to every request, so a redirect would carry them to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &client{}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: transport, CheckRedirect: stay}); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: transport, CheckRedirect: stay, Timeout: requestTimeout})
	return c, err
}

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
	request := c.rest.Verb(verb).AbsPath(path.Join(root, at.Group, at.Version)).NamespaceIfScoped(namespace, at.namespaced && namespace != "").Resource(at.resource)
	if name != "" {
		request.Name(name)
	}
	return request
}

func (c *client) do(ctx context.Context, request *rest.Request) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := request.Error(); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, c.explain(err)
	}
	body, _ := result.Raw()
	reply := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(body, &reply.Object); err != nil {
		return nil, c.explain(errors.New("its reply is not JSON"))
	}
	return reply, nil
}

// UnreachableError is a request that the API server did not judge. Another try may do.
type UnreachableError struct{ Server, Cause string }

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cluster %s is unreachable, and will be tried again: %s", e.Server, e.Cause)
}

// localPort changes with each attempt, and so would change the status each time.
var localPort = regexp.MustCompile(`\S+:\d+->`)

func (c *client) explain(err error) error {
	var status apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		return &UnreachableError{c.server, "it refuses the credentials: check those in the cluster's Secret"}
	case errors.As(err, &status) && !apierrors.IsTooManyRequests(err):
		return err
	}
	if wrapped, isWrapped := errors.AsType[*url.Error](err); isWrapped {
		err = wrapped.Err
	}
	return &UnreachableError{c.server, localPort.ReplaceAllString(err.Error(), "")}
}

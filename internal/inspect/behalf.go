package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// checkServed comes before a server lends an app its rights. It goes by the namespace's label, and not by the app's
// status, which is written by whoever made the app.
func checkServed(ctx context.Context, client *operate.Client, namespaceName, controlPlane string, config *configuration) error {
	if denied := config.denied(); denied != nil {
		return fmt.Errorf("the server cannot read its settings: %w", denied)
	}
	if namespaceName == controlPlane {
		return nil
	}
	namespace, err := client.Core.CoreV1().Namespaces().Get(ctx, namespaceName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if namespace.Labels[v1alpha1.LabelServedBy] != controlPlane {
		return fmt.Errorf("this installation does not serve the namespace %s: add it to the controller's --application-namespaces", namespaceName)
	}
	return nil
}

func (c *configuration) denied() error {
	return cmp.Or(c.configMapsDenied, c.secretsDenied, c.projectsDenied)
}

// withholdUnowned drops the diff of each live object that lacks the app's marker. Naming an object in git must not reveal it.
func withholdUnowned(app *renderedApp, objects []change.Item) {
	owned := sets.New[resource.Key]()
	for _, object := range app.destination.App.Owned(app.destination.View) {
		owned.Insert(object.Key)
	}
	for i, object := range objects {
		key := object.Key()
		// A CRD gets no marker, and the API server publishes its schema to everyone.
		if object.Action == change.Changed && !owned.Has(key) && key.GroupKind() != resource.CRD {
			objects[i] = change.New(key, change.Changed, "it exists and is not this app's yet, so its content is not shown: a sync takes it over")
		}
	}
}

// impersonating connects to a cluster as a person. A proxy in front of the cluster may drop the headers that name them,
// which would leave them the rights of the cluster's Secret, so it asks who it is taken for.
func impersonating(ctx context.Context, config *rest.Config, person rest.ImpersonationConfig) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.Impersonate = person
	cluster, err := Connect(config)
	if err != nil {
		return nil, err
	}
	review, err := cluster.core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot act as %s in the app's cluster: %w", person.UserName, err)
	}
	if review.Status.UserInfo.Username != person.UserName {
		return nil, fmt.Errorf("cannot act as %s in the app's cluster, which ignores impersonation", person.UserName)
	}
	return cluster, nil
}

// noticingRefusedDryRuns returns a client like the one given, and a flag that is set once it is forbidden a dry run.
func noticingRefusedDryRuns(client *operate.Client) (*operate.Client, *atomic.Bool) {
	refused := &atomic.Bool{}
	noticing := *client
	noticing.Config = rest.CopyConfig(client.Config)
	noticing.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dryRunObserver{next, refused} })
	return &noticing, refused
}

type dryRunObserver struct {
	next    http.RoundTripper
	refused *atomic.Bool
}

func (o dryRunObserver) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusForbidden && request.URL.Query().Has("dryRun") {
		o.refused.Store(true)
	}
	return response, err
}

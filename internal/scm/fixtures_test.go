package scm_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/test/forge"
)

const namespace = "argocd"

type data = map[string]string

// objects is a control plane's Secrets and ConfigMaps, by name.
type objects struct {
	secrets      map[string]data
	secretLabels data
	configMaps   map[string]data
}

func (o objects) Secret(_ context.Context, _, name string) (*corev1.Secret, error) {
	if o.secrets[name] == nil {
		return nil, fmt.Errorf("secret %s not found", name)
	}
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: o.secretLabels}, StringData: o.secrets[name]}, nil
}

func (o objects) ConfigMap(_ context.Context, _, name string) (map[string]string, error) {
	if o.configMaps[name] == nil {
		return nil, fmt.Errorf("configmap %s not found", name)
	}
	return o.configMaps[name], nil
}

func (objects) List(context.Context, schema.GroupVersionResource, string, metav1.ListOptions) ([]unstructured.Unstructured, error) {
	return nil, nil
}

var (
	withToken = objects{secrets: map[string]data{"login": {"token": forge.Token + "\n", "wrong": "other"}}}
	services  = []scm.Service{scm.GitHub, scm.GitLab, scm.Gitea}
	shop      = scm.Address{ID: 1, Owner: "org", Name: "shop"}
)

// startForge serves more repositories and branches than fit on one page.
func startForge(t *testing.T) *forge.Server {
	return forge.Start(t,
		forge.Repository{
			Name:         "shop",
			Branches:     []string{"main", "next", "old"},
			Paths:        []string{"deploy/app.yaml"},
			Labels:       []string{"web"},
			PullRequests: []forge.PullRequest{{Number: 7, Title: "Add a cart", Branch: "next", Labels: []string{"preview"}}},
		},
		forge.Repository{Name: "empty"},
		forge.Repository{Name: "blog", Branches: []string{"main"}},
	)
}

func setFault(server *forge.Server, fault func(http.ResponseWriter, *http.Request) bool) {
	server.With(func(state *forge.State) { state.Fault = fault })
}

func requestCount(server *forge.Server) int {
	count := 0
	server.With(func(state *forge.State) { count = len(state.Requests) })
	return count
}

func account(service scm.Service, server *forge.Server) scm.Account {
	return scm.Account{Service: service, API: server.URL, Namespace: namespace, Token: scm.Key{Name: "login", Key: "token"}}
}

// askOnce asks through a new Cache, which waits for the answer.
func askOnce[T any, Q scm.Question[T]](t *testing.T, options scm.Options, question Q) (T, error) {
	answer, _, err := scm.Ask[T](scm.NewCache(t.Context(), options), question, 0)
	return answer, err
}

// Package access asks Kubernetes which Applications, sets and sources a person may see, so that one set of
// watches can serve everyone. It decides nothing by itself.
package access

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/flotilla-cd/flotilla/internal/parallel"
)

const (
	reviewsAtOnce = 16
	// maxAge is how long answers serve a page that opens. An authorizer other than RBAC does not say when it changes its mind.
	maxAge = time.Minute
)

// Scope is one kind in one namespace.
type Scope struct {
	Resource  schema.GroupResource
	Namespace string
}

// Grant is what a person may see of a scope.
type Grant struct {
	All   bool
	Names sets.Set[string]
}

// Covers reports whether the person may see the named object.
func (g Grant) Covers(name string) bool { return g.All || g.Names.Has(name) }

// Grants must not be changed. A scope that is missing grants nothing.
type Grants map[Scope]Grant

// Reviewer remembers the answers for one person, however many pages they have open.
type Reviewer struct {
	person  kubernetes.Interface
	changes *Changes

	mu      sync.Mutex
	grants  Grants
	askedAt time.Time
	// epochs holds, for each scope, the state of RBAC that its grant is from.
	epochs map[Scope]uint64
}

// NewReviewer takes a client that impersonates the person, so that the API server adds the groups that it always adds.
func NewReviewer(person kubernetes.Interface, changes *Changes) *Reviewer {
	return &Reviewer{person: person, changes: changes, grants: Grants{}, epochs: map[Scope]uint64{}}
}

// ForgetIfOld is called when a page opens.
func (r *Reviewer) ForgetIfOld() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.askedAt) > maxAge {
		r.grants = Grants{}
		r.epochs = map[Scope]uint64{}
		r.askedAt = time.Now()
	}
}

// Grants makes requests only for scopes that are new, or whose roles or bindings have changed.
func (r *Reviewer) Grants(ctx context.Context, scopes []Scope) (Grants, error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	// All answers date from before the first question, so that a change meanwhile makes them outdated together.
	now := r.changes.current()
	var everywhere []Scope
	for _, scope := range scopes {
		if wide := (Scope{Resource: scope.Resource}); !slices.Contains(everywhere, wide) {
			everywhere = append(everywhere, wide)
		}
	}
	if err := r.update(ctx, everywhere, now); err != nil {
		return nil, err
	}
	if err := r.update(ctx, scopes, now); err != nil {
		return nil, err
	}
	return r.grants, nil
}

func (r *Reviewer) update(ctx context.Context, scopes []Scope, now epochs) error {
	outdated := slices.DeleteFunc(slices.Clone(scopes), func(scope Scope) bool {
		epoch, isKnown := r.epochs[scope]
		return isKnown && epoch == now.of(scope)
	})
	if len(outdated) == 0 {
		return nil
	}
	type answer struct {
		grant Grant
		err   error
	}
	answers := parallel.Map(reviewsAtOnce, outdated, func(scope Scope) answer {
		grant, err := r.review(ctx, scope)
		return answer{grant, err}
	})

	r.grants = maps.Clone(r.grants)
	var failure error
	for i, scope := range outdated {
		if answers[i].err != nil {
			failure = answers[i].err
			continue
		}
		r.grants[scope] = answers[i].grant
		r.epochs[scope] = now.of(scope)
	}
	return failure
}

func (r *Reviewer) review(ctx context.Context, scope Scope) (Grant, error) {
	if scope.Namespace != "" && r.grants[Scope{Resource: scope.Resource}].All {
		return Grant{All: true}, nil
	}
	mayList, err := May(ctx, r.person, "list", scope, "")
	if err != nil || mayList || scope.Namespace == "" {
		return Grant{All: mayList}, err
	}

	// To ask about each object would take a request for each. The person's rules say which are worth asking about.
	rules, err := r.person.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx,
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: scope.Namespace}}, metav1.CreateOptions{})
	if err != nil {
		return Grant{}, err
	}
	names := namesToGet(rules.Status.ResourceRules, scope.Resource)
	grant := Grant{Names: sets.New[string]()}
	var mu sync.Mutex
	errs := parallel.Map(reviewsAtOnce, names, func(name string) error {
		mayGet, err := May(ctx, r.person, "get", scope, name)
		mu.Lock()
		defer mu.Unlock()
		if mayGet {
			grant.Names.Insert(name)
		}
		return err
	})
	grant.All = grant.Names.Has("")
	return grant, errors.Join(errs...)
}

// namesToGet has an empty name for a rule that names none, and so covers all.
func namesToGet(rules []authorizationv1.ResourceRule, resource schema.GroupResource) []string {
	has := func(list []string, wanted string) bool {
		return slices.Contains(list, wanted) || slices.Contains(list, "*")
	}
	names := sets.New[string]()
	for _, rule := range rules {
		if !has(rule.Verbs, "get") || !has(rule.APIGroups, resource.Group) || !has(rule.Resources, resource.Resource) {
			continue
		}
		names.Insert(rule.ResourceNames...)
		if len(rule.ResourceNames) == 0 {
			names.Insert("")
		}
	}
	return sets.List(names)
}

// May asks whether a client's user may do something. With no name, it asks about all objects of the scope.
func May(ctx context.Context, person kubernetes.Interface, verb string, scope Scope, name string) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: scope.Resource.Group, Resource: scope.Resource.Resource, Namespace: scope.Namespace, Name: name,
	}
	review, err := person.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
)

func answer(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Reason: reason, Message: message}}
}

func TestWhichAnswersAreTheServersFault(t *testing.T) {
	cases := map[string]struct {
		err  error
		want bool
	}{
		"an admission webhook is down": {answer(500, metav1.StatusReasonInternalError, `failed calling webhook "policy"`), true},
		"a conversion webhook is down": {answer(500, "", "conversion webhook for example.com/v1, Kind=Widget failed"), true},
		"etcd has no leader":           {answer(500, "", "etcdserver: leader changed"), true},
		"etcd cannot be reached":       {answer(500, "", "rpc error: code = Unavailable"), true},
		"a proxy has no backend":       {answer(502, "", "bad gateway"), true},
		"an aggregated API is down":    {answer(503, metav1.StatusReasonServiceUnavailable, "service unavailable"), true},
		"the request timed out":        {answer(504, metav1.StatusReasonTimeout, "request did not complete"), true},

		"a field has the wrong type":       {answer(500, "", "failed to create typed patch object: .spec.replicas: expected numeric"), false},
		"a webhook refuses with a 500":     {answer(500, metav1.StatusReasonInternalError, `admission webhook "x" denied the request`), false},
		"the object is too large for etcd": {answer(500, "", "etcdserver: request is too large"), false},
		"the object is too large for gRPC": {answer(500, "", "rpc error: trying to send message larger than max"), false},
		"the object is invalid":            {answer(422, metav1.StatusReasonInvalid, `Invalid value: "etcdserver: x"`), false},
		"the write is forbidden":           {answer(403, metav1.StatusReasonForbidden, "forbidden"), false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			wrapped := fmt.Errorf("Secret shop/login: %w", c.err)
			assert.Equal(t, c.want, isServerFault(wrapped))
			assert.Equal(t, c.want, isTransient(wrapped))
		})
	}
}

func TestWhichOtherErrorsCostNoRetry(t *testing.T) {
	cases := map[string]struct {
		err  error
		want bool
	}{
		"no error":                   {nil, false},
		"an error of unknown kind":   {errors.New("cannot decode it"), false},
		"the cluster is unreachable": {&live.UnreachableError{Cause: "connection refused"}, true},
		"a watch has yet to sync":    {live.ErrPending, true},
		"the process is stopping":    {context.Canceled, true},
		"jq ran out of time":         {diff.ErrTimeout, true},
		"someone else wrote first":   {answer(409, metav1.StatusReasonConflict, "the object has been modified"), true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, isTransient(c.err))
		})
	}
}

func TestForceDeletesOnlyForAFieldThatCannotChange(t *testing.T) {
	cases := map[string]struct {
		err  error
		want bool
	}{
		"an immutable field":      {answer(422, metav1.StatusReasonInvalid, "spec.selector: field is immutable"), true},
		"a StatefulSet's claims":  {answer(422, metav1.StatusReasonInvalid, "spec: Forbidden: updates to statefulset spec"), true},
		"a wrong value":           {answer(422, metav1.StatusReasonInvalid, "spec.replicas: must be greater than 0"), false},
		"a policy with that word": {answer(403, metav1.StatusReasonForbidden, "this namespace is immutable"), false},
		"no error":                {nil, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, isUnchangeable(c.err))
		})
	}
}

package engine

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/live"
)

var (
	// backendTrouble matches the failures of etcd and of conversion webhooks, which have no reason of their own.
	backendTrouble = regexp.MustCompile(`etcdserver:|rpc error:|conversion webhook for|context deadline exceeded`)
	// objectAtFault matches the refusals that have a code of 500 or more although only a new commit can mend them.
	objectAtFault = regexp.MustCompile(`denied the request|request is too large|message larger than max`)
	// unchangeable tells a field that cannot be changed from one that is wrong, which recreating would not mend.
	unchangeable = regexp.MustCompile(`immutable|may not (change|be changed)|cannot change|Forbidden: (pod )?updates`)
	// cannotMerge matches the failures of server-side apply itself.
	cannotMerge = regexp.MustCompile(`failed to (create typed|create manager|convert|prune|merge|update ManagedFields)|field not declared in schema`)
	// excludesAnother matches what validation says of two fields that cannot both be set.
	excludesAnother = regexp.MustCompile(`(?i)(may|must) not (be specified|be set|specify more)|only allowed|(exactly|only|most) one|exclusive`)
	quotesAValue    = regexp.MustCompile(`^Invalid value: "[^"]`)
	repeatedKey     = regexp.MustCompile(`\.\S+: duplicate entries for key \[[^\n]*\]`)
)

const maxDuplicatesShown = 5

// isAnswer tells the API server's answer from a failure to get one.
func isAnswer(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

// isServerFault is true if the API server, its storage or a webhook failed, and said nothing about the object.
// The code alone cannot tell: server-side apply reports a field of the wrong type with 500 too.
func isServerFault(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return false
	}
	status := answer.Status()
	if status.Code < http.StatusInternalServerError || objectAtFault.MatchString(status.Message) {
		return false
	}
	return status.Code > http.StatusInternalServerError || status.Reason != metav1.StatusReasonUnknown || backendTrouble.MatchString(status.Message)
}

// isTransient is true of errors that are not the commit's fault. They leave an operation running, and cost it no retry.
func isTransient(err error) bool {
	_, isUnreachable := errors.AsType[*live.UnreachableError](err)
	isUnfinished := errors.Is(err, live.ErrPending) || errors.Is(err, context.Canceled) || errors.Is(err, diff.ErrTimeout)
	return isUnreachable || isUnfinished || isServerFault(err) || apierrors.IsConflict(err)
}

// isMalformedApply is true if server-side apply cannot read the manifest, whatever the live object is.
func isMalformedApply(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

func isUnknownField(err error) bool {
	return err != nil && strings.Contains(err.Error(), "field not declared in schema")
}

// isSchemaMismatch is true if the manifest fits its version's schema, and the object does not fit another's.
func isSchemaMismatch(err error) bool { return isUnknownField(err) && !isMalformedApply(err) }

// mayWorkAsPatch is true of a refusal that may be due to how server-side apply merges, and not to the manifest.
func mayWorkAsPatch(err error) bool {
	if apierrors.IsInvalid(err) {
		return len(refusedFields(err)) > 0 && !isUnchangeable(err)
	}
	// An aggregated API may lack server-side apply altogether.
	if apierrors.IsUnsupportedMediaType(err) {
		return true
	}
	return isAnswer(err) && !isServerFault(err) && cannotMerge.MatchString(err.Error())
}

// duplicatesIn returns what a refusal, which may be nil, says about repeated keys.
func duplicatesIn(refusal error) string {
	if !isMalformedApply(refusal) {
		return ""
	}
	return strings.Join(repeatedKey.FindAllString(refusal.Error(), maxDuplicatesShown), "; ")
}

func isUnchangeable(err error) bool {
	return apierrors.IsInvalid(err) && unchangeable.MatchString(err.Error())
}

// isUndecodable is true if the server could not read an object. An admission webhook's denial has the same code.
func isUndecodable(err error) bool {
	return apierrors.IsBadRequest(err) && !objectAtFault.MatchString(err.Error())
}

func validationCauses(err error) []metav1.StatusCause {
	var answer apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &answer) || answer.Status().Details == nil {
		return nil
	}
	return answer.Status().Details.Causes
}

// refusedFields lists the fields that the server's validation names.
func refusedFields(err error) []string {
	var fields []string
	for _, cause := range validationCauses(err) {
		fields = append(fields, cause.Field)
	}
	return fields
}

// invalidFields leaves out a field whose refusal quotes one value. For a request above its
// limit the server names all of resources.requests, although the other requests are right.
func invalidFields(err error) []string {
	var fields []string
	for _, cause := range validationCauses(err) {
		// A rule of a CRD quotes the type of what it refuses.
		isAboutWhole := strings.HasPrefix(cause.Message, `Invalid value: "object"`)
		if isAboutWhole || !quotesAValue.MatchString(cause.Message) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// clashingFields lists the refused fields that are one of two which exclude each other, or a remnant of something
// that git has dropped. Any other refusal, such as of a request above someone's limit, is for a person to resolve.
func clashingFields(err error) []string {
	var fields []string
	for _, cause := range validationCauses(err) {
		isRepeatedOrIncomplete := cause.Type == metav1.CauseTypeFieldValueDuplicate || cause.Type == metav1.CauseTypeFieldValueRequired
		if isRepeatedOrIncomplete || excludesAnother.MatchString(cause.Message) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

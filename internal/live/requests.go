package live

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Write says how an object is sent.
type Write struct {
	// Verb is PATCH for a server-side apply, PUT to replace, or POST to create.
	Verb    string
	DryRun  bool
	Lenient bool
}

// Reply is an object as the API server gave it, whole and reduced. Its Lua check, if it has one, has not run.
type Reply struct {
	*Object
	// Whole shares a part of its managedFields with other replies, so it must not be changed.
	Whole *unstructured.Unstructured
}

func (v *View) endpoint(kind schema.GroupVersionKind) (endpoint, error) {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	return v.cluster.resolve(kind, v)
}

func (v *View) request(verb string, at endpoint, namespace, name string) *rest.Request {
	request := v.cluster.client.request(verb, at, namespace, name)
	if v.identity != "" {
		request.SetHeader(transport.ImpersonateUserHeader, v.identity)
	}
	return request
}

// Fetch reads an object from the API server, or with no name, a list. It gives nil if there is none.
func (v *View) Fetch(ctx context.Context, key resource.Key, version string) (*unstructured.Unstructured, error) {
	const maxListed = 5000
	at, err := v.endpoint(key.GroupKind().WithVersion(version))
	if err != nil {
		return nil, err
	}

	request := v.request(http.MethodGet, at, key.Namespace, key.Name)
	if key.Name == "" {
		request.Param("limit", fmt.Sprint(maxListed))
	}
	found, err := v.cluster.client.do(ctx, request)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if key.Name != "" {
		return found, nil
	}

	if found.GetContinue() != "" {
		return nil, fmt.Errorf("the list exceeds the limit of %d objects: name one, or a namespace", maxListed)
	}
	// This sets each item's kind in place.
	itemsOf(found, at)
	return found, nil
}

// Reduce is for an object that Fetch gave. It runs no Lua check.
func (v *View) Reduce(whole *unstructured.Unstructured) *Object { return v.cluster.reduce(whole) }

// Send writes an object as Flotilla's field manager.
func (v *View) Send(ctx context.Context, object *unstructured.Unstructured, write Write) (Reply, error) {
	at, err := v.endpoint(object.GroupVersionKind())
	if err != nil {
		return Reply{}, err
	}
	body, err := json.Marshal(object.Object)
	if err != nil {
		return Reply{}, err
	}

	name := object.GetName()
	if write.Verb == http.MethodPost {
		name = ""
	}
	request := v.request(write.Verb, at, object.GetNamespace(), name).SetHeader("Content-Type", "application/json")
	if write.Verb == http.MethodPatch {
		request.Param("force", "true").SetHeader("Content-Type", string(types.ApplyPatchType))
		body = escapeForYAML(body)
	}
	return v.write(ctx, keyAt(at, object), request.Body(body), write)
}

// unsafeInYAML matches the characters that JSON may hold as they are, and that YAML refuses or reads as a line break.
var unsafeInYAML = regexp.MustCompile(`[\x{7F}-\x{9F}\x{FEFF}\x{FFFE}\x{FFFF}]`)

// escapeForYAML is needed because the API server reads the body of an apply as YAML.
func escapeForYAML(body []byte) []byte {
	if !slices.ContainsFunc(body, func(b byte) bool { return b >= unicode.MaxASCII }) {
		return body
	}
	return unsafeInYAML.ReplaceAllFunc(body, func(found []byte) []byte {
		character, _ := utf8.DecodeRune(found)
		return fmt.Appendf(nil, `\u%04x`, character)
	})
}

// Edit sends a JSON patch for an object that was just read, as Flotilla's field manager. The write's Verb is not used.
func (v *View) Edit(ctx context.Context, object *unstructured.Unstructured, steps []resource.PatchStep, write Write) (Reply, error) {
	at, err := v.endpoint(object.GroupVersionKind())
	if err != nil {
		return Reply{}, err
	}
	request := v.request(http.MethodPatch, at, object.GetNamespace(), object.GetName()).
		SetHeader("Content-Type", string(types.JSONPatchType)).
		Body(resource.JSONPatch(steps...))
	return v.write(ctx, keyAt(at, object), request, write)
}

func keyAt(at endpoint, object *unstructured.Unstructured) resource.Key {
	return resource.NewKey(at.GroupKind(), object.GetNamespace(), object.GetName())
}

func (v *View) write(ctx context.Context, key resource.Key, request *rest.Request, write Write) (Reply, error) {
	validation := metav1.FieldValidationStrict
	if write.Lenient {
		validation = metav1.FieldValidationIgnore
	}
	request.Param("fieldManager", resource.FieldManager).Param("fieldValidation", validation)
	if write.DryRun {
		return v.ask(ctx, request.Param("dryRun", metav1.DryRunAll))
	}

	var writtenVersion string
	endWrite := v.beginWrite(key)
	defer func() { endWrite(writtenVersion) }()
	reply, err := v.ask(ctx, request)
	if err != nil {
		return Reply{}, err
	}
	writtenVersion = reply.ResourceVersion
	v.cluster.keepForCheck(reply.Object, reply.Whole)
	v.store(reply.Object)
	return reply, nil
}

func (v *View) ask(ctx context.Context, request *rest.Request) (Reply, error) {
	whole, err := v.cluster.client.write(ctx, request)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Object: v.cluster.reduce(whole), Whole: whole}, nil
}

// store lets the next question see a write before the watch shows it.
func (v *View) store(object *Object) {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	if s := v.cluster.shardOf(object.Key); s != nil {
		s.wrote(object, v)
	}
}

// Patch applies a JSON patch, which is for metadata that is no part of the desired object.
func (v *View) Patch(ctx context.Context, key resource.Key, version string, patch []byte) (*unstructured.Unstructured, error) {
	at, err := v.endpoint(key.GroupKind().WithVersion(version))
	if err != nil {
		return nil, err
	}
	request := v.request(http.MethodPatch, at, key.Namespace, key.Name).
		Param("fieldManager", "flotilla").
		SetHeader("Content-Type", string(types.JSONPatchType)).
		Body(patch)
	return v.cluster.client.do(ctx, request)
}

// Delete deletes the very object that was judged. A UID alone would not do: it stays the same across a handover.
func (v *View) Delete(ctx context.Context, object *Object, propagation metav1.DeletionPropagation) error {
	at, err := v.endpoint(object.GroupKind().WithVersion(""))
	if err != nil {
		return err
	}
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion},
		PropagationPolicy: &propagation,
	})
	if err != nil {
		return err
	}

	request := v.request(http.MethodDelete, at, object.Namespace, object.Name).
		SetHeader("Content-Type", "application/json").
		Body(body)
	if _, err := v.cluster.client.do(ctx, request); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	v.storeDeletion(object)
	return nil
}

// storeDeletion lets the next question see that an object is going, before the watch shows it.
func (v *View) storeDeletion(deleted *Object) {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()

	held := v.cluster.object(deleted.Key)
	if held == nil || held.ResourceVersion != deleted.ResourceVersion {
		return
	}
	terminating := *held
	terminating.Terminating = true
	v.cluster.shardOf(deleted.Key).put(deleted.Key, &terminating, v)
}

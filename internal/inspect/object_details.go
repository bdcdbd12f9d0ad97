package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// CheckCanMask objects while one of the app's Secrets could not be read, since another object may repeat its values.
func (t *Tree) CheckCanMask() error {
	for _, object := range t.Objects {
		if object.interrupted && object.Key().GroupKind() == resource.Secret {
			return fmt.Errorf("cannot read %s, whose values must be masked: %s", object.Key(), object.Unreadable)
		}
	}
	return nil
}

// Manifest gives a live object of the tree, with Secret values and decrypted ones masked.
func (t *Tree) Manifest(object *Object, versions []Decrypted) map[string]any {
	redactor := t.secrets
	for _, decrypted := range versions {
		redactor = redactor.With(decrypted.redactor)
	}
	masked := change.Masked(object.live.Object, redactor)
	for _, decrypted := range versions {
		if decrypted.masked != nil {
			maskEarlierValues(masked, object, decrypted)
		}
	}
	return masked
}

// maskEarlierValues is for what an encrypted file used to hold, which no redactor knows.
func maskEarlierValues(masked map[string]any, object *Object, decrypted Decrypted) {
	model, isDeclared := decrypted.masked[object.root.Key()]
	switch {
	case isDeclared && object.root == object:
		change.MaskLike(masked, model)
	case !isDeclared || strings.Contains(fmt.Sprint(model), diff.Mask):
		// Nothing says where such a value would be, in a descendant or in what has left git.
		for field := range masked {
			if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, field) {
				masked[field] = diff.Mask
			}
		}
	}
}

// Events lists those about a live object of the tree, with Secret values and decrypted ones masked.
func (t *Tree) Events(ctx context.Context, object *Object, decrypted []Decrypted) ([]corev1.Event, error) {
	options := metav1.ListOptions{FieldSelector: eventSelector(object.live.GetUID())}
	list, err := t.deployed.cluster.core.CoreV1().Events(object.eventNamespace()).List(ctx, options)
	if err != nil {
		return nil, err
	}
	redactor := t.Redactor(decrypted)
	for i := range list.Items {
		list.Items[i].Message = redactor.Text(list.Items[i].Message)
	}
	return list.Items, nil
}

func eventSelector(about types.UID) string { return "involvedObject.uid=" + string(about) }

func (o *Object) eventNamespace() string { return cmp.Or(o.Namespace, metav1.NamespaceDefault) }

// Redactor knows the values of the app's Secrets as they are now, and the decrypted ones of some versions.
func (t *Tree) Redactor(versions []Decrypted) *diff.Redactor {
	// A sync that failed halfway may have left the values of a version that no status names any more.
	live := diff.NewRedactor()
	redactor := t.secrets
	for _, decrypted := range versions {
		redactor = redactor.With(decrypted.redactor)
		for _, object := range t.Objects {
			model := decrypted.masked[object.Key()]
			if model != nil && object.live != nil {
				live.AddValues(change.TextsLike(object.live.Object, model)...)
			}
		}
	}
	return redactor.With(live)
}

// HasLiveMessages reports whether any message was read from the cluster, and so has not been masked by the controller.
func (t *Tree) HasLiveMessages() bool {
	return slices.ContainsFunc(t.Objects, func(object *Object) bool { return object.liveMessage != "" })
}

// ShowLiveMessages gives the objects the messages that were read from the cluster. Until then they have only the controller's.
func (t *Tree) ShowLiveMessages(decrypted []Decrypted) {
	redactor := t.Redactor(decrypted)
	for _, object := range t.Objects {
		object.Message = cmp.Or(object.Message, redactor.Text(object.liveMessage))
	}
}

// Pods lists the pods at and beneath an object, or with none, all of the app's.
func (t *Tree) Pods(beneath *Object) []corev1.Pod {
	isBeneath := map[string]bool{}
	var pods []corev1.Pod
	for _, object := range t.Objects {
		isBeneath[object.ID] = beneath == nil || object == beneath || isBeneath[object.Owner]
		if pod := object.pod(); pod != nil && isBeneath[object.ID] {
			pods = append(pods, *pod)
		}
	}
	return pods
}

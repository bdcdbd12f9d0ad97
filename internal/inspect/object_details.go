package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// Events lists those about a live object of the tree.
func (t *Tree) Events(ctx context.Context, object *Object) ([]corev1.Event, error) {
	namespace := object.Namespace
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	options := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.live.GetUID())}
	list, err := t.deployed.cluster.core.CoreV1().Events(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		list.Items[i].Message = t.Mask(list.Items[i].Message)
	}
	return list.Items, nil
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

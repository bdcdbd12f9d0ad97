package v1alpha1

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnnotationMalformed stands in, in the controller's memory alone, for a spec that passed the schema but cannot be decoded.
const AnnotationMalformed = "flotilla.dev/malformed"

// Malformed says why an object's spec is missing, if it is.
func Malformed(object metav1.Object) error {
	if cause := object.GetAnnotations()[AnnotationMalformed]; cause != "" {
		return errors.New("correct the spec, which cannot be read: " + cause)
	}
	return nil
}

package diff

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Server-side apply removes a field that leaves git only if nobody else owns it. Whoever
// made the object before us owns its fields too, and whoever rewrites a field takes it
// from us. So each write also records the names of git's fields in an annotation.

const (
	maxRecordSize  = 16 << 10
	maxRecordDepth = 12
)

// Record notes the declared fields in an object that is about to be written.
// If they are too many, it leaves out the deepest.
func Record(object map[string]any, declared Fields) {
	metadata := child(object, "metadata")
	annotations := maps.Clone(child(metadata, "annotations"))
	if annotations == nil {
		annotations = map[string]any{}
	}
	room := validation.TotalAnnotationSizeLimitB - len(v1alpha1.AnnotationAppliedFields)
	for key := range annotations {
		room -= len(key) + len(stringField(annotations, key))
	}

	record := declared.String()
	for depth := maxRecordDepth; len(record) > min(room, maxRecordSize); depth-- {
		if depth == 0 {
			return
		}
		record = declared.toDepth(depth).String()
	}
	annotations[v1alpha1.AnnotationAppliedFields] = record
	metadata["annotations"] = annotations
}

// dropRecord changes the metadata in place, but not the map of annotations, which may be shared.
func dropRecord(metadata map[string]any) {
	annotations := child(metadata, "annotations")
	if _, isRecorded := annotations[v1alpha1.AnnotationAppliedFields]; !isRecorded {
		return
	}
	if len(annotations) == 1 {
		delete(metadata, "annotations")
		return
	}
	annotations = maps.Clone(annotations)
	delete(annotations, v1alpha1.AnnotationAppliedFields)
	metadata["annotations"] = annotations
}

// HasRecord reports whether a live object was written with a Record.
func HasRecord(object map[string]any) bool {
	return annotation(object, v1alpha1.AnnotationAppliedFields) != ""
}

func annotation(object map[string]any, key string) string {
	return stringField(child(child(object, "metadata"), "annotations"), key)
}

// History is what git has declared of a live object.
type History struct {
	Declared Fields
	// Contested is the part of Declared that a server-side apply would leave in place, were git to drop it.
	Contested Fields
}

// MayBeContested is a quick test. It is false of an object that we alone have written.
func MayBeContested(object map[string]any) bool {
	managers := Managers(object)
	isOursAlone := len(managers) > 0 && !slices.ContainsFunc(managers, Management.isRival)
	return !isOursAlone || len(pathsWithServiceAccount(object)) > 0
}

// HistoryOf reads a live object's history. What the predecessors applied
// on the client side counts as git's, and so do the earlier fields, which may be nil.
func HistoryOf(object map[string]any, predecessors []string, earlier Fields) History {
	applied, isApplied := Applied(object, resource.FieldManager)
	declared := ParseFields(annotation(object, v1alpha1.AnnotationAppliedFields))
	if declared == nil && isApplied {
		declared = FieldsOf(applied)
	}
	if len(predecessors) > 0 {
		declared = declared.union(declaredBy(predecessors, object))
	}
	declared = declared.union(earlier)

	managers := Managers(object)
	if slices.ContainsFunc(managers, Management.isAutoscaler) && declared["spec"] != nil {
		declared["spec"] = maps.Clone(declared["spec"])
		delete(declared["spec"], "replicas")
	}
	if !isApplied {
		return History{Declared: declared, Contested: declared}
	}

	rivals := serviceAccountFields(object)
	for _, entry := range managers {
		if entry.isRival() {
			rivals = rivals.union(fieldsOwned(object, entry.fields))
		}
	}
	return History{Declared: declared, Contested: declared.intersection(rivals)}
}

// isRival is true of an entry that can keep one of git's fields alive.
func (m Management) isRival() bool {
	isOurApply := m.Manager == resource.FieldManager && m.Operation == metav1.ManagedFieldsOperationApply
	return !isOurApply && m.Subresource != "status" && !m.isAutoscaler()
}

// isAutoscaler is true of a controller that sets the number of replicas, and false of kubectl scale.
func (m Management) isAutoscaler() bool { return m.Subresource == "scale" && m.Manager != "kubectl" }

// HasSetReplicas reports whether an object's spec.replicas was last set by something other than an autoscaler.
func HasSetReplicas(object map[string]any) bool {
	if child(object, "spec")["replicas"] == nil {
		return false
	}
	return slices.ContainsFunc(Managers(object), func(entry Management) bool {
		return child(entry.fields, "f:spec")["f:replicas"] != nil && !entry.isAutoscaler()
	})
}

// declaredBy prefers kubectl's own note, because an entry of managedFields has the server's defaults too.
func declaredBy(predecessors []string, object map[string]any) Fields {
	var lastApplied map[string]any
	err := utiljson.Unmarshal([]byte(annotation(object, corev1.LastAppliedConfigAnnotation)), &lastApplied)
	if err == nil && lastApplied != nil {
		Normalize(lastApplied)
		return FieldsOf(lastApplied)
	}
	if HasRecord(object) {
		return nil
	}
	var fields Fields
	for _, entry := range Managers(object) {
		if entry.isRival() && slices.Contains(predecessors, entry.Manager) {
			fields = fields.union(fieldsOwned(Content(object), entry.fields))
		}
	}
	return fields
}

// serviceAccountFields are contested by the API server itself.
func serviceAccountFields(object map[string]any) Fields {
	var all Fields
	for _, steps := range pathsWithServiceAccount(object) {
		fields := Fields{serviceAccountName: noFields, serviceAccountAlias: noFields}
		for _, step := range slices.Backward(steps) {
			fields = Fields{step.(string): fields}
		}
		all = all.union(fields)
	}
	return all
}

// fieldsOwned names the fields of a value that an entry of managedFields covers.
func fieldsOwned(value any, owned map[string]any) Fields {
	if len(owned) == 0 {
		return fieldsIn(value)
	}
	fields := Fields{}
	inner := ownershipOfParts(value, owned)
	for _, p := range parts(value) {
		if ownedThere, isOwned := inner[p.step]; isOwned {
			fields[p.name] = fields[p.name].union(fieldsOwned(p.value, ownedThere))
			if p.alias != "" {
				fields[p.alias] = noFields
			}
		}
	}
	return fields
}

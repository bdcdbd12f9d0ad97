package diff

import (
	"maps"
	"slices"
	"strings"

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
// If they are too many, it leaves out the deepest. live is nil unless the live object has been read.
func Record(object map[string]any, declared Fields, live map[string]any) {
	metadata := child(object, "metadata")
	annotations := maps.Clone(child(metadata, "annotations"))
	if annotations == nil {
		annotations = map[string]any{}
	}
	room := validation.TotalAnnotationSizeLimitB - len(v1alpha1.AnnotationAppliedFields)
	all := map[string]any{}
	maps.Copy(all, child(child(live, "metadata"), "annotations"))
	maps.Copy(all, annotations)
	delete(all, v1alpha1.AnnotationAppliedFields)
	for key := range all {
		room -= len(key) + len(stringField(all, key))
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
	return !isOursAlone || len(stringDataFields(object)) > 0 || len(pathsWithServiceAccount(object)) > 0
}

// HistoryOf reads a live object's history. What git has declared is all of these together:
//
//   - the object's record, or if it has none, the fields of our last server-side apply;
//   - what the predecessors, such as kubectl, have applied on the client side;
//   - the earlier fields, which the caller remembers. They may be nil.
func HistoryOf(object map[string]any, predecessors []string, earlier Fields) History {
	managers := Managers(object)
	ours := slices.IndexFunc(managers, Management.isOurApply)

	declared := ParseFields(annotation(object, v1alpha1.AnnotationAppliedFields))
	if declared == nil && ours >= 0 {
		declared = fieldsListed(object, managers[ours]).union(stringDataFields(object))
	}
	declared = declared.union(declaredBy(predecessors, object)).union(earlier).withRenumberedPorts(object)
	if slices.ContainsFunc(managers, Management.isAutoscaler) && declared["spec"] != nil {
		declared = maps.Clone(declared)
		declared["spec"] = maps.Clone(declared["spec"])
		delete(declared["spec"], "replicas")
	}
	if ours < 0 {
		return History{Declared: declared, Contested: declared}
	}

	rivals := serviceAccountFields(object).union(stringDataFields(object))
	for _, entry := range managers {
		if entry.isRival() && len(entry.fields) > 0 {
			rivals = rivals.union(fieldsOwned(object, entry.fields, fieldsIn))
		}
	}
	rivals = rivals.withAppliedNames(object, managers[ours].fields)
	return History{Declared: declared, Contested: declared.intersection(rivals)}
}

// fieldsListed names only what an entry itself lists. Whoever declared an empty map has no claim on what others put in it.
func fieldsListed(object map[string]any, entry Management) Fields {
	fields := fieldsOwned(Content(object), entry.fields, func(any) Fields { return noFields })
	if accounts := serviceAccountFields(object); accounts.sharesLeaf(fields) {
		return fields.union(accounts)
	}
	return fields
}

func (m Management) isOurApply() bool {
	return m.Manager == resource.FieldManager && m.Operation == metav1.ManagedFieldsOperationApply && m.Subresource == ""
}

// isRival is true of an entry that can keep one of git's fields alive.
func (m Management) isRival() bool {
	return !m.isOurApply() && m.Subresource != "status" && !m.isAutoscaler()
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
	// Once we have written an object, the note is news only if kubectl has applied it since.
	appliedByOthers := slices.ContainsFunc(predecessors, func(manager string) bool { return manager != resource.FieldManager })
	if len(predecessors) == 0 || (HasRecord(object) && !appliedByOthers) {
		return nil
	}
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
			fields = fields.union(fieldsListed(object, entry))
		}
	}
	return fields
}

// stringDataFields are the keys of a Secret that Argo CD applied as stringData. Nobody owns them in data, so no apply removes them.
func stringDataFields(object map[string]any) Fields {
	if !isSecret(object) {
		return nil
	}
	keys := Fields{}
	for _, entry := range Managers(object) {
		for element := range child(entry.fields, "f:stringData") {
			if key, isField := strings.CutPrefix(element, "f:"); isField && entry.isOurApply() {
				keys[key] = noFields
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return Fields{"data": keys}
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

// fieldsOwned names the fields of a value that an entry of managedFields covers. inLeaf names those in a value that it lists as a whole.
func fieldsOwned(value any, owned ownership, inLeaf func(any) Fields) Fields {
	if len(owned) == 0 {
		return inLeaf(value)
	}
	fields := Fields{}
	ownedAt := ownershipOfParts(value, owned)
	for _, p := range parts(value) {
		if inner, isOwned := ownedAt[p.step]; isOwned {
			fields.add(p, fieldsOwned(p.value, inner, inLeaf))
		}
	}
	return fields
}

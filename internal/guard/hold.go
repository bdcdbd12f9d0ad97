package guard

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// All annotations of one object must fit in 256 KiB, so a long list is stored compressed.
const (
	maxPlainBytes    = 32 << 10
	maxPackedBytes   = 144 << 10
	maxUnpackedBytes = 64 << 20
	// packedUIDLength is how much of each UID a compressed list keeps. Random digits do not compress.
	packedUIDLength = 8
	// maxNamesBytes leaves room for the rest of a sentence in a condition or an Event.
	maxNamesBytes = 2000
)

// Item is one Application, set or source that a deletion would take.
type Item struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Reason says why it would go.
	Reason string `json:"reason"`
}

// String names the item in a message.
func (i Item) String() string { return i.Kind + " " + i.Namespace + "/" + i.Name }

// identity is the same for an item whether or not its list was compressed.
func (i Item) identity() string {
	return fmt.Sprintf("%s %.*s", i, packedUIDLength, i.UID)
}

// HeldDeletion is a mass deletion that waits for approval. The parent stores it,
// as JSON, in the annotation flotilla.dev/held-deletion.
type HeldDeletion struct {
	// Digest is the value of flotilla.dev/approve-deletion that releases this hold.
	Digest string `json:"digest"`
	// Since is when the hold began. The digest covers it, so that the approval of
	// one hold cannot release a later hold of the same list.
	Since string `json:"since,omitempty"`
	// Holder names the parent as flotilla approve takes it. Earlier versions stored none.
	Holder string `json:"holder,omitempty"`
	// Cause says why the list needs approval.
	Cause string `json:"cause"`
	// Approved is set from the approval until the last item has gone.
	Approved bool `json:"approved,omitempty"`
	// Count is how many would go. It exceeds the length of Items if some belong to
	// another installation, or if the list was too long to store.
	Count int    `json:"count"`
	Items []Item `json:"items,omitempty"`
}

// storedHold is the form in the annotation. It has either Items or Packed.
type storedHold struct {
	HeldDeletion
	Packed []byte `json:"packed,omitempty"`
}

func digestOf(items []Item, since string) string {
	uids := make([]string, len(items))
	for i, item := range items {
		uids[i] = string(item.UID)
	}
	slices.Sort(uids)
	sum := sha256.Sum256([]byte(strings.Join(uids, ",") + since))
	return fmt.Sprintf("%x", sum[:8])
}

// Message is the sentence for the condition DeletionHeld.
func (h *HeldDeletion) Message() string {
	names := make([]string, len(h.Items))
	for i, item := range h.Items {
		names[i] = item.Name
	}
	listed := cmp.Or(Names(names), fmt.Sprintf("%d Applications", h.Count))
	command := strings.TrimSpace("flotilla approve " + h.Holder)
	return fmt.Sprintf("deleting %s is held, because %s: to go ahead, run %s, which shows the whole list, or annotate with %s=%s",
		listed, h.Cause, command, v1alpha1.AnnotationApproveDeletion, h.Digest)
}

// Holder names a parent as flotilla approve takes it.
func Holder(kind, namespace, name string) string {
	return strings.ToLower(kind) + "/" + namespace + "/" + name
}

// Names lists names in a text of bounded length.
func Names(names []string) string {
	sorted := slices.Sorted(slices.Values(names))
	length := 0
	for i, name := range sorted {
		length += len(name) + len(", ")
		if length > maxNamesBytes {
			return fmt.Sprintf("%s and %d more", strings.Join(sorted[:i], ", "), len(sorted)-i)
		}
	}
	return strings.Join(sorted, ", ")
}

// HoldMessage says that one of the guards holds the deletion of some children.
func HoldMessage(names []string, cause string) string {
	return "deleting " + Names(names) + " is held, because " + cause
}

// HoldMessageNames reports whether a HoldMessage names a child. A long list is cut short, and does not name them all.
func HoldMessageNames(message, name string) bool {
	subject, _, isHeld := strings.Cut(message, " is held, because ")
	list, isDeleting := strings.CutPrefix(subject, "deleting ")
	list, _, _ = strings.Cut(list, " and ")
	return isHeld && isDeleting && slices.Contains(strings.Split(list, ", "), name)
}

// ReadHold returns the hold that a parent has stored, or nil. One that cannot be
// read counts as none: the controller then holds the deletion anew.
func ReadHold(annotations map[string]string) *HeldDeletion {
	text, found := annotations[v1alpha1.AnnotationHeldDeletion]
	if !found {
		return nil
	}
	var stored storedHold
	if json.Unmarshal([]byte(text), &stored) != nil {
		return nil
	}
	if stored.Packed == nil {
		return &stored.HeldDeletion
	}

	unpacked, err := gzip.NewReader(bytes.NewReader(stored.Packed))
	if err != nil {
		return nil
	}
	if json.NewDecoder(io.LimitReader(unpacked, maxUnpackedBytes)).Decode(&stored.Items) != nil {
		return nil
	}
	return &stored.HeldDeletion
}

// StoreHold puts a hold in a parent's annotations, or removes it if it is nil.
// It also removes the approval, unless that is for this hold and yet to be used.
func StoreHold(parent metav1.Object, hold *HeldDeletion) {
	annotations := parent.GetAnnotations()
	if hold == nil || hold.Approved || approvalIn(annotations) != hold.Digest {
		delete(annotations, v1alpha1.AnnotationApproveDeletion)
	}
	if hold == nil {
		delete(annotations, v1alpha1.AnnotationHeldDeletion)
		return
	}
	resource.Annotate(parent, v1alpha1.AnnotationHeldDeletion, hold.encode())
}

func approvalIn(annotations map[string]string) string {
	return strings.TrimSpace(annotations[v1alpha1.AnnotationApproveDeletion])
}

// encode ignores errors: strings and numbers always encode, and a buffer takes every write.
func (h *HeldDeletion) encode() string {
	plain, _ := json.Marshal(h)
	if len(plain) <= maxPlainBytes {
		return string(plain)
	}

	items := slices.Clone(h.Items)
	for i := range items {
		uid := items[i].UID
		items[i].UID = uid[:min(len(uid), packedUIDLength)]
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_ = json.NewEncoder(compressor).Encode(items)
	_ = compressor.Close()

	stored := storedHold{HeldDeletion: *h}
	stored.Items = nil
	if packed.Len() <= maxPackedBytes {
		stored.Packed = packed.Bytes()
	}
	encoded, _ := json.Marshal(stored)
	return string(encoded)
}

package guard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	defaultMaxDeletions = 5
	heldBeforeUpgrade   = "it was held before an upgrade"
)

// NarrowedToAccept is the caution for children that an include leaves out in the same edit as it accepts a proposed app.
const NarrowedToAccept = `the include that accepts a proposed app leaves them out (add "**" to it to keep them)`

// Descendants are what goes with an Application, a set or a source that is deleted.
type Descendants struct {
	Items []Item
	// Unlisted counts those whose names only another installation knows.
	Unlisted int
}

// Count is how many there are.
func (d Descendants) Count() int { return len(d.Items) + d.Unlisted }

// Brake holds a mass deletion of one parent's children until a person approves that very list.
type Brake struct {
	// Holder names the parent, for the message of a hold.
	Holder string
	// Annotations are the parent's. They have its limit, its stored hold and any approval.
	Annotations map[string]string
	// Shown holds the messages of the parent's stored DeletionHeld conditions.
	Shown []string
	Now   time.Time
}

// deletionList is all that one parent may delete.
type deletionList struct {
	// items holds the children and their descendants.
	items    []Item
	children []Item
	unlisted int
	// total counts the parent's children and their descendants, those in the list included.
	total int
	// emptiesParent is true if no child would be left.
	emptiesParent bool
	// caution is a reason to ask for approval however short the list is.
	caution string
	// provisional is true while some items wait for an answer that may yet spare them.
	provisional bool
}

func (l *deletionList) add(item Item, descendants Descendants) {
	l.children = append(l.children, item)
	l.items = append(l.items, item)
	l.items = append(l.items, descendants.Items...)
	l.unlisted += descendants.Unlisted
}

func (l *deletionList) count() int { return len(l.items) + l.unlisted }

// isPartOf reports whether a hold shows all that is in the list.
func (l *deletionList) isPartOf(hold *HeldDeletion) bool {
	return containsAll(hold.Items, l.items) && l.unlisted <= hold.Count-len(hold.Items)
}

// check returns the verdict on the whole list, and the hold that the parent must store.
func (b Brake) check(list deletionList) (Verdict, *HeldDeletion) {
	if len(list.items) == 0 {
		return Verdict{}, nil
	}

	// An approved list may take several waves or tries. What is left of it stays approved.
	stored := b.storedHold(list)
	if stored != nil && stored.Approved && list.isPartOf(stored) {
		stored.Items = list.items
		stored.Count = list.count()
		return Verdict{}, stored
	}

	cause := b.cause(list)
	if cause == "" && stored != nil && isLasting(stored.Cause) && list.isPartOf(stored) {
		cause = stored.Cause
	}
	if cause == "" {
		return Verdict{}, nil
	}

	// A person must not be asked about a list that may be wrong a moment later.
	// That an include was narrowed is known only now, though, and only a stored hold remembers it.
	isRemembered := stored != nil && stored.Cause == cause && containsAll(list.items, stored.Items)
	mustRemember := cause == NarrowedToAccept && !isRemembered
	if list.provisional && !mustRemember {
		if stored != nil && !containsAll(list.items, stored.Items) {
			stored = nil
		}
		return Verdict{Outcome: Wait, Guard: MassDeletion, Message: "it is part of a list that is not yet complete"}, stored
	}

	hold := &HeldDeletion{Holder: b.Holder, Cause: cause, Count: list.count(), Items: list.items}
	// The digest cannot cover descendants that have no names, so the count must be the same too.
	sameHold := stored != nil && stored.Count == list.count() && stored.Digest == digestOf(list.items, stored.Since)
	if sameHold {
		hold.Since = stored.Since
		hold.Digest = stored.Digest
		hold.Approved = stored.Approved || approvalIn(b.Annotations) == hold.Digest
	} else {
		hold.Since = b.timestamp()
		hold.Digest = digestOf(list.items, hold.Since)
	}
	if hold.Approved {
		return Verdict{}, hold
	}
	return Verdict{Outcome: Hold, Guard: MassDeletion, Message: cause}, hold
}

// isLasting is true of the causes that cannot be worked out again: an edit that is over,
// and a limit of format version 1, which could be lower than today's.
func isLasting(cause string) bool { return cause == NarrowedToAccept || cause == heldBeforeUpgrade }

func (b Brake) timestamp() string { return b.Now.UTC().Format(time.RFC3339Nano) }

// storedHold also takes over a hold of format version 1, which stored only its
// condition. The digest that people have seen there stays valid for the same list.
func (b Brake) storedHold(list deletionList) *HeldDeletion {
	stored := ReadHold(b.Annotations)
	if stored != nil {
		return stored
	}
	digest := digestOf(list.children, "")
	wasHeld := slices.ContainsFunc(b.Shown, func(message string) bool { return strings.HasSuffix(message, "="+digest) })
	if !wasHeld {
		return nil
	}

	hold := &HeldDeletion{Digest: digest, Holder: b.Holder, Cause: heldBeforeUpgrade, Count: list.count(), Items: list.items}
	// That version showed no descendants, so its digest cannot approve them.
	if len(list.items) > len(list.children) {
		hold.Since = b.timestamp()
		hold.Digest = digestOf(list.items, hold.Since)
	}
	return hold
}

// cause says why a list needs approval. It is empty if the list needs none.
func (b Brake) cause(list deletionList) string {
	setting := strings.TrimSpace(b.Annotations[v1alpha1.AnnotationMaxDeletions])
	if setting == "" && list.emptiesParent && list.total >= 2 {
		return "no child would be left"
	}
	limit, err := deletionLimit(setting, list.total)
	if err != nil {
		return err.Error()
	}
	if list.count() > limit {
		return fmt.Sprintf("%d Applications are more than %s allows (%d)", list.count(), v1alpha1.AnnotationMaxDeletions, limit)
	}
	return list.caution
}

func deletionLimit(setting string, total int) (int, error) {
	if setting == "" {
		return max(defaultMaxDeletions, total/10), nil
	}
	digits, isPercent := strings.CutSuffix(setting, "%")
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, and not like 5 or 10%%", v1alpha1.AnnotationMaxDeletions, setting)
	}
	if isPercent {
		return total * int(number) / 100, nil
	}
	return int(number), nil
}

func containsAll(whole, part []Item) bool {
	known := sets.New[string]()
	for _, item := range whole {
		known.Insert(item.identity())
	}
	return !slices.ContainsFunc(part, func(item Item) bool { return !known.Has(item.identity()) })
}

package guard

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	defaultMaxDeletions = 5
	maxNamesShown       = 20
)

// Doomed is a child that is about to be deleted.
type Doomed struct {
	Name string
	UID  types.UID
	// Descendants counts the Applications that would go with it.
	Descendants int
	// Caution, if set, is why this one alone needs approval.
	Caution string
}

// Brake holds a mass deletion of a parent's children until a person approves
// that very list. total counts all its children, the doomed included.
func Brake(parentAnnotations map[string]string, doomed []Doomed, total int, emptied bool) Verdict {
	var names, uids []string
	count := len(doomed)
	for _, d := range doomed {
		names, uids, count = append(names, d.Name), append(uids, string(d.UID)), count+d.Descendants
	}
	slices.Sort(uids)
	sum := sha256.Sum256([]byte(strings.Join(uids, ",")))
	digest := fmt.Sprintf("%x", sum[:8])
	cause := excess(strings.TrimSpace(parentAnnotations[v1alpha1.AnnotationMaxDeletions]), count, total, emptied)
	if i := slices.IndexFunc(doomed, func(d Doomed) bool { return d.Caution != "" }); i >= 0 && cause == "" {
		cause = doomed[i].Caution
	}
	if count == 0 || cause == "" || strings.TrimSpace(parentAnnotations[v1alpha1.AnnotationApproveDeletion]) == digest {
		return Verdict{}
	}
	return Verdict{Outcome: Hold, Guard: MassDeletion, Message: fmt.Sprintf("deleting %s is held, because %s: to go ahead, annotate with %s=%s",
		Names(names), cause, v1alpha1.AnnotationApproveDeletion, digest)}
}

func excess(setting string, count, total int, emptied bool) string {
	limit := max(defaultMaxDeletions, total/10)
	if setting == "" && emptied && total >= 2 {
		return "no child would be left"
	}
	if setting != "" {
		digits, isPercent := strings.CutSuffix(setting, "%")
		number, err := strconv.ParseUint(digits, 10, 31)
		if err != nil {
			return fmt.Sprintf("%s is %q, and not like 5 or 10%%", v1alpha1.AnnotationMaxDeletions, setting)
		}
		if limit = int(number); isPercent {
			limit = total * limit / 100
		}
	}
	return when(count > limit, fmt.Sprintf("%d Applications are more than %s allows (%d)", count, v1alpha1.AnnotationMaxDeletions, limit))
}

// Names lists names in a message of bounded length.
func Names(names []string) string {
	sorted := slices.Sorted(slices.Values(names))
	if len(sorted) <= maxNamesShown {
		return strings.Join(sorted, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(sorted[:maxNamesShown], ", "), len(sorted)-maxNamesShown)
}

package notify

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const maxStateKeys = 100

// state is the annotation notified.notifications.argoproj.io, in Argo CD's format, so that neither sends again what the other has.
type state struct {
	// sentAt holds Unix seconds, by key.
	sentAt map[string]int64
	// holding has the keys whose conditions hold now. To forget one of them would be to send it again.
	holding    sets.Set[string]
	hasChanged bool
}

func readState(annotations map[string]string) *state {
	s := &state{holding: sets.New[string]()}
	if json.Unmarshal([]byte(annotations[v1alpha1.AnnotationNotified]), &s.sentAt) != nil || s.sentAt == nil {
		s.sentAt = map[string]int64{}
	}
	return s
}

func stateKey(team string, subscription Subscription, c *condition, oncePer string) string {
	parts := []string{subscription.Trigger, c.key, subscription.Service, subscription.Recipient}
	for _, prefix := range []string{team, oncePer} {
		if prefix != "" {
			parts = slices.Insert(parts, 0, prefix)
		}
	}
	return strings.Join(parts, ":")
}

// note takes a condition's verdict, and reports whether a message is due.
func (s *state) note(key string, holds bool, now time.Time) bool {
	_, wasSent := s.sentAt[key]
	if !holds {
		delete(s.sentAt, key)
		s.hasChanged = s.hasChanged || wasSent
		return false
	}
	s.holding.Insert(key)
	if wasSent {
		return false
	}
	s.sentAt[key] = now.Unix()
	s.hasChanged = true
	return true
}

func (s *state) store(annotations map[string]string) {
	if !s.hasChanged {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(s.sentAt), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.sentAt[a], s.sentAt[b]), cmp.Compare(a, b))
	})
	for _, key := range oldestFirst {
		if len(s.sentAt) > maxStateKeys && !s.holding.Has(key) {
			delete(s.sentAt, key)
		}
	}
	if len(s.sentAt) == 0 {
		delete(annotations, v1alpha1.AnnotationNotified)
		return
	}
	annotations[v1alpha1.AnnotationNotified] = mustJSON(s.sentAt)
}

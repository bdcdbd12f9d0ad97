package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var notInNames = strings.NewReplacer(":", "-", "+", "-", ".", "-")

// hookKey names a hook that has only a generateName. The name is the same after a restart, so that no hook is made twice.
func hookKey(hook *desired.Object, phase v1alpha1.SyncPhase, revision string, startedAt int64) resource.Key {
	key := hook.Key
	if key.Name != "" {
		return key
	}
	short := strings.ToLower(fmt.Sprintf("%.7s", revision))
	short = strings.Trim(notInNames.Replace(short), "-")
	suffix := fmt.Sprintf("%s-%s-%d", cmp.Or(short, "local"), strings.ToLower(string(phase)), startedAt)
	if hook.Namesakes > 0 {
		suffix += fmt.Sprintf("-%d", hook.Namesakes+1)
	}

	key.Name = hook.GenerateName + suffix
	limit := longestName(key)
	if len(key.Name) > limit {
		// The digest keeps apart the names that differ only in what is cut.
		digest := sha256.Sum256([]byte(key.Name))
		suffix = fmt.Sprintf("-%x", digest[:5])
		key.Name = strings.TrimRight(key.Name[:limit-len(suffix)], "-.") + suffix
	}
	return key
}

// longestName is short for the kinds whose names end up in a label, which is most of those that run something.
func longestName(key resource.Key) int {
	const withRoomForSuffix = 52
	switch {
	case key.Kind == "CronJob" || key.Kind == "StatefulSet":
		return withRoomForSuffix
	case key.Group == "" && key.Kind != "Service" && key.Kind != "Namespace":
		return validation.DNS1123SubdomainMaxLength
	}
	return validation.DNS1123LabelMaxLength
}

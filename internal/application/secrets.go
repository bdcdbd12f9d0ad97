package application

import (
	"slices"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

// rememberedRenders covers the spec's render and an operation's, and the one before each.
const rememberedRenders = 4

// knownSecrets holds the Secret values of an app's latest renders. Earlier ones count too,
// because the cluster can still quote a value that git has replaced.
type knownSecrets struct {
	// recent has the newest last.
	recent []*diff.Redactor
	all    *diff.Redactor
}

// learn takes a target that may be nil.
func (k *knownSecrets) learn(target *desired.Target) {
	if target == nil || target.Redactor == nil {
		return
	}
	newest := target.Redactor
	if len(k.recent) > 0 && k.recent[len(k.recent)-1] == newest {
		return
	}
	// A commit that leaves the Secrets alone must not push older values out.
	k.recent = slices.DeleteFunc(k.recent, func(older *diff.Redactor) bool { return newest.With(older) == newest })
	k.recent = append(k.recent, newest)
	k.recent = k.recent[max(len(k.recent)-rememberedRenders, 0):]
	k.all = newest.With(k.recent...)
}

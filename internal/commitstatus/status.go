// Package commitstatus tells a repository's host whether a commit has gone live. There is one
// status for each commit, parent and environment, over just the apps that the commit touched.
//
//  1. Each child notes in Readings which commit last changed what it reads.
//  2. Its parent's Ledger groups the children by those commits, and works out each status. It does no I/O.
//  3. The Poster sends what has changed, in the background.
package commitstatus

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// IsWanted reports whether a set or a source has asked for commit statuses.
func IsWanted(parent metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(parent.GetAnnotations()[v1alpha1.AnnotationCommitStatus]), "true")
}

// State is what a status says, in Flotilla's words. Each host has its own.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
	// Overtaken says that a newer commit changed an app before this one was live in it.
	Overtaken State = "overtaken"
)

// Status is a state and the sentence that is shown beside it.
type Status struct {
	State       State
	Description string
}

// Key identifies one of a parent's statuses.
type Key struct {
	// Repository is a host and a path, with no credentials.
	Repository  string `json:"repository"`
	Commit      string `json:"commit"`
	Environment string `json:"environment,omitempty"`
}

// Report is a status that the host should show.
type Report struct {
	Key
	Status
	// Ref has the repository's address, and the project whose credentials are used.
	Ref source.Ref
	// IsOpened is true if the host is known to show an earlier state, so that no pending need come first.
	IsOpened bool
}

func shortHash(commit string) string {
	const length = 7
	return commit[:min(len(commit), length)]
}

package v1alpha1

// Ancestry asks the controller whether one commit of an app's repository descends from another.
// Whoever waits for a commit may have no access to git. The annotation flotilla.dev/ancestry holds it, as JSON.
// +kubebuilder:object:generate=false
type Ancestry struct {
	RepoURL  string `json:"repoURL"`
	Commit   string `json:"commit"`
	Ancestor string `json:"ancestor"`
	// Answer is written by the controller. If it is none of the constants, it says why there is no answer.
	Answer string `json:"answer,omitempty"`
}

// The answers to an Ancestry.
const (
	AncestryYes = "yes"
	AncestryNo  = "no"
	// AncestryUnknown says that the repository does not have the ancestor at all.
	AncestryUnknown = "unknown"
)

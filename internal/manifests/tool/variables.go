package tool

import (
	"os"
)

// expand substitutes build variables, such as $ARGOCD_APP_NAME.
func (f *folder) expand(text string) string {
	return os.Expand(text, f.buildVariable)
}

// expandWith substitutes further variables too.
func (f *folder) expandWith(text string, further map[string]string) string {
	return os.Expand(text, func(name string) string {
		if value, found := further[name]; found {
			return value
		}
		return f.buildVariable(name)
	})
}

func (f *folder) buildVariable(name string) string {
	switch name {
	case "$":
		return "$"
	case "ARGOCD_APP_NAME":
		return f.Instance
	case "ARGOCD_APP_NAMESPACE":
		return f.Namespace
	case "ARGOCD_APP_PROJECT_NAME":
		return f.Project
	case "ARGOCD_APP_REVISION":
		return f.revision()
	case "ARGOCD_APP_REVISION_SHORT":
		return truncate(f.revision(), 7)
	case "ARGOCD_APP_REVISION_SHORT_8":
		return truncate(f.revision(), 8)
	case "ARGOCD_APP_SOURCE_REPO_URL":
		return f.spec.RepoURL
	case "ARGOCD_APP_SOURCE_PATH":
		return f.spec.Path
	case "ARGOCD_APP_SOURCE_TARGET_REVISION":
		return f.spec.TargetRevision
	}
	// The warning leaves the name out, because it may be part of a password.
	f.warn("a $ in the source's options starts no build variable, and was dropped with the word after it: " +
		"write $$ for a dollar sign")
	return ""
}

// revision is asked for only where it is used, because asking makes every commit render the app again.
func (f *folder) revision() string {
	answer, _ := f.files.ask(AskRevision, "") // An open tree always has one.
	return answer.Text
}

func truncate(text string, length int) string { return text[:min(length, len(text))] }

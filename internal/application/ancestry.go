package application

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// answerAncestry answers the question of flotilla app wait --revision, if there is one. A fetch that it needs holds nothing up.
func (p *pass) answerAncestry(ctx context.Context, destination engine.Destination) {
	text := p.app.Annotations[v1alpha1.AnnotationAncestry]
	var question v1alpha1.Ancestry
	if text == "" || json.Unmarshal([]byte(text), &question) != nil || question.Answer != "" {
		return
	}
	question.Answer = p.findAncestry(ctx, destination, question)
	if question.Answer != "" {
		encoded, _ := json.Marshal(question) // Strings always encode.
		resource.Annotate(p.app, v1alpha1.AnnotationAncestry, string(encoded))
	}
}

// findAncestry returns no answer while it waits for the repository. The app is then woken.
func (p *pass) findAncestry(ctx context.Context, destination engine.Destination, question v1alpha1.Ancestry) string {
	request := destination.Request()
	refs := request.Refs()
	i := slices.IndexFunc(refs, func(ref source.Ref) bool { return ref.URL == question.RepoURL && ref.IsGit() })
	if i < 0 || question.Commit == "" || question.Ancestor == "" {
		return "the question must name two commits, and one of the app's own git repositories"
	}
	ref := refs[i]
	ref.Revision = question.Commit
	ref.DescendsFrom = question.Ancestor

	_, err := p.Hub.Snapshot(ctx, ref)
	switch {
	case err == nil:
		return v1alpha1.AncestryYes
	case errors.Is(err, source.ErrPending):
		if p.hasListedSince(time.Now(), ref) {
			p.requeue.Within(0)
		}
		return ""
	case errors.Is(err, source.ErrNoDescendant):
		return v1alpha1.AncestryNo
	case source.IsUnknownRevision(err):
		return v1alpha1.AncestryUnknown
	}
	return p.log.Clean(err.Error())
}

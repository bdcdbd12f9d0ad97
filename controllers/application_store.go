package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var errOvertaken = errors.New("the Application was changed during the pass")

// jsonPatch is used where a merge patch would lose the nulls in Helm values.
func jsonPatch(steps ...resource.PatchStep) client.Patch {
	return client.RawPatch(types.JSONPatchType, resource.JSONPatch(steps...))
}

// named is an empty Application, to receive the reply to a write.
func named(app *v1alpha1.Application) *v1alpha1.Application {
	return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}}
}

// save writes what the pass has changed, if nobody else has written meanwhile.
func (p *appPass) save(ctx context.Context) error {
	before := p.record.last
	var steps []resource.PatchStep
	after := *before
	if status, changed := p.finalStatus(); changed {
		steps, after.Status = append(steps, resource.SetField("/status", status)), *status
	}
	// A null clears a field, and unlike a removal it cannot fail ahead of the lock.
	if !equality.Semantic.DeepEqual(p.App.Operation, before.Operation) {
		steps = append(steps, resource.SetField("/operation", p.App.Operation))
	}
	if !maps.Equal(p.App.Annotations, before.Annotations) {
		annotations := maps.Clone(p.App.Annotations)
		delete(annotations, v1alpha1.AnnotationMalformed)
		steps = append(steps, resource.SetField("/metadata/annotations", annotations))
	}
	if !slices.Equal(p.App.Finalizers, before.Finalizers) {
		steps = append(steps, resource.SetField("/metadata/finalizers", p.App.Finalizers))
	}
	if len(steps) == 0 {
		return nil
	}
	if isChild(before) && before.Status.Sync.Status == "" {
		// Nobody applies a child, and once its field managers are cleared the API server no longer tracks them, which makes each write cheaper.
		steps = append(steps, resource.SetField("/metadata/managedFields", []struct{}{{}}))
	}
	// The reply's metadata is all that is not known already.
	reply := &metav1.PartialObjectMetadata{ObjectMeta: named(before).ObjectMeta}
	reply.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication))
	p.record.echoes.begin()
	err := p.in.client.Patch(ctx, reply, jsonPatch(append(steps, resource.RequireVersion(before.ResourceVersion))...))
	if p.record.echoes.end(reply.ResourceVersion) {
		p.in.queue.Add(p.name)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOvertaken
	} else if err != nil {
		return fmt.Errorf("cannot store the status: %w", err)
	}
	if reply.ManagedFields = nil; v1alpha1.Malformed(before) != nil {
		reply.Annotations = maps.Clone(p.App.Annotations)
	}
	after.ObjectMeta, after.Operation, p.App.ResourceVersion = reply.ObjectMeta, p.App.Operation.DeepCopy(), reply.ResourceVersion
	p.wrote, p.refreshed = true, false
	p.remember(&after)
	p.announce(before, &after)
	return nil
}

// echoes tells the watch events of an app's own writes from those of anyone else's.
type echoes struct {
	mu sync.Mutex
	// early holds the versions that arrive while a write is under way, which may be its echo.
	writing bool
	early   []string
	awaited []string
}

// absorb reports whether a version needs no pass, as far as the watch is concerned.
func (e *echoes) absorb(version string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if position := slices.Index(e.awaited, version); position >= 0 {
		e.awaited = e.awaited[position+1:]
		return true
	}
	if e.writing {
		e.early = append(e.early, version)
	}
	return e.writing
}

func (e *echoes) begin() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.writing = true
}

// end reports whether someone else's write was absorbed. The version is empty if ours failed.
func (e *echoes) end(version string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	early := e.early
	if e.writing, e.early = false, nil; version != "" && !slices.Contains(early, version) {
		e.awaited = append(e.awaited, version)
	}
	return slices.ContainsFunc(early, func(other string) bool { return other != version })
}

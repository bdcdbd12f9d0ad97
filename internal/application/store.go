package application

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var errConflict = errors.New("the Application was changed during the reconcile")

// save writes what the pass has changed. It fails with errConflict if someone else has written meanwhile.
func (p *pass) save(ctx context.Context) error {
	// Any status that is stored hides from the next process that the app was new, so the mark must go with the first.
	p.markIfBroken()
	before := p.stored
	after := *before
	var steps []resource.PatchStep
	// A null clears the field. Unlike a removal, it cannot fail before the lock is checked.
	if !resource.Equal(p.app.Operation, before.Operation) {
		after.Operation = p.app.Operation.DeepCopy()
		steps = append(steps, resource.SetField("/operation", after.Operation))
	}
	if status := p.statusToStore(ctx); status != nil {
		after.Status = *status
		steps = append(steps, resource.SetField("/status", status))
	}
	p.recordNotifications(ctx, after)
	if len(steps) == 0 && len(p.metadataChanges()) == 0 {
		return nil
	}
	if p.concluded != nil {
		p.updateMemo(ctx, after)
	}
	steps = append(steps, p.metadataChanges()...)
	if err := p.write(ctx, steps, &after); err != nil {
		p.keepUnstored()
		return err
	}
	p.isUnclaimed = false
	p.statusWritten = true
	p.refreshed = false
	return nil
}

// saveMetadata is save for a pass that ends before it knows the app's status.
func (p *pass) saveMetadata(ctx context.Context) error {
	after := *p.stored
	return p.write(ctx, p.metadataChanges(), &after)
}

func (p *pass) write(ctx context.Context, steps []resource.PatchStep, after *v1alpha1.Application) error {
	before := p.stored
	// Nobody applies a child. Once its field managers are cleared the API server no longer tracks them, which makes each write cheaper.
	if controlplane.ParentKey(before) != "" && before.Status.Sync.Status == "" {
		steps = append(steps, resource.SetField("/metadata/managedFields", []struct{}{{}}))
	}
	steps = append(steps, resource.RequireVersion(before.ResourceVersion))

	err := p.patch(ctx, steps, after)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errConflict
	}
	if err != nil {
		return fmt.Errorf("cannot store the status: %w", err)
	}
	p.app.ResourceVersion = after.ResourceVersion
	p.noteStored(after)
	p.announce(before, after)
	p.offerNotifications(ctx)
	return nil
}

func (p *pass) metadataChanges() []resource.PatchStep {
	var steps []resource.PatchStep
	if !maps.Equal(p.app.Annotations, p.stored.Annotations) {
		annotations := maps.Clone(p.app.Annotations)
		delete(annotations, v1alpha1.AnnotationMalformed)
		steps = append(steps, resource.SetField("/metadata/annotations", annotations))
	}
	if !slices.Equal(p.app.Finalizers, p.stored.Finalizers) {
		steps = append(steps, resource.SetField("/metadata/finalizers", p.app.Finalizers))
	}
	return steps
}

// patch sends the steps, and gives after the metadata of the reply, which is all that is not known already.
func (p *pass) patch(ctx context.Context, steps []resource.PatchStep, after *v1alpha1.Application) error {
	reply := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: p.name.Namespace, Name: p.name.Name}}
	reply.SetGroupVersionKind(applicationKind)

	p.record.ownWrites.begin()
	err := p.Client.Patch(ctx, reply, controlplane.JSONPatch(steps...), client.FieldValidation(controlplane.OwnFieldValidation))
	var written *v1alpha1.Application
	if err == nil {
		after.ObjectMeta = reply.ObjectMeta
		after.ManagedFields = nil
		// That annotation exists only in memory.
		if v1alpha1.Malformed(p.stored) != nil {
			after.Annotations = maps.Clone(p.app.Annotations)
		}
		written = after
	}
	if p.record.ownWrites.end(p.stored.ResourceVersion, written) {
		p.Wake(p.name)
	}
	return err
}

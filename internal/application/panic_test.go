package application

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestPanicFailsItsAppAndHoldsUpNoOther(t *testing.T) {
	apps := fleet.New(fleet.Options{
		AwaitDelivery: func() {},
		Settings:      func() *settings.Settings { return settings.New("argocd", nil, nil) },
		WakeApp:       func(fleet.Name) {},
	})
	stored := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "web", UID: "1", Generation: 1}}
	stored.Status.Sync.Status = v1alpha1.SyncStatusSynced
	var logged strings.Builder
	p := &pass{
		Reconciler: &Reconciler{Fleet: apps},
		ticket:     apps.Begin(stored),
		log:        journal.New(slog.New(slog.NewTextHandler(&logged, nil)), nil, "app", corev1.ObjectReference{}),
		stored:     stored,
		app:        stored.DeepCopy(),
	}
	name := fleet.Name{Namespace: "argocd", Name: "web"}
	require.NotEmpty(t, apps.Renders.Awaited(name, true))

	err := p.containPanic(t.Context(), func() error {
		p.app.Finalizers = []string{"half-done"}
		parallel.Each(2, []int{1, 2}, func(int) { panic("index out of range") })
		return nil
	})

	require.ErrorContains(t, err, "index out of range")
	assert.Equal(t, v1alpha1.SyncStatusUnknown, p.app.Status.Sync.Status)
	assert.Empty(t, p.app.Finalizers)
	require.Len(t, p.conditions, 1)
	assert.Equal(t, err.Error(), p.conditions[0].Message)
	assert.Contains(t, logged.String(), "panic_test.go")
	assert.Empty(t, apps.Renders.Awaited(name, true), "no prune waits for its render")
}

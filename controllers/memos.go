package controllers

import (
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/application"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	memoKeyField = "key"
	memoKeyBytes = 32
)

// loadMemos returns nil if there is no key. Nothing but the speed of a restart depends on it.
func (in *installation) loadMemos(ctx context.Context) *application.Memos {
	if in.options.GenerateOnly {
		return nil
	}
	key, err := in.readOrMakeMemoKey(ctx)
	if err != nil {
		in.options.Log.Warn("Every restart will render all apps. Apply the roles in config/rbac, and restart",
			"object", "Secret "+in.options.Namespace+"/"+settings.MemoKeySecret, "cause", err.Error())
		return nil
	}
	return &application.Memos{Key: key, Release: in.options.Release}
}

func (in *installation) readOrMakeMemoKey(ctx context.Context) ([]byte, error) {
	name := client.ObjectKey{Namespace: in.options.Namespace, Name: settings.MemoKeySecret}
	var secret corev1.Secret
	err := in.client.Get(ctx, name, &secret)
	if apierrors.IsNotFound(err) {
		err = in.makeMemoKey(ctx, name)
		if err == nil {
			err = in.client.Get(ctx, name, &secret)
		}
	}
	if err == nil && len(secret.Data[memoKeyField]) < memoKeyBytes {
		return nil, fmt.Errorf("its field %s is shorter than %d bytes: delete the Secret", memoKeyField, memoKeyBytes)
	}
	return secret.Data[memoKeyField], err
}

// makeMemoKey applies, because a Role can limit that to one name. The Secret is immutable, so the first of two replicas wins.
func (in *installation) makeMemoKey(ctx context.Context, name client.ObjectKey) error {
	key := make([]byte, memoKeyBytes)
	_, _ = rand.Read(key) // It never fails.
	err := in.client.Apply(ctx, applycorev1.Secret(name.Name, name.Namespace).WithImmutable(true).WithData(map[string][]byte{memoKeyField: key}))
	if err == nil {
		in.options.Log.Info("Created", "object", "Secret "+name.String(), "cause", "it holds the key that seals the apps' memos")
	}
	if apierrors.IsInvalid(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

package ui

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/internal/inspect"
)

const (
	tailLines = 500
	// maxLineBytes is where a line is cut for the page.
	maxLineBytes = 16 << 10
	// recheckInterval is for the rights whose end no watch reports: those in another cluster, or of another authorizer.
	recheckInterval = 30 * time.Second
)

type logLine struct {
	// From is pod/container.
	From string `json:"from"`
	Text string `json:"text"`
}

// streamLogs follows the pods at and beneath an object, or all of the app's. It reads their logs as the person.
func (s *server) streamLogs(r *http.Request, v *viewer, out socket) error {
	ctx, stop := context.WithCancelCause(r.Context())
	defer stop(nil)
	epoch := v.accessEpoch()
	app, err := v.client.App(ctx, nameInPath(r))
	if err != nil {
		return err
	}
	deployed, err := s.openDeployed(ctx, app)
	if err != nil {
		return err
	}
	tree := deployed.Tree(ctx)
	pods, err := podsBeneath(tree, r.FormValue("object"))
	if err != nil {
		return err
	}
	reader, err := deployed.As(ctx, v.person)
	if err != nil {
		return err
	}

	// Kubernetes checks a right only when a stream opens.
	go func() {
		for v.awaitDoubt(ctx, epoch) {
			epoch = v.accessEpoch()
			_, appErr := v.client.App(ctx, nameInPath(r))
			if err := errors.Join(appErr, reader.CheckMayReadLogs(ctx, pods)); err != nil {
				stop(err)
			}
		}
	}()

	previous := r.FormValue("previous") == "true"
	options := inspect.LogOptions{Container: r.FormValue("container"), Previous: previous, Follow: !previous, Tail: tailLines}
	options.OnFailure = func(err error) { _ = out.send(map[string]string{"warning": err.Error()}) }
	err = reader.Logs(ctx, pods, options, func(container, line string) error {
		line = tree.Mask(line)
		if len(line) > maxLineBytes {
			line = strings.ToValidUTF8(line[:maxLineBytes], "") + "…"
		}
		return out.send(logLine{From: container, Text: line})
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// awaitDoubt returns when the person's rights are worth checking again. It is false once the context has ended.
func (v *viewer) awaitDoubt(ctx context.Context, epoch uint64) bool {
	due := time.Now().Add(recheckInterval)
	for pause(ctx, updateInterval) {
		if v.accessEpoch() != epoch || (v.isSignedIn() && time.Now().After(due)) {
			return true
		}
	}
	return false
}

func podsBeneath(tree *inspect.Tree, id string) ([]corev1.Pod, error) {
	if err := tree.CheckCanMask(); err != nil {
		return nil, err
	}
	var top *inspect.Object
	if id != "" {
		var err error
		top, err = tree.FindLive(id)
		if err != nil {
			return nil, err
		}
	}
	pods := tree.Pods(top)
	if len(pods) == 0 {
		return nil, errors.New(strings.Join(append([]string{"there is no pod"}, tree.Warnings...), "; "))
	}
	return pods, nil
}

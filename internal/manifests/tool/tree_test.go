package tool

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// Each question wakes both processes, which costs more than most answers do.
func TestOverlayAsksOnceToOpenAndOnceForEachKustomization(t *testing.T) {
	files := fstest.MapFS{
		"base/kustomization.yaml":     {Data: []byte("resources: [settings.yaml]")},
		"base/settings.yaml":          {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")},
		"apps/web/kustomization.yaml": {Data: []byte("resources: [../../base, flags.yaml]")},
		"apps/web/flags.yaml":         {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}}")},
	}
	var topics []Topic
	output := Run(jobFor("apps/web"), func(question Question) Answer {
		topics = append(topics, question.Topic)
		return hostOf(files)(question)
	})

	require.Empty(t, output.Error)
	require.Len(t, output.Objects, 2)
	require.Equal(t, []Topic{AskOpen, AskFiles, AskFiles}, topics)
}

func TestKustomizationIsNotReadIfAnOverrideChoosesAnotherTool(t *testing.T) {
	files := fstest.MapFS{
		"web/.argocd-source.yaml": {Data: []byte("directory: {include: flags.yaml}")},
		"web/kustomization.yaml":  {Data: []byte("resources: [flags.yaml]")},
	}
	asked := map[Question]bool{}

	_, err := recordingSession(files, "web", asked).openFolder(0)

	require.NoError(t, err)
	var read []string
	for question := range asked {
		if question.Topic == AskRead && files[question.Path] != nil {
			read = append(read, question.Path)
		}
	}
	require.Equal(t, []string{"web/.argocd-source.yaml"}, read)
}

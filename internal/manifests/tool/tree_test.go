package tool

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/source"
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
	var read []string
	var host Host
	host = func(question Question) Answer {
		if question.Topic == AskOpen || question.Topic == AskFiles {
			return AnswerFiles(question, 0, host)
		}
		if question.Topic == AskRead && files[question.Path] != nil {
			read = append(read, question.Path)
		}
		return hostOf(files)(question)
	}
	s := &session{Job: jobFor("web"), host: host, trees: map[source.Ref]*tree{}}

	_, err := s.openFolder(0)

	require.NoError(t, err)
	require.Equal(t, []string{"web/.argocd-source.yaml"}, read)
}

package tool

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/kustomize/api/types"
)

var remoteBases = map[string][3]string{
	"https://git.example.com/org/repo.git//deploy/prod?ref=v1": {"https://git.example.com/org/repo.git", "deploy/prod", "v1"},
	"https://git.example.com/org/group/repo.git/deploy":        {"https://git.example.com/org/group/repo.git", "/deploy", ""},
	"github.com/org/repo/deploy?version=v2":                    {"https://github.com/org/repo", "/deploy", "v2"},
	"git@git.example.com:org/repo//deploy":                     {"git@git.example.com:org/repo", "deploy", ""},
	"https://dev.example.com/org/project/_git/repo/deploy":     {"https://dev.example.com/org/project/_git/repo", "/deploy", ""},
	"https://example.com/org/repo/raw/install.yaml":            {},
	"../base": {},
}

func TestRemoteBases(t *testing.T) {
	for entry, want := range remoteBases {
		ref, folder, isRemote := parseRemoteBase(entry)
		assert.Equal(t, want, [3]string{ref.URL, folder, ref.Revision}, entry)
		assert.Equal(t, want[0] != "", isRemote, entry)
	}
}

func FuzzRemoteBase(f *testing.F) {
	for entry := range remoteBases {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		ref, folder, isRemote := parseRemoteBase(entry)
		require.Equal(t, isRemote, ref.URL != "")
		require.Contains(t, entry, folder)
	})
}

var images = map[string]types.Image{
	"web:2":                         {Name: "web", NewTag: "2"},
	"host:5000/web":                 {Name: "host:5000/web"},
	"web@sha256:abc":                {Name: "web", Digest: "sha256:abc"},
	"web=host:5000/new:2@sha256:ab": {Name: "web", NewName: "host:5000/new", NewTag: "2", Digest: "sha256:ab"},
}

func TestImages(t *testing.T) {
	for text, want := range images {
		assert.Equal(t, want, parseImage(text), text)
	}
}

func FuzzImage(f *testing.F) {
	for text := range images {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		image := parseImage(text)
		separators := strings.NewReplacer("=", "", ":", "", "@", "")
		require.Equal(
			t, separators.Replace(text), separators.Replace(image.Name+image.NewName+image.NewTag+image.Digest), "nothing is lost",
		)
	})
}

func FuzzParameterValue(f *testing.F) {
	f.Add("a,b=c")
	f.Fuzz(func(t *testing.T, value string) {
		// Helm gives a meaning to backslashes and braces.
		values := map[string]any{}
		value = strings.ToValidUTF8(value, "")
		if !strings.ContainsAny(value, `\{`) {
			require.NoError(t, strvals.ParseIntoString("key="+escapeCommas(value), values))
			require.Equal(t, map[string]any{"key": value}, values)
		}
	})
}

func FuzzObjects(f *testing.F) {
	f.Add("kind: List\nitems: [{kind: A}]\n---\nkind: B")
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := ParseObjects("file.yaml", []byte(text))
		for _, object := range objects {
			_, err := readHeader("", object.JSON)
			require.NoError(t, err)
		}
	})
}

func TestObjectsWithNoSeparatorAreRefused(t *testing.T) {
	const object = "kind: ConfigMap\r\nmetadata: {name: a}\r\ndata:\r\n  text: |\r\n    kind: x\r\n    metadata: y\r\n"
	_, err := ParseObjects("all.yaml", []byte(object+object))
	require.ErrorContains(t, err, "all.yaml: one document has kind and metadata twice")

	objects, err := ParseObjects("all.yaml", []byte(object+"kind: ConfigMap\n---\n"+object))
	require.NoError(t, err)
	require.Len(t, objects, 2)
}

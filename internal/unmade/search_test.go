package unmade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const repoURL = "https://git.example.com/org/repo.git"

var configMap = resource.Key{Kind: "ConfigMap", Namespace: "shop", Name: "prod-cart"}

func TestWhatSeemsToDeclareAnObject(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want bool
	}{
		"block YAML":                {"kind: ConfigMap\nmetadata:\n  name: prod-cart\n", true},
		"flow YAML":                 {"{kind: ConfigMap, metadata: {name: 'prod-cart'}}", true},
		"JSON":                      {`{"kind":"ConfigMap","metadata":{"name":"prod-cart"}}`, true},
		"Windows line ends":         {"kind: ConfigMap\r\nmetadata:\r\n  name: prod-cart\r\n", true},
		"bad indentation":           {"kind: ConfigMap\nmetadata:\n\tname: prod-cart\n - [", true},
		"missing colons":            {"kind ConfigMap\nmetadata:\n  name prod-cart", true},
		"before a prefix":           {"kind: ConfigMap\nname: cart", true},
		"a templated name":          {"kind: ConfigMap\nname: {{ .Release.Name }}", true},
		"a partly templated":        {"kind: ConfigMap\nname: \"x-{{ .Values.x }}\"", true},
		"a variable":                {"kind: ConfigMap\nname: x-${ENV}", true},
		"an alias":                  {"kind: ConfigMap\nname: *shared", true},
		"anchors":                   {"kind: &k ConfigMap\nname: &n cart", true},
		"an anchor on another name": {"kind: ConfigMap\nname: &n login", false},
		"a templated kind":          {"kind: {{ .Values.kind }}\nname: cart", true},
		"a Kustomize generator":     {"configMapGenerator:\n- name: cart", true},
		"another name":              {"kind: ConfigMap\nname: login", false},
		"a longer name":             {"kind: ConfigMap\nname: prod-cart-2", false},
		"another kind":              {"kind: Secret\nname: prod-cart", false},
		"only a label":              {"kind: ConfigMap\nname: login\napp.kubernetes.io/name: cart", false},
		"two documents":             {"kind: ConfigMap\nname: login\n---\nkind: Secret\nname: cart", false},
	} {
		t.Run(name, func(t *testing.T) {
			_, found := Leads{{declarations: declarationsIn(c.text)}}.For(configMap)
			assert.Equal(t, c.want, found)
		})
	}
}

func TestWhichFoldersCount(t *testing.T) {
	dir := t.TempDir()
	scope.WriteFile(t, dir, "own/x.yaml", "kind: ConfigMap\nname: cart")
	scope.WriteFile(t, dir, "target/deep/x.yaml", "kind: ConfigMap\nname: cart")
	scope.WriteFile(t, dir, "prose/README.md", "kind: ConfigMap\nname: cart")
	scope.WriteFile(t, dir, "with-mark/x.yaml", "\ufeffkind: ConfigMap\nname: cart")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("kind: ConfigMap\nname: cart")
	require.NoError(t, err)
	scope.WriteFile(t, dir, "utf-16/x.yaml", wide)
	snapshot, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)
	sources := source.WithFolders(map[string]*source.Snapshot{repoURL: snapshot}, nil)

	app := &v1alpha1.Application{}
	app.Namespace = "red"
	app.Name = "shop"
	app.Spec.Destination.Server = v1alpha1.InClusterServer
	request := manifests.Request{
		Sources:          []v1alpha1.ApplicationSource{{RepoURL: repoURL, Path: "./own/"}},
		Settings:         settings.New("argocd", nil, nil),
		PermitRepository: func(string) error { return nil },
	}

	const moved = "target/deep/x.yaml"
	for name, c := range map[string]struct {
		folder               Folder
		parent, tenant, want string
	}{
		"a byte-order mark":    {folder: Folder{Path: "with-mark"}, want: "with-mark/x.yaml"},
		"UTF-16":               {folder: Folder{Path: "utf-16"}, want: "utf-16/x.yaml"},
		"the app's own child":  {folder: Folder{Path: "target"}, parent: "Application red/shop"},
		"the same repository":  {folder: Folder{Path: "target", Repository: repositoryDigest("git@git.example.com:org/repo")}, want: moved},
		"the same cluster":     {folder: Folder{Path: "target", Cluster: digest(v1alpha1.InClusterServer)}, want: moved},
		"the same tenant":      {folder: Folder{Path: "target"}, tenant: "namespace red", want: moved},
		"the whole repository": {folder: Folder{Path: "."}, want: moved},
		"another repository":   {folder: Folder{Path: "target", Repository: digest("other")}},
		"another cluster":      {folder: Folder{Path: "target", Cluster: digest("other")}},
		"another tenant":       {folder: Folder{Path: "target"}, tenant: "namespace blue"},
		"the app's own":        {folder: Folder{Path: "own"}},
		"a missing folder":     {folder: Folder{Path: "missing"}},
		"no manifests":         {folder: Folder{Path: "prose"}},
	} {
		t.Run(name, func(t *testing.T) {
			lists := []List{{Parent: c.parent, Tenant: c.tenant, Folders: []Folder{c.folder}}}
			found, _ := Search(t.Context(), lists, app, request, sources, Surroundings{}).For(configMap)
			require.NoError(t, found.Err)
			assert.Equal(t, c.want, found.Path)
		})
	}

	for name, c := range map[string]struct {
		own, file        string
		recurses, counts bool
	}{
		"a file of the app's own":           {own: "own", file: "own/x.yaml"},
		"a subfolder of the app's own":      {own: "own", file: "own/below/x.yaml", counts: true},
		"a subfolder that the app deploys":  {own: "own", file: "own/below/x.yaml", recurses: true},
		"a subfolder of an app at the top":  {own: ".", file: "below/x.yaml", counts: true},
		"the templates of the app's chart":  {own: "chart", file: "chart/templates/x.yaml"},
		"a subchart of the app's chart":     {own: "chart", file: "chart/charts/db/templates/x.yaml", counts: true},
		"the templates of another's chart":  {own: "own", file: "chart/templates/x.yaml", counts: true},
		"templates that belong to no chart": {own: "own", file: "own/templates/x.yaml", counts: true},
	} {
		t.Run("in a whole repository, "+name, func(t *testing.T) {
			dir := t.TempDir()
			scope.WriteFile(t, dir, "chart/Chart.yaml", "name: chart")
			scope.WriteFile(t, dir, c.file, "kind: ConfigMap\nname: cart")
			nested, err := source.OpenFolder(dir, source.DefaultLimits())
			require.NoError(t, err)
			sources := source.WithFolders(map[string]*source.Snapshot{repoURL: nested}, nil)
			request := request
			directory := &v1alpha1.ApplicationSourceDirectory{Recurse: c.recurses}
			request.Sources = []v1alpha1.ApplicationSource{{RepoURL: repoURL, Path: c.own, Directory: directory}}

			found, counts := Search(t.Context(), []List{{Folders: []Folder{{Path: "."}}}}, app, request, sources, Surroundings{}).For(configMap)
			require.NoError(t, found.Err)
			assert.Equal(t, c.counts, counts)
		})
	}

	t.Run("a folder that is too large holds all", func(t *testing.T) {
		for i := range maxEntries {
			scope.WriteFile(t, dir, fmt.Sprintf("large/%d.txt", i), "")
		}
		larger, err := source.OpenFolder(dir, source.DefaultLimits())
		require.NoError(t, err)
		sources := source.WithFolders(map[string]*source.Snapshot{repoURL: larger}, nil)
		found, _ := Search(t.Context(), []List{{Folders: []Folder{{Path: "large"}}}}, app, request, sources, Surroundings{}).For(configMap)
		assert.ErrorIs(t, found.Err, errTooLarge)
	})
}

func TestLongListIsWidened(t *testing.T) {
	list := List{Folders: []Folder{{Repository: "r", Path: "a"}, {Repository: "r", Path: "b"}}}
	assert.Equal(t, list, list.Within(list.Bytes()))
	assert.Equal(t, []Folder{{Repository: "r", Path: "."}}, list.Within(list.Bytes()-1).Folders)
	assert.Equal(t, []Folder{{Path: "."}}, list.Within(0).Folders)
}

func TestFoldersThatAFileMentions(t *testing.T) {
	own := Folder{Repository: repositoryDigest(repoURL), Path: "apps/d"}
	other := Folder{Repository: repositoryDigest("https://example.com/other"), Path: "apps/d"}
	deployed := deployedPaths{}
	deployed.add(Folder{Repository: other.Repository, Path: "."})
	for text, want := range map[string][]Folder{
		"source:\n\tpath: ./apps/d/ # new":                   {own},
		`{"path":"apps/d"}`:                                  {own},
		"{repoURL: https://example.com/other, path: apps/d}": {own, other},
		"{repoURL: https://example.com/other, path: .}":      nil,
		"{repoURL: '" + repoURL + "', path: .}":              {{Repository: own.Repository, Path: "."}},
		"path: apps/*":                                       nil,
		"path: '{{path}}'":                                   nil,
		"path: /":                                            nil,
	} {
		mentions := mentionsIn(text, repoURL)
		require.Len(t, mentions, 1)
		assert.ElementsMatch(t, want, mentions[0].foldersOtherThan(deployed), text)
	}
}

package desired_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const controlPlane = "argocd"

type projects map[string]*v1alpha1.AppProject

func (p projects) Project(name string) (*v1alpha1.AppProject, bool) { return p[name], p[name] != nil }
func (p projects) ProjectNames() []string                           { return slices.Sorted(maps.Keys(p)) }

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	require.NoError(t, yaml.Unmarshal([]byte(text), value))
	return value
}

// newWorld has the clusters blue and red besides the local one, and projects given as YAML.
func newWorld(t *testing.T, projectTexts ...string) desired.World {
	var secrets []corev1.Secret
	for _, name := range []string{"blue", "red"} {
		secrets = append(secrets, corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:      name,
				Namespace: controlPlane,
				Labels:    map[string]string{v1alpha1.LabelSecretType: "cluster"},
			},
			Data: map[string][]byte{"name": []byte(name), "server": []byte("https://" + name + ".example.com")},
		})
	}
	all := projects{}
	for _, text := range projectTexts {
		project := parse[v1alpha1.AppProject](t, text)
		all[project.Name] = project
	}
	return desired.World{Settings: settings.New(controlPlane, nil, secrets), Projects: all}
}

func teamProject(destinations string) string {
	return `{metadata: {name: team}, spec: {sourceNamespaces: [team], sourceRepos: ["*"], destinations: ` + destinations + `}}`
}

const (
	adminProject = `{metadata: {name: admin}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}`
	onlyBlue     = `[{name: blue, namespace: "team-*"}]`
)

func newSet(t *testing.T, metadata, generator, name, cluster string) *v1alpha1.ApplicationSet {
	return parse[v1alpha1.ApplicationSet](t, `
metadata: `+metadata+`
spec:
  goTemplate: true
  generators: [`+generator+`]
  template:
    metadata: {name: "`+name+`"}
    spec:
      project: team
      source: {repoURL: "https://git.example.com/a", path: a}
      destination: {name: "`+cluster+`", namespace: team-a}`)
}

func namesOf(children *desired.Children) []string {
	var names []string
	for _, app := range children.Applications {
		names = append(names, app.Name)
	}
	return names
}

func TestWhichClustersASetSees(t *testing.T) {
	const (
		inTeam   = `{name: set, namespace: team}`
		confined = `{name: set, namespace: argocd, annotations: {` + v1alpha1.AnnotationConfinedTo + `: team}}`
	)
	for name, c := range map[string]struct {
		metadata string
		others   []string
		want     []string
	}{
		"an admin's set sees all": {`{name: set, namespace: argocd}`, nil, []string{"blue", "in-cluster", "red"}},
		"a team's set":            {inTeam, nil, []string{"blue"}},
		"a confined set":          {confined, nil, []string{"blue"}},
		"a team with two projects": {
			inTeam,
			[]string{`{metadata: {name: more}, spec: {sourceNamespaces: [team], destinations: [{name: red, namespace: x}]}}`},
			[]string{"blue", "red"},
		},
		"a project of the team's own cannot outdo its parent": {
			confined,
			[]string{`{metadata: {name: own, annotations: {` + v1alpha1.AnnotationParent + `: team}},
			  spec: {destinations: [{server: "*", namespace: "*"}]}}`},
			[]string{"blue"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			world := newWorld(t, append(c.others, adminProject, teamProject(onlyBlue))...)
			// Each child goes to a permitted cluster, and only carries another's name.
			set := newSet(t, c.metadata, "{clusters: {}}", "{{ .name }}", "blue")

			children := desired.Generate(t.Context(), set, world)

			assert.Empty(t, children.Failures)
			assert.Equal(t, c.want, namesOf(children))
		})
	}
}

func TestATeamsSetFollowsItsProjects(t *testing.T) {
	set := newSet(t, `{name: set, namespace: team}`, "{clusters: {}}", "{{ .name }}", "{{ .name }}")
	narrow := newWorld(t, teamProject(onlyBlue))
	wide := newWorld(t, teamProject(`[{server: "https://*.example.com", namespace: "team-*"}]`))

	few := desired.Generate(t.Context(), set, narrow)
	assert.True(t, few.IsCurrent(t.Context(), newWorld(t, teamProject(onlyBlue), adminProject)), "another's project is no reason")
	assert.False(t, few.IsCurrent(t.Context(), wide))

	many := desired.Generate(t.Context(), set, wide)
	require.Equal(t, []string{"blue", "red"}, namesOf(many))
	assert.False(t, many.IsCurrent(t.Context(), narrow))

	require.NotNil(t, few.Caution)
	assert.Empty(t, few.Caution(many.Applications[0]))
	assert.Contains(t, few.Caution(many.Applications[1]), "no longer permitted", "an edit of a project deletes no child unasked")

	none := desired.Generate(t.Context(), set, newWorld(t, adminProject))
	require.Len(t, none.Failures, 1, "losing its projects is no empty result")
	assert.ErrorContains(t, none.Failures[0].Err, "sourceNamespaces")
}

func TestChildrenThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ elements, want string }{
		"two of one name":    {`{app: bad, to: blue}, {app: bad, to: blue}`, "comes from both list element 2 and list element 3"},
		"an invalid name":    {`{app: Not_Valid, to: blue}`, "correct its metadata"},
		"an unknown cluster": {`{app: bad, to: green}`, "is not registered"},
		"a forbidden one":    {`{app: bad, to: red}`, "not permitted"},
	} {
		t.Run(name, func(t *testing.T) {
			generator := `{list: {elements: [{app: good, to: blue}, ` + c.elements + `]}}`
			set := newSet(t, `{name: set, namespace: team}`, generator, "{{ .app }}", "{{ .to }}")

			children := desired.Generate(t.Context(), set, newWorld(t, teamProject(onlyBlue)))

			assert.Equal(t, []string{"good"}, namesOf(children))
			require.Len(t, children.Failures, 1)
			assert.ErrorContains(t, children.Failures[0].Err, c.want)
		})
	}
}

func TestRegenerateReusesUnchangedRows(t *testing.T) {
	set := newSet(t, `{name: set, namespace: argocd}`, "{clusters: {}}", "{{ .name }}", "{{ .name }}")
	world := newWorld(t, teamProject(onlyBlue))

	first := desired.Generate(t.Context(), set, world)
	second := desired.Regenerate(t.Context(), set, world, first)

	require.NotEmpty(t, second.Applications)
	assert.Same(t, first.Applications[0], second.Applications[0])
}

package desired

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
)

func TestStandIns(t *testing.T) {
	// folders is by the name of the app.
	type folders map[string]string
	sourceAt := func(dir string) v1alpha1.ApplicationSource {
		return v1alpha1.ApplicationSource{RepoURL: "https://git.example.com/apps.git", Path: dir}
	}
	appAt := func(name, dir string) *v1alpha1.Application {
		app := &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{Source: new(sourceAt(dir))}}
		app.Name = name
		return app
	}
	many := folders{}
	for i := range maxAppFolders + 1 {
		many[fmt.Sprint("app-", i)] = fmt.Sprint("apps/", i)
	}

	for name, c := range map[string]struct {
		generated, existing folders
		failed, want        []string
	}{
		"a new row":                           {failed: []string{"apps/b"}, want: []string{"apps/b"}},
		"two new rows of one folder":          {failed: []string{"apps/b", "apps/b"}, want: []string{"apps/b"}},
		"a row that had a child":              {existing: folders{"b": "apps/b"}, failed: []string{"apps/b"}},
		"one whose child spells it otherwise": {existing: folders{"b": "./apps/b/"}, failed: []string{"apps/b"}},
		"a file that lists subfolders":        {existing: folders{"b": "apps/b/prod"}, failed: []string{"apps/b"}, want: []string{"apps/b"}},
		"one of the files in a folder of everyone's": {
			generated: folders{"a": "apps/a"}, existing: folders{"a": "apps/a", "b": "apps/b"}, failed: []string{"apps"},
		},
		"another folder's child is removed": {existing: folders{"bb": "apps/bb"}, failed: []string{"apps/b"}, want: []string{"apps/b"}},
		"a new row beside one that works": {
			generated: folders{"b-eu": "apps/b"}, existing: folders{"b-eu": "apps/b"}, failed: []string{"apps/b"}, want: []string{"apps/b"},
		},
		"a new row beside one that had a child": {existing: folders{"b-eu": "apps/b"}, failed: []string{"apps/b", "apps/b"}, want: []string{"apps/b"}},
		"a new row in a folder of many apps":    {generated: many, failed: []string{"apps"}},
		"a new row at the top":                  {failed: []string{"."}},
	} {
		t.Run(name, func(t *testing.T) {
			made := &Children{}
			for name, dir := range c.generated {
				made.Applications = append(made.Applications, appAt(name, dir))
			}
			for _, dir := range c.failed {
				made.failedSources = append(made.failedSources, sourceAt(dir))
			}
			existing := children.Existing{}
			for name, dir := range c.existing {
				child := appAt(name, dir)
				existing[children.NameOf(child)] = child
			}

			var got []string
			for _, standIn := range made.standIns(existing) {
				got = append(got, standIn.Spec.Source.Path)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

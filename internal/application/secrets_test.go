package application

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

func targetWithValues(values ...string) *desired.Target {
	redactor := diff.NewRedactor()
	redactor.AddValues(values...)
	return &desired.Target{Redactor: redactor}
}

func TestHowLongASecretValueStaysMasked(t *testing.T) {
	cases := map[string]struct {
		// later has the Secret values of each render after the one that had the value.
		later      []string
		wantMasked bool
	}{
		"in its own render":                         {nil, true},
		"after it was replaced":                     {[]string{"password-2"}, true},
		"after its Secret was removed":              {[]string{""}, true},
		"after commits that leave the Secret alone": {[]string{"password-2", "password-2", "password-2", "password-2", "password-2"}, true},
		"while two renders take turns":              {[]string{"password-2", "password-3", "password-2", "password-3", "password-2"}, true},
		"but not for ever":                          {[]string{"password-2", "password-3", "password-4", "password-5"}, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var secrets knownSecrets
			secrets.learn(targetWithValues("password-1"))
			for _, values := range c.later {
				secrets.learn(targetWithValues(strings.Fields(values)...))
			}

			assert.Equal(t, c.wantMasked, secrets.all.Text("password-1") == diff.Mask)
			assert.NotContains(t, secrets.all.Text(strings.Join(c.later, " ")), "password")
		})
	}
}

func TestRenderThatFailsForgetsNoSecretValue(t *testing.T) {
	var secrets knownSecrets
	secrets.learn(targetWithValues("password-1"))

	for range rememberedRenders {
		secrets.learn(nil)
		secrets.learn(&desired.Target{})
	}

	assert.Equal(t, diff.Mask, secrets.all.Text("password-1"))
}

func TestLearningDoesNotChangeARenderThatAppsShare(t *testing.T) {
	var secrets knownSecrets
	shared := targetWithValues("password-2")
	secrets.learn(targetWithValues("password-1"))

	secrets.learn(shared)

	assert.Equal(t, "password-1", shared.Redactor.Text("password-1"))
}

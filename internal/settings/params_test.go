package settings_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestParams(t *testing.T) {
	const (
		policy   = "applicationsetcontroller.policy"
		override = "applicationsetcontroller.enable.policy.override"
	)
	type texts = map[string]string
	for name, c := range map[string]struct {
		data, flags texts
		ignored     []string
		problem     string
	}{
		"a list with blanks":         {data: texts{"application.namespaces": " a, team-* ,\n"}, flags: texts{"application-namespaces": "a,team-*"}},
		"a level of Argo CD's":       {data: texts{"controller.log.level": "Warning"}, flags: texts{"log-level": "warn"}},
		"a policy binds":             {data: texts{policy: "create-only"}, flags: texts{"policy": "create-only", "enable-policy-override": "false"}},
		"a policy that yields":       {data: texts{policy: "sync", override: "true"}, flags: texts{"policy": "sync", "enable-policy-override": "true"}},
		"no policy to override":      {data: texts{policy: "", override: "false"}, flags: texts{}},
		"keys of no meaning":         {data: texts{"redis.server": "a", "redis.db": ""}, flags: texts{}, ignored: []string{"redis.server"}},
		"the time of a plugin":       {data: texts{"controller.repo.server.timeout.seconds": "300"}, flags: texts{"plugin-timeout": "300s"}},
		"no limit on that time":      {data: texts{"controller.repo.server.timeout.seconds": "0"}, flags: texts{}},
		"a dry run":                  {data: texts{"applicationsetcontroller.dryrun": "true"}, flags: texts{}, problem: "no dry run"},
		"a switch that is not clear": {data: texts{"reposerver.enable.git.submodule": "no"}, flags: texts{}, problem: "key reposerver.enable.git.submodule"},
	} {
		t.Run(name, func(t *testing.T) {
			params := settings.ReadParams(c.data)
			flags := texts{}
			for _, flag := range params.Flags {
				flags[flag.Flag] = flag.Value
			}
			assert.Equal(t, c.flags, flags)
			assert.Equal(t, c.ignored, params.Ignored)
			if c.problem == "" {
				assert.NoError(t, params.Err)
			} else {
				assert.ErrorContains(t, params.Err, c.problem)
			}
		})
	}
}

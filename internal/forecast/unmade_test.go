package forecast_test

import "testing"

func TestMoveToAnUnmadeApp(t *testing.T) {
	run(t, map[string]testCase{
		"a child with an invalid name": {
			before: files{
				"root/set.yaml": set(),
				"apps/a/c.yaml": configMap("c", "1"),
				"apps/a/x.yaml": configMap("x", "1"),
				"apps/a/z.yaml": configMap("z", "1"),
			},
			changes:  files{"apps/a/x.yaml": removed, "apps/a/z.yaml": removed, "apps/B/x.yaml": configMap("x", "1")},
			want:     []string{"a/x held", "a/z deleted"},
			says:     "apps/B/x.yaml, for an Application that ApplicationSet argocd/fleet could not make",
			failures: 1,
		},
	})
}

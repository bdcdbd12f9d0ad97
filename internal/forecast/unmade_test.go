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
			says:     "apps/B/x.yaml, for an Application that ApplicationSet argocd/fleet has not made",
			failures: 1,
		},
		"the child of an app-of-apps that was broken earlier": {
			before: files{
				"root/a.yaml":    app("a"),
				"root/team.yaml": app("team"),
				"team/d.yaml":    app("d") + "\n\t- typo",
				"a/c.yaml":       configMap("c", "1"),
				"a/x.yaml":       configMap("x", "1"),
				"a/z.yaml":       configMap("z", "1"),
			},
			changes:  files{"a/x.yaml": removed, "a/z.yaml": removed, "d/x.yaml": configMap("x", "1")},
			want:     []string{"a/x held", "a/z deleted"},
			says:     "d/x.yaml, for an Application that Application argocd/team has not made",
			failures: 1,
		},
		"an app of sets that was broken earlier": {
			before: files{
				"root/team.yaml": app("team"),
				"team/set.yaml":  set() + "\n\t- typo",
				"apps/a/x.yaml":  configMap("x", "1"),
			},
			changes:  files{"apps/a/x.yaml": configMap("x", "2")},
			failures: 1,
		},
	})
}

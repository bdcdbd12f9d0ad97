package main

import (
	"fmt"
	"strings"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
)

func banner(text string) gitserver.Files {
	return gitserver.Files{"apps/banner/banner.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: banner}\ndata: {text: " + text + "}\n"}
}

func (d *demo) promote() {
	heading("Pointing a second AppsSource at another repository, with a prod that follows staging")
	repo := d.git.NewRepo("shop")
	first := repo.Commit(banner("Welcome"))
	source := fmt.Sprintf(`apiVersion: flotilla.dev/v1alpha1
kind: AppsSource
metadata: {name: shop, namespace: argocd}
spec:
  repoURL: %s
  environments:
  - name: staging
  - {name: prod, follows: staging, promotion: {manual: true}}
`, repo.URL)
	fmt.Print(source, d.cluster.Kubectl(d.t, source, "apply", "-f", "-"))
	d.flotilla("app", "wait", "banner-staging")
	d.flotilla("promote", "banner", "--to", "prod")
	d.flotilla("app", "wait", "shop", "--revision", first[:7])

	heading("Committing a new banner, which staging runs at once and prod on request")
	second := repo.Commit(banner("Sale"))
	d.flotilla("app", "wait", "banner-staging", "--revision", second[:7])
	d.flotilla("app", "refresh", "banner-prod")
	d.flotilla("envs")
	d.flotilla("promote", "banner", "--to", "prod")
	d.flotilla("app", "wait", "banner-prod", "--revision", second[:7])
	d.flotilla("envs")
}

// flotilla shows a command and its output, and ends the demo if it fails.
func (d *demo) flotilla(args ...string) {
	fmt.Println("$ flotilla", strings.Join(args, " "))
	args = append(args, "--kubeconfig", d.cluster.Kubeconfig)
	output := harness.Run(d.t, d.binary, "", args...)
	fmt.Print(output.Stdout, output.Stderr)
	if output.ExitCode != 0 {
		d.t.Fatalf("it exited with %d", output.ExitCode)
	}
}

package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/flotilla-cd/flotilla/test/gitserver"
)

func checkout(database string) gitserver.Files {
	return gitserver.Files{"apps/checkout/checkout.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout}
spec:
  replicas: 1
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      containers:
      - name: checkout
        image: registry.example.com/checkout:2.4.0
        env: [{name: DATABASE_HOST, value: ` + database + `}]
---
apiVersion: v1
kind: Service
metadata: {name: checkout}
spec: {selector: {app: checkout}, ports: [{port: 80}]}
`}
}

// breakAnApp leaves the dashboard something to find. No kubelet runs, so the demo writes what one would report.
func (d *demo) breakAnApp() {
	heading("Adding the app checkout, and then a commit with a typo that makes its pod crash")
	for _, database := range []string{"postgres", "postgers"} {
		revision := d.repo.Commit(checkout(database))
		d.flotilla("app", "wait", "appssource/demo", "--sync", "--revision", revision[:7])
	}
	d.cluster.ServeLogs(d.t, "demo", serveCrashLog)

	kubectl := func(args ...string) string { return d.cluster.Kubectl(d.t, "", append(args, "-n", "checkout")...) }
	uidOf := func(object string) string { return kubectl("get", object, "-o", "jsonpath={.metadata.uid}") }
	setStatus := func(object, status string) {
		kubectl("patch", object, "--subresource=status", "--type=merge", "-p", "status: "+status)
	}
	const containers = `containers: [{name: checkout, image: "registry.example.com/checkout:2.4.0"}]`
	d.cluster.Apply(d.t, "checkout", fmt.Sprintf(`apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: checkout-7d9c6b
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: checkout, uid: %s, controller: true}]
spec: {selector: {matchLabels: {app: checkout}}, template: {metadata: {labels: {app: checkout}}, spec: {%s}}}`,
		uidOf("deployment/checkout"), containers))
	d.cluster.Apply(d.t, "checkout", fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  name: checkout-7d9c6b-x2k4p
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7d9c6b, uid: %s, controller: true}]
spec: {nodeName: demo, %s}`, uidOf("replicaset/checkout-7d9c6b"), containers))

	setStatus("pod/checkout-7d9c6b-x2k4p", `{phase: Running, containerStatuses: [{name: checkout, image: checkout, imageID: "", ready: false,
  restartCount: 6, state: {waiting: {reason: CrashLoopBackOff, message: back-off 5m0s restarting failed container checkout}}}]}`)
	setStatus("replicaset/checkout-7d9c6b", "{observedGeneration: 1, replicas: 1}")
	setStatus("deployment/checkout", `{observedGeneration: 2, replicas: 1, updatedReplicas: 1,
  conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`)
	fmt.Println("Its ReplicaSet, its pod and the pod's log are made up, since nothing here can run one.")
}

func serveCrashLog(w http.ResponseWriter, _ *http.Request) {
	now := time.Now().UTC().Format(time.RFC3339)
	for _, line := range []string{
		"INFO  starting checkout 2.4.0",
		"INFO  connecting to the database at postgers:5432",
		"FATAL cannot connect to the database: lookup postgers: no such host",
	} {
		fmt.Fprintln(w, now, line)
	}
}

package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAppActions(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": join(deployment("web"), deployment("api"), job("report"),
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 * * *",
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "job:1"}]}}}}}}`)}, noSelfHeal)
	run := func(code int, args ...string) string {
		return w.flotilla(code, append([]string{"app", "actions", "run", "a"}, args...)...)
	}
	assert.Regexp(t, `Deployment +\S+ +web +resume +true`, w.flotilla(0, "app", "actions", "list", "a"))

	assert.Contains(t, run(1, "restart"), "2 objects match")
	run(0, "pause", "--all")
	run(0, "scale", "--resource-name", "web", "--param", "replicas=3")
	for name, replicas := range map[string]int{"web": 3, "api": 1} {
		assert.Equal(t, fmt.Sprint(replicas, " true"), w.field("deployments/"+name, ".spec['replicas', 'paused']"))
	}
	run(0, "terminate", "--kind", "job")
	assert.Equal(t, "ManuallyTerminated", w.field("jobs/report", ".status.conditions[0].reason"))
	assert.Contains(t, run(1, "terminate"), "in its present state")
	run(0, "create-job")
	assert.Regexp(t, `Job +\S+ +nightly-\d{10} +terminate`, w.flotilla(0, "app", "actions", "list", "a", "--kind", "Job"))
}

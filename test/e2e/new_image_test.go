package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

func withImage(image string) string {
	return "spec: {template: {spec: {containers: [{name: main, image: '" + image + "'}]}}}"
}

// awaitPatches waits until the controller has sent these patches of Deployments, in this order.
func (w *world) awaitPatches(audit *localcluster.Audit, want string) {
	w.Helper()
	w.await(func() error {
		var sent []string
		for _, request := range audit.Requests() {
			switch {
			case request.ObjectRef.Resource != "deployments" || request.Verb != "patch":
			case request.IsWrite():
				sent = append(sent, "apply")
			default:
				sent = append(sent, "dry run")
			}
		}
		return expect(strings.Join(sent, ", "), want)
	})
}

func TestNewImageCostsOneApply(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/web.yaml": deployment("web"), "a/c.yaml": configMap("a", "1")})

	audit := w.audit()
	w.app("a", synced, at(w.push(files{"a/web.yaml": deployment("web", withImage("web:2"))})))

	assert.Equal(t, []string{"web:2"}, w.settle("a").Status.Summary.Images)
	w.awaitPatches(audit, "apply")
}

func TestNewImageThatIsRefusedChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/web.yaml": deployment("web"), "a/c.yaml": configMap("a", "1")}, noRetry)
	invalid := deployment("web", withImage("web:2"), "spec: {minReadySeconds: -1}")

	w.push(files{"a/web.yaml": invalid})
	w.app("a", outOfSync, operation(v1alpha1.OperationFailed, "minReadySeconds"))
	w.app("a", synced, at(w.push(files{"a/web.yaml": deployment("web", withImage("web:3"))})))

	// The ConfigMap would be written first.
	w.push(files{"a/web.yaml": invalid, "a/c.yaml": configMap("a", "2")})
	w.app("a", outOfSync, operation(v1alpha1.OperationFailed, "minReadySeconds"))
	assert.Equal(t, "1", w.value("a"))
}

func TestNewImageHasItsDryRunIfNoSyncFollows(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/web.yaml": deployment("web")})
	w.plane.edit("applications/a", "spec: {syncPolicy: {automated: {enabled: false}}}")
	w.settle("a")

	audit := w.audit()
	w.app("a", outOfSync, at(w.push(files{"a/web.yaml": deployment("web", withImage("web:2"))})))

	w.awaitPatches(audit, "dry run")
}

package actions

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// rolloutActions are those of Argo Rollouts' kind Rollout.
var rolloutActions = []definition{
	{
		name:        "restart",
		description: "Replace its pods",
		writes: func(r request) (Writes, error) {
			return Writes{Spec: Fields{"restartAt": r.now.Format(time.RFC3339)}}, nil
		},
	},
	{
		name:        "pause",
		description: "Stop at the current step",
		applies: func(rollout *unstructured.Unstructured) bool {
			return isUnderWay(rollout) && !isAborted(rollout) && !isPaused(rollout)
		},
		writes: always(Writes{Spec: Fields{"paused": true}}),
	},
	{
		name:        "resume",
		description: "Go on from the current step",
		applies:     isPaused,
		writes: func(r request) (Writes, error) {
			writes := Writes{Status: Fields{"pauseConditions": nil}}
			if isTrue(r.object, "spec", "paused") {
				writes.Spec = Fields{"paused": false}
			}
			return writes, nil
		},
	},
	{
		name:        "abort",
		description: "Go back to the stable version",
		applies:     func(rollout *unstructured.Unstructured) bool { return isUnderWay(rollout) && !isAborted(rollout) },
		writes:      always(Writes{Status: Fields{"abort": true}}),
	},
	{
		name:        "retry",
		description: "Try the aborted version again",
		applies:     func(rollout *unstructured.Unstructured) bool { return isUnderWay(rollout) && isAborted(rollout) },
		writes:      always(Writes{Status: Fields{"abort": nil}}),
	},
	{
		name:        "promote-full",
		description: "Skip all remaining steps and analyses",
		applies:     isUnderWay,
		writes:      always(Writes{Status: Fields{"promoteFull": true}}),
	},
	{
		name:        "skip-current-step",
		description: "Go on to the canary's next step",
		applies: func(rollout *unstructured.Unstructured) bool {
			step, found := currentStep(rollout)
			return found && step < int64(len(listAt(rollout, "spec", "strategy", "canary", "steps")))
		},
		writes: func(r request) (Writes, error) {
			step, _ := currentStep(r.object)
			return Writes{Status: Fields{"currentStepIndex": step + 1, "pauseConditions": nil}}, nil
		},
	},
}

// isUnderWay is true until the newest version has become the stable one.
func isUnderWay(rollout *unstructured.Unstructured) bool {
	current, _, _ := unstructured.NestedString(rollout.Object, "status", "currentPodHash")
	stable, _, _ := unstructured.NestedString(rollout.Object, "status", "stableRS")
	return current != stable
}

func isAborted(rollout *unstructured.Unstructured) bool { return isTrue(rollout, "status", "abort") }

func isPaused(rollout *unstructured.Unstructured) bool {
	return isTrue(rollout, "spec", "paused") || len(listAt(rollout, "status", "pauseConditions")) > 0
}

func currentStep(rollout *unstructured.Unstructured) (int64, bool) {
	step, found, _ := unstructured.NestedInt64(rollout.Object, "status", "currentStepIndex")
	return step, found
}

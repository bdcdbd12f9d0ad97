package actions

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var restart = definition{
	name:        "restart",
	description: "Replace its pods, as its update strategy says",
	writes: func(r request) (Writes, error) {
		annotations := Fields{"kubectl.kubernetes.io/restartedAt": r.now.Format(time.RFC3339)}
		return Writes{Spec: Fields{"template": Fields{"metadata": Fields{"annotations": annotations}}}}, nil
	},
}

var scale = definition{
	name:        "scale",
	description: "Set its number of pods. Self-heal undoes this if git sets the number too",
	parameter:   "replicas",
	writes: func(r request) (Writes, error) {
		replicas, err := strconv.ParseUint(strings.TrimSpace(r.parameter), 10, 31)
		if err != nil {
			return Writes{}, fmt.Errorf("the parameter replicas is %q: give a whole number, 0 or more", r.parameter)
		}
		return Writes{Spec: Fields{"replicas": replicas}}, nil
	},
}

var pauseDeployment = definition{
	name:        "pause",
	description: "Stop rolling out changes to its pods",
	applies:     func(object *unstructured.Unstructured) bool { return !isTrue(object, "spec", "paused") },
	writes:      always(Writes{Spec: Fields{"paused": true}}),
}

var resumeDeployment = definition{
	name:        "resume",
	description: "Roll out changes to its pods again",
	applies:     func(object *unstructured.Unstructured) bool { return isTrue(object, "spec", "paused") },
	writes:      always(Writes{Spec: Fields{"paused": nil}}),
}

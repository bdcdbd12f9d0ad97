package actions

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

var suspend = definition{
	name:        "suspend",
	description: "Start nothing more until it is resumed. A Job's running pods are deleted",
	applies: func(object *unstructured.Unstructured) bool {
		return !isTrue(object, "spec", "suspend") && isUnfinished(object)
	},
	writes: always(Writes{Spec: Fields{"suspend": true}}),
}

var resumeSuspended = definition{
	name:        "resume",
	description: "Let it run again",
	applies: func(object *unstructured.Unstructured) bool {
		return isTrue(object, "spec", "suspend") && isUnfinished(object)
	},
	writes: always(Writes{Spec: Fields{"suspend": false}}),
}

var terminateJob = definition{
	name:        "terminate",
	description: "Fail the Job, and delete its running pods",
	applies:     isUnfinished,
	writes: func(r request) (Writes, error) {
		condition := Fields{
			"type":               string(batchv1.JobFailureTarget),
			"status":             "True",
			"reason":             "ManuallyTerminated",
			"message":            "A person ended this Job",
			"lastTransitionTime": r.now.Format(time.RFC3339),
		}
		return Writes{Status: Fields{"conditions": append(listAt(r.object, "status", "conditions"), condition)}}, nil
	},
}

var createJob = definition{
	name:        "create-job",
	description: "Run it once, now",
	writes:      func(r request) (Writes, error) { return Writes{Create: jobFrom(r.object, r.now)}, nil },
}

func isUnfinished(job *unstructured.Unstructured) bool {
	endings := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}
	for _, entry := range listAt(job, "status", "conditions") {
		condition, _ := entry.(Fields)
		conditionType, _ := condition["type"].(string)
		if condition["status"] == "True" && slices.Contains(endings, batchv1.JobConditionType(conditionType)) {
			return false
		}
	}
	return true
}

func jobFrom(cronJob *unstructured.Unstructured, now time.Time) *unstructured.Unstructured {
	template := &unstructured.Unstructured{}
	template.Object, _, _ = unstructured.NestedMap(cronJob.Object, "spec", "jobTemplate")
	annotations := template.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations["cronjob.kubernetes.io/instantiate"] = "manual"

	// A Job's name becomes the value of a label on its pods.
	suffix := now.Format("-0601021504")
	name := cronJob.GetName()
	name = strings.TrimRight(name[:min(len(name), validation.LabelValueMaxLength-len(suffix))], ".-")

	job := &unstructured.Unstructured{Object: Fields{"spec": template.Object["spec"]}}
	job.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind("Job"))
	job.SetNamespace(cronJob.GetNamespace())
	job.SetName(name + suffix)
	job.SetLabels(template.GetLabels())
	job.SetAnnotations(annotations)
	// To block the owner's deletion would take a further right, to update its finalizers.
	owner := metav1.NewControllerRef(cronJob, cronJob.GroupVersionKind())
	owner.BlockOwnerDeletion = nil
	job.SetOwnerReferences([]metav1.OwnerReference{*owner})
	return job
}

// Package takeover lists what an Argo CD installation uses besides its apps, and which of that Flotilla
// would lose or change. It does no I/O. What it does not recognise counts as lost.
package takeover

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Topic groups findings, so that a person can accept the loss of a whole feature.
type Topic string

// The topics.
const (
	APIServer     Topic = "api-server"
	SSO           Topic = "sso"
	RBAC          Topic = "rbac"
	Extensions    Topic = "extensions"
	Actions       Topic = "actions"
	Hydrator      Topic = "hydrator"
	Plugins       Topic = "plugins"
	Health        Topic = "health"
	Notifications Topic = "notifications"
	ImageUpdater  Topic = "image-updater"
	Namespaces    Topic = "namespaces"
	Settings      Topic = "settings"
	Deletions     Topic = "deletions"
)

// Topics lists them in the order of a report.
var Topics = []Topic{
	APIServer, SSO, RBAC, Extensions, Actions, Hydrator, Plugins, Health, Notifications, ImageUpdater, Namespaces, Settings, Deletions,
}

// Finding is one thing that an installation uses. It names keys and objects, and never a value.
type Finding struct {
	Topic Topic
	What  string
	// Remedy is empty for what Flotilla carries over.
	Remedy string
}

// IsLost reports whether it would be lost or change.
func (f Finding) IsLost() bool { return f.Remedy != "" }

// Workload is a Deployment or a StatefulSet of the control plane.
type Workload struct {
	metav1.ObjectMeta
	Pod corev1.PodSpec
	// IsStopped is true if it is scaled to zero.
	IsStopped bool
}

// Installation is what was read from a cluster.
type Installation struct {
	Namespace string
	// ConfigMaps holds the data of each in the control plane, by name.
	ConfigMaps map[string]map[string]string
	Workloads  []Workload
	Projects   []*v1alpha1.AppProject
	// Apps are those that Flotilla would serve, and Unserved the others.
	Apps, Unserved []*v1alpha1.Application
	// Health holds how Flotilla judges each of Apps that it could compare.
	Health        map[*v1alpha1.Application]v1alpha1.AppHealthStatus
	Checker       *health.Checker
	Notifications settings.Notifications
	// Deleted names what the first writes would delete unasked.
	Deleted []string
}

// Survey lists the findings, by topic.
func Survey(in *Installation) []Finding {
	s := &survey{Installation: in}
	s.workloads()
	s.mainConfig()
	s.signIn()
	s.params()
	s.policy()
	s.healthChecks()
	s.notifications()
	s.imageUpdater()
	s.namespaces()
	if len(s.Deleted) > 0 {
		s.lose(Deletions, "what the first writes delete ("+guard.Names(s.Deleted)+")", "see why under First writes, and bring back what is to stay")
	}
	slices.SortStableFunc(s.findings, func(a, b Finding) int { return slices.Index(Topics, a.Topic) - slices.Index(Topics, b.Topic) })
	return s.findings
}

type survey struct {
	*Installation
	findings []Finding
}

func (s *survey) lose(topic Topic, what, remedy string) {
	s.findings = append(s.findings, Finding{Topic: topic, What: what, Remedy: remedy})
}

func (s *survey) keep(topic Topic, what string) { s.lose(topic, what, "") }

const useKubernetesRBAC = "flotilla check --print-rbac gives Kubernetes Roles for it, and says what they lack: docs/sign-in.md"

func (s *survey) policy() {
	var keys []string
	for key, value := range s.ConfigMaps["argocd-rbac-cm"] {
		isPolicy := key == "policy.default" || strings.HasSuffix(key, ".csv")
		if isPolicy && strings.TrimSpace(value) != "" {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 {
		slices.Sort(keys)
		s.lose(RBAC, "the RBAC policy in argocd-rbac-cm ("+strings.Join(keys, ", ")+")", useKubernetesRBAC)
	}
	for _, project := range s.Projects {
		if len(project.Spec.Roles) > 0 {
			s.lose(RBAC, "the roles of AppProject "+project.Name+", and their tokens", useKubernetesRBAC)
		}
	}
}

func (s *survey) notifications() {
	if s.Notifications.IsEmpty() {
		return
	}
	config := notify.Parse(s.Notifications, "")
	var problems []string
	for _, err := range config.Problems {
		problems = append(problems, err.Error())
	}
	slices.Sort(problems)
	for _, problem := range problems {
		s.lose(Notifications, "the notifications that need a key which cannot be used", problem)
	}
	if len(problems) == 0 {
		s.keep(Notifications, settings.NotificationsConfigMap+", once Argo CD's notifications controller is scaled to zero")
	}
}

func (s *survey) namespaces() {
	byNamespace := map[string][]string{}
	var order []string
	for _, app := range s.Unserved {
		// An app that names no controller, or another, is not this installation's.
		if app.Status.ControllerNamespace != s.Namespace {
			continue
		}
		if byNamespace[app.Namespace] == nil {
			order = append(order, app.Namespace)
		}
		byNamespace[app.Namespace] = append(byNamespace[app.Namespace], app.Name)
	}
	for _, namespace := range order {
		what := fmt.Sprintf("the Applications in namespace %s (%s)", namespace, guard.Names(byNamespace[namespace]))
		s.lose(Namespaces, what, "add the namespace to --application-namespaces, here and on the controller")
	}
}

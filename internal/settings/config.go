package settings

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// TrackingMethod is how a deployed object names its Application.
type TrackingMethod string

// The tracking methods.
const (
	TrackByAnnotation         TrackingMethod = "annotation"
	TrackByLabel              TrackingMethod = "label"
	TrackByAnnotationAndLabel TrackingMethod = "annotation+label"
)

// Config is argocd-cm, with defaults filled in.
type Config struct {
	// Version is a digest of the ConfigMap's data.
	Version          string
	Tracking         Tracking
	Tools            Tools
	Resources        Resources
	GlobalProjects   []GlobalProject
	InClusterEnabled bool
	// Impersonation syncs as a project's service accounts.
	Impersonation bool
	// ImpersonationEnforced keeps an app that has no such account from using the controller's.
	ImpersonationEnforced bool
	// PollInterval is the time between ref listings of a repository. Zero turns polling off.
	PollInterval time.Duration
	// PollJitter is the most that is added to it at random.
	PollJitter      time.Duration
	MaxWebhookBytes int64
	// Err says what could not be read. No app is synced while it is set: a
	// misread exclusion or tracking method could delete the wrong objects.
	Err error
}

// Tracking says how ownership is marked.
type Tracking struct {
	Method         TrackingMethod
	LabelKey       string
	InstallationID string
}

// Tools holds the settings that affect rendering.
type Tools struct {
	HelmEnabled, KustomizeEnabled, JsonnetEnabled bool
	KustomizeBuildOptions                         []string
	// KustomizeVersions are the names registered for kustomize.version.
	KustomizeVersions []string
	ValuesFileSchemes []string
}

// GlobalProject lends its rules to the projects that its selector matches.
type GlobalProject struct {
	ProjectName   string               `json:"projectName"`
	LabelSelector metav1.LabelSelector `json:"labelSelector"`
}

// configReader collects the problems of all keys, so that one edit can mend them.
type configReader struct {
	data     map[string]string
	problems []error
}

func readConfig(data map[string]string) Config {
	r := &configReader{data: data}
	config := Config{
		Tracking:              r.tracking(),
		Tools:                 r.tools(),
		Resources:             r.resources(),
		InClusterEnabled:      readKey(r, "cluster.inClusterEnabled", true, strconv.ParseBool),
		Impersonation:         readKey(r, "application.sync.impersonation.enabled", false, strconv.ParseBool),
		ImpersonationEnforced: readKey(r, "application.sync.impersonation.enforced", true, strconv.ParseBool),
		PollInterval:          readKey(r, "timeout.reconciliation", 2*time.Minute, time.ParseDuration),
		MaxWebhookBytes:       int64(readKey(r, "webhook.maxPayloadSizeMB", 50, strconv.Atoi)) << 20,
	}
	defaultJitter := min(time.Minute, config.PollInterval/2)
	config.PollJitter = readKey(r, "timeout.reconciliation.jitter", defaultJitter, time.ParseDuration)
	r.yaml("globalProjects", &config.GlobalProjects)

	if len(r.problems) > 0 {
		config.Err = fmt.Errorf("correct ConfigMap %s: %w", configName, errors.Join(r.problems...))
	}
	return config
}

func (r *configReader) tracking() Tracking {
	const key = "application.resourceTrackingMethod"
	method := TrackingMethod(r.text(key, string(TrackByAnnotation)))
	if method != TrackByAnnotation && method != TrackByLabel && method != TrackByAnnotationAndLabel {
		r.fail(key, fmt.Errorf("%q is not annotation, label or annotation+label", method))
	}
	return Tracking{
		Method:         method,
		LabelKey:       r.text("application.instanceLabelKey", "app.kubernetes.io/instance"),
		InstallationID: r.text("installationID", ""),
	}
}

func (r *configReader) tools() Tools {
	tools := Tools{
		HelmEnabled:           readKey(r, "helm.enable", true, strconv.ParseBool),
		KustomizeEnabled:      readKey(r, "kustomize.enable", true, strconv.ParseBool),
		JsonnetEnabled:        readKey(r, "jsonnet.enable", true, strconv.ParseBool),
		KustomizeBuildOptions: strings.Fields(r.data["kustomize.buildOptions"]),
		ValuesFileSchemes:     []string{"https", "http"},
	}
	if schemes, isSet := r.data["helm.valuesFileSchemes"]; isSet {
		tools.ValuesFileSchemes = splitList(schemes)
	}
	tools.KustomizeVersions = append(r.suffixes("kustomize.path."), r.suffixes("kustomize.version.")...)
	return tools
}

func (r *configReader) text(key, fallback string) string {
	return cmp.Or(strings.TrimSpace(r.data[key]), fallback)
}

func (r *configReader) yaml(key string, into any) {
	if err := yaml.Unmarshal([]byte(r.data[key]), into); err != nil {
		r.fail(key, err)
	}
}

func (r *configReader) fail(key string, err error) {
	r.problems = append(r.problems, fmt.Errorf("key %s: %w", key, err))
}

func readKey[T any](r *configReader, key string, fallback T, parse func(string) (T, error)) T {
	text := r.text(key, "")
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if err != nil {
		r.fail(key, err)
		return fallback
	}
	return value
}

package scm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Decisions asks which clusters another controller has chosen. The answer is in the status of the resources that are selected.
type Decisions struct {
	Namespace string
	// ConfigMap describes the resources.
	ConfigMap string
	// Name or Selector selects them.
	Name, Selector string
}

// Decision is one entry of a status.
type Decision struct {
	Cluster string
	// Fields are all that the entry has, as text.
	Fields map[string]string
}

func (q Decisions) String() string {
	return "the decisions that ConfigMap " + q.ConfigMap + " describes"
}

// decisionShape is what the ConfigMap says.
type decisionShape struct {
	resource          schema.GroupVersionResource
	listKey, matchKey string
}

func readDecisionShape(data map[string]string) (decisionShape, error) {
	word := func(key string) string { return strings.TrimSpace(data[key]) }
	version, err := schema.ParseGroupVersion(word("apiVersion"))
	switch {
	case err != nil || version.Group == "" || version.Version == "":
		return decisionShape{}, errors.New("its key apiVersion must be group/version")
	case word("kind") == "":
		return decisionShape{}, errors.New("its key kind must be the resource's plural name, such as placementdecisions")
	case word("matchKey") == "":
		return decisionShape{}, errors.New("its key matchKey must name the field that holds a cluster's name, such as clusterName")
	}
	return decisionShape{
		resource: version.WithResource(word("kind")),
		listKey:  cmp.Or(word("statusListKey"), "clusters"),
		matchKey: word("matchKey"),
	}, nil
}

func (q Decisions) ask(ctx context.Context, c *Cache) ([]Decision, error) {
	data, err := c.options.Objects.ConfigMap(ctx, q.Namespace, q.ConfigMap)
	if err != nil {
		return nil, err
	}
	shape, err := readDecisionShape(data)
	if err != nil {
		return nil, err
	}
	objects, err := q.selected(ctx, c.options.Objects, shape.resource)
	if err != nil {
		return nil, err
	}

	decisions := []Decision{}
	for _, object := range objects {
		listed, err := shape.read(&object)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		decisions = append(decisions, listed...)
	}
	return decisions, nil
}

func (q Decisions) selected(ctx context.Context, from Objects, resource schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	options := metav1.ListOptions{LabelSelector: q.Selector}
	if q.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, q.Name).String()
	}
	objects, err := from.List(ctx, resource, q.Namespace, options)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("grant the right to list %s in namespace %s: %w", resource.GroupResource(), q.Namespace, err)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s of %s is not served: give the plural name as kind, or install the CRD",
			resource.Resource, resource.GroupVersion())
	case err != nil:
		return nil, err
	case len(objects) == 0:
		return nil, fmt.Errorf("none of the %s in namespace %s matches %s%s: create one, or correct the generator",
			resource.Resource, q.Namespace, q.Name, q.Selector)
	}
	slices.SortFunc(objects, func(a, b unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects, nil
}

// read takes only a list that is there and empty to mean no clusters.
func (s decisionShape) read(object *unstructured.Unstructured) ([]Decision, error) {
	entries, found, err := unstructured.NestedSlice(object.Object, "status", s.listKey)
	if err != nil || !found {
		return nil, fmt.Errorf("it has no list status.%s: wait for its controller, or correct statusListKey", s.listKey)
	}

	var decisions []Decision
	for i, item := range entries {
		entry, _ := item.(map[string]any)
		cluster, _ := entry[s.matchKey].(string)
		if cluster == "" {
			return nil, fmt.Errorf("status.%s[%d] has no %s: correct matchKey", s.listKey, i, s.matchKey)
		}
		decision := Decision{Cluster: cluster, Fields: map[string]string{}}
		for key, value := range entry {
			decision.Fields[key] = asText(value)
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

func asText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	return string(encoded)
}

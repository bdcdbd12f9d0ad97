package operate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
)

// Parent is a set or a source, as far as the two are alike.
type Parent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (p *Parent) String() string { return p.Kind + " " + p.Namespace + "/" + p.Name }

// Parents lists the sets and the sources. If the caller may not list one kind, it returns the other too.
func (c *Client) Parents(ctx context.Context, s Selection) ([]*Parent, error) {
	var all []*Parent
	var refusal error
	for _, kind := range []string{v1alpha1.KindApplicationSet, flotilla.KindAppsSource} {
		found, err := List[Parent](ctx, c, kind, s)
		if apierrors.IsForbidden(err) {
			refusal = cmp.Or(refusal, err)
		} else if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, refusal
}

// IsParentOf goes by UID.
func (p *Parent) IsParentOf(app *v1alpha1.Application) bool {
	return newEntry(v1alpha1.KindApplication, app).parentUID == p.UID
}

// ChildSelection covers all the namespaces in which the parent may have children.
func (p *Parent) ChildSelection() Selection {
	if p.Annotations[v1alpha1.AnnotationTemplateNamespace] != "" {
		return Selection{}
	}
	return Selection{Namespace: p.Namespace}
}

// condition returns the message of one that is true.
func (p *Parent) condition(conditionType string) string {
	for _, condition := range p.Status.Conditions {
		if condition.Type == conditionType && condition.Status == metav1.ConditionTrue {
			return change.Printable(condition.Message)
		}
	}
	return ""
}

func (c *Client) readParent(ctx context.Context, parent *Parent) (*Parent, error) {
	object, err := c.Of(parent.Kind, parent.Namespace).Get(ctx, parent.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return decode[Parent](object), nil
}

// refreshParent returns once the parent has written the children that its repositories call for now.
func (c *Client) refreshParent(ctx context.Context, parent *Parent) (*Parent, error) {
	name := types.NamespacedName{Namespace: parent.Namespace, Name: parent.Name}
	// A parent that fails keeps the last request, and only another value tells it of a new one.
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{v1alpha1.AnnotationSetRefresh: new(time.Now().UTC().Format(time.RFC3339Nano))}
	if err := c.patch(ctx, parent.Kind, name, patch); err != nil {
		return parent, err
	}

	var failing lastingFailure
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		newer, err := c.readParent(ctx, parent)
		if err != nil {
			return false, err
		}
		parent = newer
		failure := parent.condition(v1alpha1.ConditionErrorOccurred)
		if failing.hasLasted(failure) {
			return false, fmt.Errorf("%s fails: %s", parent, failure)
		}
		_, isPending := parent.Annotations[v1alpha1.AnnotationSetRefresh]
		return !isPending && failure == "", nil
	})
	if ctx.Err() != nil {
		return parent, fmt.Errorf("timed out, while %s is yet to be refreshed: check that a controller serves it, and can reach its repository", parent)
	}
	return parent, err
}

package operate

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// PromotionWait says what a follower's newer commits wait for. It is empty if the app runs what git says.
func PromotionWait(app *v1alpha1.Application) string {
	for _, condition := range app.Status.Conditions {
		if condition.Type == flotilla.ConditionPromotionPending || condition.Type == flotilla.ConditionPromotionError {
			return change.Printable(condition.Message)
		}
	}
	return ""
}

// Promote asks the controller to promote one of a follower's candidates, and waits until it has.
func (c *Client) Promote(ctx context.Context, name types.NamespacedName, candidate promotion.Candidate) error {
	encoded, _ := json.Marshal(promotion.Request{Candidate: candidate.ID(), By: c.username(ctx)}) // Strings always encode.
	request, err := c.ask(ctx, name, flotilla.AnnotationPromote, string(encoded))
	if err != nil {
		return err
	}

	return c.FollowApp(ctx, name, func(app *v1alpha1.Application, gone bool) (bool, error) {
		record := promotion.Read(app)
		isRemoved := candidate.Removal != "" && (gone || record.Removal == candidate.Removal)
		isCurrent := record.Current != nil && record.Current.Digest == candidate.Digest
		switch {
		case isRemoved || isCurrent:
			return true, nil
		case gone:
			return true, errDeleted
		case request.IsAnsweredIn(app):
			return true, fmt.Errorf("%s can no longer be promoted: see flotilla envs", candidate.Name())
		}
		return false, nil
	})
}

package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// Whatever a person does to an app takes two requests. The first gives a plan, which the page shows. The second makes
// the plan again, and carries it out only if its digest is the same. So nothing is deleted or synced that was not shown.

// nodeKinds are the kinds that the fleet has rows for.
var nodeKinds = []string{v1alpha1.KindApplication, v1alpha1.KindApplicationSet, flotilla.KindAppsSource}

// intent is what a person asks for.
type intent struct {
	Verb      string `json:"verb"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`

	Prune          bool   `json:"prune"`
	DryRun         bool   `json:"dryRun"`
	OverruleFreeze bool   `json:"overruleFreeze"`
	Revision       string `json:"revision"`
	// Only has the IDs of the objects to sync, if not all.
	Only []string `json:"only"`
	// History is the ID of the sync to go back to, if not the version before the current one.
	History *int64 `json:"history"`
	Hard    bool   `json:"hard"`
	Reason  string `json:"reason"`
	// Minutes is how long a freeze lasts. Zero is until a thaw.
	Minutes uint16 `json:"minutes"`

	// Digest is that of the plan that the person has seen.
	Digest string `json:"digest"`
}

func (i intent) target() types.NamespacedName {
	return types.NamespacedName{Namespace: i.Namespace, Name: i.Name}
}

// plan is what an intent comes to.
type plan struct {
	Summary   string     `json:"summary"`
	Revisions []string   `json:"revisions"`
	Deletes   []deletion `json:"deletes"`
	// Unlisted counts what is deleted too, and cannot be named.
	Unlisted int      `json:"unlisted"`
	Warnings []string `json:"warnings"`
	// Prunes is true of a sync after which what has left git is deleted, by the sync or by the app's automation.
	Prunes bool `json:"prunes,omitempty"`
	// Freeze is set if the plan goes ahead only by overruling it.
	Freeze string `json:"freeze,omitempty"`
	// History is the ID of the sync that a rollback goes back to.
	History *int64 `json:"history,omitempty"`
	Digest  string `json:"digest"`

	// basis is whatever else must stay as it was shown.
	basis any
	run   func(context.Context) error
}

type deletion struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Note      string `json:"note,omitempty"`
	// isRemote is true in another cluster, where an Application may have the name of one here.
	isRemote bool
}

// planner makes the plans for one intent about one app.
type planner struct {
	*server
	intent
	viewer       *viewer
	app          *v1alpha1.Application
	controlPlane string
	// goesByStatus spares the renders of what an app is waiting to delete.
	goesByStatus bool
}

var appVerbs = map[string]func(planner, context.Context) (*plan, error){
	"sync":     planner.sync,
	"accept":   planner.accept,
	"rollback": planner.rollback,
	"confirm":  planner.confirm,
	"refresh":  planner.refresh,
	"pause":    planner.pause,
	"resume":   planner.resume,
	"unpin":    planner.unpin,
	"promote":  planner.promote,
	"freeze":   planner.freeze,
	"thaw":     planner.thaw,
}

func (s *server) makePlan(r *http.Request, v *viewer) (intent, *plan, error) {
	var wanted intent
	if err := readBody(r, &wanted); err != nil {
		return wanted, nil, err
	}
	made, err := s.planFor(r.Context(), v, wanted)
	if err != nil {
		return wanted, nil, err
	}
	if err := s.addCascades(r.Context(), v, made); err != nil {
		return wanted, nil, err
	}
	made.Digest = digestOf([]any{wanted.Verb, wanted.Kind, wanted.target(), made.Revisions, made.Deletes, made.Unlisted, made.Freeze, made.History, made.basis})
	return wanted, made, nil
}

func (s *server) planFor(ctx context.Context, v *viewer, wanted intent) (*plan, error) {
	if !slices.Contains(nodeKinds, wanted.Kind) {
		return nil, fmt.Errorf("there is no kind %q", wanted.Kind)
	}
	if wanted.Verb == "approve" {
		return planApproval(ctx, v, wanted)
	}
	verb := appVerbs[wanted.Verb]
	if verb == nil || wanted.Kind != v1alpha1.KindApplication {
		return nil, fmt.Errorf("there is no action %q for the kind %s", wanted.Verb, wanted.Kind)
	}
	if len(wanted.Only) > 0 && wanted.Verb != "sync" {
		return nil, fmt.Errorf("the action %q is of the whole app: choose no objects", wanted.Verb)
	}
	app, err := v.client.App(ctx, wanted.target())
	if err != nil {
		return nil, err
	}
	options, err := s.Inspect(app)
	if err != nil {
		return nil, err
	}
	return verb(planner{server: s, intent: wanted, viewer: v, app: app, controlPlane: options.ControlPlane}, ctx)
}

func (s *server) showPlan(r *http.Request, v *viewer) (any, error) {
	_, made, err := s.makePlan(r, v)
	return made, err
}

func (s *server) carryOut(r *http.Request, v *viewer) (any, error) {
	wanted, made, err := s.makePlan(r, v)
	if err != nil {
		return nil, err
	}
	if made.Digest != wanted.Digest {
		return nil, errors.New("nothing was done, because this has changed since it was shown: look at it again")
	}
	if made.Freeze != "" && !wanted.OverruleFreeze {
		return nil, fmt.Errorf("nothing was done, because the %s: overrule the freeze, or wait", made.Freeze)
	}
	err = made.run(r.Context())
	s.Log.Info("Carried out a request", "user", v.person.UserName, "verb", wanted.Verb, "kind", wanted.Kind,
		"name", wanted.target().String(), "deletes", len(made.Deletes)+made.Unlisted, "refusal", textOf(err))
	return struct{}{}, err
}

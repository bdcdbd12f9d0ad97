package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func application(name string) *v1alpha1.Application {
	return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: name, UID: types.UID(name)}}
}

func pausedApplication(name string) *v1alpha1.Application {
	app := application(name)
	resource.Annotate(app, v1alpha1.AnnotationPaused, "true")
	return app
}

func TestSurplusGuards(t *testing.T) {
	web := Child{Application: application("web")}
	paused := Child{Application: pausedApplication("web")}
	cases := map[string]struct {
		child Child
		set   Surplus
		want  ruling
	}{
		"a child that is no longer generated": {web, Surplus{Policy: v1alpha1.PolicySync}, deleted},
		"create-delete":                       {web, Surplus{Policy: v1alpha1.PolicyCreateDelete}, deleted},
		"create-only":                         {web, Surplus{Policy: v1alpha1.PolicyCreateOnly}, ruling{Keep, "PolicyForbids"}},
		"create-update":                       {web, Surplus{Policy: v1alpha1.PolicyCreateUpdate}, ruling{Keep, "PolicyForbids"}},
		"it is paused":                        {paused, Surplus{}, ruling{Keep, Paused}},
		"a generator failed":                  {web, Surplus{SetFailed: true}, ruling{Wait, "SetFailed"}},
		"its app-of-apps has yet to render":   {web, Surplus{Deployer: Deployer{IsPending: true, IsBroken: true}}, ruling{Wait, "DeployerPending"}},
		"its app-of-apps fails to render":     {web, Surplus{Deployer: Deployer{IsBroken: true}}, ruling{Hold, "DeployerBroken"}},
		"its app-of-apps has another spec":    {web, Surplus{Deployer: Deployer{HasOtherSpec: true}}, ruling{Hold, "SpecOutdated"}},
		"its app-of-apps is at rest":          {web, Surplus{Deployer: Deployer{Name: "argocd/root"}}, deleted},
		"a new child has yet to render":       {web, Surplus{SuccessorPending: "new"}, ruling{Wait, "SuccessorPending"}},
		"a new child fails to render":         {web, Surplus{SuccessorBroken: "new"}, ruling{Hold, "SuccessorBroken"}},
		"its source is cautious":              {Child{Application: application("web"), Caution: "why"}, Surplus{}, ruling{Hold, MassDeletion}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.set.Children = []Child{c.child}
			c.set.StayingChildren = 3
			assert.Equal(t, c.want, rulingOf(c.set.Judge().Verdicts[0]))
		})
	}
}

func TestTeardownGuards(t *testing.T) {
	web := application("web")
	cases := map[string]struct {
		child *v1alpha1.Application
		set   Teardown
		want  ruling
	}{
		"its set is deleted on purpose":    {web, Teardown{Policy: v1alpha1.PolicySync}, deleted},
		"the set's deletion was not meant": {web, Teardown{NotMeant: "its namespace was deleted"}, ruling{Leave, "NotMeant"}},
		"create-only":                      {web, Teardown{Policy: v1alpha1.PolicyCreateOnly}, ruling{Leave, "PolicyForbids"}},
		"create-update":                    {web, Teardown{Policy: v1alpha1.PolicyCreateUpdate}, ruling{Leave, "PolicyForbids"}},
		"it is paused":                     {pausedApplication("web"), Teardown{}, ruling{Leave, Paused}},
		"it is its turn":                   {web, Teardown{Next: web}, deleted},
		"it is another's turn":             {web, Teardown{Next: application("later")}, ruling{Wait, "ReverseOrder"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.set.Children = []*v1alpha1.Application{c.child}
			assert.Equal(t, c.want, rulingOf(c.set.Judge().Verdicts[0]))
		})
	}
}

func TestOutlivesParent(t *testing.T) {
	assert.Empty(t, OutlivesParent(v1alpha1.PolicySync, application("web")))
	assert.Equal(t, "it is paused", OutlivesParent(v1alpha1.PolicySync, pausedApplication("web")))
	assert.Equal(t, "applicationsSync is create-only", OutlivesParent(v1alpha1.PolicyCreateOnly, application("web")))
}

func TestNarrowedIncludeIsRememberedWhileAnotherGuardHolds(t *testing.T) {
	parent := &metav1.ObjectMeta{}
	judge := func(deployer Deployer, children ...Child) ruling {
		surplus := Surplus{Children: children, StayingChildren: 3, Deployer: deployer, Brake: Brake{Annotations: parent.Annotations}}
		judgement := surplus.Judge()
		StoreHold(parent, judgement.Hold)
		return rulingOf(judgement.Verdicts[0])
	}
	web, db := application("web"), application("db")
	judge(Deployer{HasOtherSpec: true}, Child{Application: web, Caution: NarrowedToAccept}, Child{Application: db, Caution: NarrowedToAccept})

	// The source has since accepted its app, and no longer knows that the include was narrowed for that. Then db is included again.
	judge(Deployer{IsPending: true}, Child{Application: web})

	assert.Equal(t, ruling{Hold, MassDeletion}, judge(Deployer{}, Child{Application: web}))
}

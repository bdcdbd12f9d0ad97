package guard

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var (
	widgets = schema.GroupKind{Group: "example.com", Kind: "Widget"}

	namespaceKey  = resource.NewKey(resource.Namespace, "", "shop")
	definitionKey = resource.NewKey(resource.CRD, "", "widgets.example.com")
	widgetKey     = resource.NewKey(widgets, "shop", "blue")
	secretKey     = resource.NewKey(resource.Secret, "shop", "login")
	elsewhereKey  = resource.NewKey(resource.Secret, "office", "login")

	otherApp = types.NamespacedName{Namespace: "argocd", Name: "other"}
)

// neighbour is a cluster with one other app.
type neighbour struct {
	writesChildren  bool
	pending, broken bool
	// otherRepository is true if it shares no repository with the app that asks.
	otherRepository bool
	declares        resource.Key
	// hasInFile is an object in a file of the other app, which has long been broken.
	hasInFile resource.Key
}

func (n neighbour) Awaited(wholeCluster bool) string {
	return objectIf(n.pending && (wholeCluster || !n.otherRepository), "Application argocd/other")
}

func (n neighbour) NewOwner(key resource.Key) (types.NamespacedName, bool) {
	return otherApp, key == n.declares
}

func (neighbour) FutureOwner(resource.Key) (types.NamespacedName, bool) { return otherApp, false }

func (n neighbour) BrokenAlongside(ignored sets.Set[types.UID]) (types.NamespacedName, bool) {
	return otherApp, n.broken && !ignored.Has(types.UID(otherApp.Name))
}

func (n neighbour) FilesOfBrokenApps() BrokenFinder {
	return func(key resource.Key, ignored sets.Set[types.UID]) (BrokenLead, bool) {
		return BrokenLead{App: otherApp, Path: "other/x.yaml"}, key == n.hasInFile && !ignored.Has(types.UID(otherApp.Name))
	}
}

func (n neighbour) UnfinishedAppOfApps() (types.NamespacedName, bool) {
	return otherApp, n.writesChildren
}

func (neighbour) UnmadeChildren() UnmadeFinder {
	return func(resource.Key) (UnmadeLead, bool) { return UnmadeLead{}, false }
}

func (n neighbour) Occupant(matches func(resource.Key) bool) (types.NamespacedName, bool) {
	return otherApp, n.declares != resource.Key{} && matches(n.declares)
}

// owned is an object that no guard objects to, unless its sync options do.
func owned(key resource.Key, options ...string) Object {
	object := Object{Key: key, UID: types.UID(key.Name), Owned: true, Directives: &resource.Directives{Options: options}}
	if key == definitionKey {
		object.Defines = widgets
	}
	return object
}

func directed(directives resource.Directives) Object {
	object := owned(secretKey)
	object.Directives = &directives
	return object
}

func edited(object Object, edit func(*Object)) Object {
	edit(&object)
	return object
}

func judge(removal Removal, objects ...Object) Judgement {
	removal.Objects = objects
	if removal.Neighbours == nil {
		removal.Neighbours = neighbour{}
	}
	return removal.Judge()
}

// ruling is a verdict without its wording.
type ruling struct {
	outcome Outcome
	guard   string
}

var deleted = ruling{outcome: Delete}

func rulingOf(verdict Verdict) ruling { return ruling{verdict.Outcome, verdict.Guard} }

func TestObjectGuards(t *testing.T) {
	cascade := Removal{Cascade: true}
	cases := map[string]struct {
		object  Object
		removal Removal
		want    ruling
	}{
		"an object that has left git": {object: owned(secretKey), want: deleted},
		"an object of a deleted app":  {object: owned(secretKey), removal: cascade, want: deleted},
		"another app's marker": {
			object: edited(owned(secretKey), func(o *Object) { o.Owned = false }),
			want:   ruling{Leave, "NotOwned"},
		},
		"the app itself": {
			object: edited(owned(secretKey), func(o *Object) { o.IsApp = true }),
			want:   ruling{Leave, "Itself"},
		},
		"outside the project": {
			object: edited(owned(secretKey), func(o *Object) { o.Forbidden = errors.New("not permitted") }),
			want:   ruling{Leave, "ProjectForbids"},
		},
		"an app-of-apps is yet to write a child": {
			object:  owned(secretKey),
			removal: Removal{Neighbours: neighbour{writesChildren: true}},
			want:    ruling{Hold, "ChildPending"},
		},
		"a hook is not pruned":           {object: directed(resource.Directives{Hook: true}), want: ruling{Leave, "Hook"}},
		"a skipped object is not pruned": {object: directed(resource.Directives{Skip: true}), want: ruling{Leave, "Hook"}},
		"a hook goes with its app":       {object: directed(resource.Directives{Hook: true}), removal: cascade, want: deleted},
		"a CRD is pruned":                {object: owned(definitionKey), want: deleted},
		"a CRD outlives its app":         {object: owned(definitionKey), removal: cascade, want: ruling{Leave, "Definition"}},
		"Delete=false on the object": {
			object:  owned(secretKey, "Delete=false"),
			removal: cascade,
			want:    ruling{Leave, "DeleteDisabled"},
		},
		"Delete=false on the app": {
			object:  owned(secretKey),
			removal: Removal{Cascade: true, Options: resource.Options{"Delete=false"}},
			want:    ruling{Leave, "DeleteDisabled"},
		},
		"Helm's keep policy": {
			object:  directed(resource.Directives{Keep: true}),
			removal: cascade,
			want:    ruling{Leave, "DeleteDisabled"},
		},
		"Delete=false does not stop a prune":  {object: owned(secretKey, "Delete=false"), want: deleted},
		"Prune=false does not stop a cascade": {object: owned(secretKey, "Prune=false"), removal: cascade, want: deleted},
		"Prune=false on the object":           {object: owned(secretKey, "Prune=false"), want: ruling{Keep, "PruneDisabled"}},
		"Prune=false on the app": {
			object:  owned(secretKey),
			removal: Removal{Options: resource.Options{"Prune=false"}},
			want:    ruling{Keep, "PruneDisabled"},
		},
		"the object's option wins over the app's": {
			object:  owned(secretKey, "Prune=true"),
			removal: Removal{Options: resource.Options{"Prune=false"}},
			want:    deleted,
		},
		"a paused Application": {
			object: edited(owned(secretKey), func(o *Object) { o.Paused = true }),
			want:   ruling{Hold, Paused},
		},
		"what a pending app declares may be out of date": {
			object:  owned(secretKey),
			removal: Removal{Neighbours: neighbour{pending: true, declares: secretKey}},
			want:    ruling{Wait, "RendersPending"},
		},
		"a pending app of another repository does not delay an ordinary object": {
			object:  owned(secretKey),
			removal: Removal{Neighbours: neighbour{pending: true, otherRepository: true}},
			want:    deleted,
		},
		"a pending app of another repository delays a Namespace": {
			object:  owned(namespaceKey),
			removal: Removal{Neighbours: neighbour{pending: true, otherRepository: true}},
			want:    ruling{Wait, "RendersPending"},
		},
		"another app declares it": {
			object:  owned(secretKey),
			removal: Removal{Neighbours: neighbour{declares: secretKey, broken: true}},
			want:    ruling{HandOver, "HandedOver"},
		},
		"another app declares an object of a deleted app": {
			object:  owned(secretKey),
			removal: Removal{Cascade: true, Neighbours: neighbour{declares: secretKey}},
			want:    ruling{HandOver, "HandedOver"},
		},
		"the namespace of CreateNamespace=true": {
			object:  owned(namespaceKey),
			removal: Removal{CreatedNamespace: "shop", Declared: []resource.Key{secretKey}},
			want:    ruling{Disown, "CreatedNamespace"},
		},
		"an app that changed alongside is broken": {
			object:  owned(secretKey),
			removal: Removal{Neighbours: neighbour{broken: true}},
			want:    ruling{Hold, "MayHaveMoved"},
		},
		"a Namespace in which the app still declares objects": {
			object:  owned(namespaceKey),
			removal: Removal{Declared: []resource.Key{secretKey}},
			want:    ruling{Hold, InUse},
		},
		"a Namespace with another app's objects": {
			object:  owned(namespaceKey),
			removal: Removal{Neighbours: neighbour{declares: secretKey}},
			want:    ruling{Hold, InUse},
		},
		"a Namespace that nobody uses": {
			object:  owned(namespaceKey),
			removal: Removal{Declared: []resource.Key{elsewhereKey}, Neighbours: neighbour{declares: elsewhereKey}},
			want:    deleted,
		},
		"a CRD whose kind the app still declares": {
			object:  owned(definitionKey),
			removal: Removal{Declared: []resource.Key{widgetKey}},
			want:    ruling{Hold, InUse},
		},
		"a CRD whose kind another app declares": {
			object:  owned(definitionKey),
			removal: Removal{Neighbours: neighbour{declares: widgetKey}},
			want:    ruling{Hold, InUse},
		},
		"the prune would empty the app": {object: owned(secretKey), removal: Removal{EmptiesApp: true}, want: ruling{Hold, WouldEmpty}},
		"Prune=confirm":                 {object: owned(secretKey, "Prune=confirm"), want: ruling{Confirm, "NeedsApproval"}},
		"Prune=confirm, answered":       {object: owned(secretKey, "Prune=confirm"), removal: Removal{Confirmed: true}, want: deleted},
		"Prune=confirm in a cascade":    {object: owned(secretKey, "Prune=confirm"), removal: cascade, want: ruling{Confirm, "NeedsApproval"}},
		"Delete=confirm in a cascade":   {object: owned(secretKey, "Delete=confirm"), removal: cascade, want: ruling{Confirm, "NeedsApproval"}},
		"Delete=confirm in a prune":     {object: owned(secretKey, "Delete=confirm"), want: deleted},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			verdict := judge(c.removal, c.object).Verdicts[0]
			assert.Equal(t, c.want, rulingOf(verdict))
		})
	}
}

func TestJudgementNamesWhatIsAwaited(t *testing.T) {
	judgement := judge(Removal{Neighbours: neighbour{pending: true}}, owned(secretKey))
	assert.Equal(t, "Application argocd/other", judgement.Awaited)
}

// mendedMeanwhile is a broken app whose mended render ends just before it is asked about.
type mendedMeanwhile struct{ *neighbour }

func (m mendedMeanwhile) BrokenAlongside(sets.Set[types.UID]) (types.NamespacedName, bool) {
	m.declares = secretKey
	return otherApp, false
}

func TestObjectGoesToAnAppThatIsMendedDuringTheJudgement(t *testing.T) {
	judgement := judge(Removal{Neighbours: mendedMeanwhile{&neighbour{}}}, owned(secretKey))
	assert.Equal(t, HandOver, judgement.Verdicts[0].Outcome)
}

func TestContainerDoesNotTakeASparedObjectWithIt(t *testing.T) {
	inUse := ruling{Hold, InUse}
	awaitsApproval := ruling{Confirm, "NeedsApproval"}
	cases := map[string]struct {
		container resource.Key
		inner     Object
		cascade   bool
		want      ruling
	}{
		"the object goes too":         {container: namespaceKey, inner: owned(secretKey), want: deleted},
		"the object is kept":          {container: namespaceKey, inner: owned(secretKey, "Prune=false"), want: inUse},
		"the object outlives its app": {container: namespaceKey, inner: owned(secretKey, "Delete=false"), cascade: true, want: inUse},
		"the object awaits approval":  {container: namespaceKey, inner: owned(secretKey, "Prune=confirm"), want: awaitsApproval},
		"the object is elsewhere":     {container: namespaceKey, inner: owned(elsewhereKey, "Prune=false"), want: deleted},
		"the object is only a hook":   {container: namespaceKey, inner: directed(resource.Directives{Hook: true}), want: deleted},
		"a custom resource is kept":   {container: definitionKey, inner: owned(widgetKey, "Prune=false"), want: inUse},
		"another kind is kept":        {container: definitionKey, inner: owned(secretKey, "Prune=false"), want: deleted},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			verdict := judge(Removal{Cascade: c.cascade}, owned(c.container), c.inner).Verdicts[0]
			assert.Equal(t, c.want, rulingOf(verdict))
		})
	}
}

func TestOnlyAllowEmptyLetsAnAutomatedPruneEmptyAnApp(t *testing.T) {
	cases := map[string]struct {
		automated *v1alpha1.SyncPolicyAutomated
		want      ruling
	}{
		"automated":                          {&v1alpha1.SyncPolicyAutomated{Prune: true}, ruling{Hold, WouldEmpty}},
		"automated, with allowEmpty":         {&v1alpha1.SyncPolicyAutomated{AllowEmpty: true}, deleted},
		"a rollout's child":                  {&v1alpha1.SyncPolicyAutomated{Enabled: new(false)}, ruling{Hold, WouldEmpty}},
		"a rollout's child, with allowEmpty": {&v1alpha1.SyncPolicyAutomated{Enabled: new(false), AllowEmpty: true}, deleted},
		"a rollout's child with no policy":   {nil, ruling{Hold, WouldEmpty}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			app := &v1alpha1.Application{}
			app.Spec.SyncPolicy = &v1alpha1.SyncPolicy{Automated: c.automated}
			var removal Removal
			removal.SetWanted(app, nil, true)
			assert.Equal(t, c.want, rulingOf(judge(removal, owned(secretKey)).Verdicts[0]))
		})
	}
}

func TestCreatedNamespaceIsProtectedInASyncWithOtherOptions(t *testing.T) {
	app := &v1alpha1.Application{}
	app.Spec.Destination.Namespace = "shop"
	app.Spec.SyncPolicy = &v1alpha1.SyncPolicy{SyncOptions: []string{resource.CreateNamespace}}
	removal := Removal{Options: resource.Options{resource.PruneLast}}

	removal.SetWanted(app, nil, false)

	assert.Equal(t, Disown, judge(removal, owned(namespaceKey)).Verdicts[0].Outcome)
}

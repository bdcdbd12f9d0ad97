package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func paused(s *scenario) { resource.Annotate(s.app, v1alpha1.AnnotationPaused, "true") }

func noPrune(s *scenario) { s.app.Spec.SyncPolicy.Automated.Prune = false }

func windowCloses(s *scenario) { s.obstacles.window = "a deny window is active" }

func dependencyIsUnready(s *scenario) { s.obstacles.dependency = "it depends on database" }

func namespaceChanges(s *scenario) { s.app.Spec.Destination.Namespace = "elsewhere" }

func anHourPasses(s *scenario) { s.now = s.now.Add(time.Hour) }

func hasExtra(traits ...trait) event { return has(object(extra, "Secret", "old", traits...)) }

var inSync = has(object(same, "Deployment", "web"))

func TestWhatMakesAnAutomatedSyncDue(t *testing.T) {
	forbidden := func(i *item) { i.Forbidden = errors.New("not permitted") }
	terminating := func(i *item) { i.Live.Terminating = true }
	ignoreExtraneous := func(i *item) { i.Live.Directives.IgnoreExtraneous = true }
	decisionCases{
		"an object differs":             {events{}, wholeSync},
		"an object is missing":          {events{has(object(missing, "Secret", "login"))}, wholeSync},
		"all is the same":               {events{inSync}, Rest},
		"the app is not automated":      {events{manual}, Rest},
		"the sources do not render":     {events{renderBreaks}, Rest},
		"the project refuses an object": {events{has(object(missing, "Secret", "a"), object(missing, "Role", "b", forbidden))}, Rest},
		"another app's object differs":  {events{has(object(differs, "Secret", "a", ownedByAnother))}, Rest},
		"a paused child differs":        {events{has(object(differs, "Application", "a", pausedByHand))}, Rest},

		"an object is extra":                {events{hasExtra()}, wholeSync},
		"extra, without prune":              {events{hasExtra(), noPrune}, Rest},
		"extra, and already going":          {events{hasExtra(terminating)}, Rest},
		"extra, with IgnoreExtraneous":      {events{hasExtra(ignoreExtraneous)}, Rest},
		"extra, and held":                   {events{hasExtra(judged(guard.Hold))}, Rest},
		"extra, and waiting for other apps": {events{hasExtra(judged(guard.Wait))}, Rest},
		"extra, with Prune=false":           {events{hasExtra(judged(guard.Keep))}, Rest},
		"extra, with Prune=confirm":         {events{hasExtra(judged(guard.Confirm))}, wholeSync},
	}.run(t)
}

func TestDecideAfterASuccess(t *testing.T) {
	clusterChanges := func(s *scenario) { s.app.Spec.Destination.Server = "https://other.test" }
	letGoByAnother := has(object(differs, "Secret", "a", func(i *item) { i.Live.Marker.App = "other" }))
	labelsNamespace := func(s *scenario) {
		s.app.Spec.SyncPolicy.SyncOptions = []string{resource.CreateNamespace}
		s.app.Spec.SyncPolicy.ManagedNamespaceMetadata = &v1alpha1.ManagedNamespaceMetadata{Labels: map[string]string{"team": "shop"}}
	}
	decisionCases{
		"drift stays without selfHeal":        {events{syncSucceeds}, Rest},
		"a commit elsewhere undoes no drift":  {events{syncSucceeds, commitElsewhere}, Rest},
		"drift is healed without hooks":       {events{syncSucceeds, selfHeal}, selectiveSync},
		"a commit to the app":                 {events{syncSucceeds, commitToTheApp}, wholeSync},
		"a new namespace needs no selfHeal":   {events{syncSucceeds, namespaceChanges}, wholeSync},
		"a new cluster needs no selfHeal":     {events{syncSucceeds, clusterChanges}, wholeSync},
		"a prune that was held is released":   {events{syncSucceeds, hasExtra()}, selectiveSync},
		"another app has let go of an object": {events{syncSucceeds, letGoByAnother}, selectiveSync},
		"new namespace metadata":              {events{syncSucceeds, inSync, labelsNamespace}, wholeSync},
		"namespace metadata is applied once":  {events{inSync, labelsNamespace, syncSucceeds}, Rest},
		"a heal that failed is not repeated":  {events{syncSucceeds, selfHeal, syncFails}, LastSyncFailed},
		"a commit follows a heal that failed": {events{syncSucceeds, selfHeal, syncFails, commitToTheApp}, wholeSync},
	}.run(t)
}

func TestDecideAfterAFailure(t *testing.T) {
	terminated := func(s *scenario) { s.operation().terminate() }
	decisionCases{
		"it is not tried again":                  {events{syncFails}, LastSyncFailed},
		"selfHeal does not go round the hook":    {events{syncFails, selfHeal}, LastSyncFailed},
		"a new commit tries again":               {events{syncFails, commitToTheApp}, wholeSync},
		"so does one that leaves the app alone":  {events{syncFails, commitElsewhere}, wholeSync},
		"so does a person":                       {events{syncFails, asksForSync}, wholeSync},
		"a failed move prunes nothing":           {events{syncSucceeds, namespaceChanges, syncFails, hasExtra()}, LastSyncFailed},
		"a terminated sync does not start again": {events{syncStarts, requestIsRemoved, terminated}, LastSyncFailed},
		"an abandoned sync does":                 {events{syncStarts, syncIsAbandoned}, wholeSync},
	}.run(t)
}

func TestWhatHoldsASyncBack(t *testing.T) {
	decisionCases{
		"a pause":                          {events{paused}, Paused},
		"a pause, for a person's request":  {events{paused, asksForSync}, Paused},
		"a pause, for a running sync":      {events{syncStarts, paused}, Paused},
		"a window":                         {events{windowCloses}, SyncWindow},
		"a window, for a heal":             {events{syncSucceeds, selfHeal, windowCloses}, SyncWindow},
		"a window, for a delayed prune":    {events{syncSucceeds, hasExtra(), windowCloses}, SyncWindow},
		"a window, for a person's sync":    {events{asksForSync, syncStarts, windowCloses}, SyncWindow},
		"no window, with nothing to do":    {events{inSync, windowCloses}, Rest},
		"a dependency":                     {events{dependencyIsUnready}, Dependency},
		"a dependency, for a heal":         {events{syncSucceeds, selfHeal, dependencyIsUnready}, Dependency},
		"a dependency, for a person":       {events{dependencyIsUnready, asksForSync, syncStarts}, Dependency},
		"no dependency, for a dry run":     {events{dependencyIsUnready, asksForDryRun, syncStarts}, Resume},
		"no dependency, once it has begun": {events{syncStarts, firstObjectIsApplied, dependencyIsUnready}, Resume},
	}.run(t)
}

func TestFreezesAndRefusals(t *testing.T) {
	frozen := func(s *scenario) { s.obstacles.freeze = "its project is frozen" }
	overrules := func(s *scenario) { s.app.Operation.Info = []v1alpha1.Info{{Name: v1alpha1.InfoOverrulesFreeze}} }
	byRollout := func(s *scenario) { s.app.Operation.InitiatedBy.Automated = true }
	decisionCases{
		"a new commit waits":                {events{frozen}, Frozen},
		"a heal waits":                      {events{syncSucceeds, selfHeal, frozen}, Frozen},
		"a delayed prune waits":             {events{syncSucceeds, hasExtra(), frozen}, Frozen},
		"a running sync stops":              {events{syncStarts, firstObjectIsApplied, frozen}, Frozen},
		"a retry waits":                     {events{syncStarts, tryFails, anHourPasses, frozen}, Frozen},
		"nothing to do shows no wait":       {events{inSync, frozen}, Rest},
		"a person is refused":               {events{frozen, asksForSync}, Refuse},
		"a person is refused by a window":   {events{windowCloses, asksForSync}, Refuse},
		"a dry run passes":                  {events{frozen, asksForDryRun, syncStarts}, Resume},
		"a person may overrule":             {events{frozen, asksForSync, overrules}, wholeSync},
		"and that sync goes on":             {events{frozen, asksForSync, overrules, syncStarts}, Resume},
		"nobody overrules a window":         {events{windowCloses, asksForSync, overrules}, Refuse},
		"a rollout's sync is not refused":   {events{frozen, asksForSync, byRollout}, wholeSync},
		"it waits, and overrules no freeze": {events{frozen, asksForSync, byRollout, overrules, syncStarts}, Frozen},
	}.run(t)
}

func firstObjectIsApplied(s *scenario) {
	s.app.Status.OperationState.SyncResult.Resources = []v1alpha1.ResourceResult{{Kind: "Secret", Name: "login"}}
}

func TestFirstSyncOfADiscoveredApp(t *testing.T) {
	discovered := func(s *scenario) {
		s.app.OwnerReferences = []metav1.OwnerReference{{Kind: flotilla.KindAppsSource, UID: "source", Controller: new(true)}}
	}
	guessed := func(s *scenario) { resource.Annotate(s.app, flotilla.AnnotationGuessed, "true") }
	rendersApps := has(object(missing, v1alpha1.KindApplication, "child", func(i *item) { i.Group = v1alpha1.Group }))
	siblingsPending := func(s *scenario) { s.obstacles.siblingsPending = true }
	clashes := func(s *scenario) { s.obstacles.clash = "it and another app declare a Secret differently" }
	ownsObjects := func(s *scenario) { s.obstacles.ownsObjects = true }
	decisionCases{
		"nothing is in doubt":                {events{discovered, guessed}, wholeSync},
		"its siblings have yet to render":    {events{discovered, siblingsPending}, SiblingsPending},
		"it clashes with a sibling":          {events{discovered, clashes}, DoubtfulGuess},
		"it is guessed to be an app-of-apps": {events{discovered, guessed, rendersApps}, DoubtfulGuess},
		"it is named as an app-of-apps":      {events{discovered, rendersApps}, wholeSync},
		"it has objects already":             {events{discovered, clashes, ownsObjects}, wholeSync},
		"a dry run does not end the doubt":   {events{discovered, clashes, asksForDryRun, syncSucceeds}, DoubtfulGuess},
		"the app was not discovered":         {events{clashes}, wholeSync},
	}.run(t)
}

func TestDecideWithAnOperationUnderWay(t *testing.T) {
	asksForRevision := personAsks(v1alpha1.SyncOperation{Revision: "v1"})
	asksForManifests := personAsks(v1alpha1.SyncOperation{Manifests: []string{"{}"}})
	retryWithRefresh := func(s *scenario) { s.app.Operation.Retry = v1alpha1.RetryStrategy{Limit: 1, Refresh: true} }
	decisionCases{
		"it runs":                              {events{syncStarts}, Resume},
		"its request is removed":               {events{syncStarts, requestIsRemoved}, Terminate},
		"a pause does not delay a termination": {events{syncStarts, paused, requestIsRemoved}, Terminate},
		"a retry is not yet due":               {events{syncStarts, tryFails}, RetryBackoff},
		"a retry is due":                       {events{syncStarts, tryFails, anHourPasses}, Retry},
		"a retry is due in a deny window":      {events{syncStarts, tryFails, anHourPasses, windowCloses}, SyncWindow},

		"a commit to the app replaces it":      {events{syncStarts, commitToTheApp}, Replace},
		"a commit does not wait for a retry":   {events{syncStarts, tryFails, commitToTheApp}, Replace},
		"a new destination replaces it":        {events{syncStarts, namespaceChanges}, Replace},
		"a commit elsewhere does not":          {events{syncStarts, commitElsewhere}, Resume},
		"a commit that cannot render does not": {events{syncStarts, renderBreaks}, Resume},
		"a person chose the revision":          {events{asksForRevision, syncStarts, commitToTheApp}, Resume},
		"a person gave the manifests":          {events{asksForManifests, syncStarts, commitToTheApp}, Resume},
		"a person says when to deploy":         {events{manual, asksForSync, syncStarts, commitToTheApp}, Resume},
		"a person asked for retry.refresh":     {events{manual, asksForSync, retryWithRefresh, syncStarts, tryFails, commitToTheApp}, Replace},
	}.run(t)
}

func TestAutomatedRequestPinsTheRevisionAndFollowsThePolicy(t *testing.T) {
	s := newScenario(t)
	s.app.Spec.SyncPolicy.SyncOptions = []string{resource.PruneLast}

	want := &v1alpha1.Operation{
		InitiatedBy: v1alpha1.OperationInitiator{Automated: true},
		Retry:       v1alpha1.RetryStrategy{Limit: 5},
		Sync:        &v1alpha1.SyncOperation{Revision: "commit-1", Prune: true, SyncOptions: []string{resource.PruneLast}},
	}
	assert.Equal(t, want, s.decide().Request)
}

func TestDelayedPruneUndoesNoDrift(t *testing.T) {
	s := scenarioAfter(t, events{syncSucceeds, has(object(differs, "Deployment", "web"), object(extra, "Secret", "old"))})

	want := []v1alpha1.SyncOperationResource{{Kind: "Secret", Namespace: "shop", Name: "old"}}
	assert.Equal(t, want, s.decide().Request.Sync.Resources)
}

func TestSelfHealBacksOffInAFight(t *testing.T) {
	s := scenarioAfter(t, events{syncSucceeds, selfHeal})
	for range healsBeforeBackoff {
		syncSucceeds(s)
	}

	var waits []int
	for range 7 {
		decision := s.decide()
		require.Equal(t, SelfHealFight, decision.Reason)
		waits = append(waits, int(decision.Until.Sub(s.now).Seconds()))
		s.now = decision.Until
		syncSucceeds(s)
	}
	assert.Equal(t, []int{2, 6, 18, 54, 162, 300, 300}, waits)

	anHourPasses(s)
	syncSucceeds(s)
	assert.Equal(t, Start, s.decide().Action, "a quiet spell ends the fight")
}

func TestWhenARolloutCountsAChildAsTried(t *testing.T) {
	cases := map[string]struct {
		events events
		want   bool
	}{
		"it has never synced":             {events{}, false},
		"its sync runs":                   {events{syncStarts}, true},
		"its sync failed":                 {events{syncFails}, true},
		"it has drifted since":            {events{syncSucceeds}, true},
		"it has a new commit":             {events{syncSucceeds, commitToTheApp}, false},
		"it has had only a dry run":       {events{asksForDryRun, syncSucceeds}, false},
		"its sync had to leave a prune":   {events{syncSucceeds, hasExtra()}, false},
		"its sync was not meant to prune": {events{noPrune, syncSucceeds, hasExtra()}, true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, scenarioAfter(t, c.events).situation().Tried())
		})
	}
}

func TestDecideAboutARolloutsSyncOfAnOlderCommit(t *testing.T) {
	rolloutAsks := func(s *scenario) {
		member := children.Member{Desired: s.app, Live: s.app, Progress: children.Progress{Target: s.output, Revisions: []string{s.revision}}}
		s.app.Operation = member.Operation()
	}
	decisionCases{
		"it is finished":              {events{manual, rolloutAsks, syncStarts, commitToTheApp}, Resume},
		"a revert ends it":            {events{manual, rolloutAsks, syncStarts, commitToTheApp, inSync}, Replace},
		"the set has stopped rolling": {events{rolloutAsks, syncStarts, commitToTheApp}, Replace},
	}.run(t)
}

func TestDecideWhenAMissingKindArrives(t *testing.T) {
	widget := object(missing, "Widget", "one")
	unserved := object(missing, "Widget", "one", func(i *item) { i.Unserved = errors.New("not served") })
	failsForLackOfIt := func(retries int64) event {
		return func(s *scenario) {
			s.app.Spec.SyncPolicy.Retry = &v1alpha1.RetryStrategy{Limit: retries}
			syncStarts(s)
			noteMissingKind(s.app.Status.OperationState, widget.Desired.GroupVersionKind())
			tryFails(s)
		}
	}
	decisionCases{
		"it is still missing":                {events{has(unserved), failsForLackOfIt(0)}, LastSyncFailed},
		"it arrives":                         {events{has(unserved), failsForLackOfIt(0), has(widget)}, wholeSync},
		"it arrives after a dry run":         {events{has(unserved), failsForLackOfIt(0), asksForDryRun, syncSucceeds, has(widget)}, wholeSync},
		"it arrives during a backoff":        {events{has(unserved), failsForLackOfIt(1), has(widget)}, Retry},
		"the next failure has another cause": {events{has(unserved), failsForLackOfIt(0), has(widget), syncFails}, LastSyncFailed},
	}.run(t)
}

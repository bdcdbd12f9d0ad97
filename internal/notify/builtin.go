package notify

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
)

// The triggers that also concern a set or a source.
const (
	onDeletionHeld = "on-deletion-held"
	onParentFailed = "on-parent-failed"
)

// builtInDefaultTriggers are for a subscription that names none: what has gone live, and what needs a person.
var builtInDefaultTriggers = []string{"on-deployed", "on-sync-failed", "on-health-degraded", onDeletionHeld, onParentFailed}

const (
	phase = "app.status?.operationState?.phase"
	// synced stands for what the last sync deployed, whether the app has one source or several.
	synced = "string(app.status?.operationState?.syncResult?.revisions ?? app.status?.operationState?.syncResult?.revision)"
	// syncedOnce also tells a rollback from the first sync of the same commit.
	syncedOnce = synced + " + ' at ' + string(app.status?.operationState?.startedAt)"
	// isRealSync leaves out dry runs, self-heals, and syncs that gave way to a newer one.
	isRealSync = "flotilla.isWholeSync"
)

// builtIn is a trigger and its template. The sentence follows the object's name.
type builtIn struct {
	trigger, template string
	when, oncePer     string
	isBad             bool
	sentence          func(*facts) string
}

var builtIns = []builtIn{
	{
		trigger: "on-created", template: "app-created", when: "true", oncePer: "app.metadata.name",
		sentence: func(*facts) string { return "has been created" },
	},
	{
		trigger: "on-deleted", template: "app-deleted", when: "app.metadata?.deletionTimestamp != nil", oncePer: "app.metadata.name",
		sentence: func(*facts) string { return "is being deleted" },
	},
	{
		trigger: "on-deployed", template: "app-deployed", oncePer: syncedOnce,
		when:     phase + " == 'Succeeded' && " + isRealSync + " && app.status.health?.status == 'Healthy'",
		sentence: func(f *facts) string { return "is live and Healthy at " + f.deployed() },
	},
	{
		trigger: "on-health-degraded", template: "app-health-degraded", isBad: true,
		when: "app.status?.health?.status == 'Degraded'", oncePer: synced,
		sentence: func(f *facts) string { return "is Degraded at " + f.deployed() + ": " + f.healthMessage() },
	},
	{
		trigger: "on-sync-failed", template: "app-sync-failed", isBad: true, oncePer: syncedOnce,
		when:     phase + " in ['Failed', 'Error'] && flotilla.syncFailed",
		sentence: func(f *facts) string { return "failed to sync to " + f.deployed() + ": " + f.operationMessage() },
	},
	{
		trigger: "on-sync-running", template: "app-sync-running", when: phase + " == 'Running' && " + isRealSync, oncePer: syncedOnce,
		sentence: func(f *facts) string { return "is syncing to " + f.deployed() },
	},
	{
		trigger: "on-sync-status-unknown", template: "app-sync-status-unknown", isBad: true,
		when:     "app.status?.sync?.status == 'Unknown'",
		sentence: func(f *facts) string { return "cannot be compared with git: " + f.failure() },
	},
	{
		trigger: "on-sync-succeeded", template: "app-sync-succeeded", when: phase + " == 'Succeeded' && " + isRealSync, oncePer: syncedOnce,
		sentence: func(f *facts) string { return "has been synced to " + f.deployed() },
	},
	{
		trigger: onDeletionHeld, template: "app-deletion-held", isBad: true,
		when: "flotilla.deletionHeld != ''", oncePer: "flotilla.holdDigest",
		sentence: func(f *facts) string { return "holds a deletion: " + f.deletionHeld() },
	},
	{
		trigger: "on-proposed", template: "app-proposed", when: "flotilla.proposed != ''",
		sentence: func(f *facts) string {
			return "is proposed, and is not synced until someone accepts it, because " + f.proposed()
		},
	},
	{
		trigger: "on-pinned", template: "app-pinned", when: "flotilla.pinned != ''", oncePer: "flotilla.pinnedSince",
		sentence: func(f *facts) string { return "no longer follows git: " + f.pinned() },
	},
	{
		trigger: "on-promotion-waiting", template: "app-promotion-waiting", when: "flotilla.promotable != ''", oncePer: "flotilla.promotable",
		sentence: func(f *facts) string { return "waits for a person: " + f.promotionWait() },
	},
	{
		trigger: "on-promoted", template: "app-promoted", when: "flotilla.promoted != ''", oncePer: "flotilla.promoted",
		sentence: func(f *facts) string { return "has been promoted to " + f.deployed() },
	},
	{
		trigger: onParentFailed, template: "parent-failed", isBad: true, when: "app.kind != 'Application' && flotilla.failure != ''",
		sentence: func(f *facts) string { return "fails: " + f.failure() },
	},
}

// builtInTriggers is compiled on first use, so that a process which sends nothing pays nothing.
var builtInTriggers = sync.OnceValue(func() map[string]*trigger {
	triggers := map[string]*trigger{}
	for _, b := range builtIns {
		triggers[b.trigger] = compileTrigger(&condition{When: b.when, OncePer: b.oncePer, Send: []string{b.template}})
	}
	return triggers
})

var builtInTemplates = sync.OnceValue(func() map[string]*template {
	templates := map[string]*template{}
	for i := range builtIns {
		templates[builtIns[i].template] = &template{builtIn: &builtIns[i]}
	}
	return templates
})

// isForApps is true of the usual triggers, which make no sense for a set or a source. That holds for a user's own of the same name too.
func isForApps(triggerName string) bool {
	return builtInTriggers()[triggerName] != nil && triggerName != onParentFailed
}

// blocks gives the template's fields for one service, in the shape that a user's own template has.
func (b *builtIn) blocks(f *facts, to *service) map[string]any {
	title := f.subject.String()
	sentence := title + " " + b.sentence(f)
	text := to.markup.escape(sentence)
	severity := "info"
	if b.isBad {
		severity = "error"
	}

	var block map[string]any
	switch to.kind {
	case "email":
		block = map[string]any{"subject": shortLine(sentence)}
	case "teams", "teams-workflows":
		block = map[string]any{"title": title, "text": text}
	case "opsgenie":
		block = map[string]any{"description": text}
		text = shortLine(sentence)
	case "pagerduty":
		block = map[string]any{"title": shortLine(sentence), "body": text}
	case "pagerdutyv2":
		block = map[string]any{"summary": shortLine(sentence), "severity": severity, "source": title}
	case "alertmanager":
		block = map[string]any{
			"labels":      map[string]any{"alertname": b.template, "name": f.subject.Object.GetName(), "severity": severity},
			"annotations": map[string]any{"summary": text},
		}
	case "webhook":
		block = map[string]any{to.name: map[string]any{"method": "POST", "body": b.webhookBody(f, anyChat.escape(sentence))}}
	}
	if block == nil {
		return map[string]any{"message": text}
	}
	return map[string]any{"message": text, to.kind: block}
}

func (b *builtIn) webhookBody(f *facts, sentence string) string {
	object := f.subject.Object
	return mustJSON(struct {
		Text      string `json:"text"`
		Trigger   string `json:"trigger"`
		Kind      string `json:"kind"`
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Revision  string `json:"revision,omitempty"`
	}{sentence, b.trigger, f.subject.Kind, object.GetNamespace(), object.GetName(), strings.Join(f.revisions(), ",")})
}

// shortLine fits a subject line, and the shortest limit that a service has on a title.
func shortLine(text string) string {
	const maxLength = 120
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) <= maxLength {
		return string(line)
	}
	return string(line[:maxLength-1]) + "…"
}

// deployed names the revisions of the last sync, with the first one's subject and author if they can be had.
func (f *facts) deployed() string {
	const shortLength = 7
	revisions := f.revisions()
	if len(revisions) == 0 {
		return "no revision"
	}
	short := make([]string, len(revisions))
	for i, revision := range revisions {
		short[i] = revision
		if len(revision) == 40 {
			short[i] = revision[:shortLength]
		}
	}
	text := strings.Join(short, ", ")
	commit, err := f.repo.commit(revisions[0])
	if err != nil {
		return text
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	name, _, _ := strings.Cut(commit.Author, " <")
	return fmt.Sprintf("%s (%s, by %s)", text, shortLine(subject), shortLine(cmp.Or(name, "someone")))
}

package fleet

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/unmade"
	"github.com/flotilla-cd/flotilla/internal/webhook"
)

const (
	// maxBulletinBytes is below the API server's limit for an object's annotations.
	maxBulletinBytes = 240 << 10
	// maxNews bounds the news that is kept for a replica which does not answer. That one then doubts all its repositories.
	maxNews = 1000
	// maxWebhookBytes bounds the addresses and names of one repository.
	maxWebhookBytes = 4 << 10
)

// bulletin is what a replica tells the others. It says which stored statuses they may believe, and what is yet to happen that could
// change an answer. Its size follows the work under way, and not the fleet.
type bulletin struct {
	// Announced counts the replica's news so far. News is the latest of them, which another replica has yet to hear.
	Announced uint64 `json:"announced"`
	News      []news `json:"news,omitempty"`
	// Heard counts, for each other replica, the news that the rest of this bulletin takes into account.
	Heard map[string]uint64 `json:"heard,omitempty"`
	// IsOverloaded is true if the rest was too long, and is left out.
	IsOverloaded bool `json:"isOverloaded,omitempty"`

	// Outlook stands for the settings and the namespaces, which decide whose an app is.
	Outlook string `json:"outlook,omitempty"`
	// Handled is the resource version up to which this bulletin covers all Applications. A reader must itself have come as far as Needs.
	Handled uint64 `json:"handled,omitempty"`
	Needs   uint64 `json:"needs,omitempty"`

	Clusters marks `json:"clusters,omitempty"`
	// Unsettled are the apps of those clusters whose stored statuses may be about older inputs.
	Unsettled marks `json:"unsettled,omitempty"`
	makers
}

// makers is the state of all that makes Applications, which an object may be on its way to.
type makers struct {
	Leads bool `json:"leads,omitempty"`
	// Parents has those that are pending or have outdated children.
	Parents []parentState `json:"parents,omitempty"`
	// AppsOfApps has those that are pending or have unwritten children.
	AppsOfApps   []appOfAppsState `json:"appsOfApps,omitempty"`
	HasAppOfApps bool             `json:"hasAppOfApps,omitempty"`
	// Unmade has the folders of the children that could not be made.
	Unmade []unmade.List `json:"unmade,omitempty"`
}

type parentState struct {
	Parent       Parent `json:"parent"`
	IsPending    bool   `json:"isPending,omitempty"`
	MayNameAny   bool   `json:"mayNameAny,omitempty"`
	Repositories marks  `json:"repositories,omitempty"`
	Outdated     marks  `json:"outdated,omitempty"`
}

type appOfAppsState struct {
	Name Name `json:"name"`
	// IsPending is false for one whose sync is yet to write a child.
	IsPending bool `json:"isPending,omitempty"`
	// MayNameAny is true until its first reconcile has said which repositories its unwritten children read.
	MayNameAny   bool  `json:"mayNameAny,omitempty"`
	Repositories marks `json:"repositories,omitempty"`
}

// news is one thing that the other replicas must take into account before their bulletins can be believed. One field is set.
type news struct {
	Head    *source.Head   `json:"head,omitempty"`
	Webhook *webhook.Event `json:"webhook,omitempty"`
	Parent  *parentNews    `json:"parent,omitempty"`
}

// parentNews is a version of a set or a source that the leader may not have seen yet.
type parentNews struct {
	Parent     Parent `json:"parent"`
	Generation int64  `json:"generation"`
}

// mark stands for a name, in markBytes. It keeps a bulletin short, and addresses, which may hold passwords, out of it.
type mark uint64

const markBytes = 6

func markOf(name string) mark {
	sum := sha256.Sum256([]byte(name))
	return readMark(sum[:])
}

func readMark(encoded []byte) mark {
	var padded [8]byte
	copy(padded[:], encoded[:markBytes])
	return mark(binary.LittleEndian.Uint64(padded[:]))
}

// marks is a set of names. Its JSON is one string.
type marks sets.Set[mark]

func marksOf(names []string) marks {
	all := make(marks, len(names))
	for _, name := range names {
		all.insert(markOf(name))
	}
	return all
}

func (m marks) insert(added mark) { m[added] = sets.Empty{} }

func (m marks) has(wanted mark) bool { return sets.Set[mark](m).Has(wanted) }

func (m marks) hasAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return m.has(markOf(name)) })
}

// MarshalJSON implements json.Marshaler.
func (m marks) MarshalJSON() ([]byte, error) {
	encoded := []byte{}
	for _, each := range slices.Sorted(maps.Keys(m)) {
		encoded = append(encoded, binary.LittleEndian.AppendUint64(nil, uint64(each))[:markBytes]...)
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *marks) UnmarshalJSON(data []byte) error {
	var encoded []byte
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	*m = make(marks, len(encoded)/markBytes)
	for ; len(encoded) >= markBytes; encoded = encoded[markBytes:] {
		m.insert(readMark(encoded))
	}
	return nil
}

// Bulletin says how this replica stands. Each step reads something at least as new as the one before, which is what makes it true:
// an app that a commit, a piece of news or an edit up to Handled has touched is unsettled by the time that its state is read.
func (f *Fleet) Bulletin() string {
	f.composing.Lock()
	defer f.composing.Unlock()
	b, own := f.Peers.beginBulletin(f.ownApps[:0])
	f.ownApps = own
	if len(b.Heard) > 0 {
		f.AwaitDelivery()
		b.Unsettled = f.Readiness.unsettled(own)
		b.Parents, b.AppsOfApps, b.HasAppOfApps = f.Renders.makers(f.Proofs.outdatedMarks)
		b.Unmade = f.Unmade.forBulletin()
		f.AwaitDelivery()
	}
	f.Peers.finishBulletin(&b)

	encoded, _ := json.Marshal(b) // Strings and numbers always encode.
	if len(encoded) > maxBulletinBytes {
		b = bulletin{Announced: b.Announced, News: b.News, Heard: b.Heard, IsOverloaded: true}
		encoded, _ = json.Marshal(b)
	}
	if len(encoded) > maxBulletinBytes {
		b.News = nil
		encoded, _ = json.Marshal(b)
	}
	return string(encoded)
}

// Heard takes another replica's bulletin. Do not call it concurrently.
func (f *Fleet) Heard(identity, text string) {
	var b bulletin
	if json.Unmarshal([]byte(text), &b) != nil {
		b = bulletin{IsOverloaded: true}
	}
	// The news comes first, because the rest may rest on it.
	unheard, hasMissedSome := f.Peers.unheardNews(identity, &b)
	if hasMissedSome {
		f.options.Doubts.DoubtAll()
	}
	for _, item := range unheard {
		switch {
		case item.Head != nil:
			f.options.Doubts.Doubt(*item.Head)
		case item.Webhook != nil:
			f.options.Sharing.Webhook(*item.Webhook)
		case item.Parent != nil && f.Peers.Leads():
			f.Renders.ExpectParent(item.Parent.Parent, item.Parent.Generation)
		}
	}
	f.Peers.store(identity, &b)
}

// Left follows the end of another replica, which may have acted on a commit that it had no time to announce.
func (f *Fleet) Left(identity string) {
	f.options.Doubts.DoubtAll()
	f.Peers.store(identity, nil)
}

// PassOn gives a webhook to the other replicas. Anyone may have sent it, so one that no git host would send goes no further.
func (f *Fleet) PassOn(event webhook.Event) {
	if len(fmt.Sprint(event)) <= maxWebhookBytes {
		f.Peers.announce(news{Webhook: &event})
	}
}

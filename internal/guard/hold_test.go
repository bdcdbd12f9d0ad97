package guard

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Lists of these lengths are stored compressed, and not at all.
const (
	packedLength   = 2000
	overLongLength = 5000
)

// incompressibleChildren have names and UIDs that look random.
func incompressibleChildren(count int) []Child {
	children := someChildren(count)
	for _, child := range children {
		sum := sha256.Sum256([]byte(child.Application.Name))
		child.Application.Name = fmt.Sprintf("%x", sum)
		child.Application.UID = types.UID(fmt.Sprintf("%x", sha256.Sum224(sum[:])))
	}
	return children
}

func TestHoldRoundTrip(t *testing.T) {
	cases := map[string]struct{ length, wantListed int }{
		"a short list":                     {length: 7, wantListed: 7},
		"a list that must be compressed":   {length: packedLength, wantListed: packedLength},
		"a list that is too long to store": {length: overLongLength, wantListed: 0},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			set := parentWithLimit("2")
			surplus := Surplus{Children: incompressibleChildren(c.length), Brake: set.brake()}
			hold := surplus.Judge().Hold

			StoreHold(set, hold)

			require.NoError(t, validation.ValidateAnnotationsSize(set.Annotations))
			read := set.hold()
			assert.Equal(t, hold.Digest, read.Digest)
			assert.Equal(t, hold.Since, read.Since)
			assert.Equal(t, hold.Cause, read.Cause)
			assert.Equal(t, c.length, read.Count)
			require.Equal(t, c.wantListed, len(read.Items))
			for i, item := range read.Items {
				require.Equal(t, hold.Items[i].identity(), item.identity())
				require.Equal(t, hold.Items[i].Reason, item.Reason)
			}

			set.approve(read.Digest)
			assert.Equal(t, c.length, set.drop(surplus.Children...))
		})
	}
}

func TestRemainderOfACompressedListStaysApproved(t *testing.T) {
	children := incompressibleChildren(packedLength)
	set, _ := approvedParent(t, children...)

	assert.Equal(t, 10, set.drop(children[:10]...))
}

func TestRemainderOfAListThatWasNotStoredIsHeldAgain(t *testing.T) {
	children := incompressibleChildren(overLongLength)
	set, _ := approvedParent(t, children...)

	assert.Zero(t, set.drop(children[:10]...))
}

func TestUnreadableHoldCountsAsNone(t *testing.T) {
	cases := map[string]string{
		"not JSON":       "held",
		"a wrong type":   `{"approved":true,"items":7}`,
		"not compressed": `{"approved":true,"packed":"AAAA"}`,
	}
	for name, text := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Nil(t, ReadHold(map[string]string{v1alpha1.AnnotationHeldDeletion: text}))
		})
	}
}

func TestMessageIsBoundedAndEndsWithTheDigest(t *testing.T) {
	set := parentWithLimit("2")
	set.drop(incompressibleChildren(100)...)

	message := set.hold().Message()

	assert.Less(t, len(message), maxNamesBytes+500)
	assert.Contains(t, message, " and 70 more is held")
	assert.Regexp(t, "flotilla.dev/approve-deletion="+set.hold().Digest+"$", message)
}

func TestMessageOfAListThatWasNotStoredGivesItsLength(t *testing.T) {
	hold := HeldDeletion{Count: 5000, Cause: "no child would be left"}
	assert.Contains(t, hold.Message(), "deleting 5000 Applications is held")
}

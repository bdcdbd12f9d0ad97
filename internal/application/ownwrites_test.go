package application

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func appAt(version string) *v1alpha1.Application {
	return &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}
}

// write is a write that succeeds, and during which the watch shows nothing.
func write(writes *ownWrites, before, after string) {
	writes.begin()
	writes.end(before, appAt(after))
}

func newestVersion(writes *ownWrites, cached string) string {
	return writes.newest(func() *v1alpha1.Application { return appAt(cached) }).ResourceVersion
}

func TestEchoAfterTheReplyNeedsNoReconcile(t *testing.T) {
	var writes ownWrites
	write(&writes, "1", "2")

	assert.True(t, writes.absorb("2"))
	assert.False(t, writes.absorb("3"), "someone else wrote this version")
}

func TestVersionsThatArriveDuringAWrite(t *testing.T) {
	cases := map[string]struct {
		shown         []string
		reply         *v1alpha1.Application
		wantReconcile bool
	}{
		"only the echo":                    {shown: []string{"2"}, reply: appAt("2")},
		"the echo, and then someone's":     {shown: []string{"2", "3"}, reply: appAt("2"), wantReconcile: true},
		"the write that ours lost to":      {shown: []string{"2"}, wantReconcile: true},
		"nothing, and the write was lost":  {},
		"nothing, and the write succeeded": {reply: appAt("2")},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var writes ownWrites
			writes.begin()
			for _, version := range c.shown {
				assert.True(t, writes.absorb(version))
			}
			assert.Equal(t, c.wantReconcile, writes.end("1", c.reply))
		})
	}
}

func TestLastWriteStandsInForACacheThatIsBehind(t *testing.T) {
	cases := map[string]struct{ cached, want string }{
		"the cache has neither write":    {cached: "11", want: "13"},
		"the cache has the first write":  {cached: "12", want: "13"},
		"the cache has someone's write":  {cached: "14", want: "14"},
		"etcd was restored from earlier": {cached: "5", want: "5"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var writes ownWrites
			write(&writes, "11", "12")
			write(&writes, "12", "13")
			assert.Equal(t, c.want, newestVersion(&writes, c.cached))
		})
	}
}

func TestRestoreToTheVersionBeforeAWriteIsSeen(t *testing.T) {
	var writes ownWrites
	write(&writes, "1", "2")
	writes.absorb("2")

	assert.False(t, writes.absorb("1"))
	assert.Equal(t, "1", newestVersion(&writes, "1"))
}

func TestLastWriteDoesNotReviveADeletedApp(t *testing.T) {
	var writes ownWrites
	write(&writes, "1", "2")

	assert.Nil(t, writes.newest(func() *v1alpha1.Application { return nil }))
}

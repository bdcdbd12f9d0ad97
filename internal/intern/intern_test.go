package intern_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/intern"
)

type record struct {
	Names []string
	Next  *record
	At    time.Time
	Raw   []byte
}

func TestFieldsSharesMemoryAndKeepsValues(t *testing.T) {
	build := func() *record {
		return &record{
			Names: []string{fmt.Sprint("app-", 1), ""},
			Next:  &record{Names: []string{fmt.Sprint("app-", 1)}},
			At:    time.Unix(1, 0),
			Raw:   []byte("{}"),
		}
	}
	shared := func(r *record) bool {
		return reflect.ValueOf(r.Names[0]).UnsafePointer() == reflect.ValueOf(r.Next.Names[0]).UnsafePointer()
	}
	interned := build()
	assert.False(t, shared(interned))
	intern.Fields(interned)
	assert.True(t, shared(interned))
	assert.Equal(t, build(), interned)
}

func TestStringsThatShareASlotStayApart(t *testing.T) {
	for i := range 100_000 {
		if text := fmt.Sprint(i); intern.String(text) != text {
			t.Fatalf("%s became %s", text, intern.String(text))
		}
	}
}

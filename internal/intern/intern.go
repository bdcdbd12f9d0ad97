// Package intern lets the strings that thousands of apps repeat share their memory.
//
// Unlike the package unique, it costs nothing for a string that occurs once:
// it remembers a fixed number, and forgets one when another takes its place.
package intern

import (
	"hash/maphash"
	"reflect"
	"sync"
)

const maxLength = 256

var (
	seed   = maphash.MakeSeed()
	mu     sync.Mutex
	recent [1 << 14]string
)

// String gives an equal string, which others may be using too.
func String(text string) string {
	if text == "" || len(text) > maxLength {
		return text
	}
	slot := &recent[maphash.String(seed, text)%uint64(len(recent))]
	mu.Lock()
	defer mu.Unlock()
	if *slot != text {
		*slot = text
	}
	return *slot
}

// Fields interns the strings in a struct's exported fields, through pointers and slices. Nobody else may be reading it.
func Fields(pointer any) { walk(reflect.ValueOf(pointer)) }

func walk(value reflect.Value) {
	if value.Kind() == reflect.Pointer {
		walk(value.Elem())
		return
	}
	// An unexported field cannot be set, and nor can what a nil pointer points at.
	if !value.CanSet() {
		return
	}

	switch value.Kind() {
	case reflect.String:
		value.SetString(String(value.String()))
	case reflect.Struct:
		for i := range value.NumField() {
			walk(value.Field(i))
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		for i := range value.Len() {
			walk(value.Index(i))
		}
	}
}

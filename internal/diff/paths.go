package diff

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	jqTimeLimit = time.Second
	maxJQPaths  = 100_000
)

// ErrTimeout marks a jq expression that ran out of time. A busy processor can cause that, so it is worth another try.
var ErrTimeout = fmt.Errorf("exceeds the limit of %s", jqTimeLimit)

// path leads to a value that exists: a string for each key, an int for each position.
type path []any

// Paths selects fields by JSON pointers and jq path expressions.
type Paths struct {
	pointers []string
	queries  []query
}

type query struct {
	text string
	code *gojq.Code
}

// NewPaths compiles a selection.
func NewPaths(jsonPointers, jqPathExpressions []string) (*Paths, error) {
	p := &Paths{pointers: jsonPointers}
	for _, text := range jqPathExpressions {
		parsed, err := gojq.Parse("path(" + text + "\n)")
		if err != nil {
			return nil, fmt.Errorf("correct the jq path expression %q: %w", text, err)
		}
		code, err := gojq.Compile(parsed)
		if err != nil {
			return nil, fmt.Errorf("correct the jq path expression %q: %w", text, err)
		}
		p.queries = append(p.queries, query{text, code})
	}
	return p, nil
}

// Remove gives a copy of the object without the selected fields.
func (p *Paths) Remove(object map[string]any) (map[string]any, error) {
	paths, err := p.resolve(object)
	if err != nil {
		return nil, err
	}
	return without(object, paths), nil
}

func (p *Paths) resolve(object map[string]any) ([]path, error) {
	var paths []path
	for _, pointer := range p.pointers {
		if found := resolvePointer(object, pointer); found != nil {
			paths = append(paths, found)
		}
	}
	for _, q := range p.queries {
		found, err := q.run(object)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func resolvePointer(value any, pointer string) path {
	var found path
	for _, token := range strings.Split(pointer, "/")[1:] {
		var step any = pointerEscapes.Replace(token)
		if _, isList := value.([]any); isList {
			if position, err := strconv.Atoi(token); err == nil {
				step = position
			}
		}
		var exists bool
		if value, exists = descend(value, step); !exists {
			return nil
		}
		found = append(found, step)
	}
	return found
}

func (q query) run(object map[string]any) ([]path, error) {
	ctx, cancel := context.WithTimeout(context.Background(), jqTimeLimit)
	defer cancel()

	var paths []path
	results := q.code.RunWithContext(ctx, forJQ(object))
	for {
		result, more := results.Next()
		if !more {
			return paths, nil
		}
		if err, failed := result.(error); failed && errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("the jq path expression %q %w: simplify it", q.text, ErrTimeout)
		}
		if len(paths) > maxJQPaths {
			return nil, fmt.Errorf("the jq path expression %q exceeds the limit of %d paths: simplify it", q.text, maxJQPaths)
		}
		// Any other error is a step into something absent, which selects nothing.
		if steps, isPath := result.([]any); isPath && len(steps) > 0 {
			paths = append(paths, steps)
		}
	}
}

// forJQ copies a value, with the int that gojq takes in place of int64.
func forJQ(value any) any {
	switch v := value.(type) {
	case int64:
		return int(v)
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = forJQ(item)
		}
		return fields
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = forJQ(item)
		}
		return list
	}
	return value
}

func descend(value, step any) (any, bool) {
	switch at := step.(type) {
	case string:
		found, exists := asMap(value)[at]
		return found, exists
	case int:
		if list, _ := value.([]any); at >= 0 && at < len(list) {
			return list[at], true
		}
	}
	return nil, false
}

func assign(parent, step, value any) {
	if _, exists := descend(parent, step); !exists {
		return
	}
	if position, isPosition := step.(int); isPosition {
		parent.([]any)[position] = value
	} else {
		asMap(parent)[step.(string)] = value
	}
}

// removed marks a value until all paths are followed, so that no position shifts meanwhile.
type removed struct{}

func without(object map[string]any, paths []path) map[string]any {
	copied := runtime.DeepCopyJSON(object)
	for _, steps := range paths {
		var parent any = copied
		for _, step := range steps[:len(steps)-1] {
			parent, _ = descend(parent, step)
		}
		assign(parent, steps[len(steps)-1], removed{})
	}
	return asMap(sweep(copied, isRemoved))
}

func isRemoved(value any) bool { return value == removed{} }

// sweep drops, in place and innermost first, the values that drop selects.
func sweep(value any, drop func(any) bool) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			if v[key] = sweep(item, drop); drop(v[key]) {
				delete(v, key)
			}
		}
	case []any:
		for i, item := range v {
			v[i] = sweep(item, drop)
		}
		return slices.DeleteFunc(v, drop)
	}
	return value
}

package diff

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

const (
	jqTimeLimit = time.Second
	maxJQPaths  = 100_000
)

// ErrTimeout marks a jq expression that ran out of time. A busy processor can cause that, so it is worth another try.
var ErrTimeout = fmt.Errorf("exceeds the limit of %s", jqTimeLimit)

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
		code, err := compileJQ(text)
		if err != nil {
			return nil, fmt.Errorf("correct the jq path expression %q: %w", text, err)
		}
		p.queries = append(p.queries, query{text: text, code: code})
	}
	return p, nil
}

func compileJQ(expression string) (*gojq.Code, error) {
	// The line break ends a comment that the expression may have.
	parsed, err := gojq.Parse("path(" + expression + "\n)")
	if err != nil {
		return nil, err
	}
	return gojq.Compile(parsed)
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

// resolvePointer returns nil if the pointer leads to nothing.
func resolvePointer(value any, pointer string) path {
	var found path
	for _, token := range strings.Split(pointer, "/")[1:] {
		var step any = pointerEscapes.Replace(token)
		if _, isList := value.([]any); isList {
			if position, err := strconv.Atoi(token); err == nil {
				step = position
			}
		}
		next, exists := descend(value, step)
		if !exists {
			return nil
		}
		found = append(found, step)
		value = next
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

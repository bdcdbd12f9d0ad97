package render

import (
	"encoding/json"
	"fmt"
	"strings"
)

// ForMessages makes an Engine for Go templates whose output may be JSON. A value that is printed inside
// one of its strings is escaped if it would otherwise end that string, as a commit message with a quote would.
func ForMessages() *Engine {
	e, _ := New(true, nil) // Only an option can fail.
	e.budget.keepsJSONWhole = true
	return e
}

// jsonPosition follows a template's output, to tell whether the next byte is inside a string of a JSON document.
type jsonPosition uint8

const (
	atStart jsonPosition = iota
	// afterBracket may yet turn out to be text, such as "[prod] web is live".
	afterBracket
	notJSON
	outsideString
	insideString
	afterBackslash
)

func (p jsonPosition) after(data []byte) jsonPosition {
	for _, next := range data {
		p = p.afterByte(next)
	}
	return p
}

func (p jsonPosition) afterByte(next byte) jsonPosition {
	isStarting := p == atStart || p == afterBracket
	switch {
	case isStarting && strings.IndexByte(" \t\r\n", next) >= 0:
		return p
	case isStarting && next == '{':
		return outsideString
	case isStarting && next == '[':
		return afterBracket
	case (p == afterBracket || p == outsideString) && next == '"':
		return insideString
	case isStarting:
		return notJSON
	case p == insideString && next == '"':
		return outsideString
	case p == insideString && next == '\\':
		return afterBackslash
	case p == afterBackslash:
		return insideString
	}
	return p
}

// inJSONString leaves alone what is valid there already, since the template may have escaped it.
func (b *budget) inJSONString(value any) any {
	if !b.keepsJSONWhole || b.position != insideString || value == nil {
		return value
	}
	text := fmt.Sprint(value)
	if text == b.lastQuotedJoin || json.Valid([]byte(`"`+text+`"`)) {
		return value
	}
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted[1 : len(quoted)-1])
}

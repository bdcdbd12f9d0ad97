package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// converter turns decoded YAML into JSON. It counts the size of the output, which aliases can make vast.
type converter struct {
	bytesLeft int
}

func (c *converter) encode(value any) ([]byte, error) {
	converted, err := c.convert(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(converted)
}

func (c *converter) convert(value any) (any, error) {
	c.bytesLeft--
	if c.bytesLeft < 0 {
		return nil, ErrAliases
	}
	switch v := value.(type) {
	case string:
		c.bytesLeft -= len(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, errors.New(".inf and .nan are not numbers that Kubernetes accepts: put them in quotes")
		}
	case []any:
		return c.convertList(v)
	case map[any]any:
		return c.convertMap(v)
	}
	return value, nil
}

func (c *converter) convertList(items []any) ([]any, error) {
	list := make([]any, len(items))
	for i, item := range items {
		converted, err := c.convert(item)
		if err != nil {
			return nil, err
		}
		list[i] = converted
	}
	return list, nil
}

// convertMap makes every key a string, as JSON requires.
func (c *converter) convertMap(entries map[any]any) (map[string]any, error) {
	fields := make(map[string]any, len(entries))
	for key, item := range entries {
		name := fmt.Sprint(key)
		c.bytesLeft -= len(name)
		converted, err := c.convert(item)
		if err != nil {
			return nil, err
		}
		fields[name] = converted
	}
	return fields, nil
}

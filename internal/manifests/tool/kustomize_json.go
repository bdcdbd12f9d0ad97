package tool

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// toJSON gives the bytes that Kustomize's own method does. That prints the object as YAML and parses it
// again, which is needless where every value can be read in only one way.
func toJSON(object *kyaml.RNode) ([]byte, error) {
	if node := object.YNode(); node != nil && node.Kind == kyaml.MappingNode {
		if value, isEvident := evidentValue(object.Document()); isEvident {
			return json.Marshal(value)
		}
	}
	return object.MarshalJSON()
}

func evidentValue(node *kyaml.Node) (value any, isEvident bool) {
	hasComment := node.HeadComment != "" || node.LineComment != "" || node.FootComment != ""
	if hasComment || node.Anchor != "" || node.Style&(kyaml.TaggedStyle|kyaml.LiteralStyle|kyaml.FoldedStyle) != 0 {
		return nil, false
	}
	switch {
	case node.Kind == kyaml.DocumentNode && len(node.Content) == 1:
		return evidentValue(node.Content[0])
	case node.Kind == kyaml.ScalarNode:
		return evidentScalar(node)
	case node.Kind == kyaml.MappingNode && (node.Tag == "" || node.Tag == kyaml.NodeTagMap):
		return evidentMap(node.Content)
	case node.Kind == kyaml.SequenceNode && (node.Tag == "" || node.Tag == kyaml.NodeTagSeq):
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i], isEvident = evidentValue(item)
			if !isEvident {
				return nil, false
			}
		}
		return items, true
	}
	return nil, false
}

func evidentMap(content []*kyaml.Node) (value any, isEvident bool) {
	fields := make(map[string]any, len(content)/2)
	for i := 0; i+1 < len(content); i += 2 {
		key, isEvident := evidentValue(content[i])
		name, isText := key.(string)
		if !isEvident || !isText {
			return nil, false
		}
		fields[name], isEvident = evidentValue(content[i+1])
		if !isEvident {
			return nil, false
		}
	}
	// A key that is there twice is an error.
	return fields, 2*len(fields) == len(content)
}

var wordsThatAreNoText = []string{"true", "false", "null"}

func evidentScalar(node *kyaml.Node) (value any, isEvident bool) {
	text := node.Value
	if text == "<<" || !isPrintableASCII(text) {
		return nil, false
	}
	switch node.Tag {
	case kyaml.NodeTagString:
		return text, true
	case kyaml.NodeTagEmpty:
		startsWithLetter := text != "" && text[0] >= 'a' && text[0] <= 'z'
		return text, startsWithLetter && !slices.Contains(wordsThatAreNoText, text)
	case kyaml.NodeTagInt:
		number, err := strconv.Atoi(text)
		return number, err == nil && node.Style == 0 && strconv.Itoa(number) == text
	case kyaml.NodeTagBool:
		return text == "true", node.Style == 0 && (text == "true" || text == "false")
	}
	return nil, false
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

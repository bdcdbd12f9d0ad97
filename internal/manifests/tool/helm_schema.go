package tool

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

const schemaURL = "file:///values.schema.json"

// validate checks values against the schemas of a chart and its subcharts.
func (s *session) validate(c *chart.Chart, values map[string]any) error {
	if c.Schema != nil {
		schema, err := s.compileSchema(c.Schema)
		if err != nil {
			return fmt.Errorf("correct values.schema.json of chart %s, or set helm.skipSchemaValidation: %w", c.Name(), err)
		}
		err = schema.Validate(values)
		if failure, failed := errors.AsType[*jsonschema.ValidationError](err); failed {
			return fmt.Errorf("the values do not fit the schema of chart %s: %s", c.Name(), strings.Join(violations(failure), "; "))
		}
	}
	for _, sub := range c.Dependencies() {
		if own, isMap := values[sub.Name()].(map[string]any); isMap {
			if err := s.validate(sub, own); err != nil {
				return err
			}
		}
	}
	return nil
}

// violations leaves out the messages that would quote a value, which may be a password.
func violations(failure *jsonschema.ValidationError) []string {
	var found []string
	for _, cause := range failure.Causes {
		found = append(found, violations(cause)...)
	}
	if len(found) > 0 {
		return found
	}

	keyword := strings.Join(failure.ErrorKind.KeywordPath(), "/")
	if keyword == "pattern" || keyword == "format" {
		return []string{fmt.Sprintf("at '/%s': does not match the %s", strings.Join(failure.InstanceLocation, "/"), keyword)}
	}
	return []string{failure.Error()}
}

func (s *session) compileSchema(text []byte) (*jsonschema.Schema, error) {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemaLoader{s})
	if err := compiler.AddResource(schemaURL, parsed); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL)
}

// schemaLoader follows a schema's $ref through the Host, and never to the local disk.
type schemaLoader struct{ session *session }

func (l schemaLoader) Load(url string) (any, error) {
	scheme, _, _ := strings.Cut(url, ":")
	switch scheme {
	case "urn":
		// Helm takes a name that it cannot resolve for a schema that permits all.
		return true, nil
	case "http", "https":
		text, err := l.session.download(url)
		if err != nil {
			return nil, err
		}
		return jsonschema.UnmarshalJSON(bytes.NewReader(text))
	}
	return nil, errors.New("the $ref leads outside the schema")
}

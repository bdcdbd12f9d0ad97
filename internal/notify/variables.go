package notify

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// variables are what a trigger or a template sees. Each use gets maps of its own, because a template can change them.
func (c *Config) variables(f *facts, serviceName string) map[string]any {
	subject := f.subject
	object := asMap(subject.Object)
	object["kind"] = subject.Kind
	object["apiVersion"] = v1alpha1.GroupVersion.String()
	if subject.Kind == flotilla.KindAppsSource {
		object["apiVersion"] = flotilla.GroupVersion.String()
	}
	project := map[string]any{}
	// A project's roles and destinations are not a team's to read.
	if len(subject.Projects) > 0 && c.Team == "" {
		project = asMap(subject.Projects[0])
	}

	context := map[string]string{}
	maps.Copy(context, c.context)
	context["notificationType"] = serviceName
	secrets := map[string][]byte{}
	for key, value := range c.secrets {
		secrets[key] = []byte(value)
	}

	return map[string]any{
		"app":        object,
		"appProject": project,
		"context":    context,
		"secrets":    secrets,
		"flotilla":   f.variables(),
		"repo":       f.repo.functions(),
		"time":       timeFunctions(),
		"strings":    map[string]any{"ReplaceAll": strings.ReplaceAll, "ToUpper": strings.ToUpper, "ToLower": strings.ToLower},
	}
}

// asMap gives an object with its JSON field names, and whole numbers as integers.
func asMap(object any) map[string]any {
	fields := map[string]any{}
	_ = utiljson.Unmarshal([]byte(mustJSON(object)), &fields) // It has just been encoded.
	return fields
}

// mustJSON is for API types and plain data, which always encode.
func mustJSON(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func timeFunctions() map[string]any {
	return map[string]any{
		"Now":   time.Now,
		"Parse": func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) },

		"Nanosecond": time.Nanosecond, "Microsecond": time.Microsecond, "Millisecond": time.Millisecond,
		"Second": time.Second, "Minute": time.Minute, "Hour": time.Hour,

		"Layout": time.Layout, "ANSIC": time.ANSIC, "UnixDate": time.UnixDate, "RubyDate": time.RubyDate,
		"RFC822": time.RFC822, "RFC822Z": time.RFC822Z, "RFC850": time.RFC850, "RFC1123": time.RFC1123, "RFC1123Z": time.RFC1123Z,
		"RFC3339": time.RFC3339, "RFC3339Nano": time.RFC3339Nano, "Kitchen": time.Kitchen,
		"Stamp": time.Stamp, "StampMilli": time.StampMilli, "StampMicro": time.StampMicro, "StampNano": time.StampNano,
		"DateTime": time.DateTime, "DateOnly": time.DateOnly, "TimeOnly": time.TimeOnly,
	}
}

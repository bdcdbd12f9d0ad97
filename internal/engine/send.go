package engine

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/internal/live"
)

var (
	unknownField = regexp.MustCompile(`unknown field "([^"]+)"`)
	pathStep     = regexp.MustCompile(`[^.\[\]]+`)
)

// send writes an object, and honours Validate=false. Server-side apply refuses unknown
// fields whatever it is told, so a strict dry run names them, and they are left out.
func (d Destination) send(ctx context.Context, content *unstructured.Unstructured, write live.Write) (live.Reply, error) {
	reply, err := d.View.Send(ctx, content, write)
	if err == nil || !write.Lenient || !strings.Contains(err.Error(), "field not declared in schema") {
		return reply, err
	}
	_, strictErr := d.View.Send(ctx, content, live.Write{Verb: http.MethodPost, DryRun: true})
	if strictErr == nil {
		return reply, err
	}
	content = content.DeepCopy()
	for _, found := range unknownField.FindAllStringSubmatch(strictErr.Error(), -1) {
		removeField(content.Object, pathStep.FindAllString(found[1], -1))
	}
	return d.View.Send(ctx, content, write)
}

func removeField(value any, steps []string) {
	if len(steps) == 0 {
		return
	}
	switch parent := value.(type) {
	case map[string]any:
		// The rest of the path may be one key that has dots in it.
		delete(parent, strings.Join(steps, "."))
		removeField(parent[steps[0]], steps[1:])
	case []any:
		position, err := strconv.Atoi(steps[0])
		if err == nil && position >= 0 && position < len(parent) {
			removeField(parent[position], steps[1:])
		}
	}
}

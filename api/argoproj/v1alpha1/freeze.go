package v1alpha1

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Freeze stops the automation of a project's apps. The annotation flotilla.dev/freeze holds it, as JSON.
// +kubebuilder:object:generate=false
type Freeze struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since,omitzero"`
	// Until is zero for a freeze that lasts until someone thaws the project.
	Until time.Time `json:"until,omitzero"`
}

// ReadFreeze returns nil unless a project's annotations freeze it now.
// Text that cannot be read is taken for the reason, so that a mistake in it lets nothing through.
func ReadFreeze(annotations map[string]string, now time.Time) *Freeze {
	text := strings.TrimSpace(annotations[AnnotationFreeze])
	if text == "" || text == "false" {
		return nil
	}
	freeze := &Freeze{}
	if err := json.Unmarshal([]byte(text), freeze); err != nil {
		return &Freeze{Reason: text}
	}
	if !freeze.Until.IsZero() && !now.Before(freeze.Until) {
		return nil
	}
	return freeze
}

// Message says that the named project is frozen, by whom, why and for how long.
func (f *Freeze) Message(project string) string {
	until := "flotilla thaw " + project
	if !f.Until.IsZero() {
		until = f.Until.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("project %q is frozen%s until %s", project, whoAndWhy(f.By, f.Reason), until)
}

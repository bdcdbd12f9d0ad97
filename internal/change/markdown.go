package change

import (
	"fmt"
	"html"
	"strings"
)

const (
	// commentBytes leaves room under GitHub's limit of 65,536 characters for a comment.
	commentBytes = 60_000
	// blockBytes keeps one code block from crowding out the rest.
	blockBytes = commentBytes / 4
)

// Markdown fits one comment. Failures and deletions come first, and diffs get the room that is left.
func Markdown(items []Item, failures []error) string {
	out := "### Flotilla\n"
	if len(failures) > 0 {
		var lines []string
		for _, err := range failures {
			lines = append(lines, Printable("! failed: "+err.Error()))
		}
		out += "\nThis preview is incomplete.\n\n" + codeBlock(strings.Join(lines, "\n"), blockBytes)
		if len(items) == 0 {
			return out
		}
	}

	// Every stage has its overview, however long the diffs of an earlier one are.
	stages := stagesOf(items)
	overviews := make([]string, len(stages))
	room := commentBytes - len(out)
	for i, s := range stages {
		overviews[i] = s.overview(blockBytes / len(stages))
		room -= len(overviews[i])
	}
	for i, s := range stages {
		details := s.details(room)
		room -= len(details)
		out += overviews[i] + details
	}
	return out
}

func (s stage) overview(maxBytes int) string {
	out := "\n" + s.summary() + "\n"
	if s.title != "" {
		out = "\n#### " + s.title + "\n" + out
	}
	if lines := warnings(s.items); len(lines) > 0 {
		out += "\n" + codeBlock(strings.Join(lines, "\n"), maxBytes)
	}
	return out
}

func (s stage) details(room int) string {
	out := ""
	for i, item := range s.items {
		section := item.details()
		if len(out)+len(section) > room {
			return out + fmt.Sprintf("\n%d more apps do not fit. Run `flotilla diff` to see them.\n", len(s.items)-i)
		}
		out += section
	}
	return out
}

// warnings lists what a reviewer must not miss: holds and deletions.
func warnings(items []Item) []string {
	var lines []string
	for _, item := range items {
		if item.Action == Held || item.Action == Deleted {
			lines = append(lines, Printable(item.heading()))
		}
		for _, object := range item.Objects {
			// The line of a deleted app stands for its objects too.
			if object.Action == Held || (object.Action == Deleted && item.Action != Deleted) {
				lines = append(lines, Printable(object.heading()))
			}
		}
	}
	return lines
}

// details is a folded section with the diffs of an item and its objects.
func (i *Item) details() string {
	var body strings.Builder
	body.WriteString(i.Diff)
	for _, object := range i.Objects {
		body.WriteString(Printable(object.heading()) + "\n" + object.Diff)
	}
	summary := html.EscapeString(Printable(i.heading()))
	return fmt.Sprintf("\n<details><summary>%s</summary>\n\n%s\n</details>\n", summary, codeBlock(body.String(), blockBytes))
}

// codeBlock uses a fence that the text cannot close.
func codeBlock(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "\n(cut short)"
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "diff\n" + strings.TrimSuffix(text, "\n") + "\n" + fence + "\n"
}

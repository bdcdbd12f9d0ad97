package change

import (
	"fmt"
	"html"
	"strings"
	"unicode"
)

// commentBytes leaves room under GitHub's limit of 65,536 characters for a comment.
const commentBytes = 60_000

var (
	actions = []Action{Added, Changed, Moved, Deleted, Held, Kept}
	signs   = map[Action]string{Added: "+", Changed: "~", Moved: ">", Deleted: "-", Held: "!", Kept: "="}
	colours = map[byte]string{'+': "32", '-': "31", '~': "33", '>': "33", '!': "35", '@': "36"}
)

// Summary counts the items and their objects.
func Summary(items []Item) string {
	if len(items) == 0 {
		return "No changes."
	}
	var objects []Item
	for _, item := range items {
		objects = append(objects, item.Objects...)
	}
	return "Apps: " + tally(items) + ". Objects: " + tally(objects) + "."
}

func tally(items []Item) string {
	counts := map[Action]int{}
	for _, item := range items {
		counts[item.Action]++
	}
	var parts []string
	for _, action := range actions {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprint(counts[action], " ", action))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func (i *Item) heading() string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s: %s", signs[i.Action], i.title(), i.Action, i.Note), ": ")
}

// Printable keeps users' text from steering a terminal, or starting a new line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Text is for a terminal or a log.
func Text(items []Item, colour bool) string {
	var out strings.Builder
	line := func(indent, text string) {
		if text = Printable(strings.TrimSuffix(text, "\n")); colour && text != "" && colours[text[0]] != "" {
			text = "\x1b[" + colours[text[0]] + "m" + text + "\x1b[0m"
		}
		out.WriteString(indent + text + "\n")
	}
	var write func(indent string, items []Item)
	write = func(indent string, items []Item) {
		for _, item := range items {
			line(indent, item.heading())
			for text := range strings.Lines(item.Diff) {
				line(indent+"    ", text)
			}
			write(indent+"  ", item.Objects)
		}
	}
	write("", items)
	return out.String() + Summary(items) + "\n"
}

// Markdown fits one comment. Failures and deletions come first, and diffs get the room that is left.
func Markdown(items []Item, failures []error) string {
	out := "### Flotilla\n\n" + Summary(items) + "\n"
	var warnings []string
	for _, err := range failures {
		warnings = append(warnings, Printable("! failed: "+err.Error()))
	}
	for _, item := range items {
		for _, each := range append([]Item{item}, item.Objects...) {
			if each.Action == Held || (each.Action == Deleted && (item.Action != Deleted || each.title() == item.title())) {
				warnings = append(warnings, Printable(each.heading()))
			}
		}
	}
	if len(warnings) > 0 {
		out += "\n" + fenced(strings.Join(warnings, "\n"), commentBytes/4)
	}
	for i, item := range items {
		body := item.Diff
		for _, object := range item.Objects {
			body += Printable(object.heading()) + "\n" + object.Diff
		}
		section := fmt.Sprintf("\n<details><summary>%s</summary>\n\n%s\n</details>\n", html.EscapeString(Printable(item.heading())), fenced(body, commentBytes/4))
		if len(out)+len(section) > commentBytes {
			return out + fmt.Sprintf("\n%d more apps do not fit. Run `flotilla diff` to see them.\n", len(items)-i)
		}
		out += section
	}
	return out
}

// fenced uses a fence that the text cannot close.
func fenced(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "\n(cut short)"
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "diff\n" + strings.TrimSuffix(text, "\n") + "\n" + fence + "\n"
}

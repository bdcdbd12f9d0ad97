package change

import (
	"fmt"
	"strings"
	"unicode"
)

var (
	actions = []Action{Added, Changed, Moved, Deleted, Held, Kept}
	signs   = map[Action]string{Added: "+", Changed: "~", Moved: ">", Deleted: "-", Held: "!", Kept: "="}
	// colours holds ANSI codes by the first character of a line.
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
	heading := fmt.Sprintf("%s %s %s", signs[i.Action], i.title(), i.Action)
	if i.Follows != "" {
		heading += " (follows " + i.Follows + ")"
	}
	if i.Note == "" {
		return heading
	}
	return heading + ": " + i.Note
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
	w := &textWriter{colour: colour}
	for i, s := range stagesOf(items) {
		if i > 0 {
			w.writeLine("", "")
		}
		if s.title != "" {
			w.writeLine("", s.title+":")
		}
		w.writeItems("", s.items)
		w.writeLine("", s.summary())
	}
	return w.out.String()
}

type textWriter struct {
	out    strings.Builder
	colour bool
}

func (w *textWriter) writeItems(indent string, items []Item) {
	for _, item := range items {
		w.writeLine(indent, item.heading())
		for line := range strings.Lines(item.Diff) {
			w.writeLine(indent+"    ", line)
		}
		w.writeItems(indent+"  ", item.Objects)
	}
}

func (w *textWriter) writeLine(indent, line string) {
	line = Printable(strings.TrimSuffix(line, "\n"))
	if w.colour && line != "" {
		if code, hasColour := colours[line[0]]; hasColour {
			line = "\x1b[" + code + "m" + line + "\x1b[0m"
		}
	}
	w.out.WriteString(indent + line + "\n")
}

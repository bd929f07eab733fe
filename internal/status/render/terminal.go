// Package render lays out views for a terminal, or encodes them for scripts.
package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/status/view"
)

// Format is the value of --output.
type Format string

// Set implements pflag.Value.
func (f *Format) Set(text string) error {
	switch text = strings.ToLower(strings.TrimSpace(text)); text {
	case "text", "json", "yaml":
		*f = Format(text)
		return nil
	}
	return errors.New("write text, json or yaml")
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Write prints v in the format; layout is its form as text.
func Write[T any](w io.Writer, format Format, v T, layout func(*Text, T)) (err error) {
	var out []byte
	switch format {
	case "json":
		out, err = json.MarshalIndent(v, "", "  ")
		out = append(out, '\n')
	case "yaml":
		out, err = yaml.Marshal(v)
	default:
		t := &Text{colour: IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
		layout(t, v)
		out = t.out.Bytes()
	}
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

// IsTerminal reports whether w is a terminal that understands escape codes.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Text gathers lines and tables.
type Text struct {
	colour bool
	out    bytes.Buffer
}

// cell is a piece of text in one style.
type cell struct {
	text  string
	style string
}

var styles = map[view.Tone]string{view.Good: "32", view.Warn: "33", view.Bad: "31", view.Neutral: "2"}

func plain(v any) cell { return cell{text: printable(fmt.Sprint(v))} }

func bold(v any) cell { return cell{plain(v).text, "1"} }

func coloured(tone view.Tone, v any) cell { return cell{plain(v).text, styles[tone]} }

// stateCell is a state, result or action in its own colour.
func stateCell(v any) cell { return coloured(view.ToneOf(fmt.Sprint(v)), v) }

// printable spells out control characters: tenants' text must not drive the administrator's terminal.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func (t *Text) withStyle(c cell) string {
	if !t.colour || c.style == "" || c.text == "" {
		return c.text
	}
	return "\x1b[" + c.style + "m" + c.text + "\x1b[0m"
}

// line prints cells with a space between them.
func (t *Text) line(cells ...cell) {
	parts := make([]string, len(cells))
	for i, c := range cells {
		parts[i] = t.withStyle(c)
	}
	t.out.WriteString(strings.TrimRight(strings.Join(parts, " "), " ") + "\n")
}

// emptyLine prints an empty line, except at the start.
func (t *Text) emptyLine() {
	if t.out.Len() > 0 {
		t.out.WriteByte('\n')
	}
}

func (t *Text) heading(text string) {
	t.emptyLine()
	t.line(bold(text))
}

// maxColumn keeps one long entry from pushing every row's next column off the screen.
const maxColumn = 64

// rows prints aligned columns.
func (t *Text) rows(indent string, rows [][]cell) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row {
			if n := utf8.RuneCountInString(c.text); n <= maxColumn {
				widths[i] = max(widths[i], n)
			}
		}
	}
	for _, row := range rows {
		line := indent
		for i, c := range row {
			line += t.withStyle(c) + strings.Repeat(" ", 2+max(0, widths[i]-utf8.RuneCountInString(c.text)))
		}
		t.out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}

// table prints rows under a header whose columns are separated by commas; without rows, nothing.
func (t *Text) table(header string, rows [][]cell) {
	if len(rows) == 0 {
		return
	}
	var head []cell
	for title := range strings.SplitSeq(header, ",") {
		head = append(head, bold(title))
	}
	t.emptyLine()
	t.rows("", append([][]cell{head}, rows...))
}

package externaldns

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// flag is one of external-dns's flags, and how signpost treats it.
type flag struct {
	// name ends in an asterisk for a family of flags.
	name      string
	arity     arity
	treatment treatment
	// note says why a flag is accepted or refused.
	note string
	set  func(value string) error
}

type arity uint8

const (
	one arity = iota
	many
	boolean
	// anything is for a family such as ovh-*, of which some flags take a value and some do not.
	anything
)

type treatment uint8

const (
	honoured treatment = iota
	// accepted flags have no meaning here.
	accepted
	// refused flags stop the start, unless they are switches that are off.
	refused
)

type table []flag

func (t table) lookup(name string) *flag {
	i := slices.IndexFunc(t, func(f flag) bool {
		family, isFamily := strings.CutSuffix(f.name, "*")
		return f.name == name || isFamily && strings.HasPrefix(name, family) && !strings.ContainsAny(name, " \t")
	})
	if i < 0 {
		return nil
	}
	return &t[i]
}

func value[T any](name string, to *T, parse func(string) (T, error)) flag {
	return flag{name: name, set: func(text string) (err error) {
		*to, err = parse(text)
		return err
	}}
}

func values[T any](name string, to *[]T, parse func(string) (T, error)) flag {
	return flag{name: name, arity: many, set: func(text string) error {
		v, err := parse(text)
		*to = append(*to, v)
		return err
	}}
}

func toggle(name string, to *bool) flag {
	f := value(name, to, strconv.ParseBool)
	f.arity = boolean
	return f
}

// opposite is a switch whose field says the reverse.
func opposite(name string, to *bool) flag {
	return flag{name: name, arity: boolean, set: func(text string) error {
		*to = text == "false"
		return nil
	}}
}

// only honours a flag whose one possible value is what signpost does anyway.
func only(name, word string) flag { return value(name, new(string), oneOf(word)) }

// withTreatment lists flags that are accepted or refused for one reason. After a name, "?" marks a switch and "+" a list.
func withTreatment(how treatment, note, names string) (flags table) {
	for name := range strings.FieldsSeq(names) {
		arity := map[byte]arity{'?': boolean, '+': many, '*': anything}[name[len(name)-1]]
		flags = append(flags, flag{name: strings.TrimRight(name, "?+"), arity: arity, treatment: how, note: note})
	}
	return flags
}

func text[T ~string](s string) (T, error) { return T(s), nil }

func oneOf[T ~string](words ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if i := slices.IndexFunc(words, func(w T) bool { return strings.EqualFold(string(w), s) }); i >= 0 {
			return words[i], nil
		}
		return "", fmt.Errorf("signpost has no %.80q; it has %v", s, words)
	}
}

// parseDuration also takes a bare number of seconds.
func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil {
		d, err = time.ParseDuration(s + "s")
	}
	if err != nil || d < 0 || d > math.MaxInt32*time.Second {
		return 0, fmt.Errorf("%.80q is not a duration such as 90s or 5m", s)
	}
	return d, nil
}

// WriteHelp lists every flag as honoured, accepted or refused.
func WriteHelp(w io.Writer) {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	flags := newSettings().flags()
	for how, title := range []string{"Honoured", "Accepted, with no effect", "Refused"} {
		fmt.Fprintf(out, "\n%s:\n", title)
		for _, f := range flags {
			switch {
			case f.treatment != treatment(how):
			case f.note == "":
				fmt.Fprintf(out, "  --%s\n", f.name)
			default:
				fmt.Fprintf(out, "  --%s\t%s\n", f.name, f.note)
			}
		}
	}
	_ = out.Flush()
}

// Package externaldns translates external-dns's flags and variables into
// signpost's configuration, so that a Deployment of it needs only a new image.
package externaldns

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

const variablePrefix = "EXTERNAL_DNS_"

// ErrHelp and ErrVersion are what Parse returns for --help and --version.
var (
	ErrHelp    = errors.New("help was asked for")
	ErrVersion = errors.New("the version was asked for")
)

// Invoked reports whether a command line with no subcommand is meant for external-dns.
func Invoked(args []string, getenv func(string) string) bool {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		return strings.HasPrefix(args[0], "@")
	}
	return getenv(variable("source")) != "" || slices.ContainsFunc(args, func(arg string) bool {
		return arg == "--source" || strings.HasPrefix(arg, "--source=")
	})
}

func variable(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Parse reads a command line and the EXTERNAL_DNS_* variables. Its error names
// every flag that is refused or wrong, so that one attempt shows all there is to mend.
func Parse(args []string, getenv func(string) string) (*Settings, error) {
	return ParseWithFiles(args, getenv, func(path string) (string, error) {
		content, err := os.ReadFile(path)
		return string(content), err
	})
}

// ParseWithFiles is Parse for a pod elsewhere, whose files readFile gives.
func ParseWithFiles(args []string, getenv func(string) string, readFile func(path string) (string, error)) (*Settings, error) {
	args, err := expandFiles(args, readFile)
	if err != nil {
		return nil, err
	}
	s := newSettings()
	s.account.ReadFile = readFile
	flags := s.flags()
	given, err := flags.split(args)
	if errors.Is(err, ErrHelp) || errors.Is(err, ErrVersion) {
		return nil, err
	}
	errs := []error{err}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if f := flags.lookup(name); f.name != name {
			s.ignored = append(s.ignored, "--"+name)
		}
	}
	for _, f := range flags {
		values, origin := given[f.name], "--"+f.name
		if text := getenv(variable(f.name)); values == nil && text != "" {
			values, origin = []string{text}, fmt.Sprintf("%s (--%s)", variable(f.name), f.name)
			if f.arity == many {
				values = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
			}
		}
		if err := s.setFlag(f, values); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", origin, err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if err := errors.Join(s.finish(), s.finishProvider(getenv)); err != nil {
		return nil, err
	}
	return s, nil
}

// expandFiles replaces @FILE by the file's lines, as external-dns's flag parser does.
func expandFiles(args []string, readFile func(path string) (string, error)) ([]string, error) {
	var expanded []string
	for _, arg := range args {
		path, ok := strings.CutPrefix(arg, "@")
		if !ok {
			expanded = append(expanded, arg)
			continue
		}
		content, err := readFile(path)
		if err != nil {
			return nil, fmt.Errorf("read flags from a file: %w", err)
		}
		for line := range strings.Lines(content) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
				expanded = append(expanded, line)
			}
		}
	}
	return expanded, nil
}

// split gives the values of each flag. Its errors quote no value, since any may be a credential.
func (flags table) split(args []string) (map[string][]string, error) {
	given := map[string][]string{}
	var errs []error
	for i := 0; i < len(args); i++ {
		arg := strings.TrimSpace(args[i])
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		f, negated := flags.lookup(name), flags.lookup(strings.TrimPrefix(name, "no-"))
		nextIsValue := i+1 < len(args) && !strings.HasPrefix(args[i+1], "--")
		switch {
		case arg == "":
			continue
		case arg == "--help" || arg == "-h":
			return nil, ErrHelp
		case arg == "--version":
			return nil, ErrVersion
		case !strings.HasPrefix(arg, "--"):
			errs = append(errs, fmt.Errorf("argument %d is not a flag: write --name=value", i+1))
			continue
		case f == nil && negated != nil && negated.arity != one && negated.arity != many && !hasValue:
			name, value = strings.TrimPrefix(name, "no-"), "false"
		case f == nil:
			name, _, _ = strings.Cut(name, " ")
			errs = append(errs, fmt.Errorf("--%.60s: no such flag (a flag and its value in one argument need an = between them)", name))
			if !hasValue && nextIsValue {
				i++
			}
			continue
		case hasValue:
		case f.arity == boolean, f.arity == anything && !nextIsValue:
			value = "true"
		case nextIsValue:
			i++
			value = args[i]
		default:
			errs = append(errs, fmt.Errorf("--%s: it needs a value", name))
			continue
		}
		given[name] = append(given[name], value)
	}
	return given, errors.Join(errs...)
}

// setFlag puts a flag's values into s. Charts pass empty values for what is unset.
func (s *Settings) setFlag(f flag, given []string) error {
	var values []string
	for _, value := range given {
		if value = strings.TrimSpace(value); value == "" {
			continue
		}
		if f.arity == boolean {
			on, err := strconv.ParseBool(strings.ToLower(value))
			if err != nil {
				return fmt.Errorf("%q is neither true nor false", value)
			}
			value = strconv.FormatBool(on)
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	if f.arity != many && f.treatment != accepted && len(values) > 1 {
		return errors.New("it takes one value, and was given several")
	}
	for _, value := range values {
		switch f.treatment {
		case accepted:
			s.ignored = append(s.ignored, "--"+f.name)
			return nil
		case refused:
			if f.arity != boolean || value != "false" {
				return errors.New("signpost refuses it: " + f.note)
			}
		case honoured:
			if err := f.set(value); err != nil {
				return err
			}
			s.given[f.name] = values
		}
	}
	return nil
}

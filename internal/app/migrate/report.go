package migrate

import (
	"fmt"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// Values is the chart's values, as YAML.
func (r *Result) Values() (string, error) {
	text, err := yaml.Marshal(r.values)
	return fmt.Sprintf("# Values for signpost's chart, as the release signpost in the namespace %s.\n%s", r.Namespace, text), err
}

// Findings says what was found, what would change, what blocks the move, and how to make and undo it.
func (r *Result) Findings() string {
	var out strings.Builder
	line := func(indent int, text string) {
		for _, credential := range r.credentials {
			text = credential.Scrub(text)
		}
		// Text from the cluster must not start a line of its own, or steer the terminal.
		out.WriteString(strings.Repeat(" ", indent) + strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ") + "\n")
	}
	list := func(heading string, items []string) {
		if len(items) > 0 {
			line(0, heading)
			for _, item := range items {
				line(2, "- "+item)
			}
			line(0, "")
		}
	}
	steps := func(heading string, steps []step) {
		line(0, heading)
		for i, s := range steps {
			line(2, fmt.Sprintf("%d. %s", i+1, s.text))
			for _, c := range s.commands {
				line(7, c)
			}
		}
		line(0, "")
	}

	var found []string
	for _, t := range r.tools {
		found = append(found, fmt.Sprintf("%s, installed by %s", t, t.installer.method))
	}
	list("Found", found)
	if len(r.names) == 0 && len(r.providers) > 0 && !r.Blocked() {
		list("Names", []string{"No name appears, changes or goes."})
	}
	list("Names", r.names)
	list("Certificates", r.certificates)
	list("Worth knowing", r.notes)
	if len(r.replaced()) > 0 {
		steps("The move", r.moveSteps())
		steps("The way back", r.backSteps())
		steps("Once you are sure, remove the old tools", r.removalSteps())
	}
	list("Settle these first", r.blockers)
	if r.Blocked() {
		line(0, "The move is blocked. Nothing was changed.")
	} else {
		line(0, "Nothing blocks the move. Nothing was changed.")
	}
	return out.String()
}

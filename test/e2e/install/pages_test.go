package install

import (
	"regexp"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

// fence is a code block of a page. One with a title is a file that the reader saves.
type fence struct{ language, title, body string }

var anyFence = regexp.MustCompile("(?ms)^```(\\w+)(?: title=\"([^\"]+)\")?\n(.*?)^```")

func fencesOf(text string) (fences []fence) {
	for _, match := range anyFence.FindAllStringSubmatch(text, -1) {
		fences = append(fences, fence{match[1], match[2], match[3]})
	}
	return fences
}

func onlyScriptUnder(t *testing.T, page, heading string) string {
	_, section, _ := strings.Cut(lab.ReadFile(t, lab.Path(t, page)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var scripts []string
	for _, f := range fencesOf(section) {
		if f.language == "sh" {
			scripts = append(scripts, f.body)
		}
	}
	if len(scripts) != 1 {
		t.Fatalf("%s has %d scripts under %q", page, len(scripts), heading)
	}
	return scripts[0]
}

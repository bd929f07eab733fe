//go:build differential

package differential

import (
	"regexp"
	"slices"
	"strings"
)

var (
	writePattern     = regexp.MustCompile(`(?:Adding|Removing) RR: (\S+).*`)
	conflictPattern  = regexp.MustCompile(`name=contested\.(c\d+)\..*reason=Conflict`)
	contestedPattern = regexp.MustCompile(`contested(?:-own)?\.(c\d+)\.`)
	blockedPattern   = regexp.MustCompile(`name=(\S+) .*deletes nothing`)
	resourcePattern  = regexp.MustCompile(`"heritage=.*`)
)

// differences are those of docs/external-dns.md that the random clusters bring about.
type differences struct {
	// rivalled has the clusters whose contested name is wanted by objects that do not merge.
	rivalled map[string]bool
	// blocked has the names, and those of their marks, where the policy forbids a change to or from a CNAME. external-dns keeps trying.
	blocked map[string]bool
	// emptyMarks says that external-dns keeps writing a mark for each DNSEndpoint entry without targets.
	emptyMarks bool
}

func documented(signpostLog string, defaultTargets bool) differences {
	d := differences{rivalled: map[string]bool{}, blocked: map[string]bool{}, emptyMarks: !defaultTargets}
	for _, match := range conflictPattern.FindAllStringSubmatch(signpostLog, -1) {
		d.rivalled[match[1]] = true
	}
	for _, match := range blockedPattern.FindAllStringSubmatch(signpostLog, -1) {
		for _, word := range []string{"", "a-", "aaaa-", "cname-"} {
			d.blocked[word+match[1]] = true
		}
	}
	return d
}

// covers reports whether the programs may differ at a name, or at the name of its mark.
func (d differences) covers(name string) bool {
	match := contestedPattern.FindStringSubmatch(name)
	return match != nil && d.rivalled[match[1]] || d.blocked[strings.TrimSuffix(name, ".")] || d.emptyMarks && strings.Contains(name, "empty.")
}

// strip leaves the records that must be equal. Which of several merging objects a mark names is chance in external-dns.
func (d differences) strip(records []string) (kept []string) {
	for _, line := range records {
		name, _, _ := strings.Cut(line, " ")
		if contestedPattern.MatchString(name) {
			line = resourcePattern.ReplaceAllString(line, "mark")
		}
		if !d.covers(name) {
			kept = append(kept, line)
		}
	}
	slices.Sort(kept)
	return kept
}

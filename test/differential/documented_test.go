//go:build differential

package differential

import (
	"regexp"
	"slices"
	"strings"
)

var (
	writePattern    = regexp.MustCompile(`(?:Adding|Removing) RR: (\S+).*`)
	conflictPattern = regexp.MustCompile(`name=(\S+) .*reason=Conflict`)
	// sharedPattern matches the two names of a cluster that several scenes may want, and their marks: the contested one, and a listener's wildcard.
	sharedPattern = regexp.MustCompile(`(contested|\*|any)(?:-own)?\.(c\d+)\.`)
	// unnamedPattern matches the marks in which external-dns names no object, and signpost does.
	unnamedPattern  = regexp.MustCompile(`,external-dns/resource=proxy/[^"]*`)
	anyResource     = regexp.MustCompile(`,external-dns/resource=[^"]*`)
	waitingPattern  = regexp.MustCompile(`name=(\S+) .*reason=WaitingForTarget`)
	blockedPattern  = regexp.MustCompile(`name=(\S+) .*deletes nothing`)
	resourcePattern = regexp.MustCompile(`"heritage=.*`)
)

// differences are those of docs/external-dns.md that the random clusters bring about.
type differences struct {
	// rivalled has the shared names that are wanted by objects which do not merge.
	rivalled map[string]bool
	// waiting has the shared names that only objects without an address want. signpost keeps what an earlier object published there.
	waiting map[string]bool
	// blocked has the names, and those of their marks, where the policy forbids a change to or from a CNAME. external-dns keeps trying.
	blocked map[string]bool
	// emptyMarks says that external-dns keeps writing a mark for each DNSEndpoint entry without targets.
	emptyMarks bool
	// templateTargets says that targets come from a template, for which external-dns names no object in the mark.
	templateTargets bool
}

func documented(signpostLog string, flags, theirZone []string) differences {
	has := func(flag string) bool { return strings.Contains(strings.Join(flags, " "), flag) }
	d := differences{rivalled: map[string]bool{}, waiting: map[string]bool{}, blocked: map[string]bool{}, emptyMarks: !has("--default-targets"), templateTargets: has("target-template")}
	for _, match := range conflictPattern.FindAllStringSubmatch(signpostLog, -1) {
		if name := sharedName(match[1]); name != "" {
			d.rivalled[name] = true
		}
	}
	for _, match := range waitingPattern.FindAllStringSubmatch(signpostLog, -1) {
		name := sharedName(match[1])
		d.waiting[name] = name != "" && !slices.ContainsFunc(theirZone, func(line string) bool { return sharedName(strings.Fields(line)[0]) == name })
	}
	for _, match := range blockedPattern.FindAllStringSubmatch(signpostLog, -1) {
		for _, word := range []string{"", "a-", "aaaa-", "cname-"} {
			d.blocked[word+match[1]] = true
		}
	}
	return d
}

// sharedName is one spelling for a shared name and its marks, and empty for any other name.
func sharedName(name string) string {
	match := sharedPattern.FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return strings.Replace(match[1], "any", "*", 1) + "." + match[2]
}

// covers reports whether the programs may differ at a name, or at the name of its mark.
func (d differences) covers(name string) bool {
	return d.rivalled[sharedName(name)] || d.waiting[sharedName(name)] || d.blocked[strings.TrimSuffix(name, ".")] || d.emptyMarks && strings.Contains(name, "empty.")
}

// strip leaves the records that must be equal. Which of several merging objects a mark names is chance in external-dns.
func (d differences) strip(records []string) (kept []string) {
	for _, line := range records {
		name, _, _ := strings.Cut(line, " ")
		switch {
		case sharedName(name) != "":
			line = resourcePattern.ReplaceAllString(line, "mark")
		case d.templateTargets && strings.HasSuffix(name, "x."+zone+"."):
			line = anyResource.ReplaceAllString(line, "")
		default:
			line = unnamedPattern.ReplaceAllString(line, "")
		}
		if !d.covers(name) {
			kept = append(kept, line)
		}
	}
	slices.Sort(kept)
	return kept
}

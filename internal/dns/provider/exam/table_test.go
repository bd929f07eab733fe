package exam_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/builtin"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/provider/dyndns2"
	"github.com/signpost-dev/signpost/internal/dns/provider/powerdns"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

var update = flag.Bool("update", false, "rewrite the table in docs/providers/README.md")

var columns = []struct {
	name string
	caps provider.Caps
}{
	{"cloudflare (Free)", cloudflare.Caps()}, {"rfc2136", rfc2136.Caps()}, {"builtin", builtin.Caps()}, {"route53", route53.Caps()},
	{"powerdns", powerdns.Caps()}, {"webhook", webhook.Caps(false)}, {"dyndns2", dyndns2.Caps()},
}

var rowTitles = []string{
	"Types", "Wildcards", "CNAME at the apex", "Routing policies", "Proxy", "Comments", "Default TTL", "TTL range",
	"Marks in", "Shared names", "Atomic batches", "Conditional writes", "Calls a second",
}

// cells describes a provider, in the order of rowTitles.
func cells(c provider.Caps) []string {
	yes := map[bool]string{true: "yes", false: "no"}
	types := "all"
	if !slices.Equal(c.Types, record.Types()) {
		types = strings.ReplaceAll(strings.Trim(fmt.Sprint(c.Types), "[]"), " ", ", ")
	}
	defaultTTL, ttls := fmt.Sprint(c.DefaultTTL), "any"
	switch {
	case c.NoTTL:
		defaultTTL, ttls = "the service's", "none"
	case c.AutoTTL == c.DefaultTTL:
		defaultTTL = "automatic"
	}
	if c.MinTTL > 0 || c.MaxTTL > 0 && c.MaxTTL < math.MaxInt32 {
		ttls = fmt.Sprintf("%d to %d", c.MinTTL, c.MaxTTL)
	}
	marks := map[provider.MarkPlace]string{provider.MarksInTXT: "TXT", provider.MarksInComment: "comment", provider.MarksNowhere: "nothing"}[c.Marks]
	if c.Local {
		marks = "memory"
	}
	rate := "no limit"
	if c.Rate > 0 {
		rate = fmt.Sprint(c.Rate)
	}
	return []string{
		types, yes[!c.NoWildcards], yes[c.ApexCNAME], yes[c.SetIDs], yes[c.Proxy], yes[c.CommentLimit > 0 && !c.Local], defaultTTL, ttls,
		marks, yes[c.Marks != provider.MarksNowhere && !c.Local], yes[c.Atomic], yes[c.Conditional], rate,
	}
}

func table() string {
	lines := append([]string{"|", "|---"}, rowTitles...)
	for i := range rowTitles {
		lines[i+2] = "| " + lines[i+2]
	}
	for _, column := range columns {
		lines[0], lines[1] = lines[0]+" | "+column.name, lines[1]+"|---"
		for i, cell := range cells(column.caps) {
			lines[i+2] += " | " + cell
		}
	}
	return strings.Join(lines, " |\n") + " |\n"
}

func TestTheTableInTheManualIsWhatTheProvidersDeclare(t *testing.T) {
	const begin, end = "<!-- capabilities -->\n", "<!-- end -->\n"
	path := lab.Path(t, "docs", "providers", "README.md")
	before, rest, _ := strings.Cut(lab.ReadFile(t, path), begin)
	printed, after, _ := strings.Cut(rest, end)
	if *update {
		lab.Must(t, os.WriteFile(path, []byte(before+begin+table()+end+after), 0o644))
	} else if diff := cmp.Diff(table(), printed); diff != "" {
		t.Errorf("run go test ./internal/dns/provider/exam -update (-declared +printed):\n%s", diff)
	}
}

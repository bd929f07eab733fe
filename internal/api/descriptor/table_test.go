package descriptor

import (
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/providers/README.md")

func describeCaps(d Descriptor) []string {
	c := d.Caps()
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
	if c.MinTTL > 1 || c.MaxTTL > 0 && c.MaxTTL < math.MaxInt32 {
		ttls = fmt.Sprintf("%d to %d", c.MinTTL, c.MaxTTL)
	}
	marks := map[provider.MarkPlace]string{provider.MarksInTXT: "TXT", provider.MarksInComment: "comment", provider.MarksNowhere: "nothing"}[c.Marks]
	if c.Local {
		marks = "memory"
	}
	if d.MarksInCluster {
		marks = "the cluster"
	}
	rate := "no limit"
	if c.Rate > 0 {
		rate = fmt.Sprint(c.Rate)
	}
	return []string{
		types, yes[!c.NoWildcards], yes[c.ApexCNAME], defaultTTL, ttls, marks, yes[c.Atomic], yes[c.Conditional], rate,
	}
}

// markdown is a table with a row for each provider.
func markdown(titles []string, cells func(Descriptor) []string) string {
	text := "| Provider | " + strings.Join(titles, " | ") + " |\n" + strings.Repeat("|---", len(titles)+1) + "|\n"
	for _, d := range All() {
		text += fmt.Sprintf("| [`%s`](%[1]s.md) | %s |\n", d.Name, strings.Join(cells(d), " | "))
	}
	return text
}

func code(words ...string) string {
	if text := strings.Join(words, "`, `"); text != "" {
		return "`" + text + "`"
	}
	return "none"
}

func TestTheTablesInTheManualAreWhatTheProvidersDeclare(t *testing.T) {
	tables := map[string]string{
		"providers": markdown([]string{"For", "Tested against", "In external-dns", "Issuer's solver"}, func(d Descriptor) []string {
			inExternalDNS, inIssuer := code(), code()
			if d.externalDNS != nil {
				inExternalDNS = code(d.externalDNS.names...)
			}
			if d.solver != nil {
				inIssuer = code(d.solver.field)
			}
			return []string{d.For, d.TestedAgainst, inExternalDNS, inIssuer}
		}),
		"capabilities": markdown(
			[]string{"Types", "Wildcards", "CNAME at the apex", "Default TTL", "TTL range", "Marks in", "Atomic batches", "Conditional writes", "Calls a second"},
			describeCaps),
	}
	path := lab.Path(t, "docs", "providers", "README.md")
	for name, table := range tables {
		begin, end := "<!-- "+name+" -->\n", "<!-- end -->\n"
		before, rest, _ := strings.Cut(lab.ReadFile(t, path), begin)
		printed, after, _ := strings.Cut(rest, end)
		if *update {
			lab.Must(t, os.WriteFile(path, []byte(before+begin+table+end+after), 0o644))
		} else if diff := cmp.Diff(table, printed); diff != "" {
			t.Errorf("run go test ./internal/api/descriptor -update (-declared +printed):\n%s", diff)
		}
	}
}

func TestEveryBackendOfTheSpecHasARowAPageAndAPlaceInTheCRDAndTheChart(t *testing.T) {
	var spec dnsprovider.Spec
	for _, field := range reflect.ValueOf(&spec).Elem().Fields() {
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	crd := lab.ReadFile(t, lab.Path(t, "deploy", "crds", "signpost.dev_dnsproviders.yaml"))
	schema := lab.ReadFile(t, lab.Path(t, "deploy", "chart", "values.schema.json"))
	var rows []string
	for _, d := range All() {
		rows = append(rows, d.Name)
		lab.ReadFile(t, lab.Path(t, "docs", "providers", d.Name+".md"))
		if !regexp.MustCompile(`"provider": .*"` + d.Name + `"`).MatchString(schema) {
			t.Errorf("the chart's schema does not take %s as provider", d.Name)
		}
		if !strings.Contains(crd, "has(self."+d.Name+")") {
			t.Errorf("the CRD's rule for exactly one backend leaves out %s", d.Name)
		}
	}
	if slices.Sort(rows); !slices.Equal(rows, spec.Types()) {
		t.Errorf("the table has %q, and the spec %q", rows, spec.Types())
	}
}

package operator

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

func configOf(args string) (*Config, error) {
	c, fs := &Config{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	c.AddFlags(fs)
	if err := fs.Parse(strings.Fields(args)); err != nil {
		return nil, err
	}
	return c, c.complete()
}

func TestDomainFiltersAsPeopleWriteThem(t *testing.T) {
	for args, want := range map[string]string{
		"--domain-filter=Example.COM.":                                "example.com a.example.com b.a.example.com",
		"--domain-filter=.example.com":                                "a.example.com b.a.example.com",
		"--domain-filter=*.example.com":                               "a.example.com b.a.example.com",
		"--exclude-domain=*.example.com":                              "example.com example.net",
		"--domain-filter=example.com --exclude-domain=.a.example.com": "example.com a.example.com",
	} {
		c, err := configOf(args)
		if err != nil {
			t.Fatal(err)
		}
		var taken []string
		for _, name := range []string{"example.com", "a.example.com", "b.a.example.com", "example.net"} {
			if c.Engine.Domains(record.Name(name)) {
				taken = append(taken, name)
			}
		}
		if got := strings.Join(taken, " "); got != want {
			t.Errorf("%s takes %q, want %q", args, got, want)
		}
	}
}

func TestValuesThatWouldMeanSomethingElseAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--resync-interval=0":         "the least is 100ms",
		"--max-names-per-namespace=0": "the least is 1",
		"--owner=Unowned":             "--owner cannot be",
	} {
		if _, err := configOf(args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

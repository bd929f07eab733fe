package mark

import (
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

func TestWithoutAZoneAMarkStandsInTheRegisteredDomainAndIsFoundWhereItStood(t *testing.T) {
	const name = "www.example.co.uk"
	set := record.NewSet(name, record.A, 60, "192.0.2.1")
	by, _ := parseClaimant("svc:rwiaduzm:s43vm")
	h := Holding{Set: &set, Alone: true, Shares: []Share{{By: by, Values: set.Values()}}}
	entries, _ := TXT{}.Write(NewIdentity("home", ""), h, nil)
	if zone := entries[0].Name.Parent(); zone != "example.co.uk" {
		t.Errorf("the mark stands under %s", zone)
	}

	old := record.NewSet(record.Name("co.uk").Child(txtLabel+digest(name, 16)), record.TXT, 60, entries[0].Value)
	h.Marks = TXT{}.Read(name, []record.Set{set, old})
	if len(h.Marks) != 1 || !slices.Contains(TXT{}.Places(name), old.Name) || !slices.Equal(TXT{}.Subjects(old), []record.Name{name}) {
		t.Fatalf("a mark under the last two labels is not found: %v", h.Marks)
	}
	if entries, _ = (TXT{}).Write(NewIdentity("home", ""), h, nil); entries[0].Name != old.Name {
		t.Errorf("it would move to %s", entries[0].Name)
	}
}

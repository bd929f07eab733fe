package holds

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func hold(id string, names int) guard.Hold {
	h := guard.Hold{ID: id, Zone: guard.Zone{Provider: "default", Name: "example.com"}, Cause: plan.Unseen, Types: []record.Type{record.A}}
	for i := range names {
		h.Names = append(h.Names, record.Name(fmt.Sprintf("app%d.example.com", i)))
	}
	return h
}

func TestSavingLeavesAloneWhatAnotherInstallWithTheSameOwnerChanged(t *testing.T) {
	before := []guard.Hold{hold("shrunk there", 3), hold("ended there", 1), hold("shrunk here", 3), hold("ended here", 1)}
	stored := []guard.Hold{hold("shrunk there", 2), hold("new there", 1), hold("shrunk here", 3), hold("ended here", 1)}
	after := []guard.Hold{hold("shrunk there", 3), hold("ended there", 1), hold("shrunk here", 2), hold("new here", 1)}
	want := []guard.Hold{hold("new here", 1), hold("new there", 1), hold("shrunk here", 2), hold("shrunk there", 2)}
	if got := merge(stored, before, after); !slices.EqualFunc(got, want, guard.Hold.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAHoldTooLongToListIsStoredAsACount(t *testing.T) {
	text, err := encode(ownerHolds{"home", []guard.Hold{hold("short", 2), hold("long", 100_000)}})
	var got ownerHolds
	if err != nil || json.Unmarshal([]byte(text), &got) != nil || len(text) > maxBytes {
		t.Fatalf("%d bytes: %v", len(text), err)
	}
	long := hold("long", 0)
	if long.Unlisted = 100_000; !slices.EqualFunc(got.Holds, []guard.Hold{hold("short", 2), long}, guard.Hold.Equal) {
		t.Errorf("got %v", got.Holds)
	}
}

func TestTheStoredFormOpens(t *testing.T) {
	const v1 = `{"owner":"home","holds":[{"id":"a","provider":"default","zone":"example.com","cause":"Unseen","types":["A"],"names":["app0.example.com"]}]}`
	if text, err := encode(ownerHolds{"home", []guard.Hold{hold("a", 1)}}); text != v1 || err != nil {
		t.Errorf("got %s, %v", text, err)
	}
}

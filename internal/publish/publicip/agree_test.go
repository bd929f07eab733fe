package publicip

import (
	"net/netip"
	"strings"
	"testing"
)

func addresses(text string) (addrs []netip.Addr) {
	for field := range strings.FieldsSeq(text) {
		addrs = append(addrs, netip.MustParseAddr(field))
	}
	return addrs
}

func TestAgreement(t *testing.T) {
	const old, fresh, odd = "203.0.113.7", "203.0.113.8", "198.51.100.1"
	for _, c := range []struct {
		name, current    string
		sources, pending int
		answers, want    string
	}{
		{"the only source counts", old, 1, 0, fresh, fresh},
		{"two of three move it", old, 3, 0, fresh + " " + old + " " + fresh, fresh},
		{"two need not wait for the third", old, 3, 1, fresh + " " + fresh, fresh},
		{"two wait while three could outvote them", old, 5, 3, fresh + " " + fresh, ""},
		{"one of three cannot move it", old, 3, 0, fresh, ""},
		{"one of three cannot start it", "", 3, 0, fresh, ""},
		{"one of three confirms it", old, 3, 0, old, old},
		{"an odd source is outvoted", old, 3, 0, old + " " + odd + " " + old, old},
		{"a tie keeps it", old, 4, 0, fresh + " " + fresh + " " + old + " " + old, old},
		{"two are no majority of four", old, 4, 0, fresh + " " + fresh + " " + odd + " " + odd, ""},
		{"silence proves nothing", old, 3, 0, "", ""},
		{"a stable and a temporary address agree", "", 2, 0, "2001:db8::1 2001:db8::abcd", "2001:db8::1"},
		{"two prefixes do not", "", 2, 0, "2001:db8:1::1 2001:db8:2::1", ""},
	} {
		got, ok := Agree(parseAddress(c.current), Poll{Sources: c.sources, Pending: c.pending, Answers: addresses(c.answers)})
		if addressText(got) != c.want || ok != (c.want != "") {
			t.Errorf("%s: got %v, %v; want %q", c.name, got, ok, c.want)
		}
	}
}

// Every way for up to five sources to fail or name one of three addresses.
func TestAnEarlyDecisionIsNeverOverturned(t *testing.T) {
	choices := append(addresses("203.0.113.7 203.0.113.8 203.0.113.9"), netip.Addr{})
	for sources := 1; sources <= 5; sources++ {
		for combination := range 1 << (2 * sources) {
			poll := Poll{Sources: sources, Pending: sources}
			var early netip.Addr
			for i := range sources {
				if said := choices[combination>>(2*i)&3]; said.IsValid() {
					poll.Answers = append(poll.Answers, said)
				}
				poll.Pending--
				got, _ := Agree(choices[0], poll)
				if early.IsValid() && got != early {
					t.Fatalf("%+v gives %v after %v was decided", poll, got, early)
				}
				early = got
			}
		}
	}
}

func TestOnlyPublicAddressesCount(t *testing.T) {
	for _, addr := range addresses("10.0.0.1 172.16.0.1 192.168.1.1 100.64.12.34 127.0.0.1 169.254.1.1 0.0.0.0 224.0.0.1 198.18.0.1 255.255.255.255 ::1 fe80::1 fd00::1 64:ff9b::1") {
		if checkPublic(addr) == nil {
			t.Errorf("%s counts as public", addr)
		}
	}
	for _, addr := range addresses("203.0.113.7 192.0.2.1 198.51.100.1 100.128.0.1 2001:db8::1") {
		if err := checkPublic(addr); err != nil {
			t.Error(err)
		}
	}
}

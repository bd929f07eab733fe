package doctor

import (
	"strings"
	"testing"

	"github.com/miekg/dns"
)

func TestCAARecordsAreReadAsACADoes(t *testing.T) {
	for _, c := range []struct {
		records         string
		plain, wildcard bool
	}{
		{`0 iodef "mailto:a@example.com"`, true, true},
		{`0 issue "CA.example.net; validationmethods=dns-01"`, true, true},
		{`0 issue "other.example.net"`, false, false},
		{`0 issue ";"|0 ISSUE "ca.example.net"`, true, true},
		{`0 issue "ca.example.net"|0 issuewild ";"`, true, false},
		{`0 issue ";"|0 issuewild "ca.example.net"`, false, true},
		{`0 issuewild "other.example.net"`, true, false},
		{`0 issue "ca.example.net"|0 odd "x"`, true, true},
		{`0 issue "ca.example.net"|128 odd "x"`, false, false},
	} {
		var records []*dns.CAA
		for text := range strings.SplitSeq(c.records, "|") {
			rr, err := dns.NewRR("example.com. CAA " + text)
			if err != nil {
				t.Fatal(err)
			}
			records = append(records, rr.(*dns.CAA))
		}
		_, plain := permits(records, false, []string{"ca.example.net"})
		if _, wildcard := permits(records, true, []string{"ca.example.net"}); plain != c.plain || wildcard != c.wildcard {
			t.Errorf("%s: allows a name %t, and a wildcard %t", c.records, plain, wildcard)
		}
	}
}

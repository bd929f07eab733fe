package trust

import (
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// isBelow follows a member's CAs upwards.
func isBelow(x *Index, m *member, top Key) bool {
	for range len(x.members) {
		if m.ca == top {
			return true
		}
		if m = x.members[x.certificateOf[m.ca]]; m == nil {
			break
		}
	}
	return false
}

func TestTheCountsAgreeWithALookAtEveryCertificate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anyKey := func() Key { return Key{Namespace: "a", Name: fmt.Sprint(random.IntN(6))} }
	anyRoots := func() []*x509.Certificate {
		return [][]*x509.Certificate{nil, old, newer, slices.Concat(old, newer), slices.Concat(old, old)}[random.IntN(5)]
	}
	x := NewIndex(time.Hour, now)
	for step := range 5000 {
		switch key := anyKey(); random.IntN(6) {
		case 0:
			x.Observe(key, nil, now)
		case 1:
			x.Observe(key, &Member{Secret: key, Uses: anyRoots()}, now)
		case 2:
			x.Admit(key, anyRoots(), nil, now)
		default:
			x.Observe(key, &Member{Secret: key, CA: anyKey(), Uses: anyRoots(), Trusts: anyRoots(), TakesRoots: random.IntN(4) > 0}, now)
		}
		top, root := anyKey(), pki.IDOf(old[0])
		var using, lacking int
		for s := range x.below(top) {
			using, lacking = using+s.using[root], lacking+len(s.lacking([]pki.ID{root}))
		}
		var wantUsing, wantLacking int
		for _, m := range x.members {
			if isBelow(x, m, top) && slices.Contains(m.uses, root) {
				wantUsing++
			}
			if isBelow(x, m, top) && m.takesRoots && !slices.Contains(m.trusts, root) {
				wantLacking++
			}
		}
		if using != wantUsing || lacking != wantLacking {
			t.Fatalf("step %d: below %s, %d use the root and %d lack it, want %d and %d", step, top, using, lacking, wantUsing, wantLacking)
		}
	}
}

package inject

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

const (
	// overlap is how long a replaced CA stays after its successor began, so that a server that has not reloaded is still trusted.
	overlap = 24 * time.Hour
	// minOverlap is how long it stays after a CA was added, for a successor that began long before it came into use.
	minOverlap = 10 * time.Minute
	// maxReplaced bounds the CAs that pile up when one is issued again and again within a day.
	maxReplaced = 20
)

// lacksAny reports whether one of the CAs is not in the bundle yet.
func lacksAny(bundle []byte, cas []*x509.Certificate) bool {
	have, _ := pki.ParseChain(bundle)
	return slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return !slices.ContainsFunc(have, ca.Equal) })
}

// merge returns a bundle with the current CAs and the replaced ones that are still trusted, and when the next of
// those is to go. lastAdded is when a CA was last added, if that is known. A bundle that is right is returned as it is.
func merge(bundle []byte, current []*x509.Certificate, lastAdded, now time.Time) (merged []byte, next time.Time) {
	have, _ := pki.ParseChain(bundle)
	replaced := slices.DeleteFunc(slices.Clone(have), func(ca *x509.Certificate) bool { return slices.ContainsFunc(current, ca.Equal) })
	var kept []*x509.Certificate
	for _, ca := range replaced {
		until := successorBegan(ca, replaced, current).Add(overlap)
		if earliest := lastAdded.Add(minOverlap); until.Before(earliest) {
			until = earliest
		}
		if until = fault.Earliest(until, ca.NotAfter); now.Before(until) {
			kept, next = append(kept, ca), fault.Earliest(next, until)
		}
	}
	if len(kept) == len(replaced) && !lacksAny(bundle, current) {
		return bundle, next
	}
	return pki.EncodeChain(slices.Concat(kept[max(0, len(kept)-maxReplaced):], current)), next
}

// successorBegan is the start of the first CA that began after ca or, if none did, ca's own start.
func successorBegan(ca *x509.Certificate, replaced, current []*x509.Certificate) (began time.Time) {
	for _, other := range slices.Concat(replaced, current) {
		if other.NotBefore.After(ca.NotBefore) {
			began = fault.Earliest(began, other.NotBefore)
		}
	}
	if began.IsZero() {
		return ca.NotBefore
	}
	return began
}

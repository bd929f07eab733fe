package source

import "github.com/signpost-dev/signpost/internal/dns/claim"

// The limits of one object. Past any of them it keeps what it has published, and changes nothing.
const (
	MaxNames = 10_000
	// MaxAnnotations counts only DNS annotations.
	MaxAnnotations = 100
	// MaxValues limits names times targets, which two short lists can make huge.
	MaxValues = 1_000_000

	// maxClaims is above MaxNames because a name may have several types or parents.
	maxClaims = 10 * MaxNames
	// maxAnnotationBytes limits annotations that are parsed again for each entry or parent.
	maxAnnotationBytes = 16 << 20
)

// usage is how much work an object has caused so far.
type usage struct {
	claimCount, valueCount, annotationBytes, matchCount int
	overLimit                                           bool
}

// withinLimit says whether the object is still within all limits.
func (b *builder) withinLimit(count, limit int, what string) bool {
	if count > limit && !b.overLimit {
		b.overLimit = true
		// This problem must be shown, however many came before it.
		b.problems = problems{}
		b.fail(claim.ReasonLimitExceeded, "the object has %d %s, and the limit is %d; split it", count, what, limit)
	}
	return !b.overLimit
}

func (b *builder) namesWithinLimit(names int) bool { return b.withinLimit(names, MaxNames, "names") }

func (b *builder) countAnnotations(annotations []annotation) bool {
	for _, a := range annotations {
		b.annotationBytes += len(a.value)
	}
	return b.withinLimit(len(annotations), MaxAnnotations, "DNS annotations or options") &&
		b.withinLimit(b.annotationBytes, maxAnnotationBytes, "bytes of annotations, counted for each entry or parent")
}

// countMatches counts names that are compared with a listener.
func (b *builder) countMatches(names int) bool {
	b.matchCount += names
	return b.withinLimit(b.matchCount, MaxValues, "pairs of a name and a listener")
}

// countClaims counts n copies of c.
func (b *builder) countClaims(n int, c claim.Claim) bool {
	values := len(c.Target.Data)
	for _, t := range c.TargetAt {
		values += len(t.Data)
	}
	b.claimCount, b.valueCount = b.claimCount+n, b.valueCount+n*values
	return b.withinLimit(b.claimCount, maxClaims, "record sets") && b.withinLimit(b.valueCount, MaxValues, "values over all its names")
}

// Package provider is the contract between the zone writer and DNS backends.
// Rate limit, retry, splitting a refused batch, dry run and metrics belong to
// the writer: a provider makes each call once and classifies its error.
package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Provider is one account at a backend. Making one does no I/O. If it is also
// an io.Closer, it is closed when it is replaced or removed.
type Provider interface {
	// Zones lists all zones that the account may write, or fails.
	Zones(ctx context.Context) ([]Zone, error)
}

// Zone is one zone at a provider. One goroutine calls it, under a generous
// deadline; a single request that hangs should be given up after about 10 s.
type Zone interface {
	Info() Info
	// Read returns every set, of any type and owner, or fails: never a part.
	// It leaves out SOA and DNSSEC records. The caller keeps the result.
	Read(ctx context.Context) ([]record.Set, error)
	// Apply makes the changes, which touch no set twice and list a name's
	// deletions first. It fills in the Handle of each new record that needs one.
	//
	// Errors: ErrStale, Refused, fault.WaitUntil when throttled, and
	// fault.NeedsPerson for the whole zone (credentials). After any other error
	// the batch may have been applied, and the writer reads the zone again.
	Apply(ctx context.Context, changes []record.Change) error
}

// Info describes a zone. Name and ID together identify it within its provider.
type Info struct {
	// Name is "" for a backend that takes any name.
	Name record.Name
	ID   string
	// Private zones get every name in them, even one that a longer zone holds too.
	// They get no ACME challenges.
	Private bool
	// Listed says that the zone is the one name Name, which the administrator
	// listed: it is written without a mark, and gets no ACME challenge.
	Listed bool
	// Inactive, if set, says why the service does not answer for the zone. It is still
	// written, but hides no parent zone and gets no ACME challenge.
	Inactive string
	// Server is the HOST:PORT of a DNS server that answers for the zone, if the provider knows one.
	Server string
	Caps
}

// MarkPlace is where a zone can hold ownership marks.
type MarkPlace uint8

// The places for marks.
const (
	MarksInTXT MarkPlace = iota
	MarksInComment
	MarksNowhere
)

// Caps declares what a zone can hold and how it is written.
type Caps struct {
	Types []record.Type
	Marks MarkPlace
	// NoWildcards refuses wildcard names before any request.
	NoWildcards bool
	// ApexCNAME allows a CNAME at the apex, beside its other records.
	ApexCNAME bool
	// SetIDs allows several sets of one name and type. Elsewhere identifiers are dropped.
	SetIDs bool
	// Proxy allows proxied A, AAAA and CNAME sets, whose TTL is always AutoTTL.
	Proxy bool
	Tags  bool
	// CommentLimit is the longest comment in bytes; 0 for a backend without them.
	CommentLimit int

	// A TTL is raised to MinTTL and cut to MaxTTL (if not 0), unless it is AutoTTL (if not 0).
	DefaultTTL, MinTTL, MaxTTL, AutoTTL uint32
	// NoTTL says that the backend keeps no TTL, so none is compared.
	NoTTL bool

	// Atomic says that a batch is applied whole or not at all. Otherwise the
	// writer sends marks first and removes them last, in calls of their own.
	Atomic bool
	// Conditional says that Apply returns ErrStale instead of overwriting or
	// joining what the writer has not seen. Otherwise the writer reads a name
	// again just before it writes there.
	Conditional bool
	// BothFamilies says that a write sets a host's A and AAAA at once, and may delete
	// the one that it leaves out. It therefore waits for the first lookup of each.
	BothFamilies bool
	// Local zones are served by this process, so standbys fill them too.
	Local bool

	// Propagation is how long the service's other name servers may still lack a
	// change that one of them already answers with. A CA asks from several places.
	Propagation time.Duration

	// BatchLimit bounds the total Cost of one Apply; 0 is no bound.
	BatchLimit int
	// Cost is a change's share of BatchLimit; nil counts 1 each.
	Cost func(record.Change) int
	// Rate and Burst bound calls a second over all zones of the provider; 0 is no bound.
	Rate  float64
	Burst int
	// IdleRate bounds the checks a second of all zones in which nothing is claimed; 0 is no bound.
	IdleRate float64
}

// ErrStale means that the zone differs from a change's Old side.
var ErrStale = errors.New("the zone changed since it was read")

// NotStored is the error for a write that the backend accepted, and whose reply shows
// something else than was sent. It counts as ErrStale, so the zone is read again.
func NotStored(format string, args ...any) error { return notStored{fmt.Errorf(format, args...)} }

type notStored struct{ error }

func (notStored) Is(target error) bool { return target == ErrStale }

// Reasons for providers' errors.
const (
	// ReasonRecordRefused means that the provider refuses a record.
	ReasonRecordRefused = "RecordRefused"
	// ReasonAccessDenied means that the credentials are wrong or lack a permission.
	ReasonAccessDenied = "AccessDenied"
	// ReasonRateLimited means that the provider asked for a pause.
	ReasonRateLimited = "RateLimited"
)

// Refused is the error for a batch with a change that the backend will not
// take. The writer splits the batch to find the name.
func Refused(format string, args ...any) error {
	return fault.NeedsPerson(ReasonRecordRefused, format, args...)
}

// IsRefused reports whether err came from Refused.
func IsRefused(err error) bool { return err != nil && fault.Of(err, "").Reason == ReasonRecordRefused }

// IsDenied reports whether err has the reason AccessDenied.
func IsDenied(err error) bool { return err != nil && fault.Of(err, "").Reason == ReasonAccessDenied }

// ByID looks up the zones that the administrator listed. Like a listing, it leaves
// out one that is gone or denied, so that the others go on; it fails if that leaves none.
func ByID[Z any](ids []string, find func(id string) (Z, error)) (zones []Z, err error) {
	for _, id := range ids {
		var z Z
		if z, err = find(id); err == nil {
			zones = append(zones, z)
		} else if !IsDenied(err) {
			return nil, err
		}
	}
	if len(zones) == 0 {
		return nil, err
	}
	return zones, nil
}

package claim

import (
	"fmt"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Reason is the CamelCase word of an event or condition. Reasons are API.
type Reason string

// The engine's reasons. Sources and providers add their own.
const (
	// ReasonPublished means that the provider holds what was asked for.
	ReasonPublished Reason = "Published"
	// ReasonPending means that the name has not been planned or written yet.
	ReasonPending Reason = "Pending"
	// ReasonDryRun means that a change is due and --dry-run keeps it back.
	ReasonDryRun Reason = "DryRun"
	// ReasonWaitingForTarget means that the target is unknown; what is published stays.
	ReasonWaitingForTarget Reason = "WaitingForTarget"
	// ReasonConflict means that another object, owner or unmarked record holds the name.
	ReasonConflict Reason = "Conflict"
	// ReasonDuplicateOwner means that another live install writes with the same owner.
	ReasonDuplicateOwner Reason = "DuplicateOwner"
	// ReasonNotAllowed means that an allow rule, a reserved name or the policy forbids the claim.
	ReasonNotAllowed Reason = "NotAllowed"
	// ReasonNoZone means that no provider holds a zone for the name.
	ReasonNoZone Reason = "NoZone"
	// ReasonZoneInactive means that the records are written, and that the provider does not answer for their zone.
	ReasonZoneInactive Reason = "ZoneInactive"
	// ReasonUnsupported means that the provider cannot hold such a record.
	ReasonUnsupported Reason = "Unsupported"
	// ReasonLimitExceeded means that the claim is past a stated limit.
	ReasonLimitExceeded Reason = "LimitExceeded"
	// ReasonDriftRemoved means that someone added a value to a record that signpost owns, and signpost removed it.
	ReasonDriftRemoved Reason = "DriftRemoved"
	// ReasonSourceUnreadable means that an object's claims depend on a kind that cannot be read; what is published stays.
	ReasonSourceUnreadable Reason = "SourceUnreadable"
	// ReasonShadowed means that an NS or DNAME record at or above the name sends its queries elsewhere; the record is still written.
	ReasonShadowed Reason = "Shadowed"
	// ReasonCNAMELoop means that the name's CNAME leads into a loop; the record is still written.
	ReasonCNAMELoop Reason = "CNAMELoop"
	// ReasonPrivateAddress means that a name in a public zone points at a private address. It is published all the same.
	ReasonPrivateAddress Reason = "PrivateAddress"
	// ReasonProviderError means that the provider cannot be read or written.
	ReasonProviderError Reason = "ProviderError"
)

// State is how a claim stands, from best to worst.
type State uint8

// The states.
const (
	Published State = iota
	Pending
	Waiting
	Failed
)

func (s State) String() string { return [...]string{"Published", "Pending", "Waiting", "Failed"}[s] }

// Verdict is how one claim stands in one zone.
type Verdict struct {
	State  State
	Reason Reason
	// Message gives the cause and what to do, without the name. It is empty when all is well.
	Message string
}

// Failure is the verdict for a claim that has failed.
func Failure(reason Reason, format string, args ...any) Verdict {
	return Verdict{State: Failed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Outcome is a verdict with what it is about.
type Outcome struct {
	Name record.Name
	// Provider is empty when the claim reached none.
	Provider string
	Verdict
	// Data is the resolved target, less what a check keeps out of the zone.
	Data []record.Datum
	// Wrote says that this process changed the zone to reach the verdict,
	// after the zone's first sync: the only time that success is news.
	Wrote bool
	// Overwritten has the values that someone else had added to the name's records, and that signpost has just removed.
	Overwritten []record.Datum
	// PrivateAddress, if set, is an address in Data that those who ask this zone cannot reach.
	PrivateAddress record.Value
}

// ProblemReason is the reason of Problem, or empty.
func (o *Outcome) ProblemReason() Reason {
	switch {
	case o.State >= Waiting, o.State == Published && o.Message != "":
		return o.Reason
	case o.State == Published && o.PrivateAddress != "":
		return ReasonPrivateAddress
	}
	return ""
}

// Problem is what is wrong with the outcome, if anything is.
func (o *Outcome) Problem() (_ Problem, ok bool) {
	p := Problem{Reason: o.ProblemReason(), Message: o.Message}
	if p.Reason == ReasonPrivateAddress {
		p.Message = string(o.PrivateAddress) + " is a private address in a public zone, so the internet cannot reach it"
	}
	return p, p.Reason != ""
}

// Report is how all claims of an object stand.
type Report struct {
	// Object is the version that the outcomes are about.
	Object   *Object
	Outcomes []Outcome
}

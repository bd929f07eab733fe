// Package plan decides, for one name, what to change and how each claim stands.
//
// Terms. A want is a claim with its target resolved, and a wish is one record
// set that it asks for. A class is a group of types with one holder: A, AAAA,
// CNAME and HTTPS together, and each other type alone. A party is a group of
// objects whose values merge: a namespace.
//
// Premise. The mark of each value that we own names one claimant. The value
// stays while that claimant may still want it. If the value is replaced, it goes
// at once. In every other case the plan lists a Removal and keeps the value
// until the caller grants that removal.
package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Policy limits the kinds of change.
type Policy string

// The policies. The zero value acts as Sync.
const (
	Sync       Policy = "sync"
	UpsertOnly Policy = "upsert-only"
	CreateOnly Policy = "create-only"
)

// Deletes reports whether the policy lets a record set be deleted.
func (p Policy) Deletes() bool { return p != UpsertOnly && p != CreateOnly }

// MaxValues is the most values that one set may be given.
const MaxValues = 1000

// Settings are the administrator's choices.
type Settings struct {
	mark.Identity
	// Adopt lists the owners whose names we take when we want them.
	Adopt        []mark.Owner
	AdoptUnowned bool
	// Siblings are owners in our cluster whose names we take when the object that has them comes to us.
	Siblings []mark.Owner
	Policy   Policy
	// Types, if not nil, are the only types that are touched.
	Types []record.Type
	// BySource has objects share names as they do under external-dns.
	BySource bool
	// KeepClustersNames removes nothing whose mark carries a cluster's hash, since files know nothing of that cluster's objects.
	KeepClustersNames bool
	// KeepTTL leaves a set's TTL alone when no claim mentions one, until its values change.
	KeepTTL bool
	// DefaultTTL replaces the provider's; MinTTL raises its minimum.
	DefaultTTL record.Opt[uint32]
	MinTTL     uint32
	// DefaultProxied is for a set whose claims do not mention the proxy.
	DefaultProxied record.Opt[bool]
}

// Rules are what is the same for every name in a zone.
type Rules struct {
	Settings
	Zone  provider.Info
	Marks mark.Registry
}

// Input is one name's situation.
type Input struct {
	Name record.Name
	// Sets are those at the name and at the places of its marks.
	Sets  []record.Set
	Wants []Want
	// Evidence is nil if nothing is known about any claimant.
	Evidence Evidence
	// Granted are the removals of an earlier plan that may be carried out.
	Granted []Removal
}

// Result is the plan for one name.
type Result struct {
	Changes []record.Change
	// Stages, for a zone that is not atomic, are the states to pass through:
	// with the new marks, with the new records, without the old marks.
	Stages [][]record.Set
	// Verdicts has one entry for each want, true once the changes are made.
	Verdicts []claim.Verdict
	// Removals are wanted and not granted, so Changes leaves them out.
	Removals []Removal
	// Unknown lists the claimed types that have no value yet.
	Unknown []record.Type
	// Checked is nil unless a want has checks.
	Checked *Checked
	// Owned says that the name carries our mark afterwards.
	Owned bool
	// Undecided says that a value stays though nobody asks for it: someone may still want it, or the settings remove no such record.
	Undecided bool
	// LacksEvidence says that the plan may change once more objects can be read.
	LacksEvidence bool
}

// Plan is a pure function of its arguments.
func Plan(rules *Rules, in Input) Result {
	p := planner{Rules: rules, Input: in, name: in.Name, after: in.Sets, sharing: byNamespace{}}
	if rules.BySource {
		p.sharing = bySource{}
	}
	p.Wants = slices.Clone(in.Wants)
	for _, m := range rules.Marks.Read(in.Name, in.Sets) {
		p.marks = append(p.marks, foundMark{Mark: m})
	}
	p.result.Verdicts = make([]claim.Verdict, len(in.Wants))
	for i := range p.Wants {
		p.refuseUnsupported(&p.Wants[i])
		p.protectNewerRecords(&p.Wants[i])
	}
	for _, c := range p.classes() {
		p.planClass(c)
	}
	for i, w := range p.Wants {
		if len(w.Wishes) == 0 {
			p.result.Verdicts[i] = w.Verdict
		}
		for _, t := range w.Unknown {
			if w.Verdict.State != claim.Failed && !slices.Contains(p.result.Unknown, t) && !p.answers(t) {
				p.result.Unknown = append(p.result.Unknown, t)
			}
		}
	}
	p.deriveChanges()
	return p.result
}

type planner struct {
	*Rules
	Input
	// name is Input.Name, which Identity.Name must not be mistaken for.
	name    record.Name
	sharing sharing
	marks   []foundMark
	// after is Sets with the changes so far, but still with the old TXT marks.
	after []record.Set
	// newMarks are the TXT marks that must be there afterwards, and interimMarks those for the stages before.
	newMarks, interimMarks []newMark
	result                 Result
}

// answers reports whether a query for type t finds something after the changes.
func (p *planner) answers(t record.Type) bool {
	return slices.ContainsFunc(p.after, func(s record.Set) bool {
		return s.Name == p.name && (s.Type == t || s.Type == record.CNAME || t == record.CNAME && s.Type.Directs())
	})
}

func (p *planner) manages(t record.Type) bool {
	apexNS := t == record.NS && p.name == p.Zone.Name
	return !apexNS && (p.Types == nil || slices.Contains(p.Types, t))
}

func (p *planner) isOurs(m *foundMark) bool { return m.BelongsTo(p.Owner) }

// class is named by its first type.
type class record.Type

const (
	addressClass = class(record.A)
	textClass    = class(record.TXT)
)

func classOf(t record.Type) class {
	if t.Directs() {
		return addressClass
	}
	return class(t)
}

// SameClass reports whether two types have one holder at a name.
func SameClass(a, b record.Type) bool { return classOf(a) == classOf(b) }

// AddressTypes are the types that an unknown target may turn out to have.
func AddressTypes() []record.Type { return addressClass.types() }

// TypesInClass lists t and the types that have the same holder.
func TypesInClass(t record.Type) []record.Type { return classOf(t).types() }

func (c class) types() []record.Type {
	if c == addressClass {
		return []record.Type{record.A, record.AAAA, record.CNAME, record.HTTPS}
	}
	return []record.Type{record.Type(c)}
}

// classes lists the classes that we own or want. Unwanted ones come first,
// since their removal may make room for a CNAME, and then the addresses.
func (p *planner) classes() []class {
	var wanted, unwanted []class
	for i := range p.Wants {
		if c := p.Wants[i].class(); c == addressClass && !slices.Contains(wanted, c) {
			wanted = slices.Insert(wanted, 0, c)
		} else if !slices.Contains(wanted, c) {
			wanted = append(wanted, c)
		}
	}
	for i := range p.marks {
		if c := classOf(p.marks[i].Type); p.isOurs(&p.marks[i]) && !slices.Contains(wanted, c) && !slices.Contains(unwanted, c) {
			unwanted = append(unwanted, c)
		}
	}
	return append(unwanted, wanted...)
}

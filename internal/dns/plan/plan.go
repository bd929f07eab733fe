// Package plan decides, for one name, what to change and how each claim stands.
//
// Terms. A want is a claim with its target resolved. A class is a group of
// types with one holder: A, AAAA, CNAME and HTTPS together, and each other type
// alone. A party is a group of objects whose values merge: a namespace.
//
// Premise. Every value that we own is attributed to one claimant by its mark.
// A value goes only if its claimant is known not to want it, and a class is
// emptied only if nobody wants it at all and the caller allows removal.
package plan

import (
	"slices"
	"time"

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

// MaxValues is the most values that one set may be given.
const MaxValues = 1000

// Settings are the administrator's choices, the same for every zone.
type Settings struct {
	mark.Identity
	// Adopt lists the owners whose names we take when we want them.
	Adopt        []mark.Owner
	AdoptUnowned bool
	Policy       Policy
	// Types, if not nil, are the only types that are touched.
	Types []record.Type
	// BySource has objects share names as they do under external-dns.
	BySource bool
	// KeepTTL leaves a set's TTL alone when no claim mentions one.
	KeepTTL bool
	// DefaultTTL replaces the provider's; MinTTL raises its minimum.
	DefaultTTL record.Opt[uint32]
	MinTTL     uint32
}

// Rules are all that a plan needs to know beside its name.
type Rules struct {
	Settings
	Zone  provider.Info
	Marks mark.Registry
	// Unread reports whether a claimant may want name without our knowing.
	Unread func(name record.Name, by mark.Claimant) bool
}

// Want is one claim, resolved for one zone. Its types are of one class.
type Want struct {
	Object  claim.Ref
	Created time.Time
	By      mark.Claimant
	Labels  map[string]string
	Shared  bool
	Wishes  []record.Wish
	// Unknown lists types for which the claim may want values that we do not know.
	Unknown []record.Type
	// Verdict is the answer for a want that has no wishes.
	Verdict claim.Verdict

	// meant has the types that a refused want asked for.
	meant []record.Type
}

// Refuse turns the want into one that asks for nothing and keeps what it has.
func (w *Want) Refuse(v claim.Verdict) {
	if len(w.Wishes) > 0 {
		w.meant = slices.Clone(w.Unknown)
	}
	for _, wish := range w.Wishes {
		w.meant = append(w.meant, wish.Type)
	}
	w.Unknown, w.Wishes, w.Verdict = w.class().types(), nil, v
}

// Type is one of the types that the want is about.
func (w *Want) Type() record.Type {
	if len(w.Wishes) > 0 {
		return w.Wishes[0].Type
	}
	return w.Unknown[0]
}

// Same reports whether both are one object's want for the same sets.
func (w *Want) Same(o Want) bool {
	return w.Object == o.Object && slices.EqualFunc(w.Wishes, o.Wishes, record.Wish.Equal)
}

func (w *Want) setID() string {
	if len(w.Wishes) == 0 {
		return ""
	}
	return w.Wishes[0].ID
}

func (w *Want) failed() bool { return len(w.Wishes) == 0 && w.Verdict.State == claim.Failed }

func (w *Want) class() class { return classOf(w.Type()) }

// Input is one name's situation.
type Input struct {
	Name record.Name
	// Sets are those at the name and at the places of its marks.
	Sets  []record.Set
	Wants []Want
	// Remove allows emptying, or handing over, what its holder has left.
	Remove bool
}

// Result is the plan for one name.
type Result struct {
	Changes []record.Change
	// Stages, for a zone that is not atomic, are the states to pass through:
	// with the new marks, with the new records, without the old marks.
	Stages [][]record.Set
	// Verdicts has one entry for each want, true once the changes are made.
	Verdicts []claim.Verdict
	// Unknown lists the claimed types that have no value yet.
	Unknown []record.Type
	// Owned says that the name carries our mark afterwards.
	Owned bool
	// Orphan and Handover say that Remove would delete something, or pass it to another party.
	Orphan, Handover bool
	// Unread says that the plan depends on a claimant that cannot be read.
	Unread bool
	// OtherInstall says that a mark has our owner but comes from another cluster.
	OtherInstall bool
}

// Plan is a pure function of its arguments and of what Rules.Unread answers.
func Plan(rules *Rules, in Input) Result {
	p := planner{Rules: rules, Input: in, name: in.Name, after: in.Sets, sharing: byNamespace{}}
	if rules.BySource {
		p.sharing = bySource{}
	}
	p.Wants = slices.Clone(in.Wants)
	p.marks = rules.Marks.Read(in.Name, in.Sets)
	p.result.Verdicts = make([]claim.Verdict, len(in.Wants))
	for i := range p.Wants {
		p.fit(&p.Wants[i])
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
	p.finish()
	return p.result
}

type planner struct {
	*Rules
	Input
	// name is Input.Name, which Identity.Name must not be mistaken for.
	name    record.Name
	sharing sharing
	marks   []mark.Mark
	// after is Sets with the changes so far, but still with the old TXT marks.
	after []record.Set
	// dropped indexes the marks that go; written holds those that come or stay.
	dropped []int
	written []written
	// unreadBy has the answers of Rules.Unread, which may change while we plan.
	unreadBy map[mark.Claimant]bool
	result   Result
}

func (p *planner) unread(by mark.Claimant) bool {
	unread, asked := p.unreadBy[by]
	if !asked {
		if p.unreadBy == nil {
			p.unreadBy = map[mark.Claimant]bool{}
		}
		unread = p.Unread(p.name, by)
		p.unreadBy[by], p.result.Unread = unread, p.result.Unread || unread
	}
	return unread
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

func (p *planner) isOurs(m mark.Mark) bool { return m.Ours && m.Owner == p.Owner }

// class is named by its first type.
type class record.Type

const addressClass = class(record.A)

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
	for _, m := range p.marks {
		if c := classOf(m.Type); p.isOurs(m) && !slices.Contains(wanted, c) && !slices.Contains(unwanted, c) {
			unwanted = append(unwanted, c)
		}
	}
	return append(unwanted, wanted...)
}

package rfc2136

import (
	"math/bits"
	"slices"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// An update states what it takes for granted. A set that is changed or
// deleted must hold exactly its old values. A name that we know as empty must
// be empty. At a name in use, a new set needs its own type absent and each
// type that it cannot stand beside: servers skip such a clash in silence, which
// would leave a name with nothing when its addresses give way to a CNAME.

// knownTypes are the types that a typeSet tells apart. No prerequisite can say
// "nothing but these", so a new CNAME at a name in use rules out each in turn.
var knownTypes = [...]uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeHTTPS, dns.TypeTXT, dns.TypeMX, dns.TypeSRV, dns.TypeCAA,
	dns.TypeNS, dns.TypePTR, dns.TypeSVCB, dns.TypeSSHFP, dns.TypeTLSA, dns.TypeDNAME, dns.TypeNAPTR, dns.TypeDHCID,
	dns.TypeLOC, dns.TypeHINFO, dns.TypeURI, dns.TypeSPF, dns.TypeRP, dns.TypeCERT, dns.TypeOPENPGPKEY, dns.TypeSMIMEA, dns.TypeDS,
}

// typeSet has one bit for each of knownTypes, and otherType for all the rest.
type typeSet uint32

const otherType typeSet = 1 << len(knownTypes)

func bitOf(t record.Type) typeSet {
	if i := slices.Index(knownTypes[:], wire.Code(t)); i >= 0 {
		return 1 << i
	}
	return otherType
}

// conflictingTypes are the types that a stranger must not have put where a set of type t is created.
func conflictingTypes(t record.Type) typeSet {
	switch {
	case t == record.CNAME:
		return otherType - 1
	case t.Directs():
		return bitOf(record.A) | bitOf(record.AAAA) | bitOf(record.CNAME) | bitOf(record.HTTPS)
	}
	return bitOf(t) | bitOf(record.CNAME)
}

// update builds one UPDATE message, whose answer section holds the
// prerequisites and whose authority section holds the edits.
type update struct {
	zone    record.Name
	msg     *dns.Msg
	before  map[record.Name]typeSet
	touched map[record.Name]nameState
}

type nameState struct {
	// types is what the name holds after the changes so far.
	types typeSet
	// ruledOut is the types whose absence is a prerequisite already.
	ruledOut typeSet
}

func updateMessage(zone record.Name) *dns.Msg {
	msg := new(dns.Msg).SetUpdate(zone.FQDN())
	msg.Compress = true
	return msg
}

func newUpdate(zone record.Name, before map[record.Name]typeSet, changes int) *update {
	u := &update{zone: zone, msg: updateMessage(zone), before: before, touched: make(map[record.Name]nameState, changes)}
	u.msg.Answer, u.msg.Ns = make([]dns.RR, 0, changes), make([]dns.RR, 0, changes)
	return u
}

// withoutData is a record without data, which speaks of a whole set or name.
func withoutData(owner string, code, class uint16) dns.RR {
	return &dns.ANY{Hdr: dns.RR_Header{Name: owner, Rrtype: code, Class: class}}
}

func (u *update) add(c record.Change) error {
	set := c.Subject()
	at, ok := u.touched[set.Name]
	if !ok {
		at.types = u.before[set.Name]
	}
	owner := set.Name.FQDN()
	if c.Old == nil {
		if at.types&^bitOf(set.Type) != 0 && (set.Type == record.CNAME || at.types&bitOf(record.CNAME) != 0) {
			return provider.Refused("a CNAME cannot stand beside other records at %s", set.Name)
		}
		at.ruledOut |= u.requireAbsence(owner, set, at.ruledOut)
	}
	if c.New == nil {
		at.types &^= bitOf(set.Type)
	} else {
		at.types |= bitOf(set.Type)
	}
	u.touched[set.Name] = at
	if err := u.replace(owner, c); err != nil {
		return provider.Refused("%w", err)
	}
	return nil
}

// requireAbsence adds the prerequisites for a new set, and returns the types that they rule out.
func (u *update) requireAbsence(owner string, set *record.Set, ruledOut typeSet) typeSet {
	before := u.before[set.Name]
	if before == 0 && set.Name != u.zone {
		if ruledOut == 0 {
			u.msg.Answer = append(u.msg.Answer, withoutData(owner, dns.TypeANY, dns.ClassNONE))
		}
		return ^typeSet(0)
	}
	absent := (conflictingTypes(set.Type)&^before | bitOf(set.Type)) &^ ruledOut
	for i, code := range knownTypes {
		if absent&(1<<i) != 0 {
			u.msg.Answer = append(u.msg.Answer, withoutData(owner, code, dns.ClassNONE))
		}
	}
	return absent
}

// replace requires the old values and turns them into the new ones.
func (u *update) replace(owner string, c record.Change) (err error) {
	t := c.Subject().Type
	// A set has one TTL, so a new TTL means writing every value again.
	whole := c.Old == nil || c.New == nil || c.Old.TTL != c.New.TTL
	if c.Old != nil {
		for _, r := range c.Old.Records {
			if u.msg.Answer, err = appendSpellings(u.msg.Answer, dns.RR_Header{Name: owner, Class: dns.ClassINET}, t, r); err != nil {
				return err
			}
			if whole || c.New.Has(r.Value) {
				continue
			}
			if u.msg.Ns, err = appendSpellings(u.msg.Ns, dns.RR_Header{Name: owner, Class: dns.ClassNONE}, t, r); err != nil {
				return err
			}
		}
		if whole {
			u.msg.Ns = append(u.msg.Ns, withoutData(owner, wire.Code(t), dns.ClassANY))
		}
	}
	if c.New == nil {
		return nil
	}
	for _, r := range c.New.Records {
		if !whole && c.Old.Has(r.Value) {
			continue
		}
		if u.msg.Ns, err = appendSpellings(u.msg.Ns, dns.RR_Header{Name: owner, Class: dns.ClassINET, Ttl: c.New.TTL}, t, r); err != nil {
			return err
		}
	}
	return nil
}

// cost estimates a change's bytes in a message, on the high side.
func (z *zone) cost(c record.Change) int {
	const pointer, fixedFields = 2, 10
	header := len(c.Subject().Name) - len(z.name) + pointer + fixedFields
	size := func(s *record.Set) (n int) {
		for _, r := range s.Records {
			n += header + len(r.Value) + len(r.Handle)/2 + 2
		}
		return n
	}
	total := header
	if c.Old != nil {
		total += 2 * size(c.Old)
	} else if z.inUse(c.New.Name) {
		total *= bits.OnesCount32(uint32(conflictingTypes(c.New.Type)))
	}
	if c.New != nil {
		total += size(c.New)
	}
	return total
}

func (z *zone) inUse(name record.Name) bool {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.types[name] != 0
}

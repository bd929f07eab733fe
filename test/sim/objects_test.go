package sim

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Every value says who wrote it, so that no check rests on the engine's own
// marks: 10.OWNER.OBJECT.N, 2001:db8:OWNER:OBJECT::N, or oOWNER-OBJECT-N.
const (
	// Objects from 1 to randomObjects change at random. The next bulkObjects have one name each, and come and go in bulk.
	randomObjects, bulkObjects = 7, 8
	// commonObject stands for the values that several objects want, and publicObject for the public address.
	commonObject, publicObject = 90, 99
	// poison is the N that the provider refuses.
	poison = 6
	// byPerson is the owner of foreign values, and byDrift that of a person's edits to an owned set.
	byPerson, byDrift = 8, 9
)

var valueFormats = map[record.Type]string{
	record.A: "10.%d.%d.%d", record.AAAA: "2001:db8:%d:%d::%d", record.CNAME: "o%d-%d-%d.example.net", record.TXT: "o%d-%d-%d", record.MX: "10 o%d-%d-%d.example.net",
}

func datum(t record.Type, owner, object, n int) record.Datum {
	return record.Datum{Type: t, Value: record.Value(fmt.Sprintf(valueFormats[t], owner, object, n))}
}

// author undoes datum. A mark has no author.
func author(v record.Value) (owner, object, n int) {
	text, isOurs := string(v), false
	for _, prefix := range []string{"10 o", "10.", "2001:db8:", "o"} {
		if !isOurs {
			text, isOurs = strings.CutPrefix(text, prefix)
		}
	}
	if !isOurs {
		return 0, 0, 0
	}
	var numbers [3]int
	for i, field := range strings.FieldsFunc(text, func(r rune) bool { return r == '.' || r == ':' || r == '-' })[:3] {
		for _, digit := range field {
			numbers[i] = 10*numbers[i] + int(digit-'0')
		}
	}
	return numbers[0], numbers[1], numbers[2]
}

func poisoned(d record.Datum) bool {
	_, _, n := author(d.Value)
	return n == poison
}

// typo is a mistake in how an entry is written. What its author means stays the same.
type typo uint8

const (
	noTypo typo = iota
	typoInName
	// typoInValue spoils the first value, and typoInType the record type.
	typoInValue
	typoInType
)

// entry is a name and what its author means it to point at. Without data it is public, or waits for an address.
type entry struct {
	name   record.Name
	data   []record.Datum
	public bool
	typo   typo
}

func (e entry) class() record.Type {
	if len(e.data) == 0 {
		return record.A
	}
	return plan.TypesInClass(e.data[0].Type)[0]
}

// object is what its author means, and how that is written. It is never changed, only replaced.
type object struct {
	ref     claim.Ref
	created time.Time
	// entries of a Service or Ingress all have the first one's target.
	entries []entry
	ttl     int
	// nonsense is the number of invalid entries before the real ones of a DNSEndpoint.
	nonsense int
}

func refOf(i int) claim.Ref {
	ref := claim.Ref{Kind: kinds[i%len(kinds)], Namespace: "bulk", Name: fmt.Sprint("o", i)}
	if i <= randomObjects {
		ref.Namespace = []string{"red", "blue"}[i/5]
	}
	return ref
}

var kinds = []claim.Kind{claim.DNSEndpoint, claim.Service, claim.DNSEndpoint, claim.Ingress}

func (o *object) with(edit func(*object)) *object {
	next := *o
	next.entries = slices.Clone(o.entries)
	edit(&next)
	return &next
}

// means reports whether the author wants d at name. An entry that waits for its address wants what it had.
func (o *object) means(name record.Name, d record.Datum) bool {
	_, from, _ := author(d.Value)
	return o != nil && slices.ContainsFunc(o.entries, func(e entry) bool {
		switch {
		case e.name != name:
			return false
		case e.public:
			return from == publicObject
		}
		return len(e.data) == 0 && d.Type.Directs() || slices.Contains(e.data, d)
	})
}

// asksForAddress reports whether the object says, in a way that parses, that name should resolve.
func (o *object) asksForAddress(name record.Name) bool {
	return o != nil && slices.ContainsFunc(o.entries, func(e entry) bool { return e.name == name && e.class() == record.A && e.typo == noTypo })
}

func (o *object) String() string {
	if o == nil {
		return "nothing"
	}
	text := fmt.Sprintf("%s nonsense=%d", o.ref, o.nonsense)
	for _, e := range o.entries {
		text += fmt.Sprintf(" [%s %v public=%v typo=%d]", e.name, e.data[:min(len(e.data), 4)], e.public, e.typo)
	}
	return text
}

func (e entry) writtenName() string {
	if e.typo == typoInName {
		return strings.Replace(string(e.name), ".", "..", 1)
	}
	return string(e.name)
}

func (e entry) writtenValues(only record.Type) (values []string) {
	for _, d := range e.data {
		if only == "" || d.Type == only {
			values = append(values, string(d.Value))
		}
	}
	if e.public {
		values = []string{"public-ip"}
	}
	if e.typo == typoInValue && len(values) > 0 && only != record.TXT {
		values[0] = "192.0.2.300"
	}
	return values
}

type fields = map[string]any

// manifest is the object as its author wrote it.
func (o *object) manifest() []byte {
	annotations, first := fields{}, o.entries[0]
	if o.ttl > 0 {
		annotations["signpost.dev/ttl"] = fmt.Sprint(o.ttl)
	}
	if first.name == sharedName {
		annotations["signpost.dev/shared"] = "true"
	}
	m := fields{"kind": o.ref.Kind, "metadata": fields{
		"name": o.ref.Name, "namespace": o.ref.Namespace, "creationTimestamp": o.created, "annotations": annotations, "labels": fields{"dns": "public"},
	}}
	switch o.ref.Kind {
	case claim.Service:
		var hosts []string
		for _, e := range o.entries {
			hosts = append(hosts, e.writtenName())
		}
		m["apiVersion"], m["spec"], annotations["signpost.dev/hostname"] = "v1", fields{"type": "LoadBalancer"}, strings.Join(hosts, ",")
		if values := first.writtenValues(""); len(values) > 0 {
			annotations["signpost.dev/target"] = strings.Join(values, ",")
		}
	case claim.Ingress:
		var rules, addresses []fields
		for _, e := range o.entries {
			rules = append(rules, fields{"host": e.writtenName()})
		}
		for _, d := range first.data {
			addresses = append(addresses, fields{map[bool]string{true: "hostname", false: "ip"}[d.Type == record.CNAME]: d.Value})
		}
		if first.public {
			annotations["signpost.dev/target"] = first.writtenValues("")[0]
		}
		m["apiVersion"], annotations["signpost.dev/publish"] = "networking.k8s.io/v1", "true"
		m["spec"], m["status"] = fields{"rules": rules}, fields{"loadBalancer": fields{"ingress": addresses}}
	default:
		m["apiVersion"], m["spec"] = "externaldns.k8s.io/v1alpha1", fields{"endpoints": o.endpoints()}
	}
	text, _ := json.Marshal(m) // maps of strings always encode
	return append(text, '\n')
}

func (o *object) endpoints() (endpoints []fields) {
	for i := range o.nonsense {
		endpoints = append(endpoints, fields{"dnsName": fmt.Sprintf("bad..%d", i), "targets": []string{"192.0.2.1"}})
	}
	for _, e := range o.entries {
		for i, d := range e.data {
			if i > 0 && e.data[i-1].Type == d.Type {
				continue
			}
			written := string(d.Type)
			if e.typo == typoInType {
				written += "X"
			}
			endpoints = append(endpoints, fields{"dnsName": e.writtenName(), "recordType": written, "targets": e.writtenValues(d.Type)})
		}
	}
	return endpoints
}

// objectMaker makes one install's objects at random.
type objectMaker struct {
	*rand.Rand
	owner int
	// large lets an object have enough values to reach a set's limit.
	large bool
}

func (m objectMaker) object(i int) *object {
	o := &object{ref: refOf(i), created: time.Now().Truncate(time.Second), ttl: pick(m.Rand, 0, 0, 120, 300)}
	if i > randomObjects {
		o.entries = []entry{{name: bulkName(m.owner, i), data: []record.Datum{datum(record.A, m.owner, i, 1)}}}
		return o
	}
	if m.IntN(8) == 0 {
		o.entries = []entry{{name: sharedName}}
	} else {
		for range 1 + m.IntN(3) {
			o.entries = append(o.entries, entry{name: pick(m.Rand, contestedNames...)})
		}
	}
	for k := range o.entries {
		o = m.retarget(o, i, k)
	}
	return o
}

// retarget gives entry k a new target, or all entries, for a kind that has one target.
func (m objectMaker) retarget(o *object, i, k int) *object {
	return o.with(func(o *object) {
		e, listsEntries := &o.entries[k], o.ref.Kind == claim.DNSEndpoint
		e.data, e.public, e.typo = nil, false, noTypo
		add := func(t record.Type) {
			if d := datum(t, m.owner, i, 1+m.IntN(poison)); m.IntN(4) == 0 {
				e.data = append(e.data, datum(t, m.owner, commonObject, 1))
			} else if !slices.Contains(e.data, d) {
				e.data = append(e.data, d)
			}
			e.data = slices.Compact(e.data)
		}
		mayBeAlias := !slices.ContainsFunc(o.entries, func(e entry) bool { return e.name == apex || e.name == sharedName })
		switch roll := m.IntN(12); {
		case roll < 1 && !listsEntries: // it waits for an address
		case roll < 4 && !listsEntries:
			e.public = true
		case roll < 2 && e.name != sharedName:
			add(record.MX)
		case roll < 4 && e.name != sharedName:
			if add(record.TXT); m.large {
				for n := range plan.MaxValues * 3 / 5 {
					e.data = append(e.data, datum(record.TXT, m.owner, i, 100+n))
				}
			}
		case roll < 6 && mayBeAlias:
			add(record.CNAME)
		default:
			add(record.A)
			add(pick(m.Rand, record.A, record.AAAA))
		}
		for other := range o.entries {
			if !listsEntries {
				o.entries[other].data, o.entries[other].public = e.data, e.public
				if o.entries[other].typo == typoInValue {
					o.entries[other].typo = noTypo
				}
			}
		}
	})
}

// mistype adds a mistake.
func (m objectMaker) mistype(o *object) *object {
	return o.with(func(o *object) {
		k := m.IntN(len(o.entries))
		switch roll := m.IntN(4); {
		case o.ref.Kind == claim.DNSEndpoint && roll == 0:
			o.nonsense = 12
		case o.ref.Kind == claim.DNSEndpoint:
			o.entries[k].typo = typo(roll)
		case roll < 2 && o.ref.Kind == claim.Service && (o.entries[0].public || len(o.entries[0].data) > 0):
			for k := range o.entries {
				o.entries[k].typo = typoInValue
			}
		case o.entries[k].typo == noTypo:
			o.entries[k].typo = typoInName
		}
	})
}

func mended(o *object) *object {
	return o.with(func(o *object) {
		o.nonsense = 0
		for k := range o.entries {
			o.entries[k].typo = noTypo
		}
	})
}

package mark

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	heritage     = "heritage=external-dns"
	labelPrefix  = "external-dns/"
	typeTemplate = "%{record_type}"
)

// resources are external-dns's words for our kinds.
var resources = map[claim.Kind]string{
	claim.Service: "service", claim.Ingress: "ingress", claim.DNSEndpoint: "crd",
	claim.HTTPRoute: "httproute", claim.GRPCRoute: "grpcroute", claim.TLSRoute: "tlsroute",
	claim.TCPRoute: "tcproute", claim.UDPRoute: "udproute",
	claim.IngressRoute: "ingressroute", claim.IngressRouteTCP: "ingressroutetcp", claim.IngressRouteUDP: "ingressrouteudp",
	claim.IstioGateway: "gateway", claim.VirtualService: "virtualservice", claim.Node: "node",
	claim.OpenShiftRoute: "route", claim.HTTPProxy: "HTTPProxy", claim.TCPIngress: "tcpingress", claim.RouteGroup: "routegroup",
	claim.AmbassadorHost: "host", claim.GlooProxy: "proxy", claim.F5VirtualServer: "f5-virtualserver", claim.F5TransportServer: "f5-transportserver",
}

var kindsByResource = invert(resources)

// ExternalDNS is external-dns's TXT registry. The zero value is its default form.
type ExternalDNS struct {
	// Zone is filled in by NewRegistry.
	Zone record.Name
	// Prefix, Suffix and Wildcard are its affixes and wildcard replacement, in lower case.
	Prefix, Suffix, Wildcard string
	// Key is the standard base64 of the 32-byte AES key. With one, encrypted marks are read.
	Key secret.Text
	// UnnamedKind is the kind behind marks that name no object; empty means Pod.
	UnnamedKind claim.Kind
	// Encrypt writes encrypted marks.
	Encrypt bool
}

// affixes are what stands before and after the first label in the name of a
// mark for type t or, if t is empty, in the old name that has no type.
func (f ExternalDNS) affixes(t record.Type) (before, after string) {
	word := strings.ToLower(string(t))
	if strings.Contains(f.Prefix+f.Suffix, typeTemplate) {
		return strings.ReplaceAll(f.Prefix, typeTemplate, word), strings.ReplaceAll(f.Suffix, typeTemplate, word)
	}
	if t == "" {
		return f.Prefix, f.Suffix
	}
	return f.Prefix + word + "-", f.Suffix
}

func (f ExternalDNS) place(name record.Name, t record.Type) record.Name {
	label, parent := name.Split()
	if label == "*" && f.Wildcard != "" {
		label = f.Wildcard
	}
	before, after := f.affixes(t)
	return parent.Child(before + label + after)
}

// Places implements Reader.
func (f ExternalDNS) Places(name record.Name) []record.Name {
	places := []record.Name{f.place(name, "")}
	for _, t := range record.Types() {
		places = append(places, f.place(name, t))
	}
	if f.standsForWildcard(name) {
		places = append(places, name.Parent().Child("*"))
	}
	return places
}

// standsForWildcard reports whether name's marks and its sibling wildcard's have one place.
func (f ExternalDNS) standsForWildcard(name record.Name) bool {
	label, _ := name.Split()
	return label == f.Wildcard
}

// subjects undoes place.
func (f ExternalDNS) subjects(place record.Name, t record.Type) []record.Name {
	before, after := f.affixes(t)
	rest, ok := strings.CutPrefix(string(place), before)
	label, _ := record.Name(rest).Split()
	label, hasSuffix := strings.CutSuffix(label, strings.SplitN(after, ".", 2)[0])
	parent, isLabel := strings.CutPrefix(rest, label+after+".")
	switch {
	case !ok || !hasSuffix || !isLabel || label == "":
		return nil
	case label == f.Wildcard:
		return []record.Name{record.Name(parent).Child(label), record.Name(parent).Child("*")}
	}
	return []record.Name{record.Name(parent).Child(label)}
}

// spelledTypes are those that external-dns recognises in the name of a mark.
var spelledTypes = []record.Type{record.A, record.AAAA, record.CNAME, record.NS, record.MX, record.PTR, record.SRV, record.TXT, record.NAPTR, "DNAME"}

// typed reports whether a mark at place has a type in its name. The TXT at a-b
// is the mark of b, and proves nothing about a host called a-b.
func (f ExternalDNS) typed(place record.Name) bool {
	return slices.ContainsFunc(spelledTypes, func(t record.Type) bool { return f.subjects(place, t) != nil })
}

// Subjects implements Reader.
func (f ExternalDNS) Subjects(set record.Set) []record.Name {
	if set.Type != record.TXT || !slices.ContainsFunc(set.Records, func(r record.Record) bool { return f.Reads(r.Value) }) {
		return nil
	}
	var names []record.Name
	for _, t := range record.Types() {
		names = append(names, f.subjects(set.Name, t)...)
	}
	if !f.typed(set.Name) {
		names = append(names, f.subjects(set.Name, "")...)
	}
	return names
}

// Reads reports whether text is a mark, plain or encrypted with our key.
func (f ExternalDNS) Reads(text record.Value) bool {
	_, ok := f.parse(text)
	return ok
}

func (f ExternalDNS) parse(text record.Value) (Mark, bool) {
	plain := strings.Trim(string(text), `"`)
	if !strings.Contains(plain, heritage) {
		plain = f.decrypt(plain)
	}
	m, ok := Mark{Owner: unreadable, By: Claimant{Kind: cmp.Or(f.UnnamedKind, claim.Pod)}, Loose: true}, false
	for field := range strings.SplitSeq(plain, ",") {
		switch key, value, _ := strings.Cut(field, "="); {
		case field == heritage:
			ok = true
		case strings.HasPrefix(field, "heritage="):
			return m, false
		case key == labelPrefix+"owner":
			m.Owner = OwnerOf(value)
		case key == labelPrefix+"resource":
			resource, rest, _ := strings.Cut(value, "/")
			namespace, name, namespaced := strings.Cut(rest, "/")
			if !namespaced {
				namespace, name = "", rest
			}
			m.By = ClaimantOf(claim.Ref{Kind: translate(kindsByResource, resource), Namespace: namespace, Name: name})
		}
	}
	return m, ok
}

func (f ExternalDNS) marksAt(sets []record.Set, place record.Name, key record.Key) (marks []Mark) {
	for _, r := range txtAt(sets, place, key.ID) {
		if m, ok := f.parse(r.Value); ok {
			m.Key, m.Entry = key, Entry{Name: place, ID: key.ID, Value: r.Value}
			marks = append(marks, m)
		}
	}
	return marks
}

// Read implements Reader.
func (f ExternalDNS) Read(name record.Name, sets []record.Set) []Mark {
	var marks []Mark
	for _, t := range record.Types() {
		place := f.place(name, t)
		for _, set := range sets {
			if set.Name == place && set.Type == record.TXT {
				marks = append(marks, f.marksAt(sets, place, record.Key{Type: t, ID: set.ID})...)
			}
		}
	}
	for _, set := range sets {
		if set.Name != name {
			continue
		}
		// A typed mark outranks older ones, which count only if they agree with it.
		typed := slices.IndexFunc(marks, func(m Mark) bool { return m.Key == set.Key })
		for _, m := range f.olderMarks(set, sets) {
			if typed < 0 || marks[typed].Owner == m.Owner {
				marks = append(marks, m)
			}
		}
	}
	if f.standsForWildcard(name) {
		marks = slices.DeleteFunc(marks, func(m Mark) bool { return record.Lookup(sets, name.Parent().Child("*"), m.Key) != nil })
	}
	for i := range marks {
		if m := &marks[i]; m.Type == record.TXT {
			m.Partial, m.Values = true, slices.DeleteFunc(record.Lookup(sets, name, m.Key).Values(), f.Reads)
		}
	}
	return marks
}

// olderMarks finds the marks that earlier releases wrote for set.
func (f ExternalDNS) olderMarks(set record.Set, sets []record.Set) (marks []Mark) {
	if set.Type == record.A && set.Extra.OrZero().Alias.On.Value {
		marks = f.marksAt(sets, f.place(set.Name, record.CNAME), set.Key)
	}
	untyped := f.place(set.Name, "")
	covered := slices.Contains(spelledTypes, set.Type) && set.Type != record.AAAA && set.Type != record.TXT && (set.Type != record.NS || set.Name != f.Zone)
	if covered && !f.typed(untyped) {
		marks = append(marks, f.marksAt(sets, untyped, set.Key)...)
	}
	return marks
}

// Write implements Format. Like external-dns, it keeps older marks, and
// rewrites one only along with its record.
func (f ExternalDNS) Write(id Identity, h Holding, sets []record.Set) ([]Entry, bool) {
	if h.Shared || !h.Alone {
		return nil, false
	}
	place := f.place(h.Set.Name, h.Set.Type)
	var entries []Entry
	var current Entry
	for _, m := range h.Marks {
		switch {
		case !m.Loose || m.Owner != id.Owner:
		case m.Entry.Name == place:
			current = m.Entry
		default:
			entries = append(entries, m.Entry)
		}
	}
	named := slices.IndexFunc(h.Shares, func(s Share) bool { return s.Object != claim.Ref{} })
	if current.Name != "" && (!h.Changed || named < 0) {
		return append(entries, current), true
	}
	if named < 0 || current.Name == "" && (f.standsForWildcard(h.Set.Name) || !f.fits(place, sets)) {
		return entries, len(entries) > 0
	}
	text := externalText(id.Name, h.Shares[named])
	if f.Encrypt {
		text = f.encrypt(text, string(current.Value))
	}
	return append(entries, Entry{Name: place, ID: h.Set.ID, Value: record.Value(text)}), true
}

// fits reports whether a new mark may stand at place.
func (f ExternalDNS) fits(place record.Name, sets []record.Set) bool {
	tooLong := func(label string) bool { return len(label) > record.MaxLabel }
	return place.In(f.Zone) && len(place) <= record.MaxName && !slices.ContainsFunc(strings.Split(string(place), "."), tooLong) &&
		record.Lookup(sets, place, record.Key{Type: record.CNAME}) == nil
}

func externalText(owner string, share Share) string {
	labels := map[string]string{}
	for key, value := range share.Labels {
		// The format has no escapes, so a comma would let a tenant write a field of its own.
		if !strings.ContainsAny(key, `,="`) && !strings.ContainsAny(value, `,"`) {
			labels[key] = value
		}
	}
	labels["owner"] = owner
	if ref := share.Object; ref.Kind != claim.Pod {
		labels["resource"] = strings.Replace(cmp.Or(resources[ref.Kind], string(ref.Kind))+"/"+ref.Namespace+"/"+ref.Name, "//", "/", 1)
	}
	fields := []string{heritage}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		fields = append(fields, labelPrefix+key+"="+labels[key])
	}
	return strings.Join(fields, ",")
}

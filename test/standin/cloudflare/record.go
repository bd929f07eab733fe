package cloudflare

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"
)

// Record is one value. Content is as the API shows it: MX and SRV without
// their priority, hosts without a final dot, and text as it was sent.
type Record struct {
	ID, Name, Type, Content string
	Priority, TTL           int
	Proxied                 bool
	Comment                 string
	Tags                    []string
	// ReadOnly records belong to another product, such as a Worker.
	ReadOnly bool

	// rr is what the name server answers, but for its name and TTL.
	rr dns.RR
}

// String is "NAME TYPE CONTENT".
func (r Record) String() string { return r.Name + " " + r.Type + " " + r.Content }

func sorted(records []Record) []Record {
	return slices.SortedFunc(slices.Values(records), func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Content, b.Content), a.Priority-b.Priority)
	})
}

func within(name, zone string) bool { return name == zone || strings.HasSuffix(name, "."+zone) }

func (z *zone) at(name string) (records []Record) {
	if z == nil {
		return nil
	}
	for i := range z.records {
		if z.records[i].Name == name {
			records = append(records, z.records[i])
		}
	}
	return records
}

func (z *zone) index(id string) int {
	return slices.IndexFunc(z.records, func(r Record) bool { return r.ID == id })
}

// take removes a record and returns it.
func (z *zone) take(id string) (Record, bool) {
	i := z.index(id)
	if i < 0 {
		return Record{}, false
	}
	r := z.records[i]
	z.records = slices.Delete(z.records, i, i+1)
	return r, true
}

var validName = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)

// store normalises a record and appends it, if the zone may hold it.
func (z *zone) store(r Record) *Failure {
	if r.Name = strings.ToLower(strings.TrimSuffix(r.Name, ".")); !within(r.Name, z.name) {
		r.Name += "." + z.name
	}
	if !validName.MatchString(r.Name) || len(r.Name) > 253 {
		return refuse(9000, "DNS name is invalid.")
	}
	if failure := r.parseContent(); failure != nil {
		return failure
	}
	if failure := cmp.Or(r.checkOptions(plans[z.plan]), z.conflict(r)); failure != nil {
		return failure
	}
	if len(z.records) >= plans[z.plan].records {
		return refuse(81045, "Record quota exceeded.")
	}
	if r.Proxied {
		r.TTL = 1
	}
	z.records = append(z.records, r)
	return nil
}

var quotedStrings = regexp.MustCompile(`^("([^"\\]|\\.)*"\s*)+$`)

func (r *Record) parseContent() *Failure {
	text := r.Content
	switch r.Type {
	case "A", "AAAA":
		addr, err := netip.ParseAddr(text)
		if err != nil || addr.Is4() != (r.Type == "A") {
			return refuse(9005, "Content for %s record must be a valid address.", r.Type)
		}
		r.Content = addr.String()
	case "CNAME", "NS", "PTR", "MX", "SRV":
		if r.Content = strings.ToLower(text); text != "." && !strings.HasSuffix(text, " .") {
			r.Content = strings.TrimSuffix(r.Content, ".")
		}
		if text = r.Content; r.Type == "MX" || r.Type == "SRV" {
			text = fmt.Sprint(r.Priority, " ", text)
		}
	case "TXT":
		if !strings.ContainsAny(text, `"\`) {
			text = `"` + text + `"`
		}
		if !quotedStrings.MatchString(text) {
			return refuse(9007, "Content for TXT record has unbalanced quotes.")
		}
	}
	var err error
	if r.rr, err = dns.NewRR(". 0 IN " + r.Type + " " + text); err != nil || r.Content == "" || dns.Len(r.rr) > 4096 {
		return refuse(9007, "Content for %s record is invalid.", r.Type)
	}
	if r.Type == "CNAME" && r.Content == r.Name {
		return refuse(9039, "CNAME content cannot reference itself.")
	}
	return nil
}

func (r Record) checkOptions(plan limits) *Failure {
	switch {
	case r.TTL != 1 && (r.TTL < plan.minTTL || r.TTL > 86400):
		return refuse(9021, "Invalid TTL. Must be between %d and 86400 seconds, or 1 for Automatic.", plan.minTTL)
	case r.Proxied && !r.addresses():
		return refuse(9004, "This record type cannot be proxied.")
	case r.Proxied && !r.proxiable():
		return refuse(9003, "Target %s is not allowed for a proxied record.", r.Content)
	case utf8.RuneCountInString(r.Comment) > plan.comment || strings.ContainsAny(r.Comment, "\r\n"):
		return refuse(9313, "A comment is one line of at most %d characters.", plan.comment)
	case len(r.Tags) > plan.tags:
		return refuse(9300, "DNS record has %d tags, exceeding the quota of %d.", len(r.Tags), plan.tags)
	}
	for _, tag := range r.Tags {
		if name, value, _ := strings.Cut(tag, ":"); name == "" || len(name) > 32 || len(value) > 100 {
			return refuse(9301, "The tag %q is invalid.", tag)
		}
	}
	return nil
}

func (r Record) addresses() bool { return r.Type == "A" || r.Type == "AAAA" || r.Type == "CNAME" }

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

func (r Record) proxiable() bool {
	addr, err := netip.ParseAddr(r.Content)
	if err != nil {
		return r.Type == "CNAME" && !within(r.Content, "acm-validations.aws")
	}
	return r.addresses() && addr.IsGlobalUnicast() && !addr.IsPrivate() && !carrierNAT.Contains(addr) && r.Content != "1.1.1.1"
}

func (z *zone) conflict(r Record) *Failure {
	if r.Type == "DS" && !slices.ContainsFunc(z.at(r.Name), func(o Record) bool { return o.Type == "NS" }) {
		return refuse(1004, "DS record must have a corresponding NS record at %s.", r.Name)
	}
	size := len(r.Content)
	for _, o := range z.at(r.Name) {
		switch {
		case o.Type == r.Type && o.Content == r.Content && o.Priority == r.Priority:
			return refuse(81058, "An identical record already exists.")
		case r.Type == "CNAME" && o.addresses():
			return refuse(81053, "An A, AAAA, or CNAME record with that host already exists.")
		case o.Type == "CNAME" && r.addresses():
			return refuse(81054, "A CNAME record with that host already exists.")
		case r.Type == "DS" && o.Type == "NS", r.Type == "NS" && o.Type == "DS":
		case (o.Type == "NS") != (r.Type == "NS") && r.Name != z.name:
			return refuse(81056, "NS records cannot share a host with other records.")
		case o.Type == r.Type:
			size += len(o.Content)
		}
	}
	if size > 8192 {
		return refuse(83011, "The records of one name and type may have 8192 characters in all.")
	}
	return nil
}

// wire is the record as the API returns it. It has no zone_id or zone_name any more.
func (r Record) wire() any {
	out := map[string]any{
		"id": r.ID, "name": r.Name, "type": r.Type, "content": r.Content, "ttl": r.TTL, "proxied": r.Proxied, "proxiable": r.proxiable(),
		"comment": nil, "tags": append([]string{}, r.Tags...), "settings": struct{}{}, "meta": map[string]bool{"read_only": r.ReadOnly},
	}
	if r.Comment != "" {
		out["comment"] = r.Comment
	}
	_, rest, _ := strings.Cut(r.Content, " ")
	second, third, _ := strings.Cut(rest, " ")
	switch rr := r.rr.(type) {
	case *dns.MX:
		out["priority"] = r.Priority
	case *dns.SRV:
		out["priority"] = r.Priority
		out["data"] = map[string]any{"priority": rr.Priority, "weight": rr.Weight, "port": rr.Port, "target": third}
	case *dns.CAA:
		out["data"] = map[string]any{"flags": rr.Flag, "tag": rr.Tag, "value": strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(rr.Value)}
	case *dns.HTTPS:
		out["data"] = map[string]any{"priority": rr.Priority, "target": second, "value": third}
	}
	return out
}

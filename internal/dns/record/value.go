package record

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// Type is a record type in upper case. A zone may hold types beyond Types.
type Type string

// The types that can be claimed.
const (
	A     Type = "A"
	AAAA  Type = "AAAA"
	CNAME Type = "CNAME"
	TXT   Type = "TXT"
	MX    Type = "MX"
	SRV   Type = "SRV"
	CAA   Type = "CAA"
	NS    Type = "NS"
	PTR   Type = "PTR"
	HTTPS Type = "HTTPS"
	SVCB  Type = "SVCB"
	TLSA  Type = "TLSA"
	SSHFP Type = "SSHFP"
	NAPTR Type = "NAPTR"
	DS    Type = "DS"
)

// Types lists the types that can be claimed.
func Types() []Type {
	return []Type{A, AAAA, CNAME, TXT, MX, SRV, CAA, NS, PTR, HTTPS, SVCB, TLSA, SSHFP, NAPTR, DS}
}

// ParseType reads a claimable type in any letter case.
func ParseType(s string) (Type, error) {
	t := Type(strings.ToUpper(strings.TrimSpace(s)))
	if !slices.Contains(Types(), t) {
		return "", fmt.Errorf("record type %q is not one of %v", s, Types())
	}
	return t, nil
}

// Directs reports whether t decides where a name's traffic goes. Such types
// have one holder at a name.
func (t Type) Directs() bool { return t == A || t == AAAA || t == CNAME || t == HTTPS }

// Delegates reports whether records of type t belong to a delegation. They
// stand in the parent zone, and decide who may answer for all names below them.
func (t Type) Delegates() bool { return t == NS || t == DS }

// Value is a record's data in canonical spelling:
//
//	A, AAAA         192.0.2.1, 2001:db8::1 (a host name in an alias set)
//	CNAME, NS, PTR  host.example.com
//	MX, SRV         10 host.example.com, 0 5 443 host.example.com ("." for no host)
//	CAA             0 issue "letsencrypt.org"
//	HTTPS, SVCB     1 . alpn="h2"
//	TLSA, SSHFP, DS numbers, then the digest in lower case without spaces
//	NAPTR           100 10 "S" "SIP+D2U" "" _sip._udp.example.com
//	TXT             the text itself: joined, with no quotes or escapes
type Value string

// MaxValue is the longest value in bytes.
const MaxValue = 4000

// Datum is a value with its type.
type Datum struct {
	Type  Type
	Value Value
}

// Address is the A or AAAA datum for addr.
func Address(addr netip.Addr) Datum {
	addr = addr.Unmap().WithZone("")
	if addr.Is4() {
		return Datum{A, Value(addr.String())}
	}
	return Datum{AAAA, Value(addr.String())}
}

// ParseTarget reads an address as A or AAAA, and a host name as CNAME.
func ParseTarget(s string) (Datum, error) {
	s = strings.TrimSpace(s)
	if addr, err := netip.ParseAddr(strings.Trim(s, "[].")); err == nil {
		return Address(addr), nil
	}
	if strings.Trim(s, "0123456789.") == "" || strings.Contains(s, ":") && !strings.Contains(s, "://") {
		return Datum{}, fmt.Errorf("%q is not a valid address", s)
	}
	v, err := ParseValue(CNAME, s)
	return Datum{CNAME, v}, err
}

// ParseValue reads a value as people, zone files and DNS tools write it.
func ParseValue(t Type, s string) (Value, error) {
	text, err := cleanPasted(t, s)
	var v string
	if err == nil {
		v, err = parseValue(t, text)
	}
	if err == nil {
		err = checkHost(t, text)
	}
	if err == nil && len(v) > MaxValue {
		err = fmt.Errorf("it has %d bytes, and the limit is %d", len(v), MaxValue)
	}
	if err != nil {
		return "", fmt.Errorf("%.80q is not a valid %s value: %w", s, t, err)
	}
	return Value(v), nil
}

// checkHost refuses a host that is valid in the DNS, but cannot be what a person meant.
func checkHost(t Type, text string) error {
	if t != CNAME && t != NS && t != MX && t != SRV {
		return nil
	}
	fields := strings.Fields(text)
	host := fields[len(fields)-1]
	switch {
	case host != "." && strings.Trim(host, "0123456789.") == "":
		return errors.New("want a host name, not an address")
	case t != CNAME && !strings.ContainsAny(host, ".。"):
		return fmt.Errorf("write the host %q in full, with its domain", host)
	}
	return nil
}

// StoredValue is the canonical spelling of a value that a provider returned in
// zone-file form. What does not parse is kept as it came.
func StoredValue(t Type, s string) Value {
	if v, err := parseValue(t, s); err == nil {
		return Value(v)
	}
	return Value(s)
}

func parseValue(t Type, s string) (string, error) {
	if t == TXT {
		return unquoteTXT(s), nil
	}
	s = strings.TrimSpace(s)
	switch t {
	case A, AAAA:
		addr, err := netip.ParseAddr(strings.TrimSuffix(s, "."))
		if err != nil || addr.Is4() != (t == A) || addr.Zone() != "" {
			return "", errors.New("want an address of that family")
		}
		return addr.String(), nil
	case CNAME, NS, PTR:
		return parseHost(s)
	case MX:
		return parseNumbered(s, 1, "10 mail.example.com")
	case SRV:
		return parseNumbered(s, 3, "0 5 443 host.example.com")
	case CAA:
		return parseCAA(s)
	case HTTPS, SVCB:
		return parseServiceBinding(s)
	case NAPTR:
		return parseNAPTR(s)
	case TLSA, SSHFP, DS:
		return digestForms[t].parse(s)
	}
	return "", errors.New("the type is not supported")
}

func parseHost(s string) (string, error) {
	name, err := ParseName(s)
	if name.IsWildcard() {
		return "", errors.New("a wildcard cannot be a target")
	}
	return string(name), err
}

// parseNumbered reads some 16-bit numbers and then a host or ".".
func parseNumbered(s string, numbers int, example string) (string, error) {
	fields := strings.Fields(s)
	if len(fields) != numbers+1 {
		return "", fmt.Errorf("want the form %q", example)
	}
	for i, field := range fields[:numbers] {
		n, err := strconv.ParseUint(field, 10, 16)
		if err != nil {
			return "", fmt.Errorf("%q is not a number from 0 to 65535", field)
		}
		fields[i] = strconv.FormatUint(n, 10)
	}
	if fields[numbers] != "." {
		host, err := parseHost(fields[numbers])
		if err != nil {
			return "", err
		}
		fields[numbers] = host
	}
	return strings.Join(fields, " "), nil
}

func cutField(s string) (field, rest string) {
	if i := strings.IndexAny(s, " \t"); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}

func parseCAA(s string) (string, error) {
	first, rest := cutField(s)
	tag, text := cutField(rest)
	tag = strings.ToLower(tag)
	flags, err := strconv.ParseUint(first, 10, 8)
	if err != nil || text == "" || strings.Trim(tag, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return "", errors.New(`want the form 0 issue "letsencrypt.org"`)
	}
	return fmt.Sprintf("%d %s %s", flags, tag, quote(unquoteTXT(text))), nil
}

func parseServiceBinding(s string) (string, error) {
	if strings.ContainsAny(s, "\r\n") {
		return "", errors.New("it spans lines")
	}
	priority, rest := cutField(s)
	target, params := cutField(rest)
	head, err := parseNumbered(priority+" "+target, 1, `1 . alpn="h2"`)
	if err != nil {
		return "", err
	}
	rr, err := dns.NewRR(". 0 IN HTTPS 1 . " + params)
	if err != nil {
		return "", err
	}
	https, ok := rr.(*dns.HTTPS)
	if !ok {
		return "", errors.New("its parameters do not parse")
	}
	if _, err := dns.PackRR(rr, make([]byte, dns.Len(rr)+1), 0, nil, false); err != nil {
		return "", err
	}
	slices.SortFunc(https.Value, func(a, b dns.SVCBKeyValue) int { return int(a.Key()) - int(b.Key()) })
	parts := []string{head}
	for _, param := range https.Value {
		parts = append(parts, param.Key().String()+`="`+param.String()+`"`)
	}
	return strings.Join(parts, " "), nil
}

// ZoneFile is v as a zone file writes it: hosts end in a dot, and text is
// quoted and split into strings of at most 255 bytes.
func (v Value) ZoneFile(t Type) string {
	s := string(v)
	switch t {
	case TXT:
		chunks := v.Chunks()
		for i, chunk := range chunks {
			chunks[i] = quote(chunk)
		}
		return strings.Join(chunks, " ")
	case CNAME, NS, PTR, MX, SRV, NAPTR:
		return dns.Fqdn(s)
	case HTTPS, SVCB:
		priority, rest := cutField(s)
		target, params := cutField(rest)
		return strings.TrimSpace(priority + " " + dns.Fqdn(target) + " " + params)
	}
	return s
}

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// InCarrierNATRange reports whether addr is in the range that internet providers use behind their own NAT (RFC 6598).
func InCarrierNATRange(addr netip.Addr) bool { return carrierNAT.Contains(addr) }

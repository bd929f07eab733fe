package pki

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

const maxCommonName = 64

func (r *Request) parseSubject(spec *certmanager.CertificateSpec) (err error) {
	name := pkix.Name{CommonName: strings.TrimSpace(spec.CommonName)}
	if s := spec.Subject; s != nil {
		name.Organization, name.OrganizationalUnit, name.SerialNumber = s.Organizations, s.OrganizationalUnits, s.SerialNumber
		name.Country, name.Province, name.Locality = s.Countries, s.Provinces, s.Localities
		name.StreetAddress, name.PostalCode = s.StreetAddresses, s.PostalCodes
	}
	sequence := name.ToRDNSequence()
	if spec.LiteralSubject != "" {
		if len(sequence) > 0 {
			return errors.New("literalSubject excludes subject and commonName")
		}
		if sequence, err = parseLiteral(spec.LiteralSubject); err != nil {
			return fmt.Errorf("literalSubject: %w", err)
		}
		name.FillFromRDNSequence(&sequence)
	}
	if r.CommonName = name.CommonName; len(r.CommonName) > maxCommonName {
		return fmt.Errorf("commonName has %d bytes, and the limit is %d; put a longer name in dnsNames alone", len(r.CommonName), maxCommonName)
	}
	r.subject, err = asn1.Marshal(sequence)
	return err
}

func withoutCommonName(subject []byte) ([]byte, error) {
	var sequence, kept pkix.RDNSequence
	if _, err := asn1.Unmarshal(subject, &sequence); err != nil {
		return nil, err
	}
	for _, set := range sequence {
		if set = slices.DeleteFunc(set, func(a pkix.AttributeTypeAndValue) bool { return a.Type.Equal(attributes["CN"]) }); len(set) > 0 {
			kept = append(kept, set)
		}
	}
	return asn1.Marshal(kept)
}

var attributes = map[string]asn1.ObjectIdentifier{
	"CN": {2, 5, 4, 3}, "SN": {2, 5, 4, 4}, "SERIALNUMBER": {2, 5, 4, 5}, "C": {2, 5, 4, 6}, "L": {2, 5, 4, 7}, "ST": {2, 5, 4, 8},
	"STREET": {2, 5, 4, 9}, "O": {2, 5, 4, 10}, "OU": {2, 5, 4, 11}, "POSTALCODE": {2, 5, 4, 17},
	"DC": {0, 9, 2342, 19200300, 100, 1, 25}, "UID": {0, 9, 2342, 19200300, 100, 1, 1},
}

// parseLiteral reads an RFC 4514 name, which lists its parts last first.
func parseLiteral(text string) (pkix.RDNSequence, error) {
	var sequence pkix.RDNSequence
	for _, part := range splitUnescaped(text, ',') {
		var set pkix.RelativeDistinguishedNameSET
		for _, pair := range splitUnescaped(part, '+') {
			attribute, err := parseAttribute(pair)
			if err != nil {
				return nil, err
			}
			set = append(set, attribute)
		}
		sequence = append(sequence, set)
	}
	slices.Reverse(sequence)
	return sequence, nil
}

func splitUnescaped(text string, separator byte) (parts []string) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func parseAttribute(pair string) (attribute pkix.AttributeTypeAndValue, err error) {
	key, value, found := strings.Cut(pair, "=")
	if !found {
		return attribute, fmt.Errorf("%q is not of the form CN=name", pair)
	}
	key, value = strings.ToUpper(strings.TrimSpace(key)), strings.TrimLeft(value, " ")
	if attribute.Type = attributes[key]; attribute.Type == nil {
		if attribute.Type, err = parseOID(key); err != nil {
			return attribute, fmt.Errorf("the attribute %q is unknown; write its number, such as 2.5.4.12", key)
		}
	}
	if digits, isDER := strings.CutPrefix(value, "#"); isDER {
		var text string
		der, _ := hex.DecodeString(strings.TrimSpace(digits))
		if _, err := asn1.Unmarshal(der, &text); err != nil {
			return attribute, fmt.Errorf("%q is not a DER string in hexadecimal", value)
		}
		attribute.Value = text
		return attribute, nil
	}
	attribute.Value, err = unescape(value)
	return attribute, err
}

// unescape resolves backslashes, and drops final spaces that have none.
func unescape(value string) (string, error) {
	var out []byte
	end := 0
	for i := 0; i < len(value); i++ {
		c, escaped := value[i], value[i] == '\\'
		if escaped {
			if i++; i == len(value) {
				return "", fmt.Errorf("%q ends in a backslash", value)
			}
			c = value[i]
			if b, err := hex.DecodeString(value[i:min(i+2, len(value))]); err == nil {
				c = b[0]
				i++
			}
		}
		if out = append(out, c); escaped || c != ' ' {
			end = len(out)
		}
	}
	if !utf8.Valid(out) {
		return "", fmt.Errorf("%q is not UTF-8 text", value)
	}
	return string(out[:end]), nil
}

func parseOID(text string) (oid asn1.ObjectIdentifier, err error) {
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not an object identifier", text)
		}
		oid = append(oid, int(n))
	}
	if _, err := asn1.Marshal(oid); err != nil {
		return nil, fmt.Errorf("%q is not an object identifier", text)
	}
	return oid, nil
}

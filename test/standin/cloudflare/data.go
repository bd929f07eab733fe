package cloudflare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// moreData has the fields of TLSA, SSHFP, DS and NAPTR records.
type moreData struct {
	Usage, Selector, Algorithm, Type, Order, Preference *int
	MatchingType                                        *int `json:"matching_type"`
	KeyTag                                              *int `json:"key_tag"`
	DigestType                                          *int `json:"digest_type"`
	Certificate, Fingerprint, Digest                    *string
	Service, Regex, Replacement                         *string
}

func isStructured(recordType string) bool {
	return slices.Contains([]string{"SRV", "CAA", "HTTPS", "SVCB", "TLSA", "SSHFP", "DS", "NAPTR"}, recordType)
}

var escapeText = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace

// content is empty unless the data has every field of the type.
func (d moreData) content(recordType string, flags any) string {
	digest := func(hex *string, numbers ...*int) (content string) {
		if hex == nil || slices.Contains(numbers, nil) {
			return ""
		}
		for _, n := range numbers {
			content += fmt.Sprint(*n, " ")
		}
		return content + strings.ToUpper(*hex)
	}
	switch flags, isText := flags.(string); {
	case recordType == "TLSA":
		return digest(d.Certificate, d.Usage, d.Selector, d.MatchingType)
	case recordType == "SSHFP":
		return digest(d.Fingerprint, d.Algorithm, d.Type)
	case recordType == "DS":
		return digest(d.Digest, d.KeyTag, d.Algorithm, d.DigestType)
	case recordType == "NAPTR" && isText && d.Order != nil && d.Preference != nil && d.Service != nil && d.Regex != nil && d.Replacement != nil:
		return fmt.Sprintf(`%d %d "%s" "%s" "%s" %s`, *d.Order, *d.Preference, escapeText(flags), escapeText(*d.Service), escapeText(*d.Regex), dns.Fqdn(*d.Replacement))
	}
	return ""
}

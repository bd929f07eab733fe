package rfc2136

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// keyError explains a reply that rejects our signature, and is nil for any other.
func (e endpoint) keyError(reply *dns.Msg) error {
	t := reply.IsTsig()
	if t == nil || e.key == nil || t.Error == dns.RcodeSuccess {
		return nil
	}
	advice := "check that it has a key of that name and algorithm, and that the key may transfer and update the zone"
	switch t.Error {
	case dns.RcodeBadSig:
		advice = "check the secret"
	case dns.RcodeBadTime:
		advice = "its clock and ours differ by more than five minutes"
	}
	return fault.NeedsPerson(provider.ReasonAccessDenied, "%s rejects TSIG key %q (%s): %s",
		e, strings.TrimSuffix(e.key.name, "."), dns.RcodeToString[int(t.Error)], advice)
}

// refusal is the error for a reply that turns down something about a whole zone.
func (e endpoint) refusal(reply *dns.Msg, what, permission string) error {
	if err := e.keyError(reply); err != nil {
		return err
	}
	code := dns.RcodeToString[reply.Rcode]
	if reply.Rcode == dns.RcodeServerFailure {
		return fmt.Errorf("%s failed %s (%s): see its log", e, what, code)
	}
	return fault.NeedsPerson(provider.ReasonAccessDenied,
		"%s refuses %s (%s): check that it is the zone's primary and allows this client %s", e, what, code, permission)
}

func likelyCause(rcode int) string {
	const seeLog = "; its log has the reason"
	switch rcode {
	case dns.RcodeRefused, dns.RcodeNotAuth:
		return "the key may not write this name or type, or the record fails the server's checks" + seeLog
	case dns.RcodeServerFailure:
		return "the record may be past one of its limits" + seeLog
	}
	return "it does not take the record" + seeLog
}

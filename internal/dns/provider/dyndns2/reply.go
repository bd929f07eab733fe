package dyndns2

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// outagePause is what the protocol demands after 911 and dnserr.
	outagePause = 30 * time.Minute
	// unclearPause keeps a service whose answer we do not understand from being hammered.
	unclearPause = 5 * time.Minute

	resume = "no more updates are sent until the provider or its Secret is changed, or signpost restarts"
)

// ReasonServiceUnavailable means that a dynamic DNS service reports a fault of its own; signpost tries again after the pause that it demands.
const ReasonServiceUnavailable = "ServiceUnavailable"

var successReplies = []string{"good", "nochg", "ok", "successfully_changed", "no_change"}

// Replies after which the protocol forbids another try.
var (
	accountReplies = map[string]string{
		"badauth":  "the user name or password is wrong",
		"badagent": "the service has blocked this client",
		"badsys":   "the service does not know the system parameter",
		"!donator": "the account's plan lacks a feature",
	}
	hostReplies = map[string]string{
		"nohost":  "the account has no such host",
		"!yours":  "the host belongs to another account",
		"notfqdn": "the service does not take this as a host name",
		"numhost": "the service counts too many hosts or addresses",
		"abuse":   "the service has blocked the host for abuse",
		"ko":      "the token or the host name is wrong",
	}
)

// suspension is an error that is returned in place of sending an update.
type suspension struct {
	err error
	// until is zero if the suspension lasts as long as the Provider.
	until time.Time
}

func (s suspension) inForce() error {
	if s.until.IsZero() || time.Now().Before(s.until) {
		return s.err
	}
	return nil
}

func pause(d time.Duration, reason, text string) suspension {
	until := time.Now().Add(d)
	return suspension{fault.WaitUntil(until, reason, "%s; the next try is after %s", text, d), until}
}

// interpret reads a reply. The body decides, since services send the same words
// under different statuses. A success gives the zero suspension.
func (p *Provider) interpret(r httpapi.Reply, want addresses) (stop suspension, wholeAccount bool) {
	words := append(strings.Fields(strings.ToLower(string(r.Body[:min(len(r.Body), 200)]))), "", "")
	code := words[0]
	switch {
	case code == "good" && words[1] == "127.0.0.1" && want.v4 != "127.0.0.1":
		// The protocol's way to say that the request was ignored.
		code = "badagent"
	case r.Status == http.StatusUnauthorized && hostReplies[code] == "":
		code = "badauth"
	}
	switch {
	case accountReplies[code] != "":
		return suspension{err: fault.NeedsPerson(provider.ReasonAccessDenied, "%s (%s); %s", accountReplies[code], code, resume)}, true
	case hostReplies[code] != "":
		return suspension{err: provider.Refused("%s (%s); %s", hostReplies[code], code, resume)}, false
	case code == "911" || code == "dnserr":
		return pause(outagePause, ReasonServiceUnavailable, p.Describe(r)), true
	case r.Status == http.StatusTooManyRequests:
		return pause(r.RetryAfter(unclearPause), provider.ReasonRateLimited, p.Describe(r)), true
	case r.Status != http.StatusNoContent && (r.Status != http.StatusOK || !slices.Contains(successReplies, code)):
		return pause(unclearPause, ReasonServiceUnavailable, p.Describe(r)), false
	case showsOther(words[1:], want):
		sent := strings.Trim(string(want.v4+" "+want.v6), " ")
		return pause(unclearPause, provider.ReasonRecordRefused, p.Describe(r)+", although "+sent+" was sent; check which parameters the service reads"), false
	}
	return suspension{}, false
}

// showsOther reports whether a reply gives another address than was sent in its
// family, or gives addresses and none that was sent.
func showsOther(words []string, sent addresses) bool {
	var some, ours bool
	for _, word := range flagtype.Split(strings.Join(words, " ")) {
		addr, err := netip.ParseAddr(word)
		if err != nil {
			continue
		}
		shown, want := record.Address(addr), sent.v6
		if shown.Type == record.A {
			want = sent.v4
		}
		if want != "" && want != shown.Value {
			return true
		}
		some, ours = true, ours || want != ""
	}
	return some && !ours
}

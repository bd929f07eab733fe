package publicip

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/publicaddress"
)

// statusOf is the PublicAddress status for the states. The old conditions keep their times.
func statusOf(states []State, old []metav1.Condition) publicaddress.Status {
	status := publicaddress.Status{Conditions: slices.Clone(old)}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: ReasonAddressConfirmed}
	var messages []string
	for _, s := range states {
		f := &publicaddress.Family{Address: addressText(s.Address), Stale: s.Stale, CarrierNAT: s.CarrierNAT, Reason: s.Reason, Message: s.Message}
		if s.Address.IsValid() {
			f.Since = new(storedTime(s.Since))
			if status.Since == nil || status.Since.Before(f.Since) {
				status.Since = f.Since
			}
		}
		for _, a := range s.Answers {
			f.Sources = append(f.Sources, publicaddress.Answer{Source: a.Source, Address: addressText(a.Address), Error: a.Error, Differs: a.Differs})
		}
		for _, c := range s.Changes {
			f.Changes = append(f.Changes, publicaddress.Change{Time: storedTime(c.Time), From: addressText(c.From), To: addressText(c.To)})
		}
		if s.Family == IPv4 {
			status.IPv4 = f
		} else {
			status.IPv6 = f
		}
		status.Stale = status.Stale || s.Stale
		if s.Reason != ReasonAddressConfirmed && ready.Status != metav1.ConditionFalse {
			ready.Status, ready.Reason = metav1.ConditionFalse, s.Reason
			if s.Healthy() {
				ready.Status = metav1.ConditionUnknown
			}
		}
		if s.Message != "" {
			messages = append(messages, s.Message)
		}
	}
	ready.Message = strings.Join(slices.Compact(messages), "; ")
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

// statesOf reads a stored status. It trusts the address no more than a source's.
func statesOf(status publicaddress.Status) []State {
	var states []State
	for name, f := range map[Family]*publicaddress.Family{IPv4: status.IPv4, IPv6: status.IPv6} {
		if f == nil {
			continue
		}
		s := State{Family: name, Address: parseAddress(f.Address), Stale: f.Stale, CarrierNAT: f.CarrierNAT, Reason: f.Reason, Message: f.Message}
		if f.Reason == "" || f.Address != "" && (checkPublic(s.Address) != nil || familyOf(s.Address) != name) {
			continue
		}
		if f.Since != nil {
			s.Since = f.Since.Time
		}
		for _, a := range f.Sources {
			s.Answers = append(s.Answers, Answer{Source: a.Source, Address: parseAddress(a.Address), Error: a.Error, Differs: a.Differs})
		}
		for _, c := range f.Changes {
			s.Changes = append(s.Changes, Change{Time: c.Time.Time, From: parseAddress(c.From), To: parseAddress(c.To)})
		}
		states = append(states, s)
	}
	return states
}

// storedTime is t as it comes back from the API server.
func storedTime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func addressText(addr netip.Addr) string {
	if !addr.IsValid() {
		return ""
	}
	return addr.String()
}

func parseAddress(text string) netip.Addr {
	addr, _ := netip.ParseAddr(text)
	return addr
}

package publicip

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// MaxChanges is how many changes of address are remembered for each family.
const MaxChanges = 10

// Reasons for the state of an address family.
const (
	// ReasonAddressConfirmed means that the sources confirmed the public address at the last check.
	ReasonAddressConfirmed = "AddressConfirmed"
	// ReasonAddressNotNeeded means that no name points at the public address, so no source is asked.
	ReasonAddressNotNeeded = "AddressNotNeeded"
	// ReasonAddressPending means that the first check of the public address is under way.
	ReasonAddressPending = "AddressPending"
	// ReasonNoAddressSource means that no source serves an enabled family; add one with --public-ip-source.
	ReasonNoAddressSource = "NoAddressSource"
	// ReasonAddressSourcesFailed means that no source gave a public address; records keep the last one, and the message has each source's error.
	ReasonAddressSourcesFailed = "AddressSourcesFailed"
	// ReasonAddressNotAgreed means that too few sources named the same new address; mend or remove the ones that fail or differ.
	ReasonAddressNotAgreed = "AddressNotAgreed"
	// ReasonCarrierNAT means that the internet provider shares one IPv4 address among customers; ask it for a public one, or use IPv6 or a tunnel.
	ReasonCarrierNAT = "CarrierNAT"
)

// State is what is known about the address in one family.
type State struct {
	// Uplink is empty unless there are several.
	Uplink string `json:"uplink,omitempty"`
	Family Family `json:"family"`
	// Address is the last one that the sources agreed on; it is invalid before the first.
	Address netip.Addr `json:"address,omitzero"`
	Since   time.Time  `json:"since,omitzero"`
	// Stale says that the last check did not confirm Address.
	Stale bool `json:"stale"`
	// Remembered says that Address is from an earlier run, or from before a
	// pause, and that no check has finished since. A published record may be newer.
	Remembered bool `json:"remembered,omitempty"`
	// Unconfirmed says that no source has named Address since it was remembered. It fills a missing record, and overwrites none.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// CarrierNAT says that our own equipment has an address in 100.64.0.0/10 or, with DS-Lite, 192.0.0.0/29.
	CarrierNAT bool      `json:"carrierNAT,omitempty"`
	Reason     string    `json:"reason"`
	Message    string    `json:"message,omitempty"`
	Checked    time.Time `json:"checked,omitzero"`
	Answers    []Answer  `json:"sources,omitempty"`
	// Changes has the newest first.
	Changes []Change `json:"changes,omitempty"`
}

// Answer is what a source said last.
type Answer struct {
	Source  string     `json:"source"`
	Address netip.Addr `json:"address,omitzero"`
	Error   string     `json:"error,omitempty"`
	// Differs says that the source names another address than the agreed one.
	Differs bool `json:"differs,omitempty"`
	// Inside says that the source is the router or an interface, not a view from the internet.
	Inside bool `json:"inside,omitempty"`
}

// Change is one move of the address. From is invalid for the first.
type Change struct {
	Time time.Time  `json:"time"`
	From netip.Addr `json:"from,omitzero"`
	To   netip.Addr `json:"to"`
}

// Label names the family and the uplink: "IPv4", or "IPv4 (fibre)".
func (s State) Label() string {
	if s.Uplink == "" {
		return string(s.Family)
	}
	return string(s.Family) + " (" + s.Uplink + ")"
}

// Healthy reports whether there is nothing for a person to look at.
func (s State) Healthy() bool {
	return s.Reason == ReasonAddressConfirmed || s.Reason == ReasonAddressNotNeeded || s.Reason == ReasonAddressPending
}

// Usable is the address that records should have. Without one, why
// gives the cause; it is empty while the sources have yet to be heard.
func (s State) Usable() (addr netip.Addr, why string) {
	if s.Address.IsValid() && !s.Remembered && !s.CarrierNAT {
		return s.Address, ""
	}
	if s.Healthy() || s.Remembered || s.Checked.IsZero() {
		return netip.Addr{}, ""
	}
	return netip.Addr{}, s.Message
}

func (s State) clone() State {
	s.Answers, s.Changes = slices.Clone(s.Answers), slices.Clone(s.Changes)
	return s
}

// result is how one source fared in one check.
type result struct {
	done bool
	addr netip.Addr
	err  error
}

func pollOf(results []result) Poll {
	var p Poll
	for _, r := range results {
		switch {
		case errors.Is(r.err, errOtherFamily):
			continue
		case !r.done:
			p.Pending++
		case r.err == nil:
			p.Answers = append(p.Answers, r.addr)
		}
		p.Sources++
	}
	return p
}

func (s *State) confirm(addr netip.Addr, now time.Time) {
	if addr != s.Address {
		s.Changes = slices.Insert(s.Changes, 0, Change{Time: now, From: s.Address, To: addr})
		s.Changes = s.Changes[:min(len(s.Changes), MaxChanges)]
		s.Address, s.Since = addr, now
	}
	s.Stale, s.Unconfirmed, s.Reason, s.Message = false, false, ReasonAddressConfirmed, ""
}

// markNotNeeded says that no name points at the address, so that it is no longer checked.
func (s *State) markNotNeeded() {
	known := s.Address.IsValid()
	s.Stale, s.Remembered, s.Unconfirmed = known, known, known
	s.Reason, s.Message = ReasonAddressNotNeeded, "no name points at the public address, so no source is asked"
}

func (s *State) resume() {
	if s.Reason == ReasonAddressNotNeeded {
		s.Reason, s.Message = ReasonAddressPending, "the sources are being asked"
	}
}

func (s *State) restore(old State) {
	switch {
	case s.Checked.IsZero():
		// A source's stored answer is kept until it answers again, so that a restart changes nothing.
		answers := s.Answers
		for i, a := range answers {
			if at := slices.IndexFunc(old.Answers, func(o Answer) bool { return o.Source == a.Source }); at >= 0 {
				answers[i] = old.Answers[at]
			}
		}
		*s = old.clone()
		s.Answers, s.Remembered, s.Unconfirmed = answers, old.Address.IsValid(), old.Address.IsValid()
	case !old.Address.IsValid():
	case !s.Address.IsValid():
		s.Address, s.Since, s.Changes = old.Address, old.Since, slices.Clone(old.Changes)
		s.Stale, s.Unconfirmed = true, true
	case s.Address == old.Address:
		s.Since, s.Changes = old.Since, slices.Clone(old.Changes)
	case len(s.Changes) == 1:
		// The sources were quicker than the cluster, so what looked like the first address was a change.
		s.Changes[0].From = old.Address
		s.Changes = append(s.Changes, old.Changes[:min(len(old.Changes), MaxChanges-1)]...)
	}
}

// noteNoAgreement records a check that supported no address, and keeps the one there is.
func (s *State) noteNoAgreement(p Poll, evidence string) {
	s.Stale = s.Address.IsValid()
	switch {
	case p.Sources == 0:
		s.Reason, s.Message = ReasonNoAddressSource, fmt.Sprintf("no source gives an %s address; add one with --public-ip-source", s.Family)
	case len(p.Answers) == 0:
		s.Reason, s.Message = ReasonAddressSourcesFailed, fmt.Sprintf("no source gave a public %s address (%s)", s.Family, evidence)
	default:
		s.Reason, s.Message = ReasonAddressNotAgreed, fmt.Sprintf("a new %s address needs two sources that agree, and a majority (%s)", s.Family, evidence)
	}
}

const carrierNATMessage = "IPv4 is behind carrier NAT or DS-Lite, so connections from the internet do not arrive; " +
	"ask your internet provider for a public address, or use IPv6 or a tunnel"

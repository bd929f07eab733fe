package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func (in Install) address(ctx context.Context) (checks []view.Check) {
	// A fault in the address is only a warning while no name needs it.
	onFault := view.Warning
	if slices.ContainsFunc(in.Status.Addresses, func(s publicip.State) bool { return s.Reason != publicip.ReasonAddressNotNeeded }) {
		onFault = view.Failure
	}
	for _, s := range in.AskSources(ctx) {
		switch {
		case len(s.Answers) == 0 && onFault == view.Warning:
			checks = append(checks, sources.skip("there is no %s source, and no name needs one", s.Family))
			continue
		case s.Reason == publicip.ReasonAddressConfirmed:
			checks = append(checks, sources.ok("the public %s address is %s", s.Label(), s.Address))
			checks = append(checks, disagreeingSources(s)...)
		case !s.CarrierNAT:
			checks = append(checks, sources.check(onFault, problem.RemedyFor(publicip.ReasonAddressSourcesFailed), "%s", s.Message))
		}
		if s.Family == publicip.IPv4 {
			checks = append(checks, natCheck(s, onFault))
		}
	}
	return checks
}

func disagreeingSources(s publicip.State) (checks []view.Check) {
	const remedy = "replace it with --public-ip-source: a new address needs two sources that agree"
	for _, a := range s.Answers {
		if a.Error != "" {
			checks = append(checks, sources.check(view.Warning, remedy, "%s (%s): %s", a.Source, s.Family, a.Error))
		} else if a.Differs {
			checks = append(checks, sources.check(view.Warning, remedy, "%s says %s, unlike the others", a.Source, a.Address))
		}
	}
	return checks
}

func natCheck(s publicip.State, onFault view.Result) view.Check {
	remedy := problem.RemedyFor(publicip.ReasonCarrierNAT)
	var inside []publicip.Answer
	for _, a := range s.Answers {
		if a.Inside {
			inside = append(inside, a)
		}
	}
	if len(inside) == 0 {
		return carrierNAT.skip("only the router can show it: add upnp: or natpmp: to --public-ip-source")
	}
	if s.CarrierNAT {
		return carrierNAT.check(onFault, remedy, "the router or interface has an address in 100.64.0.0/10 or, with DS-Lite, 192.0.0.0/29, so IPv4 connections from the internet do not arrive")
	}
	var doubts []string
	for _, a := range inside {
		switch {
		case a.Error != "":
			doubts = append(doubts, a.Source+": "+a.Error)
		case a.Address != s.Address:
			doubts = append(doubts, a.Source+" has "+a.Address.String()+", which the other sources do not see")
		default:
			return carrierNAT.ok("%s has the public address itself", a.Source)
		}
	}
	return carrierNAT.check(view.Warning, "if the router is behind a second one, forward ports there too; otherwise "+remedy,
		"another NAT cannot be ruled out (%s)", strings.Join(doubts, "; "))
}

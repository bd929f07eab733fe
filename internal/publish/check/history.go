package check

import "github.com/signpost-dev/signpost/internal/dns/claim"

const (
	failuresToLeave   = 3
	successesToReturn = 2
	// maxDoublings limits how often successesToReturn is doubled for a target that keeps leaving.
	maxDoublings = 5
	// successesToForget is how long a target must pass before its earlier failures no longer count.
	successesToForget = 120
)

// history is what the attempts so far say of one target.
type history struct {
	// successes and failures count the latest attempts in a row, so one of them is zero.
	successes, failures int
	// everPassed says that an attempt has succeeded, and trusted that enough have for the target to be published.
	everPassed, trusted bool
	// out says that the target has left, and timesOut how often it has lately.
	out      bool
	timesOut int
	// suspended says that it would have left, had our own network not been suspected.
	suspended bool
}

func (h *history) passed() {
	h.successes, h.failures, h.everPassed, h.suspended = h.successes+1, 0, true, false
	h.trusted = h.trusted || h.successes >= successesToReturn
	if h.out && h.successes >= successesToReturn<<min(h.timesOut-1, maxDoublings) {
		h.out = false
	}
	if h.successes >= successesToForget {
		h.timesOut = 0
	}
}

func (h *history) failed(ownNetworkIsSuspected bool) {
	h.successes, h.failures = 0, h.failures+1
	if !h.everPassed || h.out || h.failures < failuresToLeave {
		return
	}
	if h.suspended = ownNetworkIsSuspected; h.suspended {
		h.failures = 1
		return
	}
	h.out, h.timesOut = true, h.timesOut+1
}

func (h *history) health() claim.Health {
	switch {
	case h.out && h.successes >= successesToReturn:
		return claim.HeldOut
	case h.out && h.failures >= 2*failuresToLeave:
		return claim.StillFailing
	case h.out:
		return claim.Failing
	case !h.everPassed && h.failures >= failuresToLeave:
		return claim.NeverPassed
	case h.failures > 0 || !h.trusted:
		return claim.Undecided
	}
	return claim.Passing
}

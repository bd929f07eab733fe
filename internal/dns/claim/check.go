package claim

import (
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// The reasons of checks. A name that has one of them still resolves.
const (
	// ReasonCheckFailed means that a target fails its check, and is left out of the name while another address remains.
	ReasonCheckFailed Reason = "CheckFailed"
	// ReasonNoHealthyTarget means that no target passes its check, and that a failing one stays published because it is the last.
	ReasonNoHealthyTarget Reason = "NoHealthyTarget"
	// ReasonFallbackInUse means that the name points at its fallback target.
	ReasonFallbackInUse Reason = "FallbackInUse"
	// ReasonFallbackUnusable means that the fallback target could not take over at this name.
	ReasonFallbackUnusable Reason = "FallbackUnusable"
	// ReasonCheckNeverPassed means that a target has failed its check ever since this process began to send it, which removes nothing.
	ReasonCheckNeverPassed Reason = "CheckNeverPassed"
	// ReasonNotChecked means that a target is published without its check: checks are off, may not go there, or are past their limit.
	ReasonNotChecked Reason = "NotChecked"
	// ReasonChecksSuspended means that nearly all checks fail at once, so signpost suspects its own network and changes nothing.
	ReasonChecksSuspended Reason = "ChecksSuspended"
)

// Failover says how a claim's targets are checked, and what takes over from them.
type Failover struct {
	// Check is zero if there is none.
	Check Check
	// Fallback is nil if there is none.
	Fallback *Target
}

// Protocol is how a check talks to a target.
type Protocol string

// The protocols.
const (
	TCP   Protocol = "tcp"
	HTTP  Protocol = "http"
	HTTPS Protocol = "https"
)

// Check is a test that a target answers.
type Check struct {
	Protocol Protocol
	Port     uint16
	// Path is escaped, and may have a query. It is empty for TCP.
	Path string
}

const maxCheckPath = 1024

// ParseCheck reads tcp:PORT, http:PORT/PATH or https:PORT/PATH.
func ParseCheck(text string) (Check, error) {
	protocol, rest, _ := strings.Cut(text, ":")
	port, path, hasPath := strings.Cut(rest, "/")
	number, err := strconv.ParseUint(strings.TrimSpace(port), 10, 16)
	c := Check{Protocol: Protocol(strings.ToLower(strings.TrimSpace(protocol))), Port: uint16(number)}
	switch {
	case c.Protocol != TCP && c.Protocol != HTTP && c.Protocol != HTTPS, err != nil, number == 0:
		return Check{}, errors.New("write tcp:PORT, http:PORT/PATH or https:PORT/PATH, with a port from 1 to 65535")
	case c.Protocol == TCP && hasPath:
		return Check{}, errors.New("a tcp check has no path")
	case c.Protocol == TCP:
		return c, nil
	case len(path) > maxCheckPath:
		return Check{}, errors.New("the path is longer than " + strconv.Itoa(maxCheckPath) + " bytes")
	}
	u, err := url.ParseRequestURI("/" + path)
	if err != nil || strings.Contains(path, " ") {
		return Check{}, errors.New("the path is not that of a URL; write a space or a percent sign as %20 or %25")
	}
	c.Path = u.RequestURI()
	return c, nil
}

func (c Check) String() string {
	return string(c.Protocol) + ":" + strconv.Itoa(int(c.Port)) + c.Path
}

// Probe is one check of one target. Equal probes are sent once.
type Probe struct {
	Check
	// Target is an address or a host name.
	Target record.Value
	// Host is the Host header and the name for SNI. It is empty for TCP.
	Host record.Name
}

// ProbeOf is the check as it goes to one target of a name.
func (c Check) ProbeOf(name record.Name, target record.Value) Probe {
	switch {
	case c.Protocol == TCP:
		name = ""
	case name.IsWildcard():
		name = name.Parent().Child("signpost-check")
	}
	return Probe{Check: c, Target: target, Host: name}
}

// Health is what a probe says of its target, from best to worst.
type Health uint8

// The states of health.
const (
	// Unchecked means that no probe is sent. Such a target is published.
	Unchecked Health = iota
	Passing
	// Undecided means that the probe has just begun, or has just begun to fail. The target stays in or out, as it is.
	Undecided
	// NeverPassed means that the probe has always failed, which may be the fault of the probe.
	NeverPassed
	// HeldOut means that the target passes again, but has failed too often lately to be trusted yet.
	HeldOut
	Failing
	// StillFailing means that the target has gone on failing for some more attempts.
	StillFailing
)

func (h Health) String() string {
	return [...]string{"unchecked", "passing", "undecided", "never-passed", "held-out", "failing", "failing"}[h]
}

// ProbeResult is a target's health, with its cause.
type ProbeResult struct {
	Health Health
	// Cause says why the probe fails or is not sent. It quotes nothing that the target sent.
	Cause string
	// Suspended says that the target would be Failing, if nearly all others did not fail too.
	Suspended bool
}

// Package order takes one request through an ACME order. Whatever it does outside is
// first recorded in the order Secret, so that it can stop at any instant.
package order

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const stateVersion = 1

// State is the progress of one request. It is a stored format: see docs/reference/stored-formats.md.
type State struct {
	Version int `json:"v"`
	// Order is the one that is open.
	Order *Open `json:"order,omitempty"`
	// Challenges belong to that order. PendingCleanup are those that are still to be removed.
	Challenges     []Challenge `json:"challenges,omitempty"`
	PendingCleanup []Challenge `json:"litter,omitempty"`
	// Orders counts those placed since the last success.
	Orders    int       `json:"orders,omitempty"`
	LastOrder time.Time `json:"lastOrder,omitzero"`
	Failure   *Failure  `json:"failure,omitempty"`
	// Wanted is a revision that a person asked for.
	Wanted int `json:"wanted,omitempty"`
	// Issued lists the recent certificates, but only while there are enough to delay the next.
	Issued []Issuance `json:"issued,omitempty"`
	// Limits gives, for each of the CA's limits that was used, when its allowance is full again.
	Limits map[string]time.Time `json:"limits,omitempty"`
}

// Open is an order at the CA.
type Open struct {
	// For is a digest of the request and the issuer.
	For string `json:"for"`
	// URL is empty from just before the order is placed until that is recorded.
	URL string `json:"url,omitempty"`
	// Counted says that its certificate is among those in Limits.
	Counted bool `json:"counted,omitempty"`
}

// Challenge is one proof that may have been put in place.
type Challenge struct {
	// Domain is the name or address to prove, with "*." for a wildcard.
	Domain string `json:"domain"`
	// Value is the text of the TXT record, or the answer to the HTTP request.
	Value string `json:"value"`

	// Record and Issuer are set for DNS-01. Solver is a digest of the solver's spec.
	Record record.Name           `json:"record,omitempty"`
	Issuer certmanager.IssuerRef `json:"issuer,omitzero"`
	Solver string                `json:"solver,omitempty"`
	// DNSToken is the CA's token. Value is a hash of it and the account's key, so it shows which account the record is for.
	DNSToken string `json:"token,omitempty"`

	// Route is set for HTTP-01.
	Route http01.Route `json:"route,omitzero"`
}

// IsDNS tells DNS-01 from HTTP-01.
func (c Challenge) IsDNS() bool { return c.Record != "" }

// same ignores DNSToken, which a stored challenge may lack.
func (c Challenge) same(other Challenge) bool {
	c.DNSToken = other.DNSToken
	return c == other
}

// Token is that of an HTTP-01 challenge.
func (c Challenge) Token() string {
	token, _, _ := strings.Cut(c.Value, ".")
	return token
}

var (
	dnsValue  = regexp.MustCompile(`^[\w-]{43}$`)
	httpValue = regexp.MustCompile(`^[\w-]{1,512}\.[\w-]{43}$`)
)

// plausible is false for what no order can have given. Tenants can write the
// Secret, and must not remove any other record or object through it.
func (c Challenge) plausible() bool {
	if !c.IsDNS() {
		return httpValue.MatchString(c.Value) && strings.HasPrefix(c.Route.Name, http01.NamePrefix)
	}
	name, err := record.ParseName(string(c.Record))
	return err == nil && name == c.Record && dnsValue.MatchString(c.Value)
}

// setChallenges sets the challenges of the open order, and marks all others for removal.
func (s *State) setChallenges(live []Challenge) {
	s.PendingCleanup = slices.DeleteFunc(slices.Concat(s.PendingCleanup, s.Challenges), func(c Challenge) bool { return slices.ContainsFunc(live, c.same) })
	s.Challenges = live
}

// abandon gives up the open order.
func (s *State) abandon() {
	s.Order = nil
	s.setChallenges(nil)
}

// Finish is for when nothing is to be issued. It keeps only the pending clean-up and the counts towards limits.
func (s *State) Finish() {
	s.abandon()
	*s = State{PendingCleanup: s.PendingCleanup, Issued: s.Issued, Limits: s.Limits}
}

func (s *State) empty() bool {
	return s.Order == nil && s.Failure == nil && s.Wanted+s.Orders == 0 && len(s.Challenges)+len(s.PendingCleanup)+len(s.Issued)+len(s.Limits) == 0
}

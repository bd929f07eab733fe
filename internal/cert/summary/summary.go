// Package summary is the plain view of certificates that the status page, the
// commands and notifications share.
package summary

import (
	"time"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Certificate is the state of one Certificate.
type Certificate struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Names are the DNS names, in canonical spelling, and the addresses.
	Names []string `json:"names"`
	// Issuer reads "ClusterIssuer/letsencrypt".
	Issuer string `json:"issuer"`
	Secret string `json:"secret"`
	// Ready says that the Secret is usable, even while a renewal fails.
	Ready bool `json:"ready"`
	// Step describes the work under way, if any.
	Step string `json:"step,omitempty"`
	// Reason and Cause say what is wrong; both are empty when nothing is.
	Reason string `json:"reason,omitempty"`
	Cause  string `json:"cause,omitempty"`
	// Since is when what is wrong began.
	Since       time.Time `json:"since,omitzero"`
	NotBefore   time.Time `json:"notBefore,omitzero"`
	NotAfter    time.Time `json:"notAfter,omitzero"`
	RenewalTime time.Time `json:"renewalTime,omitzero"`
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
}

// Covers reports whether the certificate is for name, itself or by a wildcard.
func (c Certificate) Covers(name record.Name) bool {
	for _, own := range c.Names {
		if n := record.Name(own); n == name || n.IsWildcard() && n.Parent() == name.Parent() {
			return true
		}
	}
	return false
}

// Expired reports whether the certificate in the Secret has expired, whatever the status says.
func (c Certificate) Expired() bool { return !c.NotAfter.IsZero() && time.Now().After(c.NotAfter) }

// Issuer is the state of one Issuer or ClusterIssuer.
type Issuer struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	ACME      bool   `json:"acme,omitempty"`
	Ready     bool   `json:"ready"`
	// Reason and Cause say why it is not ready. Both are empty until it has been looked at.
	Reason string    `json:"reason,omitempty"`
	Cause  string    `json:"cause,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// Issues reports whether c names this issuer.
func (i Issuer) Issues(c Certificate) bool {
	return c.Issuer == i.Kind+"/"+i.Name && (i.Namespace == "" || i.Namespace == c.Namespace)
}

package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
)

const (
	// ReasonCAExpires means that the certificate ends with its issuer's CA, which no Certificate renews.
	ReasonCAExpires = "CAExpires"
	// ReasonNotAsRequested means that the certificate is usable, but lacks something that its spec asks for.
	ReasonNotAsRequested = "NotAsRequested"
	// ReasonEmptySubject means that a self-signed certificate or a CA has no subject, which Java and others refuse.
	ReasonEmptySubject = "EmptySubject"
)

// RenewalTime is when to renew a Secret that is ready; zero for never.
func (r *Review) RenewalTime(advice acmeca.Advice) time.Time {
	facts := renewal.Facts{
		Leaf: r.Held.Leaf(), ChainExpiry: r.verified.Until, IssuedAt: r.Held.Stamp.At, Early: r.Held.Stamp.Early,
		ACME: r.Issuer.RateLimited, AdviceStart: advice.Start, AdviceEnd: advice.End,
	}
	if r.underEarlierRoot() {
		// Peers get time to read the new root, but never more than half of what is left.
		facts.RotateAt = r.Rotation.Add(min(r.Trust.Delay(), r.verified.Until.Sub(r.Rotation)/2))
	}
	return r.Policy.Time(facts)
}

// underEarlierRoot reports whether the issuer's CA now leads to other roots than the chain does.
func (r *Review) underEarlierRoot() bool {
	ca := r.Issuer.CA
	if ca == nil || r.Rotation.IsZero() || len(r.verified.Roots) == 0 {
		return false
	}
	above := slices.Concat(r.verified.Roots, r.Held.Chain[1:])
	for _, root := range ca.Roots {
		if slices.ContainsFunc(above, sameCA(root)) {
			return false
		}
	}
	return true
}

// endsWithCA reports whether a new certificate would last no longer, because the issuer's CA expires.
func (r *Review) endsWithCA() bool {
	return r.Issuer.CA != nil && !r.Issuer.CA.Until.After(r.verified.Until) && !r.underEarlierRoot()
}

// Due says why to issue now, if the renewal time has come and a new certificate would help.
func (r *Review) Due(renewAt, now time.Time) *Finding {
	switch {
	case renewAt.IsZero() || r.endsWithCA():
		return nil
	case now.Before(renewAt):
		r.lookAgain(renewAt)
		return nil
	case r.underEarlierRoot():
		return &Finding{ReasonRenewing, "The issuer's CA has a new root"}
	}
	return &Finding{ReasonRenewing, "The renewal time has come"}
}

// CAExpires is the error for a certificate that cannot be renewed until a person replaces its CA, or nil.
func (r *Review) CAExpires() error {
	if !r.endsWithCA() || r.Trust.Renews(r.Issuer.CASecret) {
		return nil
	}
	return fault.NeedsPerson(ReasonCAExpires, "the CA in the Secret %s expires at %s, and no Certificate renews it; replace it before then",
		r.Issuer.CASecret, pki.FormatTime(r.Issuer.CA.Until))
}

// Warnings say what the spec of a ready Secret asks for and does not get.
func (r *Review) Warnings() (warnings []Finding) {
	spec, leaf := &r.Certificate.Spec, r.Held.Leaf()
	lifetime := leaf.NotAfter.Sub(leaf.NotBefore).Round(time.Minute)
	unmet := r.Request.Unmet(spec, leaf)
	// With a ca issuer a shorter lifetime is routine, and the Issued event mentions it.
	if spec.Duration != "" && r.Request.LifetimeDiffers(leaf) && !r.hasCAIssuer() {
		unmet = append(unmet, fmt.Sprintf("it lives %s, not %s", lifetime, spec.Duration))
	}
	if r.Policy.Exceeds(lifetime) && (!r.hasCAIssuer() || r.Policy.Exceeds(r.Request.Duration)) {
		unmet = append(unmet, fmt.Sprintf("renewBefore is ignored, since it is not less than the lifetime of %s", lifetime))
	}
	if top := r.Held.Chain[len(r.Held.Chain)-1]; r.Issuer.PreferredChain != "" && top.Issuer.CommonName != r.Issuer.PreferredChain {
		unmet = append(unmet, fmt.Sprintf("its chain leads to %.100q, not to the issuer's preferredChain", top.Issuer.CommonName))
	}
	if len(unmet) > 0 {
		warnings = append(warnings, Finding{ReasonNotAsRequested, "the certificate is not all that was asked for: " + strings.Join(unmet, "; ")})
	}
	if len(leaf.Subject.Names) == 0 && (leaf.IsCA || pki.IsSelfSigned(leaf)) {
		warnings = append(warnings, Finding{ReasonEmptySubject, "the certificate is an issuer with an empty subject, which Java and other strict clients refuse; set commonName or subject"})
	}
	return warnings
}

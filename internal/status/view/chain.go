package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// Link is one step on the way from an object to a working name or certificate.
type Link struct {
	Part  string    `json:"part"`
	State LinkState `json:"state"`
	Text  string    `json:"text"`
}

// LinkState says whether a link works.
type LinkState string

// The states of a link. A link that waits for an earlier one is Unchecked.
const (
	Working   LinkState = "ok"
	Broken    LinkState = "broken"
	Unchecked LinkState = "unchecked"
)

func (e Explanation) chain() []Link {
	links := []Link{e.objectLink(), e.targetLink(), e.zoneLink(), e.answerLink()}
	if len(e.Certificates) > 0 {
		links = append(links, certificateLink(e.Certificates[0])) // The worst is first.
	}
	return links
}

func certificateLink(c summary.Certificate) Link {
	switch name := CertificateName(c); {
	case c.Expired():
		return Link{"Certificate", Broken, name + " expired " + RelativeTime(c.NotAfter)}
	case c.Reason != "":
		return Link{"Certificate", Broken, name + ": " + c.Reason}
	case !c.Ready:
		return Link{"Certificate", Unchecked, name + " is being issued"}
	default:
		return Link{"Certificate", Working, name + " expires " + RelativeTime(c.NotAfter)}
	}
}

// firstError is the first problem that has the kind, the severity Error and a reason that matches.
func (e Explanation) firstError(kind problem.Kind, matches func(claim.Reason) bool) (_ problem.Problem, ok bool) {
	for _, p := range e.Problems {
		if p.Kind == kind && p.Severity == problem.Error && matches(claim.Reason(p.Reason)) {
			return p, true
		}
	}
	return problem.Problem{}, false
}

func anyReason(claim.Reason) bool { return true }

func aboutTarget(r claim.Reason) bool {
	return r == claim.ReasonWaitingForTarget || r == claim.ReasonNoHealthyTarget || r == claim.ReasonChecksSuspended
}

// aboutAnswer reports whether a reason means that the zone has the record, and does not answer with it.
func aboutAnswer(r claim.Reason) bool {
	return r == claim.ReasonShadowed || r == claim.ReasonCNAMELoop || r == claim.ReasonZoneInactive
}

func (e Explanation) objectLink() Link {
	objects := JoinFew(e.serving.Objects())
	if p, ok := e.firstError(problem.Object, anyReason); ok {
		return Link{"Object", Broken, p.Object + ": " + p.Reason}
	}
	switch {
	case e.Wildcard != "":
		return Link{"Object", Working, objects + ", by " + e.Wildcard.Unicode()}
	case len(e.Claims) > 0:
		return Link{"Object", Working, objects}
	case len(e.Selections) > 0:
		return Link{"Object", Broken, "no provider selects " + e.Selections[0].Object.String()}
	case len(e.Mentions) > 0:
		return Link{"Object", Broken, e.Mentions[0].Object.String() + " does not ask"}
	}
	return Link{"Object", Broken, "none has it published"}
}

func (e Explanation) targetLink() Link {
	var targets []string
	for _, c := range e.serving.Claims {
		targets = append(targets, c.Targets...)
	}
	slices.Sort(targets)
	text := JoinFew(slices.Compact(targets))
	if p, ok := e.firstError(problem.Address, anyReason); ok {
		return Link{"Target", Broken, strings.TrimPrefix(text+", but ", ", but ") + "the public address is not confirmed: " + p.Reason}
	}
	if p, waits := e.firstError(problem.Name, aboutTarget); waits && e.objectLink().State != Broken {
		return Link{"Target", Broken, cmp.Or(text, "not known") + ": " + p.Reason}
	} else if waits || text == "" {
		return Link{"Target", Unchecked, cmp.Or(text, "none")}
	}
	return Link{"Target", Working, text}
}

func (e Explanation) zoneLink() Link {
	p, failed := e.firstError(problem.Name, func(r claim.Reason) bool { return !aboutTarget(r) && !aboutAnswer(r) })
	if !failed {
		p, failed = e.firstError(problem.Provider, anyReason)
	}
	var places []string
	for _, z := range e.Zones {
		if slices.Contains(e.serving.Providers(), z.Provider) {
			places = append(places, cmp.Or(z.Zone.Unicode(), "any name")+" at "+z.Provider)
		}
	}
	switch {
	case failed:
		return Link{"Zone", Broken, strings.TrimPrefix(JoinFew(places)+": ", ": ") + p.Reason}
	case e.serving.State == Published, e.serving.State == Failed:
		return Link{"Zone", Working, JoinFew(places)}
	}
	return Link{"Zone", Unchecked, cmp.Or(JoinFew(places), "nothing to write")}
}

func (e Explanation) answerLink() Link {
	if p, ok := e.firstError(problem.Name, aboutAnswer); ok {
		return Link{"Answer", Broken, p.Reason}
	}
	link := Link{"Answer", Unchecked, "no server was asked"}
	for _, z := range e.Zones {
		for _, a := range z.Answers {
			switch {
			case z.Contradicts(a):
				return Link{"Answer", Broken, a.Server + " answers " + cmp.Or(JoinFew(a.Records), "no record")}
			case link.State == Working:
			case a.Error != "":
				link.Text = a.Error
			case len(a.Records) > 0 && e.serving.State == Published:
				link.State, link.Text = Working, JoinFew(a.Records)
			default:
				link.Text = cmp.Or(JoinFew(a.Records), "no record")
			}
		}
	}
	return link
}

// health is the worst state of the name and of all that it depends on.
func (e Explanation) health() string {
	_, stale := e.firstError(problem.Address, anyReason)
	switch state := e.serving.State; {
	case state == Failed:
		return string(Failed)
	case slices.ContainsFunc(e.Certificates, summary.Certificate.Expired):
		return "Certificate expired"
	case slices.ContainsFunc(e.Certificates, func(c summary.Certificate) bool { return c.Reason != "" }):
		return "Certificate failing"
	case state == Waiting, state == Unclaimed:
		return string(state)
	case stale:
		return "Address stale"
	case slices.ContainsFunc(e.Problems, func(p problem.Problem) bool { return p.Severity == problem.Error }):
		return "At risk"
	case state == Published && e.answerLink().State == Broken:
		return "Not answered"
	}
	return string(e.serving.State)
}

// certificateChain leads from the issuer to the Secret. from is zero if the issuer is external or does not exist.
func certificateChain(c summary.Certificate, from summary.Issuer) []Link {
	signer, issuing, secret := Link{"Issuer", Working, c.Issuer}, Link{"Issuing", Working, "renewal " + cmp.Or(RelativeTime(c.RenewalTime), "not planned")}, Link{Part: "Secret"}
	switch {
	case c.Reason == issuer.ReasonNotFound || from.Reason != "":
		signer.State, signer.Text = Broken, c.Issuer+": "+cmp.Or(from.Reason, c.Reason)
	case !from.Ready:
		signer.State = Unchecked
	}
	switch {
	case signer.State == Broken:
		issuing.State, issuing.Text = Unchecked, "waits for the issuer"
	case c.Reason != "":
		issuing.State, issuing.Text = Broken, c.Reason
	case c.Step != "" || !c.Ready:
		issuing.State, issuing.Text = Unchecked, cmp.Or(c.Step, "not begun")
	}
	switch {
	case c.Expired():
		secret.State, secret.Text = Broken, c.Secret+" expired "+RelativeTime(c.NotAfter)
	case c.Ready:
		secret.State, secret.Text = Working, c.Secret+" expires "+RelativeTime(c.NotAfter)
	default:
		secret.State, secret.Text = Unchecked, c.Secret+" is not usable yet"
	}
	return []Link{signer, issuing, secret}
}

package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/authority"
)

// askTimeout bounds the questions to name servers and to the cluster for one explanation.
const askTimeout = 6 * time.Second

// Mention is an object that has a host in its spec, and does not claim it.
type Mention struct {
	Object claim.Ref `json:"object"`
	// Resource is the kind as kubectl takes it.
	Resource string `json:"resource"`
	// Publish is the value of its annotation signpost.dev/publish.
	Publish string `json:"publish,omitempty"`
}

// Explain follows one name from its objects to its name servers.
func (l Live) Explain(ctx context.Context, name record.Name) Explanation {
	x, s := l.Engine.Explain(name), l.withoutNames()
	e := Explanation{Name: nameOf(x.NameStatus), Selections: Map(x.Selections, selectionOf), Zones: Map(x.Zones, nameInZoneOf)}
	e.Certificates = slices.DeleteFunc(s.Certificates, func(c summary.Certificate) bool { return !c.Covers(name) })
	e.Recent = slices.DeleteFunc(s.Recent, func(c Change) bool { return c.Name != name })
	if e.serving = e.Name; len(e.Claims) == 0 {
		if wildcard, ok := l.wildcardFor(x); ok {
			e.Wildcard, e.serving = wildcard.Name, wildcard
		}
	}
	inherited := slices.DeleteFunc(s.ProblemList, func(p problem.Problem) bool { return !e.dependsOn(p) })
	e.Problems = append(append([]problem.Problem{}, inherited...), e.serving.Problems()...)
	slices.SortStableFunc(e.Problems, problem.Compare)

	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for i, z := range x.Zones {
		wg.Go(func() { e.Zones[i].Answers = l.ask(ctx, name, z, e.Zones[i].Types()) })
	}
	if len(e.Claims)+len(e.Selections) == 0 {
		e.Mentions = l.Mentions(ctx, name)
	}
	wg.Wait()
	e.Chain = e.chain()
	e.Health, e.Next = e.health(), e.advise()
	return e
}

// wildcardFor is the nearest claimed wildcard above a name, unless the name or one between them has records.
func (l Live) wildcardFor(x engine.Explanation) (_ Name, ok bool) {
	hasRecords := func(z engine.NameInZone) bool { return len(z.Sets) > 0 }
	for ; x.Name.Parent() != "" && !slices.ContainsFunc(x.Zones, hasRecords); x = l.Engine.Explain(x.Name.Parent()) {
		if wildcard := l.Engine.Explain(x.Name.Parent().Child("*")); len(wildcard.Claims) > 0 {
			return nameOf(wildcard.NameStatus), true
		}
	}
	return Name{}, false
}

// dependsOn reports whether a problem, other than one of a name, bears on this name.
func (e Explanation) dependsOn(p problem.Problem) bool {
	anyClaim := func(f func(Claim) bool) bool { return slices.ContainsFunc(e.serving.Claims, f) }
	switch p.Kind {
	case problem.Address:
		other := map[string]string{"IPv4": "AAAA ", "IPv6": "A "}[p.Name]
		return anyClaim(func(c Claim) bool {
			onlyOther := len(c.Targets) == 1 && strings.HasPrefix(c.Targets[0], other)
			return c.followsAddress && !onlyOther
		})
	case problem.Provider:
		return anyClaim(func(c Claim) bool { return c.Provider == p.Name && c.Reason != p.Reason }) &&
			slices.ContainsFunc(e.Zones, func(z NameInZone) bool { return z.Provider == p.Name && z.Error != "" })
	case problem.Certificate:
		return slices.ContainsFunc(e.Certificates, func(c summary.Certificate) bool { return CertificateName(c) == p.Name })
	case problem.Object:
		return anyClaim(func(c Claim) bool { return c.Object.String() == p.Object })
	}
	return false
}

func (l Live) ask(ctx context.Context, name record.Name, z engine.NameInZone, types []record.Type) []authority.Answer {
	if server := z.Zone.Server; server != "" {
		return authority.Ask(ctx, []authority.Server{authority.At(server, server)}, name, types)
	}
	// The delegation does not lead to a private zone, and a listed name is no zone.
	private := slices.ContainsFunc(l.Engine.Providers(), func(p engine.ProviderStatus) bool { return p.Name == z.Provider && p.Private })
	if private || z.Zone.Private || z.Zone.Listed || z.Zone.Name == "" {
		return []authority.Answer{}
	}
	_, servers, err := authority.Delegation(ctx, l.Resolver, z.Zone.Name)
	if err != nil {
		return []authority.Answer{{Server: string(z.Zone.Name), Records: []string{}, Error: err.Error()}}
	}
	return authority.Ask(ctx, servers, name, types)
}

// CertificateExplanation is the whole chain for one Certificate.
type CertificateExplanation struct {
	Certificate summary.Certificate `json:"certificate"`
	// Health is Expired, Failed, Pending or Ready.
	Health   string            `json:"health"`
	Chain    []Link            `json:"chain"`
	Problems []problem.Problem `json:"problems"`
	// Names has each of its DNS names as signpost publishes it.
	Names []Name   `json:"names"`
	Next  []string `json:"next"`
}

// ErrNoCertificate is wrapped by the error for a Certificate that does not exist.
var ErrNoCertificate = errors.New("signpost knows no Certificate")

// ExplainCertificate takes NAMESPACE/NAME, or a NAME that only one namespace has.
func (l Live) ExplainCertificate(name string) (CertificateExplanation, error) {
	s := l.withoutNames()
	found := slices.DeleteFunc(s.Certificates, func(c summary.Certificate) bool { return c.Name != name && CertificateName(c) != name })
	if len(found) == 0 {
		return CertificateExplanation{}, fmt.Errorf("%w %.300q; `signpost status` lists them, if certificates are on", ErrNoCertificate, name)
	} else if len(found) > 1 {
		return CertificateExplanation{}, fmt.Errorf("several namespaces have that Certificate; choose one of %s", JoinFew(Map(found, CertificateName)))
	}
	c := found[0]
	e := CertificateExplanation{Certificate: c, Health: CertificateState(c), Problems: []problem.Problem{}, Names: []Name{}}
	var issuer summary.Issuer
	if i := slices.IndexFunc(s.Issuers, func(i summary.Issuer) bool { return i.Issues(c) }); i >= 0 {
		issuer = s.Issuers[i]
	}
	for _, p := range s.ProblemList {
		if p.Kind == problem.Certificate && p.Name == CertificateName(c) || p.Kind == problem.Issuer && p.Name == IssuerName(issuer) {
			e.Problems, e.Next = append(e.Problems, p), append(e.Next, adviceFor(p))
		}
	}
	for _, text := range c.Names {
		if name, err := record.ParseName(text); err == nil {
			e.Names = append(e.Names, nameOf(l.Engine.Explain(name).NameStatus))
		}
	}
	if e.Chain = certificateChain(c, issuer); len(e.Next) == 0 && c.Ready {
		e.Next = []string{"Nothing to do: the certificate is valid, and its renewal is " + cmp.Or(RelativeTime(c.RenewalTime), "not planned") + "."}
	} else if len(e.Next) == 0 {
		e.Next = []string{"Wait a moment: the certificate is being issued."}
	}
	return e, nil
}

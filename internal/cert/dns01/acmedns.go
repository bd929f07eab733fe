package dns01

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// SmallAccountValues is how many values an acme-dns account keeps. A further one pushes out the oldest.
const SmallAccountValues = 2

// acmeDNS is an acme-dns server. The user's CNAME leads each challenge to an account there.
type acmeDNS struct {
	update   string
	accounts map[record.Name]acmeDNSAccount
	client   *http.Client
}

type acmeDNSAccount struct {
	Username, Password, Subdomain string
}

func newAcmeDNS(spec *certmanager.AcmeDNS, stored secret.Text, scope Scope) (service, error) {
	host, err := url.Parse(strings.TrimSpace(spec.Host))
	if err != nil || host.Host == "" || host.Scheme != "https" && host.Scheme != "http" {
		return nil, errors.New("acmeDNS.host must be a URL, such as https://acme-dns.example.com")
	}
	var accounts map[string]acmeDNSAccount
	if json.Unmarshal([]byte(stored.Reveal()), &accounts) != nil {
		return nil, errors.New("acmeDNS.accountSecretRef must hold a JSON object with an account for each domain")
	}
	a := &acmeDNS{update: host.JoinPath("update").String(), accounts: map[record.Name]acmeDNSAccount{}, client: &http.Client{
		Timeout: 30 * time.Second, Transport: scope.Egress.Transport(nil),
		// A redirect would take the key elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for domain, account := range accounts {
		a.accounts[pki.Canonical(domain)] = account
	}
	return a, nil
}

func (a *acmeDNS) accountOf(domain string) acmeDNSAccount {
	return a.accounts[NameFor(domain).Parent()]
}

// SmallAccount identifies a domain's acme-dns account, which keeps only SmallAccountValues values. It is "" for any other solver, or a nil one.
func (s *Solver) SmallAccount(domain string) string {
	if s == nil {
		return ""
	}
	a, ok := s.service.(*acmeDNS)
	if !ok {
		return ""
	}
	// The user name is secret, so no other tenant can name the same account and hold it up.
	account := a.accountOf(domain)
	return a.update + " " + account.Username + " " + account.Subdomain
}

func (a *acmeDNS) check(domain string) error {
	if a.accountOf(domain).Subdomain == "" {
		return fault.NeedsPerson(ReasonNoSolver, "the acmeDNS Secret has no account for %s; each domain needs an entry of its own", NameFor(domain).Parent())
	}
	return nil
}

func (a *acmeDNS) present(ctx context.Context, r Record, _ record.Name) error {
	account := a.accountOf(r.Domain)
	body, err := json.Marshal(map[string]string{"subdomain": account.Subdomain, "txt": r.Value})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.update, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"X-Api-User": {account.Username}, "X-Api-Key": {account.Password}, "Content-Type": {"application/json"}}
	response, err := a.client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach acme-dns: %w", fault.WithoutURL(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "acme-dns refuses the account for %s; check its password and allowfrom", NameFor(r.Domain).Parent())
	}
	return fmt.Errorf("acme-dns answered HTTP %d", response.StatusCode)
}

// cleanUp has nothing to do: acme-dns cannot remove a value.
func (*acmeDNS) cleanUp(context.Context, Record, record.Name) error { return nil }

package google

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	googleauth "golang.org/x/oauth2/google"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

const scope = "https://www.googleapis.com/auth/ndev.clouddns.readwrite"

// login is where tokens come from, and the project that they belong to.
type login struct {
	project string
	tokens  oauth2.TokenSource
}

// tokenContext outlives any one call, as the library keeps it to renew tokens.
func (p *Provider) tokenContext() context.Context {
	return context.WithValue(context.Background(), oauth2.HTTPClient, p.HTTP())
}

// loginWithKey takes only a service account's key. Other kinds of credential can name files to read and programs to run.
func (p *Provider) loginWithKey() (*login, error) {
	data := []byte(p.config.Key.Reveal())
	var file struct {
		Project string `json:"project_id"`
	}
	key, err := googleauth.JWTConfigFromJSON(data, scope)
	if err != nil || json.Unmarshal(data, &file) != nil {
		// The library's error may quote the key.
		return nil, errors.New("the Google credential is not the JSON key of a service account")
	}
	if p.config.Tenant && !p.issuesTokens(key.TokenURL) {
		return nil, errors.New("the token_uri in the service account's key is not Google's")
	}
	return &login{project: file.Project, tokens: key.TokenSource(p.tokenContext())}, nil
}

func (p *Provider) issuesTokens(tokenURL string) bool {
	u, err := url.Parse(tokenURL)
	return err == nil && u.Scheme == p.base.Scheme &&
		slices.Contains([]string{"oauth2.googleapis.com", "www.googleapis.com", "accounts.google.com", p.base.Host}, u.Host)
}

// authorize returns the project and a current access token.
func (p *Provider) authorize() (project, token string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.login == nil {
		found, err := googleauth.FindDefaultCredentials(p.tokenContext(), scope)
		if err != nil {
			return "", "", fault.TryAgain(provider.ReasonAccessDenied, "found no Google credentials; give a service account's key, or a workload identity for the pod: %s", p.Excerpt(err.Error()))
		}
		p.login = &login{project: found.ProjectID, tokens: found.TokenSource}
	}
	current := p.login
	if project = cmp.Or(strings.TrimSpace(p.config.Project), current.project); project == "" {
		return "", "", fault.NeedsPerson(provider.ReasonAccessDenied, "the Google credentials name no project; set google.project or --google-project")
	}
	issued, err := current.tokens.Token()
	if err == nil {
		return project, issued.AccessToken, nil
	}
	if p.config.Key.Empty() {
		p.login = nil // the file may have a new key by the next call
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode/100 == 4 {
		return "", "", fault.NeedsPerson(provider.ReasonAccessDenied, "Google refuses the credentials: %s; check that the key and its service account still exist", p.Excerpt(string(refusal.Body)))
	}
	return "", "", fmt.Errorf("cannot get a token from Google: %s", p.Excerpt(err.Error()))
}

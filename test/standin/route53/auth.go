package route53

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/miekg/dns"
)

// Key is an access key.
type Key struct{ ID, Secret string }

// Role is a role that any key may assume, or else only the holder of WebIdentityToken.
type Role struct {
	ARN, ExternalID, WebIdentityToken string
}

type user struct {
	name, secret, sessionToken string
	// actions is what the IAM policy allows; nil is everything.
	actions []string
}

// AddKey makes an access key that may do only the named actions, or with none named everything.
func (s *Server) AddKey(actions ...string) Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := Key{"AKIA" + rand.Text()[:16], rand.Text()}
	s.users[key.ID] = user{name: key.ID, secret: key.Secret, actions: actions}
	return key
}

// RevokeKey deletes an access key.
func (s *Server) RevokeKey(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.users, key.ID)
}

// DenyName puts a condition on every policy: a batch that touches the name is denied.
func (s *Server) DenyName(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = append(s.denied, dns.CanonicalName(name))
}

// AddRole adds a role that may do everything.
func (s *Server) AddRole(role Role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roles[role.ARN] = role
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/\d+/([^/]+)/[^/]+/aws4_request, SignedHeaders=([^,]+), Signature=`)

func forbidden(code, message string) *failure { return &failure{http.StatusForbidden, code, message} }

func (s *Server) authorize(r request, service string) *failure {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return forbidden("MissingAuthenticationToken", "Missing Authentication Token")
	}
	id, region, headers := parts[1], parts[2], strings.Split(parts[3], ";")
	u, known := s.users[id]
	r.call.Caller = u.name
	switch {
	case !known || u.sessionToken != r.Header.Get("X-Amz-Security-Token"):
		return forbidden("InvalidClientTokenId", "The security token included in the request is invalid.")
	case sign(r, aws.Credentials{AccessKeyID: id, SecretAccessKey: u.secret, SessionToken: u.sessionToken}, service, region, headers) != r.Header.Get("Authorization"):
		return forbidden("SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
	case u.actions != nil && !slices.Contains(u.actions, r.call.Action):
		return r.notAuthorized(service)
	}
	return nil
}

// notAuthorized reads alike whether the action is denied or a condition is not met.
func (r request) notAuthorized(service string) *failure {
	return forbidden("AccessDenied", fmt.Sprintf("User: %s is not authorized to perform: %s:%s", r.call.Caller, service, r.call.Action))
}

// sign is the Authorization header that the request ought to have.
func sign(r request, credentials aws.Credentials, service, region string, headers []string) string {
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	twin := r.Clone(r.Context())
	twin.Header = http.Header{}
	for _, name := range headers {
		if name != "host" && name != "content-length" {
			twin.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	sum := sha256.Sum256(r.body)
	if v4.NewSigner().SignHTTP(r.Context(), credentials, twin, hex.EncodeToString(sum[:]), service, region, at) != nil {
		return ""
	}
	return twin.Header.Get("Authorization")
}

func (s *Server) serveSTS(w http.ResponseWriter, r *http.Request) {
	s.serve(w, r, func(r request) (any, *failure) {
		r.call.Action = r.FormValue("Action")
		role, known := s.roles[r.FormValue("RoleArn")]
		switch r.call.Action {
		case "AssumeRole":
			if f := s.authorize(r, "sts"); f != nil {
				return nil, f
			}
			known = known && role.WebIdentityToken == "" && role.ExternalID == r.FormValue("ExternalId")
		case "AssumeRoleWithWebIdentity":
			known = known && role.WebIdentityToken != "" && role.WebIdentityToken == r.FormValue("WebIdentityToken")
		default:
			return nil, &failure{http.StatusBadRequest, "InvalidAction", "Could not find operation " + r.call.Action}
		}
		if !known || r.FormValue("RoleSessionName") == "" {
			return nil, forbidden("AccessDenied", "Not authorized to perform sts:"+r.call.Action)
		}
		return s.startSession(role, r.call.Action), nil
	})
}

func (s *Server) startSession(role Role, action string) any {
	type credentials struct {
		ID                            string `xml:"AccessKeyId"`
		SecretAccessKey, SessionToken string
		Expiration                    time.Time
	}
	type result struct {
		XMLName     xml.Name
		Credentials credentials
	}
	c := credentials{"ASIA" + rand.Text()[:16], rand.Text(), rand.Text(), time.Now().Add(time.Hour).UTC()}
	s.users[c.ID] = user{name: role.ARN, secret: c.SecretAccessKey, sessionToken: c.SessionToken}
	return struct {
		XMLName xml.Name
		Result  result
	}{xml.Name{Local: action + "Response"}, result{xml.Name{Local: action + "Result"}, c}}
}

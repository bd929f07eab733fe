package lab

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/time/rate"
)

// SigningPause is the Retry-After on an order that is processing. Let's Encrypt's is 3 s.
const SigningPause = time.Second

// LetsEncrypt stands before Pebble, and limits and refuses as Let's Encrypt does. It takes all clients for one account at one address.
type LetsEncrypt struct {
	pebble http.Handler

	mu sync.Mutex
	// buckets are the token buckets, by what they limit.
	buckets map[string]*rate.Limiter
	// failed holds the authorizations whose failure has been counted, and validating the challenges being validated.
	failed, validating map[string]bool
	// notBefore is when each order that is processing may be read again.
	notBefore map[string]time.Time
	held      chan struct{}
	counts    Counts
}

// Counts tell how clients have behaved.
type Counts struct {
	// Overruns are the requests that a limit refused.
	Overruns []string
	// Conflicts are repeated requests to validate, and EarlyReads the readings of an order before its Retry-After.
	Conflicts, EarlyReads int
}

// LikeLetsEncrypt wraps a proxy to Pebble.
func LikeLetsEncrypt(pebble http.Handler) *LetsEncrypt {
	return &LetsEncrypt{pebble: pebble, buckets: map[string]*rate.Limiter{}, failed: map[string]bool{}, validating: map[string]bool{}, notBefore: map[string]time.Time{}}
}

// Counts returns the counts so far.
func (le *LetsEncrypt) Counts() Counts {
	le.mu.Lock()
	defer le.mu.Unlock()
	return le.counts
}

// HoldValidations makes validations last until release is called. Their challenges read as pending meanwhile.
func (le *LetsEncrypt) HoldValidations() (release func()) {
	le.mu.Lock()
	defer le.mu.Unlock()
	held := make(chan struct{})
	le.held = held
	return sync.OnceFunc(func() {
		le.mu.Lock()
		defer le.mu.Unlock()
		le.held = nil
		close(held)
	})
}

func (le *LetsEncrypt) bucket(name string, refill time.Duration, burst int) *rate.Limiter {
	if le.buckets[name] == nil {
		le.buckets[name] = rate.NewLimiter(rate.Every(refill), burst)
	}
	return le.buckets[name]
}

func (le *LetsEncrypt) certificates(names []string) *rate.Limiter {
	return le.bucket("certificates for "+strings.Join(slices.Sorted(slices.Values(names)), ","), 34*time.Hour, 5)
}

func (le *LetsEncrypt) failures(name string) *rate.Limiter {
	return le.bucket("failures of "+strings.TrimPrefix(name, "*."), 12*time.Minute, 5)
}

// acmeObject has the fields of requests and replies that matter here.
type acmeObject struct {
	Status, CSR string
	Identifier  struct{ Value string }
	Identifiers []struct{ Value string }
}

func (o acmeObject) names() (names []string) {
	for _, id := range o.Identifiers {
		names = append(names, id.Value)
	}
	return names
}

type acmeProblem struct {
	status       int
	kind, detail string
	retryAfter   time.Duration
}

func (le *LetsEncrypt) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var jws struct{ Payload string }
	var request acmeObject
	_ = json.Unmarshal(body, &jws)
	payload, _ := base64.RawURLEncoding.DecodeString(jws.Payload)
	_ = json.Unmarshal(payload, &request)
	validate := strings.HasPrefix(r.URL.Path, "/chalZ/") && len(payload) > 0

	le.mu.Lock()
	problem, held := le.refuse(r.URL.Path, request, validate), le.held
	if problem == nil && validate && held != nil {
		le.validating[r.URL.Path] = true
	}
	le.mu.Unlock()
	switch {
	case problem != nil:
		if w.Header().Set("Content-Type", "application/problem+json"); problem.retryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(int(problem.retryAfter.Seconds())))
		}
		w.WriteHeader(problem.status)
		_, _ = fmt.Fprintf(w, `{"type":"urn:ietf:params:acme:error:%s","detail":%q,"status":%d}`, problem.kind, problem.detail, problem.status)
	case validate && held != nil:
		go le.validateLater(r.Clone(context.WithoutCancel(r.Context())), held)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, `{"status":"pending"}`)
	default:
		reply := httptest.NewRecorder()
		le.pebble.ServeHTTP(reply, r)
		le.amend(r.URL.Path, reply)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
}

func (le *LetsEncrypt) validateLater(r *http.Request, held <-chan struct{}) {
	<-held
	le.pebble.ServeHTTP(httptest.NewRecorder(), r)
	le.mu.Lock()
	defer le.mu.Unlock()
	delete(le.validating, r.URL.Path)
}

func (le *LetsEncrypt) overrun(status int, what string, retryAfter time.Duration) *acmeProblem {
	le.counts.Overruns = append(le.counts.Overruns, what)
	return &acmeProblem{status, "rateLimited", "too many " + what, retryAfter}
}

func (le *LetsEncrypt) refuse(path string, request acmeObject, validate bool) *acmeProblem {
	requests := le.bucket("other", time.Second/250, 125)
	switch path {
	case "/nonce-plz":
		requests = le.bucket(path, time.Second/20, 10)
	case "/sign-me-up":
		requests = le.bucket(path, time.Second/5, 15)
	}
	switch {
	case !requests.Allow():
		return le.overrun(http.StatusServiceUnavailable, "requests to "+path, time.Second)
	case path == "/order-plz":
		return le.refuseOrder(request.names())
	case validate && le.validating[path]:
		le.counts.Conflicts++
		return &acmeProblem{status: http.StatusConflict, kind: "conflict", detail: "the challenge is being validated"}
	case request.CSR != "":
		der, _ := base64.RawURLEncoding.DecodeString(request.CSR)
		csr, err := x509.ParseCertificateRequest(der)
		if err != nil {
			return nil
		}
		name := csr.Subject.CommonName
		if _, err := netip.ParseAddr(name); err == nil || name != "" && !slices.Contains(csr.DNSNames, strings.ToLower(name)) {
			return &acmeProblem{status: http.StatusBadRequest, kind: "badCSR", detail: "the common name is an address, or is not among the order's names"}
		}
	case time.Now().Before(le.notBefore[orderID(path)]) && strings.HasPrefix(path, "/my-order/"):
		le.counts.EarlyReads++
	}
	return nil
}

func orderID(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

func (le *LetsEncrypt) refuseOrder(names []string) *acmeProblem {
	for _, name := range names {
		if _, parent, _ := strings.Cut(name, "."); name[0] != '*' && slices.Contains(names, "*."+parent) {
			return &acmeProblem{status: http.StatusBadRequest, kind: "malformed", detail: name + " is redundant with a wildcard in the same request"}
		}
		if le.failures(name).Tokens() < 1 {
			return le.overrun(http.StatusTooManyRequests, "failed authorizations of "+name, 12*time.Minute)
		}
	}
	if len(names) > 100 {
		return &acmeProblem{status: http.StatusBadRequest, kind: "malformed", detail: "an order has at most 100 names"}
	}
	if le.certificates(names).Tokens() < 1 {
		return le.overrun(http.StatusTooManyRequests, "certificates for "+strings.Join(names, ","), 34*time.Hour)
	}
	return nil
}

// amend counts what a reply of Pebble shows, and adds what Let's Encrypt's would have.
func (le *LetsEncrypt) amend(path string, reply *httptest.ResponseRecorder) {
	var object acmeObject
	if json.Unmarshal(reply.Body.Bytes(), &object) != nil {
		return
	}
	le.mu.Lock()
	defer le.mu.Unlock()
	finalized := strings.HasPrefix(path, "/finalize-order/")
	switch {
	case path == "/dir":
		var directory map[string]any
		_ = json.Unmarshal(reply.Body.Bytes(), &directory)
		if meta, ok := directory["meta"].(map[string]any); ok {
			meta["caaIdentities"] = []string{"letsencrypt.org"}
		}
		reply.Body.Reset()
		reply.Header().Del("Content-Length")
		_ = json.NewEncoder(reply.Body).Encode(directory)
	case object.Status == "invalid" && object.Identifier.Value != "" && !le.failed[path]:
		le.failed[path] = true
		le.failures(object.Identifier.Value).Reserve()
	case object.Status == "processing" && (finalized || strings.HasPrefix(path, "/my-order/")):
		reply.Header().Set("Retry-After", fmt.Sprint(int(SigningPause.Seconds())))
		le.notBefore[orderID(path)] = time.Now().Add(SigningPause)
	}
	if finalized {
		le.certificates(object.names()).Reserve()
	}
}

// FromAll is an answer that holds only the records which all the name servers
// give. A CA that asks through it validates from several places, as Let's Encrypt does.
func FromAll(servers ...string) func(*dns.Msg) *dns.Msg {
	return func(question *dns.Msg) (agreed *dns.Msg) {
		for _, server := range servers {
			reply, _, err := (&dns.Client{Net: "tcp"}).Exchange(question, server)
			if err != nil {
				return new(dns.Msg).SetRcode(question, dns.RcodeServerFailure)
			}
			if agreed == nil {
				agreed = reply
			}
			agreed.Answer = slices.DeleteFunc(slices.Clone(agreed.Answer), func(rr dns.RR) bool {
				return !slices.ContainsFunc(reply.Answer, func(other dns.RR) bool { return dns.IsDuplicate(rr, other) })
			})
		}
		return agreed
	}
}

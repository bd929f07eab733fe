package acmeca

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/text"
)

// explain turns an error into a message for a person. Only an ACME problem is quoted: any
// other reply may be from some server that a tenant must not read through us.
func (ex *exchange) explain(err error) error {
	if err == nil {
		return nil
	}
	problem, isProblem := errors.AsType[acme.Problem](err)
	switch {
	case isProblem:
		err = Refusal{problem}
	case ex.err != nil:
		err = fmt.Errorf("cannot reach the CA: %w", ex.err)
	case ex.status >= http.StatusMultipleChoices:
		err = Refusal{acme.Problem{Status: ex.status, Detail: fmt.Sprintf("HTTP %d", ex.status)}}
	}
	if ex.wantsPause() || problem.Type == acme.ProblemTypeRateLimited {
		return fault.WaitUntil(time.Now().Add(ex.retryAfter(time.Minute)), ReasonRateLimited, "%w", err)
	}
	return err
}

// Refusal is an answer of the CA that says no.
type Refusal struct{ Problem acme.Problem }

func (r Refusal) Error() string {
	message := r.Problem.Detail
	if kind := strings.TrimPrefix(r.Problem.Type, acme.ProblemTypeNamespace); kind != "" {
		message = kind + ": " + message
	}
	for _, sub := range r.Problem.Subproblems {
		message += "; " + sub.Detail
	}
	message = strings.Join(strings.Fields(message), " ")
	// Let's Encrypt ends with a long link that lifts a pause, so a link gets room of its own.
	return "the CA answered " + text.Shorten(message, maxDetail+min(len(text.LastLink(message)), maxLink))
}

// Refused returns the problem behind an error that asking again will not fix.
func Refused(err error) (acme.Problem, bool) {
	r, ok := errors.AsType[Refusal](err)
	transient := r.Problem.Status >= http.StatusInternalServerError || r.Problem.Type == acme.ProblemTypeBadNonce || fault.Of(err, "").Kind == fault.Wait
	return r.Problem, ok && !transient
}

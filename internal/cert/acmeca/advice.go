package acmeca

import (
	"context"
	"crypto/x509"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"
)

// Advice is the CA's suggestion of when to renew a certificate (ARI). Start is zero if it has none.
type Advice struct {
	Start, End time.Time
	// Again is when to ask anew.
	Again time.Time
}

// Advise asks when to renew. Again is set even with an error.
func (c *Client) Advise(ctx context.Context, leaf *x509.Certificate) (Advice, error) {
	const usual, afterFailure, least, most = 6 * time.Hour, 10 * time.Minute, time.Minute, 12 * time.Hour
	failed := Advice{Again: time.Now().Add(afterFailure)}
	directory, err := c.readDirectory(ctx)
	if err != nil {
		return failed, err
	}
	id, err := acme.ARIUniqueIdentifier(leaf)
	if err != nil || directory.RenewalInfo == "" {
		return Advice{Again: time.Now().Add(most)}, nil
	}
	var info acme.RenewalInfo
	ex, err := c.get(ctx, strings.TrimSuffix(directory.RenewalInfo, "/")+"/"+id, &info)
	advice := Advice{Again: time.Now().Add(min(max(ex.retryAfter(usual), least), most))}
	if _, refused := Refused(err); refused || ex.wantsPause() {
		return advice, err
	} else if err != nil {
		return failed, err
	}
	if w := info.SuggestedWindow; info.HasWindow() && !w.End.Before(w.Start) {
		advice.Start, advice.End = w.Start, w.End
	}
	return advice, nil
}

package cert

import (
	"time"

	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/review"
)

// Let's Encrypt issues five certificates a week for one set of names.
var (
	acmeRepeats  = order.RepeatLimit{Free: 3, First: 15 * time.Minute, Limit: order.RepeatWindow}
	askedRepeats = order.RepeatLimit{Free: 6, First: 15 * time.Minute, Limit: order.RepeatWindow}
	localRepeats = order.RepeatLimit{Free: 10, First: time.Second, Limit: 10 * time.Minute}
)

// history is the recent certificates and orders under a Certificate's name. It is kept in
// memory too, since something may delete the Certificate and its order Secret in a loop.
type history struct {
	issued []order.Issuance
	// orders counts those since the last success.
	orders    int
	lastOrder time.Time
}

// history joins what is in memory with what the order Secret has.
func (p *pass) history() history {
	known, _ := p.histories.Get(p.key)
	h, _ := known.(history)
	h.issued = order.Recent(time.Now(), h.issued, p.progress.Issued)
	if p.progress.Orders >= h.orders || time.Since(h.lastOrder) > order.RepeatWindow {
		h.orders, h.lastOrder = p.progress.Orders, p.progress.LastOrder
	}
	return h
}

// repeatKey is the same for issuances that count as repeats of each other. Scheduled renewals do not count, unless the
// same certificate is renewed twice, as when something keeps putting an old one back.
func (p *pass) repeatKey() string {
	if p.whyIssue != nil && p.whyIssue.Reason == review.ReasonRenewing {
		return order.Digest(p.held.Leaf().Raw)
	}
	return p.request.Fingerprint()
}

// noteSuccess records an issuance, and resets the count of orders.
func (p *pass) noteSuccess(now time.Time) {
	p.histories.Add(p.key, history{issued: append(p.history().issued, order.Issuance{At: now, Request: p.repeatKey()})})
}

// storeHistory stores the issuances with the order only while there are enough to delay the next.
func (p *pass) storeHistory() {
	issued := p.history().issued
	p.progress.Issued = nil
	if !acmeRepeats.Next(issued, p.repeatKey()).IsZero() {
		p.progress.Issued = issued
		p.lookAgain(issued[0].At.Add(order.RepeatWindow))
	}
}

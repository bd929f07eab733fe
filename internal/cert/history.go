package cert

import (
	"time"

	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/review"
)

// Let's Encrypt issues five certificates a week for one set of names.
var (
	acmeBrake  = order.Brake{Free: 3, First: 15 * time.Minute, Limit: order.Memory}
	askedBrake = order.Brake{Free: 6, First: 15 * time.Minute, Limit: order.Memory}
	localBrake = order.Brake{Free: 10, First: time.Second, Limit: 10 * time.Minute}
)

// history is what was lately spent under a Certificate's name. It outlives the
// Certificate and its ledger, since something may delete those in a loop.
type history struct {
	issued []order.Issuance
	// orders counts those since the last success.
	orders    int
	lastOrder time.Time
}

// history joins what is remembered with what the ledger has.
func (p *pass) history() history {
	known, _ := p.histories.Get(p.key)
	h, _ := known.(history)
	h.issued = order.Recent(time.Now(), h.issued, p.ledger.Issued)
	if p.ledger.Orders >= h.orders || time.Since(h.lastOrder) > order.Memory {
		h.orders, h.lastOrder = p.ledger.Orders, p.ledger.LastOrder
	}
	return h
}

// repeated is what the limits on repeats count. Scheduled renewals do not count, unless the
// same certificate is renewed twice, as when something keeps putting an old one back.
func (p *pass) repeated() string {
	if p.motive != nil && p.motive.Reason == review.ReasonRenewing {
		return order.Digest(p.held.Leaf().Raw)
	}
	return p.request.Fingerprint()
}

// noteSuccess ends a run of orders.
func (p *pass) noteSuccess(now time.Time) {
	p.histories.Add(p.key, history{issued: append(p.history().issued, order.Issuance{At: now, Request: p.repeated()})})
}

// keepHistory has the ledger hold the issuances for as long as they are enough to brake.
func (p *pass) keepHistory() {
	issued := p.history().issued
	p.ledger.Issued = nil
	if !acmeBrake.Next(issued, p.repeated()).IsZero() {
		p.ledger.Issued = issued
		p.lookAgain(issued[0].At.Add(order.Memory))
	}
}

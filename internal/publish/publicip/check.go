package publicip

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// outcome is how one check ended.
type outcome struct {
	agreed bool
	// unanimous says that no source named another address.
	unanimous bool
}

// round is one check of one family. The tracker's lock guards it.
type round struct {
	*family
	number  int
	results []result
	over    bool
	decided chan outcome
}

// check asks all sources at once and returns as soon as the outcome is
// certain. Slower sources finish under wg, and only add their answers.
func (t *Tracker) check(ctx context.Context, f *family, wg *sync.WaitGroup) outcome {
	t.mu.Lock()
	f.checks++
	r := &round{family: f, number: f.checks, results: make([]result, len(f.sources)), decided: make(chan outcome, 1)}
	name := f.state.Family
	t.mu.Unlock()

	if len(f.sources) == 0 {
		t.update(f, r.decide)
	}
	for i, source := range f.sources {
		wg.Go(func() {
			if addr, err := source.answer(ctx, name); ctx.Err() == nil {
				t.update(f, func(s *State) {
					r.results[i] = result{true, addr, err}
					r.decide(s)
				})
			}
		})
	}
	select {
	case o := <-r.decided:
		return o
	case <-ctx.Done():
		return outcome{}
	}
}

// decide ends the round if the results so far allow it.
func (r *round) decide(s *State) {
	if r.over {
		r.record(s)
		return
	}
	poll := pollOf(r.results)
	addr, ok := Agree(s.Address, poll)
	ok = ok && !r.mayBeCarrierNAT(s)
	if r.over = ok || poll.Pending == 0; !r.over {
		return
	}
	s.Remembered, s.Checked = false, time.Now()
	if ok {
		s.confirm(addr, s.Checked)
	} else {
		s.noteNoAgreement(poll, r.describeAnswers())
	}
	r.record(s)
	r.decided <- outcome{ok, !slices.ContainsFunc(poll.Answers, func(a netip.Addr) bool { return !SameNetwork(a, addr) })}
}

// mayBeCarrierNAT reports whether our own equipment shows carrier NAT, or has yet to answer
// its first check. Behind carrier NAT, the other sources agree on an address that takes no connections.
func (r *round) mayBeCarrierNAT(s *State) bool {
	for i, res := range r.results {
		if r.showsCarrierNAT(i) || r.sources[i].inside && !res.done && s.Checked.IsZero() {
			return true
		}
	}
	return false
}

// showsCarrierNAT reports whether a source shows carrier NAT. Until it names an address, its last answer counts.
func (r *round) showsCarrierNAT(i int) bool {
	res := r.results[i]
	if res.done && (res.err == nil || errors.Is(res.err, errNotPublic)) {
		return false
	}
	return r.sawCarrierNAT[i] || r.sources[i].inside && errors.Is(res.err, errCarrierNAT)
}

// record notes the results of a decided round, unless a later one has overtaken them.
func (r *round) record(s *State) {
	for i, res := range r.results {
		if !res.done || r.number <= r.lastAnswered[i] {
			continue
		}
		r.lastAnswered[i], r.sawCarrierNAT[i] = r.number, r.showsCarrierNAT(i)
		s.Answers[i] = Answer{Source: r.sources[i].Name, Address: res.addr, Inside: r.sources[i].inside}
		if res.err != nil {
			s.Answers[i].Error = describe(res.err)
		} else {
			s.Answers[i].Differs = s.Address.IsValid() && !SameNetwork(res.addr, s.Address)
		}
	}
	if s.CarrierNAT = slices.Contains(r.sawCarrierNAT, true); s.CarrierNAT {
		s.Reason, s.Message = ReasonCarrierNAT, carrierNATMessage
	}
}

// describeAnswers lists what each source said, for a message.
func (r *round) describeAnswers() string {
	said := make([]string, len(r.results))
	for i, res := range r.results {
		if said[i] = r.sources[i].Name + ": " + res.addr.String(); res.err != nil {
			said[i] = r.sources[i].Name + ": " + describe(res.err)
		}
	}
	return strings.Join(said, "; ")
}

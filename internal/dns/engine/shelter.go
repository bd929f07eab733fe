package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// A record at _acme-challenge.app makes app exist, and a name that exists is no
// longer answered by the wildcard beside it, nor is anything below it. So for as
// long as the challenge stands, app and *.app get copies of our wildcard's
// records. They are marked as the wildcard's, so a crash leaves only orphans.

// shelterWithin bounds how long a challenge waits for its shelters.
const shelterWithin = 10 * time.Second

type shelter struct {
	wildcard record.Name
	// users are the values of the challenges that need it.
	users map[record.Value]bool
	// judged says that it has been planned, and standing that it is published.
	judged, standing bool
}

// shelter keeps the names resolving that c would hide, and reports whether some stay hidden.
func (e *Engine) shelter(ctx context.Context, c Challenge) (hides bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, shelterWithin)
	defer cancel()
	// Only a zone in which we have claims can have a wildcard of ours, and is worth waiting for.
	_ = e.await(bounded, func() bool {
		return e.started() && !slices.ContainsFunc(e.publicSites(c.Name), func(s *site) bool {
			return s.filling() && s.writer.Status().Err == nil && e.claimsWildcardOver(c.Name)
		}) || len(e.publicSites(c.Name)) == 0
	})
	var needed []*shelter
	e.update(func() {
		for _, s := range e.publicSites(c.Name) {
			if s.writer == nil {
				continue
			}
			wildcard, hidden := e.hiddenBy(s, c.Name)
			if e.config.Policy == plan.UpsertOnly || e.config.Policy == plan.CreateOnly || !s.writer.At(wildcard).Owned {
				hides = hides || len(hidden) > 0
				continue
			}
			for _, name := range hidden {
				needed = append(needed, e.raise(s, name, wildcard, c.Value), e.raise(s, name.Child("*"), wildcard, c.Value))
			}
		}
	})
	err = e.await(bounded, func() bool {
		if slices.ContainsFunc(needed, func(sh *shelter) bool { return !sh.judged }) {
			return false
		}
		hides = hides || slices.ContainsFunc(needed, func(sh *shelter) bool { return !sh.standing })
		return true
	})
	return hides || errors.Is(err, context.DeadlineExceeded), ctx.Err()
}

func (e *Engine) claimsWildcardOver(name record.Name) bool {
	for name = name.Parent(); name != ""; name = name.Parent() {
		if len(e.names[name.Parent().Child("*")]) > 0 {
			return true
		}
	}
	return false
}

// hiddenBy lists the names that a record at name would bring into being, if a wildcard answers for them now.
func (e *Engine) hiddenBy(s *site, name record.Name) (wildcard record.Name, hidden []record.Name) {
	exists := func(n record.Name) bool {
		at := s.writer.At(n)
		return s.shelters[n] == nil && len(at.Sets) > 0 && !e.leftOver(n, at)
	}
	for n := name.Parent(); n.Below(s.info.Name) && !exists(n) && !exists(n.Child("*")); n = n.Parent() {
		if hidden, wildcard = append(hidden, n), n.Parent().Child("*"); exists(wildcard) {
			return wildcard, hidden
		}
	}
	return "", nil
}

// leftOver reports whether name holds the copy of a wildcard that is about to be removed.
func (e *Engine) leftOver(name record.Name, at zone.Contents) bool {
	if len(e.names[name]) > 0 || !at.Owned || at.Held != "" || len(at.Marks) == 0 || e.hiding[at.Marks[0].By] != nil {
		return false
	}
	for n := name.Parent(); n != ""; n = n.Parent() {
		if slices.ContainsFunc(e.names[n.Child("*")], func(en *entry) bool { return en.object.by == at.Marks[0].By }) {
			return true
		}
	}
	return false
}

func (e *Engine) raise(s *site, name, wildcard record.Name, user record.Value) *shelter {
	sh := s.shelters[name]
	if sh == nil {
		if sh = (&shelter{wildcard: wildcard, users: map[record.Value]bool{}}); s.shelters == nil {
			s.shelters = map[record.Name]*shelter{}
		}
		// A name that someone claims is on its way anyway.
		sh.judged, sh.standing = len(e.names[name]) > 0, true
		s.shelters[name] = sh
		e.dirt[s.writer] = append(e.dirt[s.writer], zone.Dirty{Name: name})
	}
	sh.users[user] = true
	return sh
}

func (e *Engine) unshelter(c Challenge) {
	e.update(func() {
		for _, s := range e.publicSites(c.Name) {
			for name, sh := range s.shelters {
				if delete(sh.users, c.Value); len(sh.users) == 0 && s.writer != nil {
					delete(s.shelters, name)
					e.dirt[s.writer] = append(e.dirt[s.writer], zone.Dirty{Name: name, Cause: zone.Lifted})
				}
			}
		}
	})
}

// sheltered is the demand at a shelter: whatever its wildcard's claims want.
func (e *Engine) sheltered(s *site, name record.Name, sh *shelter) (d zone.Demand) {
	for _, en := range e.names[sh.wildcard] {
		if r := en.resultAt(s); r != nil && r.State != claim.Failed {
			wants, _ := e.resolve(en, s, name)
			d.Wants = append(d.Wants, wants...)
		}
	}
	d.Answer = func(verdicts []claim.Verdict, _ bool) {
		e.update(func() {
			sh.judged, sh.standing = true, slices.ContainsFunc(verdicts, func(v claim.Verdict) bool { return v.State == claim.Published })
		})
	}
	return d
}

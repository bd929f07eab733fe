package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type zone struct {
	sidecar *Provider
	name    record.Name
	filter  filter
	// seen is the last listing that the zone has looked at.
	seen listing
	// withoutTTL has the sets whose TTL the sidecar cleared when it adjusted them.
	withoutTTL map[setKey]bool
	// listed is the zone's sets as last read. Sidecars want an old set back exactly as they gave it.
	listed map[setKey]endpoint
	// rewritten holds the sets whose TTL or properties the backend stored
	// differently, so that they are not written again on every pass.
	rewritten map[setKey]rewrite
}

type rewrite struct{ sent, stored record.Set }

func (z *zone) Info() provider.Info {
	return provider.Info{Name: z.name, Caps: Caps(z.sidecar.config.NoTXT)}
}

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	if err := z.list(ctx); err != nil {
		return nil, err
	}
	sets := make([]record.Set, 0, len(z.listed))
	for at := range z.listed {
		sets = append(sets, *z.listedSet(at))
	}
	return sets, nil
}

// listedSet is the set with that key in the last listing, or nil.
func (z *zone) listedSet(at setKey) *record.Set {
	e, ok := z.listed[at]
	if !ok {
		return nil
	}
	set := e.set()
	if r, ok := z.rewritten[at]; ok {
		set.TTL, set.Extra = r.sent.TTL, r.sent.Extra
	}
	return &set
}

func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	if err := z.checkFilter(changes); err != nil {
		return err
	}
	if err := z.sidecar.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer z.sidecar.writing.Release(1)
	refusal, err := z.send(ctx, changes, changes)
	if err == nil && refusal != "" && !z.sidecar.quoteText {
		refusal, err = z.tryQuotes(ctx, changes, refusal)
	}
	if late := z.creationsToRepeat(changes); err == nil && refusal != "" && len(late) > 0 {
		refusal, err = z.send(ctx, late, changes)
	}
	if err != nil || refusal == "" {
		return err
	}
	if err := z.restore(ctx, changes); err != nil {
		return err
	}
	for _, c := range changes {
		if !sameSet(z.listedSet(keyOf(c.Subject())), c.Old) {
			return fmt.Errorf("%w: the webhook applied part of a batch", provider.ErrStale)
		}
	}
	return provider.Refused("%s%s", refusal, likelyCause(changes))
}

// checkFilter refuses a new set, in practice a mark, that the sidecar's filter leaves out. Some sidecars would store
// it again at each attempt and never list it. A sidecar that already lists names outside its filter is trusted.
func (z *zone) checkFilter(changes []record.Change) error {
	outside := func(e endpoint) bool { return !z.filter.allows(e.key().name) }
	for _, c := range changes {
		if c.Old == nil && !z.filter.allows(c.New.Name) && !slices.ContainsFunc(z.seen.endpoints, outside) {
			return provider.Refused("the ownership mark would stand at %s, which the sidecar's domain filter leaves out; widen that filter, or name a zone that it takes with --zone", c.New.Name)
		}
	}
	return nil
}

// toSend is a new set on the wire. A mark goes without a TTL, as external-dns sends its own: some backends take none on TXT.
func (z *zone) toSend(s *record.Set) endpoint {
	e := endpointOf(s, z.sidecar.quoteText)
	if z.withoutTTL[keyOf(s)] || s.Type == record.TXT && !slices.ContainsFunc(s.Records, func(r record.Record) bool { return !mark.Resembles(string(r.Value)) }) {
		e.TTL = 0
	}
	return e
}

// send posts some of a batch, and checks all of it against a new listing.
func (z *zone) send(ctx context.Context, some, all []record.Change) (refusal string, err error) {
	if refusal, err = z.post(ctx, some); err != nil {
		return "", err
	}
	// This also tells a refusal from an outage: a backend that is down cannot be listed.
	if err := z.list(ctx); err != nil || refusal != "" {
		return refusal, err
	}
	return z.verify(all), nil
}

// creationsToRepeat lists the creations that are missing although the set that clashed with them has gone.
// Some sidecars create before they delete, and their servers drop a CNAME beside other data.
func (z *zone) creationsToRepeat(changes []record.Change) (late []record.Change) {
	for _, c := range changes {
		cleared := func(d record.Change) bool {
			return d.New == nil && d.Old.Name == c.New.Name && (d.Old.Type == record.CNAME) != (c.New.Type == record.CNAME) && z.listedSet(keyOf(d.Old)) == nil
		}
		if c.Old == nil && z.listedSet(keyOf(c.New)) == nil && slices.ContainsFunc(changes, cleared) {
			late = append(late, c)
		}
	}
	return late
}

// post sends the changes. refusal is the answer of a sidecar that was reached and did not take them all.
func (z *zone) post(ctx context.Context, changes []record.Change) (refusal string, err error) {
	var b batch
	for _, c := range changes {
		switch {
		case c.Old == nil:
			b.Create = append(b.Create, z.toSend(c.New))
		case c.New == nil:
			b.Delete = append(b.Delete, z.asListed(c.Old))
		default:
			before, after := z.asListed(c.Old), z.toSend(c.New)
			if before.TTL == 0 && c.Old.TTL == c.New.TTL {
				after.TTL = 0 // it had none, and was only read as having the default
			}
			b.UpdateOld, b.UpdateNew = append(b.UpdateOld, before), append(b.UpdateNew, after)
		}
	}
	reply, err := z.sidecar.call(ctx, http.MethodPost, "/records", b)
	switch {
	case err != nil:
		return "", err
	case reply.OK():
		return "", nil
	case slices.Contains([]int{http.StatusInternalServerError, http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, reply.Status):
		return z.sidecar.Describe(reply), nil
	}
	return "", z.sidecar.Failure(reply)
}

func (z *zone) asListed(old *record.Set) endpoint {
	if at := keyOf(old); sameSet(z.listedSet(at), old) {
		e := z.listed[at]
		if old.Type == record.TXT && slices.ContainsFunc(old.Records, func(r record.Record) bool { return mark.Resembles(string(r.Value)) }) {
			e.Targets = endpointOf(z.listedSet(at), false).Targets
		}
		return e
	}
	return endpointOf(old, z.sidecar.quoteText)
}

// verify compares the listing with changes that were accepted, and says what is missing.
func (z *zone) verify(changes []record.Change) (refusal string) {
	for _, c := range changes {
		at := keyOf(c.Subject())
		stored := z.listed[at].set()
		switch {
		case !slices.Equal(stored.Values(), c.New.Values()):
			refusal = "the webhook accepts the change, but its listing does not show it"
		case c.New == nil || stored.Equal(*c.New):
			delete(z.rewritten, at)
		default:
			z.rewritten[at] = rewrite{sent: *c.New, stored: stored}
		}
	}
	return refusal
}

// restore puts back the old addresses of names whose replacement failed after
// they were deleted, so that those names keep resolving.
func (z *zone) restore(ctx context.Context, changes []record.Change) error {
	empty := map[record.Name]bool{}
	for _, c := range changes {
		if c.New != nil && c.New.Type.Directs() {
			empty[c.New.Name] = true
		}
	}
	for at := range z.listed {
		if at.Type.Directs() {
			delete(empty, at.name)
		}
	}
	var undo []record.Change
	for _, c := range changes {
		if c.Old != nil && c.Old.Type.Directs() && empty[c.Old.Name] {
			undo = append(undo, record.Change{New: c.Old})
		}
	}
	if len(undo) == 0 {
		return nil
	}
	refusal, err := z.post(ctx, undo)
	switch {
	case err != nil:
		return err
	case refusal != "":
		return errors.New(refusal)
	}
	if err := z.list(ctx); err != nil {
		return err
	}
	z.verify(undo)
	return nil
}

func sameSet(a, b *record.Set) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Equal(*b)
}

// likelyCause guesses the cause, since the protocol carries none.
func likelyCause(changes []record.Change) string {
	switch s := changes[len(changes)-1].Subject(); {
	case s.Type == record.TXT:
		return "; if the backend holds no TXT records it cannot hold ownership marks: set webhook.noTXT (or --webhook-no-txt) and --adopt-from=unowned"
	case s.Name.IsWildcard():
		return "; the backend may not hold wildcards"
	}
	return "; the sidecar's log says why"
}

package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Adjust asks the sidecar how it would store the wishes. Its answer is a plain
// list, so a request holds each name once and answers are matched by name.
func (z *zone) Adjust(ctx context.Context, wishes []record.Wish) ([]provider.Adjusted, error) {
	adjusted := make([]provider.Adjusted, len(wishes))
	var rounds [][]int
	seen := map[record.Name]int{}
	for i, w := range wishes {
		if !z.filter.allows(w.Name) {
			continue
		}
		if !z.lists(w.Type) {
			adjusted[i].Err = fmt.Errorf("many sidecars store %s records and never list them; if this one lists them, add %[1]s to webhook.extraTypes (or --webhook-extra-type)", w.Type)
			continue
		}
		if seen[w.Name] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[seen[w.Name]] = append(rounds[seen[w.Name]], i)
		seen[w.Name]++
	}
	var failed []int
	for _, round := range rounds {
		if err := z.adjust(ctx, wishes, round, adjusted); isServerError(err) {
			failed = append(failed, round...)
		} else if err != nil {
			return nil, err
		}
	}
	if len(failed) == 0 {
		return adjusted, nil
	}
	return adjusted, z.adjustSingly(ctx, wishes, failed, adjusted)
}

// lists reports whether the sidecar can be relied on to list a type. One that is never listed could never be deleted.
func (z *zone) lists(t record.Type) bool {
	return slices.Contains(CommonTypes(), t) || slices.Contains(z.sidecar.config.ExtraTypes, t) ||
		slices.ContainsFunc(z.seen.endpoints, func(e endpoint) bool { return strings.EqualFold(e.Type, string(t)) })
}

// adjustSingly finds the wishes that make the sidecar fail. An outage gives the same error,
// so a wish counts as refused only if the sidecar can list its records and has adjusted another wish.
func (z *zone) adjustSingly(ctx context.Context, wishes []record.Wish, failed []int, adjusted []provider.Adjusted) error {
	if _, err := z.sidecar.endpoints(ctx, http.MethodGet, "/records", nil); err != nil {
		return err
	}
	var last error
	for _, i := range failed {
		if err := z.adjust(ctx, wishes, []int{i}, adjusted); isServerError(err) {
			adjusted[i].Err, last = err, err
		} else if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(adjusted, func(a provider.Adjusted) bool { return len(a.Wishes) > 0 }) {
		return nil
	}
	return last
}

// adjust makes one request, for the wishes whose indexes are in round.
func (z *zone) adjust(ctx context.Context, wishes []record.Wish, round []int, adjusted []provider.Adjusted) error {
	asked := make([]endpoint, len(round))
	for k, i := range round {
		asked[k] = endpointOfWish(wishes[i])
	}
	answer, err := z.sidecar.endpoints(ctx, http.MethodPost, "/adjustendpoints", asked)
	if err != nil {
		return err
	}
	byName := map[record.Name][]record.Set{}
	for _, e := range answer {
		if set := e.set(); len(set.Records) > 0 {
			if e.TTL == 0 {
				z.withoutTTL[e.key()] = true
			} else {
				delete(z.withoutTTL, e.key())
			}
			byName[set.Name] = append(byName[set.Name], set)
		}
	}
	for _, i := range round {
		adjusted[i] = z.reshape(wishes[i], record.Collect(byName[wishes[i].Name]))
	}
	return nil
}

func endpointOfWish(w record.Wish) endpoint {
	set := record.NewSet(w.Name, w.Type, w.TTL.Or(defaultTTL), w.Values...)
	set.ID, set.Extra = w.ID, w.Extra
	e := endpointOf(&set, false)
	if alias := w.Extra.OrZero().Alias.On; alias.Set {
		e.Properties = append(e.Properties, property{"alias", strconv.FormatBool(alias.Value)})
	}
	return e
}

func (z *zone) reshape(w record.Wish, sets []record.Set) provider.Adjusted {
	if len(sets) == 0 {
		return provider.Adjusted{Err: errors.New("the webhook drops it, so its backend cannot hold such a record; the sidecar's log may say why")}
	}
	var adjusted provider.Adjusted
	for _, s := range sets {
		shaped := w
		shaped.Key, shaped.Values, shaped.Extra = s.Key, s.Values(), s.Extra
		if z.withoutTTL[keyOf(&s)] {
			shaped.TTL, shaped.KeepTTL = record.Opt[uint32]{}, true
		} else if s.TTL != cmp.Or(w.TTL.Value, defaultTTL) {
			shaped.TTL = record.Some(s.TTL)
		}
		adjusted.Wishes = append(adjusted.Wishes, shaped)
	}
	return adjusted
}

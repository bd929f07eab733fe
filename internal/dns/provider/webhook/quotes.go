package webhook

import (
	"context"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// tryQuotes follows a refused batch. Some backends demand TXT values in zone-file quotes, and
// others would serve the quotes as part of the text. So text is quoted only from the moment
// that the backend has refused it plain, with nothing else in the batch, and taken it quoted.
func (z *zone) tryQuotes(ctx context.Context, changes []record.Change, refusal string) (string, error) {
	text := slices.DeleteFunc(slices.Clone(changes), func(c record.Change) bool { return !addsPlainText(c) })
	if len(z.unapplied(text)) == 0 {
		return refusal, nil
	}
	if len(text) < len(changes) {
		if alone, err := z.send(ctx, z.unapplied(text), text); err != nil || alone == "" {
			return refusal, err
		}
	}
	z.sidecar.quoteText = true
	if quoted, err := z.send(ctx, z.unapplied(text), text); err != nil || quoted != "" {
		z.sidecar.quoteText = false
		return refusal, err
	}
	if rest := z.unapplied(changes); len(rest) > 0 {
		return z.send(ctx, rest, changes)
	}
	return z.verify(changes), nil
}

// addsPlainText reports whether c sends a TXT value without quotes.
func addsPlainText(c record.Change) bool {
	return c.New != nil && c.New.Type == record.TXT && slices.ContainsFunc(c.New.Records, func(r record.Record) bool {
		return r.Handle == "" && spell(record.TXT, r.Value) == string(r.Value)
	})
}

// unapplied is what the last listing shows to be left of some changes. An update may have got as far as deleting the old set.
func (z *zone) unapplied(changes []record.Change) (rest []record.Change) {
	for _, c := range changes {
		switch held := z.held(placeOf(c.Subject())); {
		case sameSet(held, c.Old):
			rest = append(rest, c)
		case held == nil && c.New != nil:
			rest = append(rest, record.Change{New: c.New})
		}
	}
	return rest
}

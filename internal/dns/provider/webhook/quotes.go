package webhook

import (
	"context"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// tryQuotes retries a refused batch with its TXT values in zone-file quotes. Some backends demand the quotes,
// and others would serve them as part of the text. So quoting stays on only if the backend
// refuses the plain values in a batch of their own, and then accepts them with quotes.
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
		switch listed := z.listedSet(keyOf(c.Subject())); {
		case sameSet(listed, c.Old):
			rest = append(rest, c)
		case listed == nil && c.New != nil:
			rest = append(rest, record.Change{New: c.New})
		}
	}
	return rest
}

package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// written is a TXT mark that must be there afterwards.
type written struct {
	mark.Entry
	// about is the set that it marks.
	about *record.Set
}

// build turns a slot into its new set and marks.
func (c *contest) build(s *slot) {
	if c.leaves(s) {
		c.result.Owned = c.result.Owned || s.old != nil && len(s.marks) > 0
		for _, i := range s.marks { // a mark for values that never arrived, or have gone
			if m := c.marks[i]; s.old != nil && m.Partial && len(m.Values) == 0 && c.isOurs(m) {
				c.dropped = append(c.dropped, i)
			}
		}
		return
	}
	h := c.holding(s)
	if len(h.Shares) > 0 {
		entries, ok := c.Marks.Write(c.signer(h), h, c.Sets)
		if !ok {
			for _, o := range s.wishers {
				o.want.Refuse(failed(claim.ReasonUnsupported, "the zone's name is too long to hold an ownership mark; use a shorter zone"))
			}
			return
		}
		for _, e := range entries {
			c.written = append(c.written, written{e, h.Set})
		}
		c.result.Owned = true
	}
	c.dropped = append(c.dropped, s.marks...)
	if len(h.Set.Records) > 0 {
		c.after = record.Change{New: h.Set}.Apply(c.after)
	} else if s.old != nil {
		c.after = record.Change{Old: s.old}.Apply(c.after)
	}
}

// signer is our identity. Without an install of its own it keeps that of the
// marks so far, or a run from files would rewrite all that a cluster has marked.
func (c *contest) signer(h mark.Holding) mark.Identity {
	id := c.Identity
	if i := slices.IndexFunc(h.Marks, c.isOurs); id.Install == "" && i >= 0 {
		id.Install = h.Marks[i].Install
	}
	return id
}

// leaves reports whether a slot stays as it is.
func (c *contest) leaves(s *slot) bool {
	switch {
	case len(s.wishers) > 0 && (s.old == nil || !s.frozen):
		return c.Policy == CreateOnly && s.old != nil && c.class != class(record.TXT) || s.frozen && c.result.Handover
	case s.frozen:
		return true
	case s.old == nil:
		return !slices.ContainsFunc(s.marks, func(i int) bool { return !c.marks[i].Loose || !c.isOurs(c.marks[i]) })
	}
	goes := slices.ContainsFunc(s.values, func(v value) bool { return v.ours && !v.kept })
	stray := !s.keeps() && len(s.marks) > 0 && !c.marks[s.marks[0]].Loose
	return !c.deletes() && goes || !goes && !stray
}

// holding merges what stays in a slot with what is wished for.
func (c *contest) holding(s *slot) mark.Holding {
	set := &record.Set{Name: c.name, Key: s.key}
	if s.old != nil {
		*set = *s.old
		set.Records = nil
	}
	h := mark.Holding{Set: set, Alone: true}
	options := c.sharing.merge(s)
	h.Shared = slices.ContainsFunc(s.wishers, func(o wisher) bool { return o.want.Shared })
	for _, i := range s.marks {
		h.Marks = append(h.Marks, c.marks[i])
		h.Shared = h.Shared || len(s.wishers) == 0 && c.marks[i].Shared
	}

	comment := "" // a new value inherits the text of the one it replaces
	for _, v := range s.values {
		by := s.wisherOf(v.Value, v.by)
		if v.ours && !v.theirs || c.inComment(s, v.Value) {
			if v.Comment = mark.UserText(v.Comment); comment == "" {
				comment = v.Comment
			}
			if by != nil && c.Zone.CommentLimit > 0 {
				v.Comment = options.Comment.Or(v.Comment)
			}
		}
		switch {
		case v.kept && (by == nil || by.By != v.by):
			addShare(&h, &Want{By: v.by}, v.Value)
		case by != nil && (v.ours || v.theirs):
			addShare(&h, by, v.Value)
		case v.ours && !v.theirs:
			continue
		}
		h.Alone = h.Alone && v.ours && !v.theirs
		set.Records = append(set.Records, v.Record)
	}
	if c.Zone.CommentLimit > 0 {
		comment = options.Comment.Or(comment)
	}
	added := map[record.Value]bool{}
	for _, o := range s.wishers {
		for _, v := range o.wish.Values {
			if !s.old.Has(v) && !added[v] {
				added[v] = true
				set.Records = append(set.Records, record.Record{Value: v, Comment: comment})
				addShare(&h, o.want, v)
			}
		}
	}
	set.Sort()
	c.orderShares(h)
	// What a claimant that is unknown at the moment asked of the set stays, like its values.
	if len(s.wishers) > 0 && h.Alone && !s.keeps() {
		c.setOptions(set, s.old != nil, options)
	}
	h.Changed = s.old == nil || !s.old.Equal(*set)
	return h
}

// inComment reports whether one of our marks stands in v's comment.
func (c *contest) inComment(s *slot, v record.Value) bool {
	return slices.ContainsFunc(s.marks, func(i int) bool { return c.marks[i].Entry.Name == "" && slices.Contains(c.marks[i].Values, v) })
}

// wisherOf finds a want for v, preferring the claimant that the mark already names.
func (s *slot) wisherOf(v record.Value, prefer mark.Claimant) (found *Want) {
	for _, o := range s.wishers {
		if _, ok := slices.BinarySearch(o.wish.Values, v); !ok {
			continue
		}
		if o.want.By == prefer {
			return o.want
		}
		if found == nil {
			found = o.want
		}
	}
	return found
}

func addShare(h *mark.Holding, w *Want, v record.Value) {
	i := slices.IndexFunc(h.Shares, func(s mark.Share) bool { return s.By == w.By })
	if i < 0 {
		i, h.Shares = len(h.Shares), append(h.Shares, mark.Share{By: w.By, Object: w.Object, Labels: w.Labels})
	}
	h.Shares[i].Values = append(h.Shares[i].Values, v)
}

// orderShares makes the marks the same however the set came about.
func (c *contest) orderShares(h mark.Holding) {
	for _, share := range h.Shares {
		slices.Sort(share.Values)
	}
	slices.SortFunc(h.Shares, c.sharing.compareShares)
}

package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// build makes a set's new records and marks.
func (c *classPlan) build(s *setPlan) {
	if c.staysAsItIs(s) {
		c.result.Owned = c.result.Owned || s.old != nil && s.firstMark(ours) != nil
		for _, m := range s.marks { // a mark for values that never arrived, or have gone
			m.dropped = m.side == ours && s.old != nil && m.Partial && len(m.Values) == 0 && c.isOurs(m)
		}
		return
	}
	h := c.holding(s)
	if len(h.Shares) > 0 {
		entries, ok := c.Marks.Write(c.identityFor(s), h, c.Sets)
		if !ok {
			for _, o := range s.wishers {
				o.want.Refuse(claim.Failure(claim.ReasonUnsupported, "the zone's name is too long to hold an ownership mark; use a shorter zone"))
			}
			return
		}
		for _, e := range entries {
			c.newMarks = append(c.newMarks, newMark{e, h.Set})
		}
		c.markInterim(s, h, entries)
		c.result.Owned = true
	}
	for _, m := range s.marks {
		m.dropped = m.side == ours
	}
	if len(h.Set.Records) > 0 {
		c.after = record.Change{New: h.Set}.Apply(c.after)
	} else if s.old != nil {
		c.after = record.Change{Old: s.old}.Apply(c.after)
	}
}

// markInterim chooses the marks that are written before the records, in a zone that may
// apply half a batch. If the records are then refused, a new mark for the whole set
// would cover another claimant's values, so until the end it lists its own.
func (c *classPlan) markInterim(s *setPlan, h mark.Holding, entries []mark.Entry) {
	if c.Zone.Atomic {
		return
	}
	coversOthers := slices.ContainsFunc(s.values, func(v value) bool { return v.ours && v.by != h.Shares[0].By })
	if coversOthers && len(entries) > 0 && mark.Reserved(entries[0].Name) {
		h.Alone = false
		entries, _ = c.Marks.Write(c.identityFor(s), h, c.Sets) // The same format has just marked it.
	}
	for _, e := range entries {
		c.interimMarks = append(c.interimMarks, newMark{e, h.Set})
	}
}

// identityFor is the identity for a set's new marks. If ours has no install, it takes that of
// the present marks. Otherwise a run from files would rewrite all that a cluster has marked.
func (c *classPlan) identityFor(s *setPlan) mark.Identity {
	id := c.Identity
	for _, m := range s.marks {
		if id.Install == "" && m.side == ours && c.isOurs(m) {
			id.Install = m.Install
		}
	}
	return id
}

func (c *classPlan) staysAsItIs(s *setPlan) bool {
	switch {
	case len(s.wishers) > 0 && (s.old == nil || !s.frozen):
		return c.Policy == CreateOnly && s.old != nil && c.class != textClass
	case s.frozen:
		return true
	case s.old == nil:
		// The marks of a missing set go, except those in another tool's format.
		return !slices.ContainsFunc(s.marks, func(m *foundMark) bool { return m.side == ours && (!m.Loose || !c.isOurs(m)) })
	}
	if slices.ContainsFunc(s.values, func(v value) bool { return v.ours && !v.stays() }) {
		return !c.Policy.Deletes()
	}
	m := s.firstMark(ours)
	return s.owned || m == nil || m.Loose
}

// holding merges the values that stay in a set with those that are wished for.
func (c *classPlan) holding(s *setPlan) mark.Holding {
	set := &record.Set{Name: c.name, Key: s.key}
	if s.old != nil {
		*set = *s.old
		set.Records = nil
	}
	options := c.sharing.merge(s)
	h := holdingBuilder{Holding: mark.Holding{Set: set, Alone: true}}
	h.Shared = slices.ContainsFunc(s.wishers, func(o wisher) bool { return o.want.Shared })
	for _, m := range s.marks {
		if m.side == ours {
			h.Marks = append(h.Marks, m.Mark)
			h.Shared = h.Shared || len(s.wishers) == 0 && m.Shared
		}
	}
	firstWisher := make(map[record.Value]*Want, len(s.wished))
	for _, o := range slices.Backward(s.wishers) {
		for _, v := range o.wish.Values {
			firstWisher[v] = o.want
		}
	}

	comment := "" // a new value inherits the text of the one it replaces
	for _, v := range s.values {
		wisher := c.wisherOf(s, v, firstWisher[v.Value])
		if v.ours && !v.theirs || s.hasOurMarkInComment(v.Value) {
			if v.Comment = mark.UserText(v.Comment); comment == "" {
				comment = v.Comment
			}
			if wisher != nil && c.Zone.CommentLimit > 0 {
				v.Comment = options.Comment.Or(v.Comment)
			}
		}
		switch {
		case s.leftOut[v.Value] && (v.ours && !v.theirs || v.theirs && wisher == nil):
			continue
		case s.leftOut[v.Value]: // someone else has the same address, and decides for themselves
		case v.stays() && (wisher == nil || wisher.By != v.by):
			h.share(&Want{By: v.by}, v.Value)
		case wisher != nil && (v.ours || v.theirs):
			h.share(wisher, v.Value)
		case v.ours && !v.theirs:
			continue
		}
		h.Alone = h.Alone && v.ours && !v.theirs
		set.Records = append(set.Records, v.Record)
	}
	if c.Zone.CommentLimit > 0 {
		comment = options.Comment.Or(comment)
	}
	for _, v := range s.wished {
		if !s.old.Has(v) && !s.leftOut[v] {
			set.Records = append(set.Records, record.Record{Value: v, Comment: comment})
			h.share(firstWisher[v], v)
		}
	}
	set.Sort()
	c.noteFurtherClaimants(s, &h)
	// The marks must be the same however the set came about.
	for _, share := range h.Shares {
		slices.Sort(share.Values)
	}
	slices.SortFunc(h.Shares, c.sharing.compareShares)
	// While values are kept for a claimant that cannot be read, the set keeps its options too.
	if len(s.wishers) > 0 && h.Alone && len(s.kept) == 0 {
		c.setOptions(set, s.old, options)
	}
	h.Changed = s.old == nil || !s.old.Equal(*set)
	h.KeepWholeMark = !h.Changed && c.unchangedWholeMark(s) != nil
	return h.Holding
}

// noteFurtherClaimants flags the shares with a value that another object asks for too.
// A flag comes and goes only along with some other change, so that a restart writes nothing.
func (c *classPlan) noteFurtherClaimants(s *setPlan, h *holdingBuilder) {
	var flagged map[mark.Claimant]bool
	flag := func(by mark.Claimant) {
		if flagged == nil {
			flagged = map[mark.Claimant]bool{}
		}
		flagged[by] = true
	}
	valuesChange := s.old == nil || !slices.EqualFunc(s.old.Records, h.Set.Records, func(a, b record.Record) bool { return a.Value == b.Value })
	for _, m := range s.marks {
		if m.side == ours && m.More && (!valuesChange || len(s.kept) > 0 || c.otherClaimantMayRemain(m.By, Unseen)) {
			flag(m.By)
		}
	}
	if len(s.wishers) > 1 {
		claimantOf := map[record.Value]mark.Claimant{}
		for _, share := range h.Shares {
			for _, v := range share.Values {
				claimantOf[v] = share.By
			}
		}
		for _, o := range s.wishers {
			for _, v := range o.wish.Values {
				if by, ok := claimantOf[v]; ok && by != o.want.By && (valuesChange || !o.want.Listed || !c.marked[by]) {
					flag(by)
				}
			}
		}
	}
	for i := range h.Shares {
		h.Shares[i].More = flagged[h.Shares[i].By]
	}
}

func (s *setPlan) hasOurMarkInComment(v record.Value) bool {
	return slices.ContainsFunc(s.listing[v], func(m *foundMark) bool { return m.side == ours && m.Entry.Name == "" })
}

// wisherOf finds a want for v. The claimant that the mark already names comes before the first.
func (c *classPlan) wisherOf(s *setPlan, v value, first *Want) *Want {
	if first == nil || first.By == v.by {
		return first
	}
	for _, w := range c.wantsOf(v.by) {
		if w.By == v.by && w.asksFor(s.key, v.Value) {
			return w
		}
	}
	return first
}

type holdingBuilder struct {
	mark.Holding
	// shareOf indexes Shares, from the second claimant on.
	shareOf map[mark.Claimant]int
}

// share attributes v to w's claimant.
func (h *holdingBuilder) share(w *Want, v record.Value) {
	i := h.shareOf[w.By]
	if len(h.Shares) == 0 || h.Shares[i].By != w.By {
		checked := w.Shared && isChecked(w) && !w.usesFallback
		i = len(h.Shares)
		h.Shares = append(h.Shares, mark.Share{By: w.By, Object: w.Object, Labels: w.Labels, Checked: checked})
		if i == 1 {
			h.shareOf = map[mark.Claimant]int{}
		}
		if i > 0 {
			h.shareOf[w.By] = i
		}
	}
	h.Shares[i].Values = append(h.Shares[i].Values, v)
}

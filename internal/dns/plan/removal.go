package plan

import (
	"fmt"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Cause says why a claimant no longer asks for records that it has published.
// From Temporary on, each calls for more caution than the one before.
type Cause uint8

// The causes.
const (
	// Unknown means that the claimant may still want the records. It is the cause of no removal.
	Unknown Cause = iota
	// Temporary means that signpost made the records for a while, and that time is over.
	Temporary
	// Deleted means that signpost saw the object go, or saw it stop asking.
	Deleted
	// Unseen means that the claim is missing, and signpost did not see it go.
	Unseen
	// NotAllowed means that an allow rule refuses the claim.
	NotAllowed
	// OtherInstall means that another install with our owner may have written the records.
	OtherInstall
)

var causeNames = []string{"Unknown", "Temporary", "Deleted", "Unseen", "NotAllowed", "OtherInstall"}

func (c Cause) String() string { return causeNames[c] }

// MarshalText implements encoding.TextMarshaler.
func (c Cause) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Cause) UnmarshalText(text []byte) error {
	i := slices.Index(causeNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a cause of a removal", text)
	}
	*c = Cause(i)
	return nil
}

// Evidence is what is known about the claimants of one name. It must not change during a plan.
type Evidence interface {
	// About says why a claimant does not ask for records that its mark covers.
	About(by mark.Claimant) Cause
	// MayHaveUnread reports whether a namespace, given as its hash, may have claims
	// that were never read. The empty namespace stands for all.
	MayHaveUnread(namespace string) bool
}

// Removal is the end of one claimant's values in one set.
type Removal struct {
	record.Key
	By    mark.Claimant
	Cause Cause
}

// Same reports whether both take away the same values, for whatever cause.
func (r Removal) Same(o Removal) bool { return r.Key == o.Key && r.By == o.By }

func (p *planner) evidenceAbout(by mark.Claimant) Cause {
	cause := Unknown
	if p.Evidence != nil {
		cause = p.Evidence.About(by)
	}
	p.result.LacksEvidence = p.result.LacksEvidence || cause == Unknown
	return cause
}

// causeFor says why the values under a mark are not asked for.
func (p *planner) causeFor(m *foundMark) Cause {
	if p.KeepClustersNames && m.Install != "" {
		return Unknown
	}
	cause := p.evidenceAbout(m.By)
	if cause > Deleted && m.Install != p.Install && m.Install != "" && p.Install != "" {
		return OtherInstall
	}
	return cause
}

// listRemovals goes through our values that nobody asks for and nobody keeps.
// Each is either replaced, or listed as a removal and left in place until that is granted.
func (c *classPlan) listRemovals() {
	if !slices.ContainsFunc(c.sets, func(s *setPlan) bool { return s.owned }) {
		return
	}
	if !c.hasWishers() && c.nameIsStillWanted() {
		// Someone wants the name and cannot say what for: it goes on resolving.
		for _, s := range c.sets {
			s.frozen = s.frozen || s.old != nil
		}
		c.result.Undecided = true
		return
	}
	passes := c.passesToOtherObjects()
	for _, s := range c.sets {
		if s.frozen || !c.Policy.Deletes() && len(s.wishers) == 0 {
			c.result.Undecided = c.result.Undecided || s.owned
			continue
		}
		replacedWhole, asked := passes || c.displaced(s), c.mayBeAskedFor(s)
		removals := map[mark.Claimant]bool{}
		for i := range s.values {
			switch v := &s.values[i]; {
			case !v.ours || s.isWished(v.Value):
			case v.kept:
				c.result.Undecided = true
			case !replacedWhole && !c.targetChanged(s, v):
				c.remove(s, v, asked, removals)
			}
		}
	}
}

// nameIsStillWanted reports, for a class in which no wish is admitted, whether
// it must stay whole. It need not if a kept value makes it resolve anyway.
func (c *classPlan) nameIsStillWanted() bool {
	if slices.ContainsFunc(c.sets, func(s *setPlan) bool { return len(s.kept) > 0 }) {
		return false
	}
	return len(c.wants) > 0 || slices.ContainsFunc(c.sets, func(s *setPlan) bool { return s.frozen && s.old == nil })
}

// passesToOtherObjects reports whether all who ask for the class are new to it,
// and so are their values. TXT values belong to their objects one by one, and never pass.
func (c *classPlan) passesToOtherObjects() bool {
	for _, s := range c.sets {
		if slices.ContainsFunc(s.wished, s.old.Has) || slices.ContainsFunc(s.wishers, func(o wisher) bool { return c.marked[o.want.By] }) {
			return false
		}
	}
	return c.class != textClass && c.hasWishers()
}

// targetChanged reports whether other values take v's place.
func (c *classPlan) targetChanged(s *setPlan, v *value) bool {
	// Adoption is consent to replace a set, and another tool's mark does not say whose each value is.
	if v.adopted || v.mark.Loose && len(s.wishers) > 0 {
		return true
	}
	return slices.ContainsFunc(c.wantsOf(v.by), func(w *Want) bool {
		return w.yielded || slices.ContainsFunc(w.Wishes, func(wish record.Wish) bool { return wish.Type == s.key.Type })
	})
}

// mayBeAskedFor reports whether a want whose target is unknown may turn out to ask for s's values.
func (c *classPlan) mayBeAskedFor(s *setPlan) bool {
	return slices.ContainsFunc(c.wants, func(w *Want) bool {
		return w.Verdict.State != claim.Failed && !w.OnlyLastKnown && slices.Contains(w.Unknown, s.key.Type)
	})
}

// refusedWantAsksFor reports whether another object of v's party asks for v, and is refused over something else.
func (c *classPlan) refusedWantAsksFor(s *setPlan, v *value) bool {
	return slices.ContainsFunc(c.wants, func(w *Want) bool {
		return !w.yielded && hasValue(w.refusedWishes, s.key, v.Value) && c.sharing.party(w.By) == c.sharing.party(v.by)
	})
}

// remove lists the removal of v, unless it is granted or v must stay.
// granted remembers the answer for each claimant in the set.
func (c *classPlan) remove(s *setPlan, v *value, mayBeAskedFor bool, granted map[mark.Claimant]bool) {
	r := Removal{Key: s.key, By: v.by, Cause: c.causeFor(v.mark)}
	if r.Cause == Unknown || v.mark.More && (mayBeAskedFor || c.refusedWantAsksFor(s, v) || c.otherClaimantMayRemain(v.by, r.Cause)) {
		v.kept, s.kept, c.result.Undecided = true, append(s.kept, v), true
		return
	}
	isGranted, known := granted[v.by]
	if !known {
		if isGranted = slices.ContainsFunc(c.Granted, r.Same); !isGranted {
			c.result.Removals = append(c.result.Removals, r)
		}
		granted[v.by] = isGranted
	}
	v.waiting = !isGranted
}

// otherClaimantMayRemain reports whether an object that asked for the same values
// as by may still do so without our knowing. A mark names only one of them.
func (c *classPlan) otherClaimantMayRemain(by mark.Claimant, cause Cause) bool {
	if c.Evidence == nil {
		return true
	}
	namespace := by.Namespace
	if c.class == textClass {
		namespace = ""
	}
	may := cause != Temporary && c.Evidence.MayHaveUnread(namespace)
	c.result.LacksEvidence = c.result.LacksEvidence || may
	return may
}

package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// refuseUnsupported refuses a want that the zone cannot hold, before any request is made.
func (p *planner) refuseUnsupported(w *Want) {
	for _, wish := range w.Wishes {
		if v := p.unsupported(w, wish); v.State == claim.Failed {
			w.Refuse(v)
			return
		}
	}
}

func (p *planner) unsupported(w *Want, wish record.Wish) claim.Verdict {
	zone, name := p.Zone, p.name
	switch {
	case !slices.Contains(zone.Types, wish.Type):
		return claim.Failure(claim.ReasonUnsupported, "the provider cannot hold %s records; publish the name elsewhere with signpost.dev/provider", wish.Type)
	case name.IsWildcard() && zone.NoWildcards:
		return claim.Failure(claim.ReasonUnsupported, "the provider cannot hold wildcards; list the hosts one by one")
	case wish.Type.Delegates() && name == zone.Name:
		return claim.Failure(claim.ReasonNotAllowed, "the %s records of the zone's apex are never changed; remove the claim", wish.Type)
	case wish.Type == record.CNAME && name == zone.Name && !zone.ApexCNAME:
		return claim.Failure(claim.ReasonUnsupported, "the apex of a zone cannot be a CNAME; give it addresses with signpost.dev/target")
	case wish.Type == record.CNAME && wish.Values[0] == record.Value(name):
		return claim.Failure(claim.ReasonUnsupported, "a name cannot be a CNAME to itself; correct the target")
	case zone.CommentLimit > 0 && len(wish.Comment.Value) > zone.CommentLimit:
		return claim.Failure(claim.ReasonLimitExceeded, "the comment has %d bytes, and the provider's limit is %d; shorten it", len(wish.Comment.Value), zone.CommentLimit)
	case !p.Marks.Writes() && !p.AdoptUnowned:
		return claim.Failure(claim.ReasonUnsupported, "the provider cannot hold ownership marks; --adopt-from=unowned lets signpost create and update there, without ever deleting")
	case !p.Marks.Writes() && w.Shared:
		return claim.Failure(claim.ReasonUnsupported, "a shared name needs ownership marks, which this provider does not hold; remove signpost.dev/shared")
	}
	return claim.Verdict{}
}

package zone

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// noteLosses remembers the sets that a failed request was to replace with others.
func (r *refusals) noteLosses(jobs []*job) {
	for _, j := range jobs {
		directs := func(s *record.Set) bool { return s != nil && s.Name == j.Name && s.Type.Directs() }
		if !slices.ContainsFunc(j.Changes, func(c record.Change) bool { return directs(c.New) }) {
			continue
		}
		for _, c := range j.Changes {
			old := c.Old
			if c.New != nil || !directs(old) {
				continue
			}
			if record.Lookup(r.lost[j.Name], old.Name, old.Key) == nil {
				r.lost[j.Name] = append(r.lost[j.Name], *old)
			}
		}
	}
}

// restoration lists the changes that put back what was deleted to make room for
// something that was then refused. Only sets that still have their marks come back.
func (r *refusals) restoration(name record.Name, c *zoneCopy) []record.Change {
	lost := r.lost[name]
	if lost == nil {
		return nil
	}
	marked := map[record.Key]bool{}
	for _, m := range c.ourMarks(name) {
		marked[m.Key] = true
	}
	changes := record.Diff(nil, slices.DeleteFunc(slices.Clone(lost), func(s record.Set) bool { return !marked[s.Key] }))
	resolves := slices.ContainsFunc(c.sets[name], func(s record.Set) bool { return s.Type.Directs() })
	if resolves || len(changes) == 0 || sameChanges(r.refused[name].changes, changes) {
		delete(r.lost, name)
		return nil
	}
	return changes
}

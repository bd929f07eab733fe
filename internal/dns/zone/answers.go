package zone

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// A zone can hold a record and still not answer with it: an NS or DNAME record above the name sends
// the query elsewhere, or the name's CNAME leads into a loop. Such a record is written and kept like
// any other. Only its verdict differs.

const dname record.Type = "DNAME"

// maxCNAMEs is more than resolvers follow.
const maxCNAMEs = 32

// OtherZones lets a writer follow a CNAME out of its zone.
type OtherZones interface {
	// WriterFor is the writer, this one included, whose zone answers for a name. It is nil if there is none.
	WriterFor(name record.Name) *Writer
	// RecheckAnswers calls RecheckAnswers on every writer.
	RecheckAnswers()
}

// obstacle is why queries for a name do not get its records. The zero value is none.
type obstacle struct {
	// at is the name of an NS or DNAME record, and kind is which.
	at   record.Name
	kind record.Type
	// glue says that the NS record names this name as a server.
	glue bool
	// loop spells out the CNAMEs.
	loop string
}

// obstacles is what a writer remembers of them.
type obstacles struct {
	byName map[record.Name]obstacle
	// mayHaveEnded says that the names in byName must be looked at again, and mayHaveBegun that all owned names must.
	mayHaveEnded bool
	mayHaveBegun atomic.Bool
}

// RecheckAnswers says that a loop of CNAMEs through this zone may have been closed or opened.
func (w *Writer) RecheckAnswers() {
	w.obstacles.mayHaveBegun.Store(true)
	w.queue.push()
}

// judgeAnswers fails the wants of a finished job that the zone does not answer with.
func (w *Writer) judgeAnswers(j *job, wrote bool) {
	known, found := w.obstacles.byName[j.Name], w.obstacleAt(j.Name)
	if found == (obstacle{}) || len(j.Wants) == 0 {
		delete(w.obstacles.byName, j.Name)
	} else {
		w.obstacles.byName[j.Name] = found
		for i, v := range j.Verdicts {
			if v.State == claim.Published {
				j.Verdicts[i] = found.verdict(j.Name, &j.Wants[i], v)
			}
		}
	}
	if !wrote && !j.changedByOthers && found == known {
		return
	}
	w.obstacles.mayHaveEnded = true
	if found.loop != "" || known.loop != "" || w.fellToLoopingWildcard(j.Name) {
		w.obstacles.mayHaveBegun.Store(true)
		if w.config.OtherZones != nil {
			w.config.OtherZones.RecheckAnswers()
		}
	} else if found.at == j.Name || w.copy.has(j.Name, dname) {
		w.obstacles.mayHaveBegun.Store(true)
	}
}

// fellToLoopingWildcard reports whether a name without records is answered by a wildcard whose CNAME leads into a loop.
func (w *Writer) fellToLoopingWildcard(name record.Name) bool {
	if len(w.copy.sets[name]) > 0 {
		return false
	}
	wildcard, _ := w.copy.cnameFor(name, w.rules.Zone.Name)
	return wildcard != "" && w.loopFrom(wildcard) != ""
}

// answersThatChanged lists the names whose obstacle is no longer the one that their claims were told.
func (w *Writer) answersThatChanged() (names []Changed) {
	check := func(name record.Name) {
		if w.obstacleAt(name) != w.obstacles.byName[name] {
			names = append(names, Changed{Name: name})
		}
	}
	// While names wait to be planned, each round would look at all the others again.
	if w.queue.size() > 0 {
		return nil
	}
	if w.obstacles.mayHaveBegun.Swap(false) {
		for name := range w.names.owned {
			if !w.names.isUnclaimed(name) {
				check(name)
			}
		}
	} else if w.obstacles.mayHaveEnded {
		for name := range w.obstacles.byName {
			check(name)
		}
	}
	w.obstacles.mayHaveEnded = false
	return names
}

func (o obstacle) verdict(name record.Name, want *plan.Want, published claim.Verdict) claim.Verdict {
	switch t := want.Type(); {
	case o.loop != "":
		return claim.Failure(claim.ReasonCNAMELoop, "the record is written, but its CNAME leads into a loop: %s", o.loop)
	case o.at == name && t.Delegates(), o.glue && (t == record.A || t == record.AAAA):
		return published
	case o.kind == dname:
		return claim.Failure(claim.ReasonShadowed, "the record is written, but the DNAME record at %s redirects every name below it", o.at)
	}
	return claim.Failure(claim.ReasonShadowed, "the record is written, but the NS record at %s sends queries for this name to other servers", o.at)
}

// obstacleAt finds the highest record that takes queries for name away, and else a loop.
func (w *Writer) obstacleAt(name record.Name) (found obstacle) {
	apex := w.rules.Zone.Name
	if apex == "" { // Without zones, an NS record may be that of an apex.
		return obstacle{loop: w.loopFrom(name)}
	}
	for at := name; at.In(apex); at = at.Parent() {
		for i := range w.copy.sets[at] {
			if set := &w.copy.sets[at][i]; set.Type == record.NS && at != apex {
				glue := slices.ContainsFunc(set.Records, func(r record.Record) bool { return record.StoredName(string(r.Value)) == name })
				found = obstacle{at: at, kind: record.NS, glue: glue}
			} else if set.Type == dname && at != name {
				found = obstacle{at: at, kind: dname}
			}
		}
	}
	if found.at == "" {
		found.loop = w.loopFrom(name)
	}
	return found
}

// loopFrom follows the CNAME at name. If it meets a record twice, it spells out the way there.
func (w *Writer) loopFrom(name record.Name) string {
	target := cnameIn(w.copy.sets[name])
	if target == "" {
		return ""
	}
	for path := append(make([]record.Name, 0, 4), name); target != "" && len(path) <= maxCNAMEs; {
		next := w
		if w.config.OtherZones != nil {
			next = w.config.OtherZones.WriterFor(target)
		}
		if next == nil {
			break
		}
		var owner record.Name
		if owner, target = next.copy.cnameFor(target, next.config.Zone.Info().Name); slices.Contains(path, owner) {
			var text strings.Builder
			for _, step := range path {
				text.WriteString(string(step) + " → ")
			}
			return text.String() + string(owner)
		}
		path = append(path, owner)
	}
	return ""
}

// cnameIn is empty where a routing policy chooses among several sets, since one of them may lead out of a loop.
func cnameIn(sets []record.Set) (target record.Name) {
	for i := range sets {
		if set := &sets[i]; set.Type == record.CNAME && len(set.Records) > 0 {
			if target != "" {
				return ""
			}
			target = record.StoredName(string(set.Records[0].Value))
		}
	}
	return target
}

func (c *zoneCopy) has(name record.Name, t record.Type) bool {
	return slices.ContainsFunc(c.sets[name], func(s record.Set) bool { return s.Type == t })
}

// cnameFor finds the CNAME that answers a query for name: its own, or a wildcard's. It is safe from any goroutine.
func (c *zoneCopy) cnameFor(name, apex record.Name) (owner, target record.Name) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for at := name.Parent(); at.Below(apex) && apex != ""; at = at.Parent() {
		if c.has(at, record.NS) {
			return "", ""
		}
	}
	if sets := c.sets[name]; len(sets) > 0 {
		return name, cnameIn(sets)
	}
	// A wildcard answers only if no name exists between it and the query (RFC 4592).
	for below := name; below.Below(apex) && len(c.sets[below]) == 0; below = below.Parent() {
		wildcard := below.Parent().Child("*")
		if sets := c.sets[wildcard]; len(sets) > 0 {
			if target = cnameIn(sets); target == "" || c.hasNamesBelow(below) {
				return "", ""
			}
			return wildcard, target
		}
	}
	return "", ""
}

// hasNamesBelow needs the read lock.
func (c *zoneCopy) hasNamesBelow(name record.Name) bool {
	parents := c.parents.Load()
	if parents == nil {
		parents = &nameSet{}
		for child := range c.sets {
			for at := child.Parent(); at != "" && !parents.has(at); at = at.Parent() {
				parents.set(at, true)
			}
		}
		c.parents.Store(parents)
	}
	return parents.has(name)
}

package zone

import (
	"context"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// check reads the zone, unless it can tell that nothing has changed.
func (w *Writer) check(ctx context.Context) {
	c := w.copy
	if !c.stale && !w.config.RateLimit.hasSpareCapacity() {
		c.nextCheck = time.Now().Add(time.Second)
		return
	}
	var err error
	if prober, ok := w.config.Zone.(provider.Prober); ok && !c.stale {
		err = w.sender.call(ctx, "probe", callTimeout, func(ctx context.Context) (err error) {
			c.stale, err = prober.Changed(ctx)
			return err
		})
	} else {
		c.stale = true
	}
	if err == nil && c.stale {
		err = w.read(ctx)
	}
	if err != nil {
		c.stale = true
		w.sender.failed(ctx, reading, err)
		return
	}
	c.checkedAt = time.Now()
	c.nextCheck = c.checkedAt.Add(w.resync())
	if idleRate := w.rules.Zone.IdleRate; idleRate > 0 && !w.claimed.Load() {
		c.nextCheck = w.config.RateLimit.idleCheckAt(c.nextCheck, idleRate)
	}
	w.sender.readSucceeded()
}

// resync is the time between two checks of the zone.
func (w *Writer) resync() time.Duration {
	// A webhook provider is a Prober too, but its probe lists all records. Conditional leaves it out.
	if _, ok := w.config.Zone.(provider.Prober); ok && w.rules.Zone.Conditional && len(w.names.mayHavePeers) > 0 && w.config.PeerResync > 0 {
		return min(w.config.Resync, w.config.PeerResync)
	}
	return w.config.Resync
}

// lookForPeers has the zone checked sooner for a finished job whose name other owners write too.
func (w *Writer) lookForPeers(j *job, wrote bool) {
	mayHavePeers := j.mayHavePeers()
	w.names.mayHavePeers.set(j.Name, mayHavePeers)
	if !mayHavePeers {
		return
	}
	due := time.Now()
	// A write without a condition may have crossed a peer's, and left the name with no address.
	if !wrote || w.rules.Zone.Conditional {
		due = due.Add(w.resync())
	}
	w.copy.nextCheck = fault.Earliest(w.copy.nextCheck, due)
}

// read replaces the copy, and queues the names that differ.
func (w *Writer) read(ctx context.Context) error {
	var sets []record.Set
	var number uint32
	err := w.sender.call(ctx, "read", readTimeout, func(ctx context.Context) (err error) {
		number = w.queue.beginRead()
		sets, err = w.config.Zone.Read(ctx)
		return err
	})
	if err != nil {
		return err
	}
	lastCheck, now := w.copy.checkedAt, time.Now()
	differences := w.copy.replace(sets, number, now)
	w.queue.pushItems(w.itemsFor(differences, lastCheck), true)
	w.rules.Marks, w.copy.nextCheck = w.copy.formats, now.Add(w.resync())
	w.duplicates.forgetOldRepairs(now)
	return nil
}

// readNames makes the copy current at some names, by the cheaper way.
func (w *Writer) readNames(ctx context.Context, names []record.Name) error {
	// A lookup costs a request, and a full read about one for each hundred names.
	const few, many, namesPerRequest = 4, 40, 100
	looker, ok := w.config.Zone.(provider.Looker)
	if !ok || len(names) > min(many, max(few, len(w.copy.sets)/namesPerRequest)) {
		return w.read(ctx)
	}
	read := setsByName{}
	for _, name := range names {
		err := w.sender.call(ctx, "lookup", callTimeout, func(ctx context.Context) (err error) {
			read[name], err = looker.Lookup(ctx, name)
			return err
		})
		if err != nil {
			return err
		}
	}
	w.queue.pushItems(w.itemsFor(w.copy.update(read), w.copy.checkedAt), false)
	return nil
}

// itemsFor turns differences, which arose after lastCheck, into names to plan.
func (w *Writer) itemsFor(differences []difference, lastCheck time.Time) (items []*item) {
	for _, d := range differences {
		if w.config.Claims == nil || !d.name.In(w.rules.Zone.Name) {
			continue
		}
		it := &item{Changed: Changed{Name: d.name}, drifted: !d.first, markedByOther: w.duplicates.markedByOther(d, lastCheck)}
		if !d.maybeOurs {
			it.addedByOthers = d.added
		}
		if w.foreignWrite != nil && !d.maybeOurs && len(d.marksBefore)+len(d.marksAfter) > 0 {
			w.foreignWrite()
		}
		items = append(items, it)
	}
	return items
}

// isFresh reports whether an item may be written on the strength of the copy.
func (w *Writer) isFresh(it *item) bool {
	return w.rules.Zone.Conditional || w.config.DryRun || w.copy.isFresh(it, time.Now())
}

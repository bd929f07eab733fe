package engine

import (
	"net/netip"

	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// otherZones is the engine's zones as the writer of one of them sees them.
type otherZones struct {
	engine *Engine
	zone   *providerZone
}

// WriterFor keeps to one provider or, from a public zone, to the public ones.
func (o otherZones) WriterFor(name record.Name) (w *zone.Writer) {
	o.engine.mu.RLock()
	defer o.engine.mu.RUnlock()
	var longest record.Name
	for scope, z := range o.engine.zonesHolding(name) {
		switch {
		case w != nil && scope != longest:
			return w
		case z == o.zone:
			return z.writer
		case w == nil && (z.provider == o.zone.provider || !z.private() && !o.zone.private()):
			w, longest = z.writer, scope
		}
	}
	return w
}

func (o otherZones) RecheckAnswers() {
	o.engine.eachWrittenZone(func(z *providerZone) { z.writer.RecheckAnswers() })
}

// privateAddressIn returns an address in data that the internet cannot reach, if z is a zone for the internet.
// A zone on a server of one's own is not taken for one, since it often serves only the LAN.
func privateAddressIn(z *providerZone, data []record.Datum) record.Value {
	if z.private() || z.info.Local || z.info.Server != "" {
		return ""
	}
	for _, d := range data {
		if d.Type != record.A && d.Type != record.AAAA {
			continue
		}
		if addr, _ := netip.ParseAddr(string(d.Value)); addr.IsPrivate() || addr.IsLinkLocalUnicast() || record.InCarrierNATRange(addr) {
			return d.Value
		}
	}
	return ""
}
